//! Reports, on demand or once for each scheduled time.
//!
//! They are built from the published tables alone: `digest` reads a period, and `page` draws it.

mod digest;
mod page;
mod publishing;
mod redaction;
mod schedule;
mod stored;

use fitstream_core::model::Time;
use fitstream_io::error::Result;
pub use publishing::publish_due;
pub use redaction::redact;
pub use schedule::ReportSettings;
pub use stored::{expire, latest, note_erasure, note_of_revision, remake_outdated};

use self::digest::{Digest, Intake, Rejects};
use crate::archive::{Archive, Meter, Scope};

/// One self-contained HTML page. `None` if nothing is in the scope.
pub fn on_demand(archive: &Archive, scope: &Scope) -> Result<Option<String>> {
    let digest = Digest::read(archive, scope, &Rejects::read(archive, scope.from.unwrap_or(Time::EPOCH))?)?;
    digest.map(|digest| draw(archive, &digest)).transpose()
}

/// The same of one meter.
pub fn of_meter(archive: &Archive, name: &str, scope: &Scope) -> Result<String> {
    Ok(page::render_meter(&Meter::read(archive, name, scope)?, &archive.zone))
}

fn draw(archive: &Archive, digest: &Digest) -> Result<String> {
    // A row of `intake` spans many windows and all groups, so it cannot be shared out among them.
    let intake = (digest.scope == Scope::default()).then(|| Intake::read(archive.snapshots()?, None)).transpose()?;
    Ok(page::render(digest, intake.as_ref()))
}
