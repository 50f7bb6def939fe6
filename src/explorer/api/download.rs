//! Answers that are files: the rows behind a view, and a view's own table.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::RUNTIME;
use futures::StreamExt;
use itertools::Itertools;
use serde_json::Value;
use tokio::sync::mpsc;

use super::question::{Question, refused};
use super::{Asked, Explorer, Refusal};
use crate::archive::{self, Archive};
use crate::export::{Format, Selection, Unsaved, table_as_csv};

const BYTES_OF_A_CHUNK: usize = 256 << 10;
/// A viewer who takes nothing for so long must not keep others from their exports.
const LONGEST_STALL: Duration = Duration::from_secs(60);

const SHIFTS: &str = "story_id group_key label row_count row_count_before example";
const CHANGES: &str = "group_key entity what kind since ended before after unit amount_per_week cost_per_week currency";
/// The lists that can be had as a table, with their columns.
const TABLES: &[(&str, &str)] = &[
    ("ranked", "story_id cluster_id group_key label row_count topic_count trend first_row last_row example"),
    ("risen", SHIFTS),
    ("fallen", SHIFTS),
    ("alerts", "alert_id window_end group_key kind story_id entity label row_count burst summary"),
    ("changes", CHANGES),
    ("to_mend", CHANGES),
    ("segments", "segment_id group_key label meter_count"),
    ("clusters", "window_end cluster_id group_key label size status tickers"),
    ("moves", "from from_label to to_label tickers"),
    (
        "meters",
        "group_key entity unit segment_id segment_label total_per_week out_of_hours_per_week cost_per_week currency \
         base_load peak_load unit_of_load lasting_rises last_window",
    ),
];

fn as_a_file(name: &str, format: Format, body: Body) -> Response {
    let (ending, media_type) = format.ending_and_media_type();
    let disposition = format!("attachment; filename=\"fitstream-{name}.{ending}\"");
    ([(header::CONTENT_TYPE, media_type), (header::CONTENT_DISPOSITION, &disposition)], body).into_response()
}

pub fn table(name: &str, answer: &Value) -> Result<Response> {
    let mut own = TABLES.iter().filter_map(|&(name, columns)| Some((name, columns, answer[name].as_array()?)));
    let unknown = |known: String| refused("table", format_args!("this answer has no such list{known}"));
    let known = own.clone().map(|(name, ..)| format!("; it has {name}")).join("");
    let (name, columns, rows) = own.find(|&(own, ..)| own == name).ok_or_else(|| unknown(known))?;
    let file = table_as_csv(&columns.split(' ').collect_vec(), rows).map_err(|error| Error::io("write CSV", error))?;
    Ok(as_a_file(name, Format::Csv, file.into()))
}

type Chunk = Result<Bytes, Refusal>;

struct ToTheViewer {
    chunks: mpsc::Sender<Chunk>,
    has_begun: bool,
}

impl ToTheViewer {
    fn send(&self, chunk: Chunk) -> io::Result<()> {
        let sent = RUNTIME.block_on(async { self.chunks.send_timeout(chunk, LONGEST_STALL).await });
        sent.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl Write for ToTheViewer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.has_begun = true;
        self.send(Ok(Bytes::copy_from_slice(bytes))).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write(archive: &Archive, asked: &Question, format: Format, viewer: &mut ToTheViewer) -> Result<()> {
    let selection = Selection {
        scope: asked.scope_of_rows(archive)?,
        subject: asked.subject(archive)?,
        words: asked.words.as_deref().map(archive::Query::new).transpose()?,
        meter: asked.meter.clone(),
        without: asked.without()?,
    };
    let mut out = BufWriter::with_capacity(BYTES_OF_A_CHUNK, viewer);
    let written = selection.write(archive, format, &mut out).and_then(|_| Ok(out.flush()?));
    match (written, out.into_parts().0.has_begun) {
        (Ok(()), _) => Ok(()),
        // To begin again would repeat what the viewer has.
        (Err(Unsaved::Content(error)), true) => Err(Error::service("finish the export", error)),
        (Err(Unsaved::Content(error)), false) => Err(error),
        (Err(Unsaved::File(error)), _) => Err(Error::io("send the export", error)),
    }
}

/// The rows are sent as they are read. After a fault, the connection is cut, so that no short file passes for whole.
pub async fn export(State(explorer): State<Arc<Explorer>>, asked: Asked) -> Result<Response, Refusal> {
    let (Query(asked), (chunks, mut queue), own) = (asked?, mpsc::channel(2), explorer.clone());
    let format = Format::named(asked.format.as_deref().unwrap_or("csv"));
    let format = format.ok_or_else(|| refused("format", "it is csv, parquet or jsonl"))?;
    let mut viewer = ToTheViewer { chunks: chunks.clone(), has_begun: false };
    RUNTIME.spawn(async move {
        let work = move || own.ask(|archive| write(archive, &asked, format, &mut viewer));
        if let Err(refusal) = explorer.exports.run(work).await.unwrap_or_else(|| Err(Refusal::of_a_fault())) {
            let _ = chunks.send(Err(refusal)).await;
        }
    });
    let first = queue.recv().await.transpose()?;
    let chunks = futures::stream::iter(first.map(Ok)).chain(futures::stream::poll_fn(move |it| queue.poll_recv(it)));
    Ok(as_a_file("rows", format, Body::from_stream(chunks.map(|chunk| chunk.map_err(|refusal| refusal.why)))))
}
