//! `fitstream forget`: erasing rows from everything under an output.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fitstream_core::kinds::id_text;
use fitstream_core::model::wording::{counted, grouped};
use fitstream_core::model::{RowKey, Text, Time, Value};
use fitstream_io::checkpoint;
use fitstream_io::erasure::{Condition, Removed, has_unfinished_files, ids_where};
use fitstream_io::error::{Error, Result, reading_afresh};
use fitstream_io::forgotten::{self, Origin};
use fitstream_io::history::History;
use fitstream_io::runtime::Stop;
use fitstream_io::store::Company;
use itertools::Itertools;

use super::settings::OutputArgs;
use super::terminal::{clipped, facts, print};
use crate::archive::Archive;
use crate::upkeep::{Erased, Erasing};

/// A run may publish a row once more before it has read the list. Each further pass takes that out.
const MOST_PASSES: usize = 4;
const TIME_FOR_A_COMMIT: Duration = Duration::from_millis(500);
const UNFOUND_IDS_NAMED: usize = 3;

/// Erase rows from everything under an output, and keep them out
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fitstream forget out --id 1796964000000004321
  fitstream forget out --ids deleted.txt
  fitstream forget out --where user.id_str=12345")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    rows: Rows,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Rows {
    /// The id of a post or record, a meter or METER/YYYY-MM-DD, or a ticker; it may be given several times
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    id: Vec<String>,
    /// A file with an id on each line; - is standard input
    #[arg(long, value_name = "FILE")]
    ids: Option<PathBuf>,
    /// The rows with this value in a field of output.keep, or in that of group_by
    #[arg(long = "where", value_name = "FIELD=VALUE")]
    condition: Option<Condition>,
}

/// As a run would read it from a record.
fn id_in(text: &str, place: impl std::fmt::Display) -> Result<Option<Text>> {
    id_text(&Value::Text(text.into())).map_err(|reject| Error::input(place, reject.detail))
}

fn ids_in(path: &Path) -> Result<Vec<Text>> {
    let mut bytes = Vec::new();
    let read = match path.as_os_str() == "-" {
        true => std::io::stdin().read_to_end(&mut bytes),
        false => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.map_err(|error| Error::io(format_args!("read {}", path.display()), error))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    // A spreadsheet may have put quotes around an id, and an apostrophe before it to keep its digits.
    let bare = |line: &'_ str| line.trim().trim_matches('"').trim_start_matches('\'').to_owned();
    let lines = (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r']).map(bare).collect_vec());
    let ids: Vec<_> = lines
        .map(|(line, id)| id_in(&id, format_args!("{}, line {line}", path.display())))
        .flatten_ok()
        .try_collect()?;
    if ids.is_empty() { Err(Error::input(path.display(), "it has no id")) } else { Ok(ids) }
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let (store, stop) = (self.output.store(Duration::from_secs(60))?, &Stop::default());
        let (history, condition) = (&History::new(store.clone()), self.rows.condition.as_ref());
        let given = |id: &String| id_in(id, "--id")?.ok_or_else(|| Error::Usage("--id: it is empty".to_owned()));
        let mut ids: BTreeSet<Text> = self.rows.id.iter().map(given).try_collect()?;
        ids.extend(self.rows.ids.as_deref().map(ids_in).transpose()?.into_iter().flatten());
        if checkpoint::streams(&store)?.is_empty() {
            Archive::open(store.clone())?;
        }
        let alone = store.attend(Company::Alone);
        if let Some(condition) = condition {
            ids.extend(reading_afresh(|| ids_where(history, condition))?);
        }
        let keys = || ids.iter().map(|id| RowKey::of(id));
        // Once the ids are on the list, a run may erase their rows before this command has seen them.
        let ahead =
            alone.is_none().then(|| reading_afresh(|| Removed::ahead(history, &keys().collect()))).transpose()?;
        forgotten::add(&store, keys(), Origin::Requested)?;

        // Beside a run, the request stays pending, so that the run looks once more when it has surely read it.
        let known_by = if alone.is_some() { Time::MAX } else { Time::UNKNOWN };
        let erasing = Erasing { history, stop, condition, is_alone: alone.is_some(), known_by };
        let mut erased = Erased { removed: ahead.unwrap_or_default(), reports: 0 };
        erased.add(erasing.run()?);
        for _ in (1..MOST_PASSES).take_while(|_| alone.is_none()) {
            if has_unfinished_files(history)? {
                std::thread::sleep(TIME_FOR_A_COMMIT);
            }
            if !erased.add(erasing.run()?) && !has_unfinished_files(history)? {
                break;
            }
        }
        print(&account(&ids, &erased, has_unfinished_files(history)?))
    }
}

fn account(ids: &BTreeSet<Text>, Erased { removed, reports }: &Erased, has_unfinished_files: bool) -> String {
    let is_found = |id: &Text| removed.ids.contains(id) || removed.entities.contains(id);
    let unfound = ids.iter().filter(|id| !is_found(id)).collect_vec();
    let named = unfound.iter().take(UNFOUND_IDS_NAMED).map(|id| clipped(id, 60)).join(", ");
    let more = if unfound.len() > UNFOUND_IDS_NAMED { ", …" } else { "" };
    let some = |count: usize, text: String| if count > 0 { text } else { String::new() };
    let unfinished = "a run has files that are not committed; it erases the rows from them, or else the next run does";
    let text = facts([
        ("Erased", counted(removed.ids.len(), "row")),
        ("History", some(removed.history_rows, counted(removed.history_rows, "row"))),
        ("Snapshots", some(removed.windows, format!("{} rewritten", counted(removed.windows, "window")))),
        ("Waiting", some(removed.open_rows, format!("{} in checkpoints", counted(removed.open_rows, "row")))),
        ("Rejects", some(removed.rejects, counted(removed.rejects, "record"))),
        ("Reports", some(*reports, format!("{} rewritten", grouped(*reports)))),
        ("Not found", some(unfound.len(), format!("{} in no stored row: {named}{more}", counted(unfound.len(), "id")))),
        ("Kept out", some(ids.len(), format!("{}, from now on", counted(ids.len(), "id")))),
        ("Pending", some(has_unfinished_files.into(), unfinished.to_owned())),
    ]);
    text + "\nIt cannot reach the input itself, messages already sent to Kafka, exports and reports outside the output,\n\
            backups, or old versions in a bucket. A repost or a quote has an id of its own, and stays.\n"
}
