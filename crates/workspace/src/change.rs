//! Writes or edits one file, if it is still what the caller last saw.

use std::fs::File;
use std::path::Path;
use std::sync::Mutex;

use serde::Serialize;

use crate::access::read_at_most;
use crate::diff::{Diff, diff_files};
use crate::edit::{self, Replacement};
use crate::error::During;
use crate::read::version;
use crate::save::{self, Staged};
use crate::stamp::Stamp;
use crate::{Access, Error, MAX_EDIT_BYTES, Result};

/// Agents that run side by side must not both pass the check on one file before either has written.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

pub enum Change {
    Write(String),
    Edit(Replacement),
}

/// What must hold for a file that already exists.
pub enum Expect {
    Anything,
    /// The caller has never seen it, and so may not change it.
    Unseen,
    Version(String),
}

pub struct ChangeOptions {
    pub expect: Expect,
    /// Works out the result, which needs only the right to read, and writes nothing.
    pub dry_run: bool,
    pub max_diff_bytes: usize,
}

#[derive(Serialize)]
pub struct Changed {
    pub path: String,
    /// "create" or "update".
    pub operation: &'static str,
    pub version: String,
    pub replacements: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<Diff>,
}

pub fn change(access: &Access, path: &Path, change: &Change, options: &ChangeOptions) -> Result<Changed> {
    if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(Error::new(
            "INVALID_ARGS",
            format!("{} names a folder; give a file name", path.display()),
        ));
    }
    if options.dry_run {
        let old = match access.open(path) {
            Err(error) if error.code == "FS_NOT_FOUND" => None,
            opened => Some(opened?.file),
        };
        return Ok(plan(&access.policy.resolve(path)?, old.as_ref(), change, options)?.1);
    }
    let _turn = crate::lock(&ONE_AT_A_TIME);
    let target = access.policy.open_write(path, matches!(change, Change::Write(_)))?;
    let (path, folder, name) = (target.path(), target.folder(), target.name());
    let Some(old) = save::open_existing(folder, name).during("write", path)? else {
        let (bytes, changed) = plan(path, None, change, options)?;
        access.cancel.check()?;
        Staged::new(folder, &bytes, 0o666).and_then(|staged| staged.rename(name)).during("write", path)?;
        return Ok(changed);
    };
    access.policy.check_read(path)?;
    let stamp = || rustix::fs::fstat(&old).map(|stat| Stamp::of(&stat)).during("read", path);
    let before = stamp()?;
    let (bytes, changed) = plan(path, Some(&old), change, options)?;
    // Planning takes a while on a large file, and an editor may have saved it since.
    if stamp()? != before {
        return Err(stale(path));
    }
    access.cancel.check()?;
    save::overwrite(folder, name, &old, &bytes).during("write", path)?;
    Ok(changed)
}

fn plan(
    path: &Path,
    old: Option<&File>,
    change: &Change,
    options: &ChangeOptions,
) -> Result<(Vec<u8>, Changed)> {
    let before = old.map(|file| expected_content(path, file, &options.expect)).transpose()?;
    let (after, replacements) = match (change, &before) {
        (Change::Edit(_), None) => return Err(Error::io("edit", path, rustix::io::Errno::NOENT)),
        (Change::Edit(replacement), Some(before)) => edit::replace(path, before, replacement)?,
        (Change::Write(content), None) => (content.clone().into_bytes(), 0),
        (Change::Write(content), Some(before)) => (edit::rewrite(path, before, content)?, 0),
    };
    let changed = Changed {
        path: path.to_string_lossy().into_owned(),
        operation: if before.is_some() { "update" } else { "create" },
        version: version(&after),
        replacements,
        diff: diff_files(&before.unwrap_or_default(), &after, options.max_diff_bytes),
    };
    Ok((after, changed))
}

fn expected_content(path: &Path, file: &File, expect: &Expect) -> Result<Vec<u8>> {
    let bytes = read_at_most(file, path, MAX_EDIT_BYTES)?;
    match expect {
        Expect::Unseen => {
            Err(Error::new("FS_NOT_OBSERVED", format!("read {} before changing it", path.display())))
        }
        Expect::Version(seen) if *seen != version(&bytes) => Err(stale(path)),
        _ => Ok(bytes),
    }
}

fn stale(path: &Path) -> Error {
    Error::new("FS_NOT_OBSERVED", format!("{} has changed since it was read; read it again", path.display()))
}
