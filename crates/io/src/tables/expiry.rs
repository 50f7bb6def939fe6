//! Removing the snapshots that are older than `output.retain.snapshots`.

use fitstream_core::model::Time;
use fitstream_core::tables::TableName;
use itertools::Itertools;
use jiff::civil::Date;

use super::catalogue::file_names;
use super::{FileName, empty_parquet};
use crate::error::Result;
use crate::store::Store;

/// Removes the windows that end before `windows_from`, and the `intake` and `rejects` of days before `commits_from`.
pub fn expire_snapshots(store: &Store, windows_from: Time, commits_from: Date) -> Result<()> {
    let has_expired = |name: &FileName| match name.window_end() {
        Some(end) => end < windows_from,
        None => name.stream().is_some() && name.date().is_some_and(|day| day < commits_from),
    };
    // `windows` is the first, so that no window is listed that has lost another of its files.
    for &table in TableName::ALL {
        let (expired, staying): (Vec<_>, Vec<_>) = file_names(store, table)?.into_iter().partition(has_expired);
        if staying.is_empty() && !expired.is_empty() {
            store.create(&FileName::placeholder().path(table), empty_parquet(table))?;
        }
        store.remove(&expired.iter().map(|name| name.path(table)).collect_vec())?;
    }
    Ok(())
}
