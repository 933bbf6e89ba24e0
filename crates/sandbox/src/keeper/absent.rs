//! Keeps protected paths from existing, where no mount can: only what exists can be mounted over.

use std::fs;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::backend::platform;

pub struct KeptAbsent {
    paths: Vec<PathBuf>,
    /// Readable when a name appears beside one of them. Without it, they are checked on each tick and exit.
    watch: Option<OwnedFd>,
}

impl KeptAbsent {
    pub fn watch(paths: Vec<PathBuf>) -> Self {
        Self { watch: platform::watch_new_names(paths.iter().filter_map(|path| path.parent())), paths }
    }

    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.watch.as_ref().map(AsFd::as_fd)
    }

    pub fn found(&self) -> Option<PathBuf> {
        if let Some(watch) = &self.watch {
            let _ = rustix::io::read(watch, &mut [0; 4096]);
        }
        self.paths.iter().find(|path| exists(path)).cloned()
    }

    pub fn remove(&self) {
        remove_all(&self.paths);
    }
}

pub fn remove_all(paths: &[PathBuf]) {
    for path in paths.iter().filter(|path| exists(path)) {
        let remove = || fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        if remove().is_err() {
            unlock_parent(path);
            let _ = remove();
        }
    }
}

/// A folder's owner can lock it, to hide the file from us or to keep us from removing it.
fn exists(path: &Path) -> bool {
    if path.symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied) {
        unlock_parent(path);
    }
    path.symlink_metadata().is_ok()
}

fn unlock_parent(path: &Path) {
    if let Some((parent, meta)) =
        path.ancestors().skip(1).find_map(|parent| Some((parent, parent.metadata().ok()?)))
    {
        let _ = fs::set_permissions(parent, fs::Permissions::from_mode(meta.permissions().mode() | 0o700));
    }
}
