//! `fitstream show`: one window in the terminal.

use std::fmt::Write;

use crate::cli::settings::OutputArgs;
use crate::cli::terminal::{clipped, grouped, print};
use crate::error::Result;
use crate::tables::{ClusterRow, WindowRow};

/// Print the clusters of the latest or a chosen window
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let published = self.output.open()?;
        let window = &published.windows()[published.windows().len() - 1];
        let clusters: Vec<ClusterRow> = published.read(window)?;
        let mut text = String::new();
        for heading in published.read::<WindowRow>(window)? {
            let _ = writeln!(
                text,
                "{} to {}: {} rows",
                heading.window_start,
                heading.window_end,
                grouped(heading.row_count)
            );
            for cluster in clusters.iter().filter(|cluster| cluster.group_key == heading.group_key) {
                let _ =
                    writeln!(text, "{:>6} {:>6}  {}", cluster.cluster_id.0, cluster.size, clipped(&cluster.label, 80));
            }
        }
        print(&text)
    }
}
