//! `fitstream init`: a starter configuration.

use fitstream_core::model::KindName;
use fitstream_io::error::Result;

use super::terminal::print;

/// Print a commented starter configuration
#[derive(clap::Args)]
#[command(after_help = "Example:\n  fitstream init posts > posts.toml")]
pub struct Args {
    /// posts, meters, prices or records
    kind: KindName,
}

impl Args {
    pub fn execute(self) -> Result<()> {
        print(match self.kind {
            KindName::Posts => include_str!("../../config/posts.toml"),
            KindName::Meters => include_str!("../../config/meters.toml"),
            KindName::Prices => include_str!("../../config/prices.toml"),
            KindName::Records => include_str!("../../config/records.toml"),
        })
    }
}
