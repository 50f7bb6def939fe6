//! Series that cannot be what the settings say they are.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::readings::Clash;
use super::{FILE_NAME, FOLDER_AND_NAME, Series, Source, stem};
use crate::error::{Error, Result};
use crate::model::wording::assignment;
use crate::model::{Reason, Text};
use crate::window::Window;

const FEWEST_CLASHES: usize = 4;

#[derive(Clone)]
pub struct Fault {
    pub reason: Reason,
    /// The cause and the fix.
    pub problem: String,
    /// Whether it lies in stored readings, which no setting takes back.
    pub is_beyond_mending: bool,
}

impl Fault {
    /// Finds a series with two values for many of its times, and the column that tells them apart.
    pub fn of_clashes(series: &Series, points: usize, window: Window) -> Option<Self> {
        let clashes = series.clashes.iter().filter(|clash| clash.time < window.end);
        let fault = Self::among(clashes.clone(), points)?;
        // Where two values are stored, a new reading differs from one of them whatever the settings are.
        let stored: BTreeSet<_> = clashes.clone().filter(|clash| clash.is_stored).map(|clash| clash.time).collect();
        let own = Self::among(clashes.filter(|clash| !stored.contains(&clash.time)), points);
        own.or(Some(Self { is_beyond_mending: true, ..fault }))
    }

    fn among<'a>(clashes: impl Iterator<Item = &'a Clash> + Clone, points: usize) -> Option<Self> {
        // Solar panels inject for a few hours only. A later file, though, may well correct that much.
        let [needed, needed_of_files] = [10, 3].map(|part| FEWEST_CLASHES.max(points.div_ceil(part)));
        if clashes.clone().count() < needed {
            return None;
        }
        let first = clashes.clone().next().map(|clash| &clash.sources);
        let mut columns: BTreeMap<&str, (usize, BTreeSet<&str>)> = BTreeMap::new();
        for [before, after] in clashes.map(|clash| &clash.sources) {
            for (name, value) in &after.tags {
                if let Some(other) = tag(before, name).filter(|&other| other != &**value) {
                    let (count, values) = columns.entry(name).or_default();
                    *count += 1;
                    values.extend([other, value]);
                }
            }
        }
        // A message id differs every time too, but a register's name comes back.
        let telling = columns.into_iter().filter(|(name, (count, values))| {
            *count >= if *name == FILE_NAME { needed_of_files } else { needed.max(2 * values.len()) }
        });
        let (name, (count, values)) = telling.max_by_key(|(name, (count, _))| (*count, *name != FILE_NAME))?;
        let first = first.and_then(|[before, _]| Some((tag(before, name)?, tag(before, FILE_NAME).is_some())));
        let (kept, is_nameless) = first.unwrap_or((values.first().unwrap_or(&""), false));
        let listed = if kept.contains(',') { serde_json::json!([kept]).to_string() } else { kept.to_owned() };
        let keeping = assignment(&format!("source.filter.{name}"), &listed);
        // An id of its own must stay.
        let apart = if is_nameless {
            assignment("fields.id", name)
        } else {
            assignment("group_by", name) + " on another output"
        };
        let of_file = if values.iter().map(|file| stem(file)).all_unique() { FILE_NAME } else { FOLDER_AND_NAME };
        let values = values.into_iter().take(4).collect::<Vec<_>>().join(", ");
        let problem = match name {
            FILE_NAME => format!(
                "{count} times have two values, from different files ({values}); set fields.id={of_file} if each \
                 file is a meter, or else give only the file that is right"
            ),
            _ => format!(
                "{count} times have two values, and the column `{name}` tells them apart ({values}); if each is a \
                 series of its own, set {apart}; or keep one kind of row, as in {keeping}"
            ),
        };
        Some(Self { reason: Reason::ConflictingReadings, problem, is_beyond_mending: false })
    }
}

fn tag<'a>(source: &'a Source, name: &str) -> Option<&'a str> {
    source.tags.iter().find(|(other, _)| **other == *name).map(|(_, value)| &**value)
}

/// Tells the user of faults, each kind once while it lasts.
#[derive(Default)]
pub struct Faults {
    told: BTreeSet<Reason>,
}

impl Faults {
    /// Ends the run if it `may_stop` and most of the window's `entities` are at fault in its own input.
    /// Otherwise it warns.
    pub fn report(&mut self, faults: &[(&Text, Fault)], entities: usize, may_stop: bool) -> Result<()> {
        let own: Vec<_> = faults.iter().filter(|(_, fault)| !fault.is_beyond_mending).collect();
        if let Some((entity, fault)) = own.first().filter(|_| may_stop && 2 * own.len() >= entities) {
            return Err(Error::input(format_args!("series {entity:?}"), &fault.problem));
        }
        self.told.retain(|&reason| faults.iter().any(|(_, fault)| fault.reason == reason));
        for (entity, Fault { reason, problem, .. }) in faults.iter().filter(|(_, fault)| self.told.insert(fault.reason))
        {
            let count = faults.iter().filter(|(_, other)| other.reason == *reason).count();
            let outlook = match reason {
                Reason::ConflictingReadings => {
                    "; stored readings stay until they leave the window, so even with mended settings the series is \
                     unassigned until then, unless you start another output"
                }
                _ => "",
            };
            tracing::warn!(
                "{count} of {entities} series are left unassigned as {reason}, such as {entity:?}: {problem}{outlook}"
            );
        }
        Ok(())
    }
}
