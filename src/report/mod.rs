//! Reports, built from the published tables alone: `digest` reads a period, and `page` draws it.

mod digest;
mod page;
mod publish;
mod schedule;

pub use digest::Scope;
use fitstream_core::model::Time;
use fitstream_io::error::Result;
use fitstream_io::tables::Catalogue;
pub use publish::{latest, publish_due};
pub use schedule::ReportSettings;

use self::digest::{Digest, Intake, Rejects};

/// One self-contained HTML page.
pub fn on_demand(catalogue: &Catalogue, scope: &Scope) -> Result<String> {
    let digest = Digest::read(catalogue, scope, &Rejects::read(catalogue, Time::EPOCH)?)?;
    // A row of `intake` spans many windows and all groups, so it cannot be shared out among them.
    let intake = (*scope == Scope::default()).then(|| Intake::read(catalogue)).transpose()?;
    Ok(page::render(&digest, intake.as_ref()))
}
