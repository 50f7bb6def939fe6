//! Showing how the first records of an input are understood.

use std::sync::Arc;

use fitstream_core::engine::no_time;
use fitstream_core::kinds::meters::LOOKING_BACK;
use fitstream_core::kinds::{EventBody, Kind};
use fitstream_core::model::{KindName, PartitionId, Reject, Span};
use fitstream_core::record::{Opened, Record};
use fitstream_core::window::Shape;
use fitstream_io::error::{Error, Result, ignoring_a_stop};
use fitstream_io::source::{Batch, InputFile};
use itertools::Itertools;

use crate::cli::terminal::{clipped, inert, print};
use crate::config::Config;
use crate::intake::{Decoded, Decoder};

const RECORDS_SHOWN: usize = 5;
const FILES_SHOWN: usize = 3;

pub fn show_files<K: Kind>(kind: K, config: &Config) -> Result<()> {
    let decoder = Decoder::new(Arc::new(kind));
    for file in InputFile::all(&config.source)?.take(FILES_SHOWN) {
        let (file, mut batches) = (file?, Vec::new());
        print(&format!("File      {}\n", inert(&file.name)))?;
        ignoring_a_stop(file.read(PartitionId(0), (&config.source, decoder.kind.opener()), &mut |batch| {
            batches.push(batch);
            Err(Error::Stopped)
        }))?;
        show(&decoder, config, batches)?;
        file.refuse_ambiguity()?;
    }
    Ok(())
}

pub fn show<K: Kind>(decoder: &Decoder<K>, config: &Config, batches: Vec<Batch>) -> Result<()> {
    let frames = batches.iter().flat_map(|batch| batch.frames.iter().map(move |frame| (batch, frame)));
    let mut readings =
        frames.filter_map(|(batch, frame)| reading(&*decoder.kind, &batch.message(frame, &batch.fields(frame).ok()??)));
    readings.next().into_iter().flatten().try_for_each(|line| print(&(inert(&line) + "\n")))?;

    let may_choose = K::WINDOW.from_rate && config.window.is_unset() && !config.source.input.is_empty();
    let needs_time = config.window.shape(K::WINDOW)? != Shape::All && !may_choose;
    let (mut events, mut rejects, mut skipped, mut refusal) = (Vec::new(), Vec::new(), 0, None);
    for mut decoded in batches.into_iter().map(|batch| decoder.decode(batch)) {
        for (at, item) in decoded.take_items() {
            let (batch, offset) = (&decoded.batch, decoded.batch.frames[at].offset);
            let mut reject = |Reject { reason, detail, .. }| {
                rejects.push(format!("{offset:>8}  {reason}: {detail}"));
                let at = config.source.position(batch.partition.number().into(), offset);
                refusal.get_or_insert(Error::input(
                    &batch.source,
                    format!("nothing decodes; at {at}: {reason}: {detail}"),
                ));
            };
            match item {
                Decoded::Event(event) if needs_time && event.time.known().is_none() => reject(no_time()),
                Decoded::Event(event) => {
                    let looks_back =
                        config.kind == KindName::Meters && (event.time.micros() + 1) % Span::SECOND.micros() == 0;
                    let time = event.time.known().map(|time| if looks_back { time + LOOKING_BACK } else { time });
                    let time = time.map_or_else(|| "no time".to_owned(), |time| time.to_string());
                    let group = event.group.map(|group| format!(" [{group}]")).unwrap_or_default();
                    events.push(format!("{offset:>8}  {time}{group}  {}", clipped(&event.body.outline(), 100)));
                }
                Decoded::Rejected(why) => reject(why),
                Decoded::Skipped(_) => skipped += 1,
            }
        }
    }
    print(&format!("Sample    {} decode, {skipped} are skipped, {} are rejected\n", events.len(), rejects.len()))?;
    let shown =
        events.iter().take(RECORDS_SHOWN).chain(rejects.iter().take(if events.is_empty() { 0 } else { RECORDS_SHOWN }));
    shown.map(|line| inert(line) + "\n").try_for_each(|line| print(&line))?;
    refusal.filter(|_| events.is_empty()).map_or(Ok(()), Err)
}

/// The lines that tell how the first record of a message is read, if it has one.
fn reading<K: Kind>(kind: &K, message: &Record) -> Option<Vec<String>> {
    let mut lines = None;
    let _ = kind.opener().open(message, &mut |part| {
        if let (Ok(Opened::Record(record)), None) = (part, &lines) {
            let layouts = record.levels().filter_map(|level| Some(&level.layout?.name)).collect_vec();
            let layouts = (!layouts.is_empty()).then(|| format!("Layout    {}", layouts.iter().rev().join(", then ")));
            let place =
                record.envelope.map(|_| format!("Records   inside {}", record.path_to("").trim_end_matches('.')));
            let roles =
                kind.roles(record).into_iter().map(|(role, names)| format!("  {role:<8}{}", clipped(&names, 200)));
            let fields = format!("Fields    {}", record.outline());
            lines = Some(layouts.into_iter().chain(place).chain([fields]).chain(roles).collect());
        }
        Ok(())
    });
    lines
}
