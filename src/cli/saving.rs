//! Writing a file that the user has named, so that a failure leaves the earlier one whole.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use fitstream_io::error::{Error, Result};

use super::terminal::inert;
use crate::export::{Saved, Unsaved};

/// `fill` may be called twice.
pub fn save(path: &Path, mut fill: impl FnMut(&mut (dyn Write + Send)) -> Saved) -> Result<()> {
    let mut write = |file: &File| {
        let mut file = BufWriter::new(file);
        fill(&mut file).and_then(|()| Ok(file.flush()?))
    };
    let saved = replace(path, &mut write).or_else(|why| match &why {
        // A file can be writable and yet not replaceable: in a folder that is read-only, or as a mount point.
        Unsaved::File(error) if is_refusal(error) && path.is_file() => write(&File::create(path)?),
        _ => Err(why),
    });
    saved.map_err(|why| match why {
        Unsaved::File(error) => Error::io(format!("write {}", inert(&path.display().to_string())), error),
        Unsaved::Content(error) => error,
    })
}

fn is_refusal(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy)
}

/// Writes a draft beside the file and renames it.
fn replace(path: &Path, write: &mut impl FnMut(&File) -> Saved) -> Saved {
    let earlier = fs::metadata(path).ok();
    // A pipe or a device, such as /dev/stdout, holds nothing to lose, and must stay what it is.
    if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
        return write(&File::create(path)?);
    }
    // A link goes on pointing to the file.
    let path = if earlier.is_some() { fs::canonicalize(path) } else { std::path::absolute(path) }?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    earlier.map_or(Ok(()), |earlier| draft.as_file().set_permissions(earlier.permissions()))?;
    write(draft.as_file())?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(&path).map(drop).map_err(io::Error::from)?)
}
