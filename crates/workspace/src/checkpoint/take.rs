//! Takes a checkpoint, reading only the files that changed since the last one.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use gix_hash::ObjectId;
use gix_object::Kind;
use rustix::fs::Stat;
use serde::Deserialize;

use super::store::Store;
use super::tree::{self, Listing, State};
use crate::access::kind_of;
use crate::error::During;
use crate::stamp::Stamp;
use crate::{Access, Error, Result, walk};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    /// Counts folders too.
    pub max_files: u64,
    pub max_bytes: u64,
    /// A larger file is left uncovered, and the rest of the tree is taken.
    pub max_file_bytes: u64,
}

enum Found {
    /// With every name in it, covered or not, and its mode if it is closed to anybody.
    Folder(Vec<OsString>, Option<u32>),
    Link,
    File(Stat),
}

/// Records the workspace in the store at `folder`, and returns the checkpoint's id.
pub fn take(access: &Access, folder: &Path, limits: &Limits) -> Result<String> {
    // The whole survey comes first, so that a tree past the limits costs no copying.
    let found = survey(access, limits)?;
    let store = Store::open(folder, &access.cancel)?;
    let known = store.stamps();

    let (mut folders, mut stamps, mut fresh) = (BTreeMap::new(), HashMap::new(), Vec::new());
    let mut states = Vec::with_capacity(found.len());
    for (path, found) in &found {
        match found {
            Found::Folder(names, mode) => {
                let mut listing: Listing =
                    names.iter().map(|name| (name.clone(), State::Uncovered)).collect();
                if let Some(mode) = *mode {
                    listing
                        .insert(tree::MODE.into(), State::File { blob: store.put(Kind::Blob, b"")?, mode });
                }
                folders.insert(path.as_os_str(), listing);
            }
            Found::Link => {
                let target = path.read_link().map(|target| target.into_os_string().into_vec());
                let blob = target.ok().map(|target| store.put(Kind::Blob, &target)).transpose()?;
                states.push((path, blob.map_or(State::Uncovered, State::Link)));
            }
            Found::File(file) => match known.get_key_value(&Stamp::of(file)) {
                Some((&stamp, &blob)) => {
                    stamps.insert(stamp, blob);
                    states.push((path, file_state(blob, file)));
                }
                None => fresh.push((path, file.st_size.cast_unsigned(), OnceLock::new())),
            },
        }
    }

    walk::share(fresh.len(), || {
        |index| fresh[index].2.get_or_init(|| copy(access, &store, fresh[index].0, limits)).is_ok()
    });
    // What was copied stays, so that a tree too large for one deadline is covered by a later checkpoint.
    access.cancel.check().inspect_err(|_| drop(store.finish(false)))?;
    let mut growth = 0;
    for (path, size, copied) in fresh {
        let (state, stamp) = copied.into_inner().unwrap_or(Ok((State::Uncovered, None)))?;
        stamps.extend(stamp.zip(state.blob()));
        states.push((path, state));
        growth += size;
    }

    for (path, state) in states {
        place(&mut folders, path, state);
    }
    // A path sorts before everything below it, so from the end each folder is complete, and the root is last.
    let mut root = None;
    while let Some((path, listing)) = folders.pop_last() {
        let id = *root.insert(tree::write(&store, listing)?);
        place(&mut folders, path.as_ref(), State::Folder(id));
    }
    let root = root.ok_or_else(|| Error::io("list", access.policy.workspace(), rustix::io::Errno::NOENT))?;
    store.finish(false)?;
    store.keep(root)?;
    if stamps != known {
        store.save_stamps(&stamps)?;
        store.set_growth(store.growth() + growth)?;
    }
    Ok(root.to_string())
}

fn survey(access: &Access, limits: &Limits) -> Result<Vec<(PathBuf, Found)>> {
    let root = access.policy.workspace();
    root.read_dir().during("list", root)?;
    // Under full access the harness's own folder is readable, but its logs and stores must never go back.
    let home =
        access.policy.spec().dsh_home.as_deref().map(|home| access.policy.resolve(home)).transpose()?;
    if home.as_deref() == Some(root) {
        return Err(Error::new("CHECKPOINT_FAILED", "the workspace is the harness's own folder"));
    }
    let (files, bytes) = (AtomicU64::new(0), AtomicU64::new(0));
    let too_large = |what| Err(Error::new("CHECKPOINT_TOO_LARGE", format!("the workspace has over {what}")));
    // `.ignore` hides files from searches; they are still the project's.
    walk::collect(access, walk::walker(access, root, home)?.ignore(false), |entry, folder, all| {
        if files.fetch_add(1, Relaxed) > limits.max_files {
            return too_large(format!("{} files and folders", limits.max_files));
        }
        let found = match entry.file_type() {
            Some(kind) if kind.is_dir() => names_in(entry.path(), entry.depth() == 0)
                .map(|names| Found::Folder(names, closed_mode(entry.path()))),
            Some(kind) if kind.is_symlink() => Some(Found::Link),
            _ => folder
                .stat(&entry)
                .filter(|file| {
                    kind_of(file).is_file() && file.st_size.cast_unsigned() <= limits.max_file_bytes
                })
                .map(Found::File),
        };
        if let Some(Found::File(file)) = &found
            && let size = file.st_size.cast_unsigned()
            && bytes.fetch_add(size, Relaxed) + size > limits.max_bytes
        {
            return too_large(format!("{} MB of files", limits.max_bytes >> 20));
        }
        all.extend(found.map(|found| (entry.into_path(), found)));
        Ok(())
    })
}

/// A nested repository's `.git` is named, so that a rewind can say that it was moved, removed or left behind.
fn names_in(folder: &Path, is_root: bool) -> Option<Vec<OsString>> {
    let mut names: Vec<_> =
        folder.read_dir().ok()?.map(|entry| Some(entry.ok()?.file_name())).collect::<Option<_>>()?;
    names.retain(|name| !(is_root && walk::is_version_control(name)));
    Some(names)
}

fn closed_mode(folder: &Path) -> Option<u32> {
    Some(folder.metadata().ok()?.mode() & 0o777).filter(|mode| mode & 0o055 != 0o055)
}

/// Stores one file. One that cannot be read is uncovered; only a failing store is an error.
fn copy(access: &Access, store: &Store, path: &Path, limits: &Limits) -> Result<(State, Option<Stamp>)> {
    access.cancel.check()?;
    let Ok(opened) = access.open_resolved(path) else { return Ok((State::Uncovered, None)) };
    let stamp = Stamp::settled(&opened.stat);
    let Ok(bytes) = opened.bytes(limits.max_file_bytes) else { return Ok((State::Uncovered, None)) };
    Ok((file_state(store.put(Kind::Blob, &bytes)?, &opened.stat), stamp))
}

pub(super) fn file_state(blob: ObjectId, file: &Stat) -> State {
    State::File { blob, mode: (file.st_mode & 0o777) as _ }
}

fn place(folders: &mut BTreeMap<&std::ffi::OsStr, Listing>, path: &Path, state: State) {
    if let Some((parent, name)) = path.parent().zip(path.file_name())
        && let Some(listing) = folders.get_mut(parent.as_os_str())
    {
        listing.insert(name.to_owned(), state);
    }
}
