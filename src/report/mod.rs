//! Reports, built from the published tables alone.

use bytes::Bytes;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::Time;
use crate::runtime::Stop;
use crate::store::Store;

/// A `[[report]]` entry.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReportSettings {}

/// Makes each scheduled report that is due at or before `until` and is not in the store yet.
pub fn publish_due(_: &Store, _: &[ReportSettings], _: &TimeZone, _until: Time, _: &Stop) -> Result<()> {
    Err(Error::setting("report", "is not supported yet"))
}

/// The newest scheduled report.
pub fn latest(_: &Store) -> Result<Option<Bytes>> {
    Ok(None)
}
