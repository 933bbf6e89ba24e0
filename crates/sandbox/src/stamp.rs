//! Notices when files that a decision rested on have been replaced, created or changed.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

#[derive(Clone, Debug, Default)]
pub struct Stamps(Vec<(PathBuf, Depth, Option<Stamp>)>);

#[derive(Clone, Copy, Debug)]
enum Depth {
    Identity,
    Content,
}

/// Inode numbers are reused at once, so a time tells two files of one number apart.
#[derive(Clone, Debug, PartialEq)]
struct Stamp {
    inode: u64,
    born: Option<SystemTime>,
    changed: Option<(i64, i64, u64)>,
}

impl Stamps {
    /// Remembers which file `path` is, or that there is none.
    pub fn identity(&mut self, path: &Path) {
        self.0.push((path.to_owned(), Depth::Identity, stamp(path, Depth::Identity)));
    }

    /// Remembers a file's content or a folder's entries. Call it before reading them.
    pub fn content(&mut self, path: &Path) {
        self.0.push((path.to_owned(), Depth::Content, stamp(path, Depth::Content)));
    }

    pub fn are_current(&self) -> bool {
        self.0.iter().all(|(path, depth, then)| stamp(path, *depth) == *then)
    }
}

fn stamp(path: &Path, depth: Depth) -> Option<Stamp> {
    let meta = path.metadata().ok()?;
    let changed = matches!(depth, Depth::Content).then(|| (meta.ctime(), meta.ctime_nsec(), meta.len()));
    Some(Stamp { inode: meta.ino(), born: meta.created().ok(), changed })
}

/// Regular files only: the model may have left a pipe or a link to `/dev/zero` under the name.
pub fn read_text(file: &Path) -> Option<String> {
    file.metadata().ok().filter(|meta| meta.is_file() && meta.len() <= 8 << 20)?;
    Some(String::from_utf8_lossy(&std::fs::read(file).ok()?).into_owned())
}
