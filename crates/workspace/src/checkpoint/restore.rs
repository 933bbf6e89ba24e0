//! Carries out a reversal. It follows no link, and touches a file only if a checkpoint holds its content.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions};
use std::io::Read;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use gix_object::Kind;
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;
use serde::Serialize;

use super::plan::{Reversal, Step, steps};
use super::store::{Store, hash};
use super::take::file_state;
use super::tree::{State, folder_mode};
use crate::error::During;
use crate::save::{self, Staged};
use crate::{Access, Error, Result};

const NO_LINK: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

#[derive(Serialize, Default, Debug)]
pub struct Restored {
    pub restored: Vec<String>,
    /// Conflicts that were left as they are.
    pub kept: Vec<String>,
    /// Why each path that could not go back did not.
    pub failed: Vec<String>,
}

/// Conflicts go back too if `overwrite`. Once the first file is touched, it runs to the end despite a cancel.
pub fn restore(access: &Access, folder: &Path, reversal: &Reversal, overwrite: bool) -> Result<Restored> {
    let store = Store::open(folder, &access.cancel)?;
    let (mut steps, _) = steps(access, &store, reversal)?;
    let mut report = Restored::default();
    let name =
        |step: &Step| step.current.blob().or(step.target.blob()).map(|_| step.path.to_string_lossy().into());
    let kept: Vec<Step> = steps.extract_if(.., |step| step.conflict && !overwrite).collect();
    report.kept = kept.iter().filter_map(name).collect();
    for blob in steps.iter().filter_map(|step| step.target.blob()) {
        access.cancel.check()?;
        store.get(blob)?;
    }
    access.cancel.check()?;

    // What goes back may be a model's work, so it must not pass for a save by the user.
    let root = access.policy.workspace();
    let _active = dsh_sandbox::activity::Active::under(vec![root.to_owned()]);
    let cleared: Vec<_> = steps.iter().rev().map(|step| clear(root, step)).collect();
    let links = HardLinks::among(root, &steps);
    for (step, cleared) in steps.iter().zip(cleared.into_iter().rev()) {
        match cleared.and_then(|()| fill(&store, root, step, &links)) {
            Ok(()) => report.restored.extend(name(step)),
            Err(error) => report.failed.push(error.message),
        }
    }
    Ok(report)
}

/// What the names of each hard-linked file go back to, by its device and inode.
struct HardLinks(HashMap<(u64, u64), Vec<State>>);

impl HardLinks {
    fn among(root: &Path, steps: &[Step]) -> Self {
        let mut targets = HashMap::<(u64, u64), Vec<State>>::new();
        for step in steps {
            if let Ok(file) = root.join(&step.path).symlink_metadata()
                && file.is_file()
                && file.nlink() > 1
            {
                targets.entry((file.dev(), file.ino())).or_default().push(step.target);
            }
        }
        Self(targets)
    }

    /// Whether every name of `file` goes back to `target`, so that it can be written in place.
    fn all_become(&self, file: &Metadata, target: State) -> bool {
        let targets = self.0.get(&(file.dev(), file.ino())).into_iter().flatten();
        file.nlink() == 1 || targets.filter(|other| **other == target).count() as u64 == file.nlink()
    }
}

/// Removes what is at the path, unless it is a file that `fill` will overwrite.
fn clear(root: &Path, step: &Step) -> Result<()> {
    if matches!((step.current, step.target), (State::Absent, _) | (State::File { .. }, State::File { .. })) {
        return Ok(());
    }
    let (folder, name) = open_parent(root, &step.path, false)?;
    if !step.current.is_folder() {
        require(folder.as_fd(), name, &[step.current], &step.path)?;
        return fs::unlinkat(folder, name, AtFlags::empty()).during("remove", &step.path);
    }
    match fs::unlinkat(folder, name, AtFlags::REMOVEDIR) {
        // It holds ignored files, or the user's.
        Err(Errno::NOTEMPTY | Errno::EXIST) if step.target == State::Absent => Ok(()),
        removed => removed.during("remove", &step.path),
    }
}

fn fill(store: &Store, root: &Path, step: &Step, links: &HardLinks) -> Result<()> {
    if step.target == State::Absent {
        return Ok(());
    }
    let (path, (folder, name)) = (&step.path, open_parent(root, &step.path, true)?);
    let folder = folder.as_fd();
    match step.target {
        State::Link(blob) => {
            fs::symlinkat(OsStr::from_bytes(&store.get(blob)?), folder, name).during("create", path)
        }
        State::File { blob, mode } => {
            let (bytes, mode) = (store.get(blob)?, Permissions::from_mode(mode));
            let left = if let State::File { .. } = step.current { step.current } else { State::Absent };
            // Another name of a hard-linked file may have gone back already.
            require(folder, name, &[left, step.target], path)?;
            let write = || match save::open_existing(folder, name) {
                Ok(Some(old)) if links.all_become(&old.metadata()?, step.target) => {
                    if old.metadata()?.permissions().mode() & 0o777 != mode.mode() {
                        old.set_permissions(mode)?;
                    }
                    save::overwrite(folder, name, &old, &bytes)
                }
                // Missing, read-only, or with another name that must keep its content.
                _ => {
                    let staged = Staged::new(folder, &bytes, 0o600)?;
                    staged.file.set_permissions(mode)?;
                    staged.rename(name)
                }
            };
            write().during("write", path)
        }
        State::Folder(id) => create_folder(folder, name, folder_mode(store, id)?).during("create", path),
        State::Absent | State::Uncovered => Ok(()),
    }
}

/// Fails unless the disk still agrees with the checkpoint of the present.
fn require(folder: BorrowedFd, name: &OsStr, expected: &[State], path: &Path) -> Result<()> {
    let kind =
        fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).map(|stat| FileType::from_raw_mode(stat.st_mode));
    let actual = match kind {
        Err(Errno::NOENT) => State::Absent,
        Ok(FileType::Symlink) => State::Link(hash(
            Kind::Blob,
            fs::readlinkat(folder, name, Vec::new()).during("read", path)?.as_bytes(),
        )?),
        Ok(FileType::RegularFile) => {
            let mut file = File::from(fs::openat(folder, name, NO_LINK, Mode::empty()).during("read", path)?);
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).during("read", path)?;
            file_state(hash(Kind::Blob, &bytes)?, &fs::fstat(&file).during("read", path)?)
        }
        _ => State::Uncovered,
    };
    if expected.contains(&actual) {
        return Ok(());
    }
    Err(Error::new("CHECKPOINT_CONFLICT", format!("{} changed just now, and was left alone", path.display())))
}

fn open_parent<'a>(root: &Path, path: &'a Path, create: bool) -> Result<(OwnedFd, &'a OsStr)> {
    let flags = NO_LINK | OFlags::DIRECTORY;
    let (mut folder, mut names) = (fs::open(root, flags, Mode::empty()).during("open", root)?, path.iter());
    let name = names.next_back().unwrap_or_default();
    for parent in names {
        if create {
            create_folder(folder.as_fd(), parent, 0o777).during("restore", path)?;
        }
        folder = fs::openat(&folder, parent, flags, Mode::empty()).during("restore", path)?;
    }
    Ok((folder, name))
}

fn create_folder(parent: BorrowedFd, name: &OsStr, mode: u32) -> rustix::io::Result<()> {
    fs::mkdirat(parent, name, Mode::from_raw_mode(mode as _))
        .or_else(|e| if e == Errno::EXIST { Ok(()) } else { Err(e) })
}
