//! `fitstream explain`: why one row is where it is.

use fitstream_core::kinds::posts::folded;
use fitstream_core::model::wording::{Nouns, counted, grouped, percent, share};
use fitstream_core::model::{ClusterId, KindName, Period, Reason, Text};
use fitstream_core::tables::{ClusterRow, DefiningCell, HistoryRow, MemberRow, Role, WindowRow};
use fitstream_io::error::{Error, Result};
use fitstream_io::forgotten::List;
use itertools::Itertools;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::when::{WindowArg, local, period_of};
use crate::archive::{Archive, Query};
use crate::cli::settings::OutputArgs;
use crate::cli::terminal::{TEXT_WIDTH, clipped, facts, json, print, table, with_tables};

const OTHERS_SHOWN: usize = 3;

/// Say why a row is in its cluster, or in none
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fitstream explain out 1796964000000004321
  fitstream explain out library/2020-03-02 --window 2020-03-09")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
    /// The id of a post or record, METER/YYYY-MM-DD, or a ticker; its latest window is explained
    id: String,
    #[command(flatten)]
    window: WindowArg,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Explanation {
    #[serde(skip)]
    kind: KindName,
    #[serde(skip)]
    zone: TimeZone,
    /// Absent for a row that came after its windows.
    #[serde(skip)]
    window: Option<WindowRow>,
    #[serde(flatten)]
    member: MemberRow,
    text: Option<Text>,
    complete: Option<bool>,
    /// A meter-day's, each with what it is.
    #[serde(skip)]
    amounts: Vec<(f64, &'static str)>,
    why: String,
    cluster: Option<Likeness>,
    /// The other clusters that it shares most with.
    others: Vec<Likeness>,
}

/// What a row has in common with a cluster.
#[derive(Serialize)]
struct Likeness {
    cluster_id: ClusterId,
    label: Text,
    size: i64,
    /// The cluster's defining values that the row has.
    shared: Vec<DefiningCell>,
}

impl Likeness {
    fn new(member: &MemberRow, text: Option<&str>, cluster: ClusterRow) -> Self {
        let text = text.map(folded).unwrap_or_default();
        let is_in_text = |word: &str| text.contains(word) && Query::new(word).is_ok_and(|word| word.is_in(&text));
        let shared = cluster.features.iter().filter(|it| member.features.contains(&it.name) || is_in_text(&it.name));
        let shared = shared.cloned().collect();
        Self { cluster_id: cluster.cluster_id, label: cluster.label, size: cluster.size, shared }
    }

    fn strength(&self) -> f64 {
        self.shared.iter().map(|it| share(it.support, self.size) * it.lift.ln()).sum()
    }
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let found = self.output.read(|archive| self.find(archive))?;
        if found.is_empty() {
            let place = if self.window.is_given() { "that window" } else { "any window" };
            let list = self.output.read(|archive| List::of(&archive.store))?;
            let problem = match list.forgotten.has(self.id.trim()) {
                true => format!("the id {:?} has been erased, by a delete notice or by `fitstream forget`", self.id),
                false => format!("no row has the id {:?} in {place}; if it was rejected, `rejects` says why", self.id),
            };
            return Err(Error::output(&self.output.output, problem));
        }
        print(&if self.json { json(&found) } else { found.iter().map(Explanation::render).join("\n") })
    }

    /// One explanation for each group that has the id.
    fn find(&self, archive: &Archive) -> Result<Vec<Explanation>> {
        let id = Text::from(self.id.trim());
        let in_history = || archive.rows_with_ids(&[id.clone()].into_iter().collect(), &[Period::ALWAYS]);
        let mut rows = if archive.has_history { in_history()? } else { Vec::new() };
        // Of two rows with one id, the later is meant.
        rows.sort_by_key(|row| std::cmp::Reverse(row.event_time));
        let in_window = |members: Vec<MemberRow>| -> Result<Vec<_>> {
            let stored = |it: &MemberRow| {
                rows.iter().find(|row| (&row.group_key, row.event_time) == (&it.group_key, it.event_time))
            };
            members.into_iter().filter(|member| member.id == id).map(|it| explain(archive, stored(&it), it)).collect()
        };
        if self.window.is_given() {
            return in_window(archive.members(self.window.choose(archive)?)?.0);
        }
        if !rows.is_empty() {
            let latest = rows.iter().unique_by(|row| &row.group_key).sorted_by_key(|row| &row.group_key);
            return latest.map(|row| explain(archive, Some(row), as_member(archive, row)?)).collect();
        }
        // Snapshots may be kept longer than rows.
        let snapshots = archive.snapshots()?;
        let mut found = snapshots.windows().iter().rev().map(|it| in_window(snapshots.members_with_id(it.end, &id)?));
        found.find(|found| !found.as_ref().is_ok_and(Vec::is_empty)).unwrap_or(Ok(Vec::new()))
    }
}

/// The row as its last window has it, or as history alone does.
fn as_member(archive: &Archive, row: &HistoryRow) -> Result<MemberRow> {
    let Some(end) = row.last_window else { return Ok(row.clone().into_member(&archive.newest)) };
    let members = archive.snapshots()?.members_with_id(end, &row.id)?;
    let Some(mut member) = members.into_iter().find(|it| it.group_key == row.group_key) else {
        let size = archive.newest.window_end - archive.newest.window_start;
        return Ok(MemberRow { window_start: end - size, window_end: end, ..row.clone().into_member(&archive.newest) });
    };
    row.bring_up_to_date(&mut member);
    Ok(member)
}

fn explain(archive: &Archive, stored: Option<&HistoryRow>, mut member: MemberRow) -> Result<Explanation> {
    let is_placed = stored.is_none_or(|row| row.last_window.is_some());
    let own_window = |windows: Vec<WindowRow>| windows.into_iter().find(|window| window.group_key == member.group_key);
    let window = is_placed.then(|| archive.windows(member.window_end)).transpose()?.and_then(own_window);
    window.iter().for_each(|window| member.window_start = window.window_start);
    let text = stored.and_then(|row| row.text.clone());
    let clusters = window.as_ref().map(|window| archive.clusters(window.window_end)).transpose()?.unwrap_or_default();
    // History does not keep which of a post's words were selected, but it has them all.
    let words = text.as_deref().filter(|_| member.features.is_empty() && member.cluster_id.is_some());
    let clusters = clusters.into_iter().filter(|cluster| cluster.group_key == member.group_key);
    let mut others: Vec<_> = clusters.map(|cluster| Likeness::new(&member, words, cluster)).collect();
    let cluster = others.extract_if(.., |it| Some(it.cluster_id) == member.cluster_id).last();
    let near = others.into_iter().filter(|it| !it.shared.is_empty());
    let others = near.sorted_by(|a, b| b.strength().total_cmp(&a.strength())).take(OTHERS_SHOWN).collect();
    let (kind, zone, complete) = (archive.kind(), archive.zone.clone(), stored.and_then(|row| row.complete));
    let by_meaning = cluster.as_ref().filter(|_| archive.goes_by_meaning()).map(|it| why_by_meaning(&member, it));
    let (why, amounts) = (by_meaning.unwrap_or_else(|| why(&member, kind)), amounts(&member, stored));
    Ok(Explanation { kind, zone, window, why, amounts, member, text, complete, cluster, others })
}

/// History has more of them than a snapshot, unless the day has changed since that window.
fn amounts(member: &MemberRow, stored: Option<&HistoryRow>) -> Vec<(f64, &'static str)> {
    let of_snapshot = HistoryRow::of_member(member.clone());
    let day = stored.filter(|row| row.total == of_snapshot.total).unwrap_or(&of_snapshot);
    let exported = day.exported.filter(|&amount| amount > 0.0);
    let all = [
        (day.total, if exported.is_some() { "net" } else { "used" }),
        (exported, "exported"),
        (day.base, "base load"),
        (day.out_of_hours, "out of hours"),
        (day.expected, "expected"),
    ];
    all.into_iter().filter_map(|(amount, name)| Some((amount?, name))).collect()
}

fn why_by_meaning(member: &MemberRow, cluster: &Likeness) -> String {
    let cause = match cluster.shared.is_empty() {
        true => "It has none of this topic's own words, but means much the same as its posts.",
        false => "By its words and its meaning, it is nearest to this topic's posts.",
    };
    format!("{cause} Its fit scores {:.2}; 1 is the best.", member.score.unwrap_or_default())
}

fn why(member: &MemberRow, kind: KindName) -> String {
    let fit = member.score.map(|score| format!(" Its fit scores {score:.2}; higher is better.")).unwrap_or_default();
    let cause = match member.reason {
        None if member.role == Role::Core && kind == KindName::Meters => {
            return format!("Its hours are nearest to this schedule's.{fit}");
        }
        None if member.role == Role::Core => return format!("It is in the core that the clusters were found in.{fit}"),
        None => return format!("FITS left it out of the core, and it joined the nearest cluster.{fit}"),
        Some(Reason::NoFeatures) => "It has no feature values; a post may be all stop words, links and handles.",
        Some(Reason::NoSelectedFeatures) => "FITS selected none of its feature values; they are too rare here.",
        Some(Reason::TooFewAlike) => "Too few rows are like it to make a cluster.",
        Some(Reason::WeakFit) => "It has too little in common with even its nearest cluster.",
        Some(Reason::Chatter) => "The rows most like it share little more than chance would give them.",
        Some(Reason::OutsideCore) => "FITS left it out of the core, and this method clusters the core alone.",
        Some(Reason::Noise) => "It lies in no dense region of the map.",
        Some(Reason::TooLittleData) => "Too many of its readings or prices are missing.",
        Some(Reason::ConflictingReadings) => {
            "Its meter has two values for many times, or two units; source.filter can keep one kind."
        }
        Some(Reason::LooksCumulative) => "Its readings only climb, as a register's do; see meters.cumulative.",
        Some(Reason::LongerThanADay) => "Its meter's readings are days apart, so they show no schedule.",
        Some(Reason::Late) => {
            "It came after its windows had closed, so none has clustered it. It counts in all totals."
        }
    };
    cause.to_owned()
}

impl Explanation {
    fn render(&self) -> String {
        let Self { kind, zone, window, member, text, complete, amounts, why, cluster, others } = self;
        let place = match (cluster, member.reason) {
            (Some(it), _) => {
                format!("{}: {} ({})", it.cluster_id, it.label, counted(it.size, Nouns::of(*kind).row))
            }
            (None, None) if member.cluster_id.is_some() => member.cluster_id.iter().join(""),
            (None, reason) => format!("none ({})", reason.map_or("unassigned", Reason::as_str)),
        };
        let energy =
            amounts.iter().map(|(amount, name)| format!("{amount:.1} {} {name}", member.unit.unwrap_or_default()));
        let legend = |slots: &str| {
            if slots.contains('-') { "1 on, 0 off, - exporting, ? unknown" } else { "1 on, 0 off, ? unknown" }
        };
        let unusual = (member.unusual == Some(true)).then(|| "an unusual day".to_owned());
        let unfinished = (*complete == Some(false)).then(|| "incomplete: readings are missing".to_owned());
        let mut kept = member.kept.pairs().iter().map(|(name, value)| format!("{name}={value}"));
        let text = facts([
            ("Row", member.id.to_string()),
            ("Time", member.event_time.map(|time| local(time, zone)).unwrap_or_default()),
            ("Text", text.as_ref().map(|text| clipped(text, 3 * TEXT_WIDTH)).unwrap_or_default()),
            ("Window", window.as_ref().map(period_of).unwrap_or_default()),
            ("Group", member.group_key.to_string()),
            ("Kept", kept.join(", ")),
            ("Selected", member.features.iter().join(", ")),
            ("Slots", member.slots.as_ref().map(|it| format!("{it} ({})", legend(it))).unwrap_or_default()),
            ("Energy", energy.chain(unusual).chain(unfinished).join(", ")),
            ("Cluster", place),
            ("Why", why.clone()),
        ]);
        let shared = cluster.iter().flat_map(|cluster| {
            let held_by = |it: &DefiningCell| percent(share(it.support, cluster.size));
            cluster.shared.iter().map(move |it| vec![it.name.to_string(), held_by(it), format!("{:.1}", it.lift)])
        });
        let others = others.iter().map(|it| {
            let shared = clipped(&it.shared.iter().map(|it| &it.name).join(", "), TEXT_WIDTH / 2);
            vec![it.cluster_id.to_string(), grouped(it.size), clipped(&it.label, TEXT_WIDTH / 2), shared]
        });
        let tables = [
            table(&["it shares", ">of the cluster", ">lift"], shared),
            table(&[">also near", ">size", "label", "it shares"], others),
        ];
        with_tables(text, &tables)
    }
}
