//! Walks a tree on several threads, as git sees it, and shares out work on what was found.

use std::ffi::OsStr;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};

use ignore::{DirEntry, WalkBuilder, WalkState};

use crate::{Access, Error, Result};

const VERSION_CONTROL: [&str; 6] = [".git", ".hg", ".svn", ".jj", ".bzr", ".sl"];

static THREADS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get).min(8));

/// A walk of `root` that follows no link and leaves out what is ignored, unreadable or version control's own.
pub(crate) fn walker(access: &Access, root: &Path, except: Option<PathBuf>) -> WalkBuilder {
    // Outside a repository there is no top at which to stop, so only ignore files below the root count.
    let in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
    let policy = access.policy.clone();
    let mut builder = WalkBuilder::new(root);
    builder
        .hidden(false)
        .require_git(in_repository)
        .parents(in_repository)
        .current_dir(root)
        .threads(*THREADS);
    builder.filter_entry(move |entry| {
        !is_version_control(entry.file_name())
            && policy.may_read(entry.path())
            && except.as_deref() != Some(entry.path())
    });
    builder
}

pub(crate) fn is_version_control(name: &OsStr) -> bool {
    VERSION_CONTROL.iter().any(|known| name == *known)
}

/// Everything that `visit` pushes, in no order. The first error stops the walk. Unlistable folders are skipped.
pub(crate) fn collect<T: Send>(
    access: &Access,
    walker: &WalkBuilder,
    visit: impl Fn(DirEntry, &mut Vec<T>) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    let all = Mutex::new(Ok(Vec::new()));
    walker.build_parallel().run(|| {
        let (all, visit, mut found) = (&all, &visit, Vec::new());
        Box::new(move |entry| {
            let Ok(entry) = entry else { return WalkState::Continue };
            let visited = access.cancel.check().and_then(|()| visit(entry, &mut found));
            if visited.is_ok() && found.is_empty() {
                return WalkState::Continue;
            }
            match (&mut *crate::lock(all), visited) {
                (Ok(all), Ok(())) => all.append(&mut found),
                (all @ Ok(_), Err(error)) => *all = Err(error),
                (Err(_), _) => return WalkState::Quit,
            }
            WalkState::Continue
        })
    });
    all.into_inner().map_err(|_| Error::new("FS_IO", "the walk failed"))?
}

/// Calls a worker with each index below `count`, rising, on several threads, until one returns false.
/// Every index below that one is still done. `worker` makes each thread's own state.
pub(crate) fn share<W: FnMut(usize) -> bool>(count: usize, worker: impl Fn() -> W + Sync) {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut work = worker();
        while let index = next.fetch_add(1, Ordering::Relaxed)
            && index < count
        {
            if !work(index) {
                next.fetch_max(count, Ordering::Relaxed);
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..THREADS.min(count) {
            scope.spawn(work);
        }
        work();
    });
}
