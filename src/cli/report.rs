//! `fitstream report`: a report on demand.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use fitstream_core::record::Stamp;
use fitstream_io::error::{Error, Result};

use super::inspect::when::local;
use super::settings::OutputArgs;
use super::terminal::{inert, print};
use crate::report::{self, Scope};

/// Write one self-contained HTML report
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fitstream report out --html report.html
  fitstream report out --from 2024-06-01 --to 2024-07-01 --html june.html")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
    /// Only windows that end after this time, such as "2024-06-01 18:30" in the output's time zone
    #[arg(long, value_name = "TIME")]
    from: Option<Stamp>,
    /// Only windows that end by this time; a date is the midnight that starts it
    #[arg(long, value_name = "TIME")]
    to: Option<Stamp>,
    /// Only this value of `group_by`
    #[arg(long, value_name = "KEY")]
    group: Option<String>,
    /// The file to write; - is standard output
    #[arg(long, value_name = "FILE")]
    html: PathBuf,
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let catalogue = self.output.open()?;
        let zone = catalogue.zone()?;
        let [from, to] = [self.from, self.to].map(|stamp| stamp.map(|stamp| stamp.resolve(&zone)));
        let scope = Scope { from, to, group: self.group };
        if scope.select(&catalogue).is_empty() {
            let [first, last] = [catalogue.windows()[0].end, catalogue.latest().end].map(|end| local(end, &zone));
            return Err(Error::Usage(format!(
                "no window ends after --from and by --to; the first ends at {first} and the last at {last}"
            )));
        }
        let page = report::on_demand(&catalogue, &scope)?;
        if self.html.as_os_str() == "-" {
            return print(&page);
        }
        let place = inert(&self.html.display().to_string());
        write(&self.html, page.as_bytes()).map_err(|error| Error::io(format!("write {place}"), error))?;
        print(&format!("{place}\n"))
    }
}

/// A file can be writable and yet not replaceable: in a folder that is read-only, or as a mount point.
fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace(path, bytes).or_else(|error| match error.kind() {
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy if path.is_file() => {
            fs::write(path, bytes)
        }
        _ => Err(error),
    })
}

/// Writes a draft beside the file and renames it, so that a failure leaves the earlier file whole.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let earlier = fs::metadata(path).ok();
    // A pipe or a device, such as /dev/stdout, holds nothing to lose, and must stay what it is.
    if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
        return fs::write(path, bytes);
    }
    // A link goes on pointing to the report.
    let path = if earlier.is_some() { fs::canonicalize(path) } else { std::path::absolute(path) }?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    earlier.map_or(Ok(()), |earlier| draft.as_file().set_permissions(earlier.permissions()))?;
    draft.as_file_mut().write_all(bytes)?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(&path).map(drop)?)
}
