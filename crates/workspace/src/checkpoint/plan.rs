//! Works out how to take back what happened between pairs of checkpoints, and nothing else.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::store::Store;
use super::tree::{State, Trees};
use crate::diff::{Diff, diff_files};
use crate::{Access, Result};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reversal {
    /// Oldest first. Whatever changed between two spans, or after the last, is somebody else's work.
    pub spans: Vec<Span>,
    /// A checkpoint of the present.
    pub now: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Span {
    pub before: String,
    /// Missing if the span was cut off. Its changes cannot then be told from later ones, so all conflict.
    pub after: Option<String>,
}

#[derive(Serialize, Default, Debug)]
pub struct Plan {
    pub files: Vec<FileChange>,
    /// Paths that changed but have no copy, then or now. They are left alone.
    pub uncovered: Vec<String>,
}

/// How a file differs now from what it would go back to.
#[derive(Serialize, Debug)]
pub struct FileChange {
    pub path: String,
    /// "added", "changed" or "deleted".
    pub status: &'static str,
    /// Going back would drop somebody else's change, or the only copy of a file that was moved here.
    pub conflict: bool,
    /// Missing for a binary file, and once the room for diffs has run out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<Diff>,
}

pub(super) struct Step {
    pub path: PathBuf,
    pub current: State,
    pub target: State,
    pub conflict: bool,
}

/// Describes a reversal, with at most `max_diff_bytes` of diffs in all.
pub fn plan(access: &Access, folder: &Path, reversal: &Reversal, max_diff_bytes: usize) -> Result<Plan> {
    let cancel = &access.cancel;
    let store = Store::open(folder, cancel)?;
    let (steps, uncovered) = steps(access, &store, reversal)?;
    let (mut files, mut room) = (Vec::new(), max_diff_bytes);
    for step in steps {
        let status = match (step.target.blob(), step.current.blob()) {
            (None, None) => continue,
            (None, Some(_)) => "added",
            (Some(_), None) => "deleted",
            (Some(_), Some(_)) => "changed",
        };
        cancel.check()?;
        let content = |state: State| state.blob().map_or(Ok(Vec::new()), |blob| store.get(blob));
        let mut diff = None;
        if room > 0 {
            // One generated file must not use up the room of all the others.
            diff = diff_files(&content(step.target)?, &content(step.current)?, room.min(max_diff_bytes / 4));
            room = room.saturating_sub(diff.as_ref().map_or(0, |diff| diff.text.len()) + 100);
        }
        files.push(FileChange {
            path: step.path.to_string_lossy().into(),
            status,
            conflict: step.conflict,
            diff,
        });
    }
    Ok(Plan { files, uncovered: uncovered.iter().map(|path| path.to_string_lossy().into()).collect() })
}

/// The steps, folders before their content, and the paths that cannot go back.
pub(super) fn steps(
    access: &Access,
    store: &Store,
    reversal: &Reversal,
) -> Result<(Vec<Step>, Vec<PathBuf>)> {
    let mut trees = Trees::new(store, &access.cancel);
    let now = trees.root(&reversal.now)?;
    // While the spans are followed, `current` is the state in which the latest of them left the path.
    let mut touched = BTreeMap::<PathBuf, Step>::new();
    for (index, span) in reversal.spans.iter().enumerate() {
        let next = reversal.spans.get(index + 1).map_or(&reversal.now, |next| &next.before);
        let ends = (trees.root(&span.before)?, trees.root(span.after.as_ref().unwrap_or(next))?);
        let (changes, began) = (trees.changes(ends.0, ends.1)?, store.taken_at(&span.before));
        let replaced: HashSet<_> = changes.iter().filter_map(|(_, before, _)| before.blob()).collect();
        for (path, before, after) in changes {
            // As after `mv .env app.env`: its old place has no copy, so going back would leave none at all.
            let was_moved_in = before != State::Uncovered
                && after.blob().is_some_and(|blob| !replaced.contains(&blob))
                && began.is_some_and(|began| predates(&access.policy.workspace().join(&path), began))
                && trees.find(now, &path)? == after;
            let first = Step { path: path.clone(), current: before, target: before, conflict: false };
            let step = touched.entry(path).or_insert(first);
            if step.current.same_as(step.target) && !step.conflict {
                // Earlier spans came to nothing here, so whatever others did since can stay.
                (step.current, step.target) = (before, before);
            }
            step.conflict |= span.after.is_none() || was_moved_in || !step.current.same_as(before);
            step.current = after;
        }
    }

    let (mut steps, mut uncovered) = (Vec::new(), Vec::<PathBuf>::new());
    for step in touched.into_values() {
        let current = trees.find(now, &step.path)?;
        if current.same_as(step.target) || (step.current.same_as(step.target) && !step.conflict) {
            continue;
        }
        if current != State::Uncovered && step.target != State::Uncovered {
            steps.push(Step { conflict: step.conflict || !step.current.same_as(current), current, ..step });
        } else if uncovered.last().is_none_or(|folder| !step.path.starts_with(folder)) {
            uncovered.push(step.path);
        }
    }
    Ok((steps, uncovered))
}

/// Whether this very file, which has no other name, was there at `time`. A copy or an unpacked file can have an
/// old modification time, but is newly made.
fn predates(path: &Path, time: SystemTime) -> bool {
    path.symlink_metadata().is_ok_and(|file| {
        file.is_file()
            && file.nlink() == 1
            && file.modified().is_ok_and(|modified| modified < time)
            && file.created().ok().is_none_or(|created| created < time)
    })
}
