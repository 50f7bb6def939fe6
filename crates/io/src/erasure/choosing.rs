//! The rows that `fitstream forget --where` means.

use std::collections::BTreeSet;
use std::str::FromStr;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use fitstream_core::model::{Kept, KindName, Text, Value};
use fitstream_core::tables::{Cell, HistoryRow, TableName};
use itertools::Itertools;

use super::checkpoints::Checkpoint;
use crate::error::{Error, Result};
use crate::history::{FileReader, History, scan};
use crate::tables::codec::Opened;
use crate::tables::file_names;

const COLUMNS: &[&str] = &["group_key", "id", "kept"];

/// `FIELD=VALUE`.
#[derive(Clone, Debug)]
pub struct Condition {
    pub field: String,
    pub value: String,
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('=').map(|(field, value)| (field.trim(), value.trim()));
        let (field, value) =
            parts.filter(|it| !it.0.is_empty() && !it.1.is_empty()).ok_or("write it as FIELD=VALUE")?;
        Ok(Self { field: field.to_owned(), value: value.to_owned() })
    }
}

/// What every copy of a row has.
struct Row<'a> {
    group: &'a str,
    id: &'a str,
    kept: &'a Kept,
}

fn each_in(batch: &RecordBatch, visit: &mut dyn FnMut(Row)) {
    let [groups, ids] = ["group_key", "id"].map(|column| batch[column].as_string::<i32>());
    for at in 0..batch.num_rows() {
        visit(Row {
            group: groups.value(at),
            id: ids.value(at),
            kept: &Kept::read(&batch["kept"], at).unwrap_or_default(),
        });
    }
}

/// Goes through history, the snapshots and the open windows, so a row may come several times.
fn each_row(history: &History, checkpoints: &[Checkpoint], visit: &mut dyn FnMut(Row)) -> Result<()> {
    let store = history.store();
    let read = |reader: &FileReader| {
        let mut batches = Vec::new();
        reader.read(Some(COLUMNS), None, |batch| {
            batches.push(batch);
            Ok(())
        })?;
        Ok(batches)
    };
    scan(store, &history.files::<HistoryRow>()?, read, |batches| {
        batches.iter().for_each(|batch| each_in(batch.arrow(), visit));
        Ok(())
    })?;
    for path in file_names(store, TableName::Members)?.iter().map(|name| name.path(TableName::Members)) {
        let Some(file) = store.read(&path)? else { continue };
        let batches = Opened::new(file).and_then(|file| file.batches(Some(COLUMNS)));
        let read = batches.and_then(|batches| batches.process_results(|all| all.for_each(|it| each_in(&it, visit))));
        read.map_err(|why| Error::output(store.place(&path), why))?;
    }
    checkpoints
        .iter()
        .try_for_each(|it| it.each_event(store, &mut |it| visit(Row { group: it.group, id: &it.id, kept: it.kept })))
}

/// The ids of the rows that meet the condition.
pub fn ids_where(history: &History, Condition { field, value }: &Condition) -> Result<BTreeSet<Text>> {
    let checkpoints = Checkpoint::all(history)?;
    let is_set_as = |name: Option<&serde_json::Value>| {
        name.and_then(|it| it.as_str()).is_some_and(|it| Value::same_name(it, field))
    };
    let is_one_of = |names: &[&str]| names.iter().any(|name| Value::same_name(name, field));
    let names_the_row = |it: &Checkpoint| {
        let usual = match it.kind {
            KindName::Meters => is_one_of(&["meter", "meter_id"]),
            KindName::Prices => is_one_of(&["ticker", "symbol"]),
            KindName::Posts | KindName::Records => false,
        };
        usual || is_set_as(it.state().decoded_with.as_ref().and_then(|fields| fields.pointer("/0/id")))
    };
    if is_one_of(&["id", "entity"]) || checkpoints.iter().any(names_the_row) {
        return Ok([value.into()].into());
    }
    let is_the_group =
        is_one_of(&["group_key"]) || checkpoints.iter().any(|it| is_set_as(it.state().settings.get("group_by")));
    let meets = |row: &Row| match is_the_group {
        true => Some(row.group == value),
        false => row.kept.pairs().iter().find(|(name, _)| Value::same_name(name, field)).map(|(_, kept)| kept == value),
    };
    let (mut ids, mut is_known) = (BTreeSet::<Text>::new(), is_the_group);
    each_row(history, &checkpoints, &mut |row| {
        is_known |= meets(&row).is_some();
        ids.extend((meets(&row) == Some(true)).then(|| row.id.into()));
    })?;
    if !is_known {
        return Err(Error::Usage(format!(
            "--where: no stored row has a field {field:?}; it takes id, entity, the field of group_by, and those of output.keep"
        )));
    }
    let mut shared = None;
    each_row(history, &checkpoints, &mut |row| {
        shared = shared.take().or_else(|| ids.get(row.id).filter(|_| meets(&row) == Some(false)).cloned());
    })?;
    match shared {
        None => Ok(ids),
        Some(id) => Err(Error::Usage(format!(
            "--where: rows are forgotten by their ids, and {id:?} is also the id of a row with another {field}; \
             nothing was erased, and --id erases both"
        ))),
    }
}
