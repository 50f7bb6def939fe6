//! Telling formats apart by their content, and cutting text into records.

use std::io::{self, Cursor, Read};

use fitstream_core::record::Opener;
use memchr::memchr;

use super::lines::next_end;
use super::text::{Reader, decoded};
use super::{Outlet, array, document, rows};
use crate::error::{Error, Result};
use crate::source::{Content, SourceSettings};

const LINES_SAMPLED: usize = 10;
/// 2 GiB, as `zstd --long=31` writes. The window takes memory only as far as the text fills it.
const LONGEST_ZSTD_WINDOW_LOG: u32 = 31;
const UNREADABLE: [(&[u8], &str); 6] = [
    (b"PK\x03\x04", "a zip archive or a workbook is read only as it is, neither packed again nor with --follow"),
    (b"\xd0\xcf\x11\xe0", "it is a workbook in the old .xls format, or has a password; save it as .xlsx or CSV"),
    (b"BZh9", "it is packed with bzip2; unpack it, or use gzip or zstd"),
    (b"\xfd7zXZ", "it is packed with xz; unpack it, or use gzip or zstd"),
    (b"%PDF", "it is a PDF; export the data as CSV"),
    (b"PAR1", "Parquet is read only as it is, neither packed nor with --follow"),
];

/// Frames text in any format, packed or not.
pub fn frame_text(
    bytes: impl Read,
    is_live: bool,
    (settings, opener): (&SourceSettings, &Opener),
    outlet: &mut Outlet,
) -> Result<()> {
    let name = outlet.batch.source.clone();
    let plain = unpacked(bytes).map_err(|error| Error::io(format_args!("read {name}"), error))?;
    let mut text = Reader::new(Box::new(decoded(plain, settings.encoding.map(|it| it.0))), name.clone(), is_live);
    while !(text.has_ended || text.is_full() || text.unread().trim_ascii_start().iter().any(is_line_break)) {
        text.fill()?;
    }
    if is_private_to_an_account(text.unread()) {
        tracing::info!("{name}: left out, since of X's archive only the tweets are read");
        return Ok(());
    }
    text.consume(script_before_json(text.unread()));
    let head = text.unread();
    if let Some((_, problem)) = UNREADABLE.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Err(Error::input(name, problem));
    }
    let first_break = head.iter().position(is_line_break).unwrap_or(head.len());
    let breaks = &head[first_break..];
    let has_bare_returns = breaks.iter().find(|&&byte| byte != b'\r').is_some_and(|&next| next != b'\n');
    let (format, is_binary) = (Format::of(head), head[..first_break].contains(&0));
    text.newline = if has_bare_returns { b'\r' } else { b'\n' };
    if !is_live
        && !matches!(format, Format::Table)
        && let Some(list) = document::list(&mut text, opener, matches!(format, Format::JsonLines))?
    {
        return document::frame(&mut text, outlet, &list);
    }
    match format {
        Format::JsonLines => json_lines(&mut text, outlet),
        Format::JsonArray => array::frame(&mut text, outlet),
        Format::Table if is_binary => {
            let order = if text.unread().starts_with(&[0]) { "be" } else { "le" };
            Err(Error::input(
                name,
                format!("it is not JSON, CSV or Parquet; if it is UTF-16, set source.encoding=utf-16{order}"),
            ))
        }
        Format::Table => rows::frame(&mut text, outlet, settings, opener),
    }
}

/// X's archive also has direct messages, deleted tweets, likes and much else.
fn is_private_to_an_account(head: &[u8]) -> bool {
    let is_public =
        |part: &[u8]| ["tweets.", "tweet.", "community_tweet."].iter().any(|it| part.starts_with(it.as_bytes()));
    head.strip_prefix(b"window.YTD.").is_some_and(|part| !is_public(part))
}

/// The length of `window.data = ` before a list or an object.
fn script_before_json(head: &[u8]) -> usize {
    let name = head.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || b"._$ ".contains(&byte)).count();
    let json = head[name..].strip_prefix(b"=").map(<[u8]>::trim_ascii_start).filter(|_| head[..name].ends_with(b" "));
    json.filter(|json| matches!(json.first(), Some(b'[' | b'{'))).map_or(0, |json| head.len() - json.len())
}

fn is_line_break(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

fn unpacked<'a>(mut bytes: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut magic = Vec::new();
    bytes.by_ref().take(4).read_to_end(&mut magic)?;
    let whole = Cursor::new(magic.clone()).chain(bytes);
    Ok(match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(whole)),
        // The second is a skippable frame, with which pzstd begins.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            let mut decoder = zstd::Decoder::new(whole)?;
            decoder.window_log_max(LONGEST_ZSTD_WINDOW_LOG)?;
            Box::new(decoder)
        }
        _ => Box::new(whole),
    })
}

enum Format {
    JsonLines,
    JsonArray,
    Table,
}

impl Format {
    fn of(head: &[u8]) -> Self {
        let lines = head.split(is_line_break).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
        let lines: Vec<_> = lines.take(LINES_SAMPLED).collect();
        let is_object = |line: &[u8]| line.starts_with(b"{") && line.ends_with(b"}");
        let objects = lines.iter().filter(|line| is_object(line)).count();
        let Some((first, rest)) = head.trim_ascii().split_first() else { return Self::JsonLines };
        match (first, rest.trim_ascii_start().first()) {
            // Anything else after the bracket is a title or a column's name.
            (b'[', None | Some(b'{' | b'[' | b']')) => Self::JsonArray,
            (b'{', _) if lines[0] == b"{" || lines[0].ends_with(b"},") => Self::JsonArray,
            (b'{', _) if lines.len() > 1 && !is_object(lines[0]) && objects * 2 < lines.len() => Self::JsonArray,
            (b'{', _) => Self::JsonLines,
            // A first line may be damaged, as after `tail -c`.
            _ if objects * 2 >= lines.len() => Self::JsonLines,
            _ => Self::Table,
        }
    }
}

fn json_lines(text: &mut Reader, outlet: &mut Outlet) -> Result<()> {
    let newline = text.newline;
    let line_end = |bytes: &[u8], _| memchr(newline, bytes);
    while let Some(end) = next_end(text, outlet, line_end)? {
        let line = text.unread()[..end].trim_ascii();
        if !line.is_empty() {
            outlet.push(text.line, line, Content::Json)?;
        }
        text.consume_line(end);
    }
    Ok(())
}
