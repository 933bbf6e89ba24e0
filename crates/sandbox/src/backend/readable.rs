//! Landlock only allows, so to hide a path it must allow everything around it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Policy;
use crate::policy::Access;
use crate::stamp::Stamps;

/// Paths that together hold all that may be read, and nothing that is hidden or in `matches`.
pub fn around_hidden(policy: &Policy, matches: &[PathBuf], stamps: &mut Stamps) -> Vec<PathBuf> {
    let rules = |access| {
        policy.rules.iter().filter(move |rule| rule.access == access).map(|rule| rule.path.as_path())
    };
    let mut hidden: Vec<&Path> = rules(Access::Hidden).chain(matches.iter().map(PathBuf::as_path)).collect();
    hidden.push(Path::new("/dev"));
    let mut readable: Vec<PathBuf> = rules(Access::Read).map(Path::to_owned).collect();
    let shared_temp = policy.temp().and_then(|temp| temp.ancestors().nth(2));
    let mut pending = vec![PathBuf::from("/")];
    while let Some(folder) = pending.pop() {
        // It changes all the time, and each change would cost a new cell.
        if Some(folder.as_path()) != shared_temp {
            stamps.content(&folder);
        }
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let path = entry.path();
            if hidden.contains(&path.as_path()) || entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                continue;
            }
            let holds_hidden = hidden.iter().any(|hidden| hidden.starts_with(&path));
            if holds_hidden {
                pending.push(path);
            } else if path.to_str().is_some() {
                readable.push(path);
            }
        }
    }
    readable
}
