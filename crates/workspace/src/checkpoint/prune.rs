//! Drops old checkpoints, and the objects that only they need.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gix_hash::ObjectId;
use serde::Deserialize;

use super::store::{REFS, Store};
use super::tree::{self, State};
use crate::error::During;
use crate::{Cancel, Result};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Its modification time is when the store was last pruned.
const MARKER: &str = "HEAD";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Retention {
    pub days: f64,
    /// On disk, for each workspace. The latest checkpoint stays even if it is larger.
    pub max_bytes: u64,
}

/// Prunes each store in `root` that is idle and due: once a day, or when it has grown by an eighth of the limit.
pub fn prune(root: &Path, retention: &Retention, cancel: &Cancel) -> Result<()> {
    for store in entries(root).filter_map(|folder| Store::open_alone(&folder)) {
        let Some(since) = age(&store.folder.join(MARKER)) else { continue };
        if since > DAY || store.growth() > retention.max_bytes / 8 {
            prune_store(&store, retention, cancel)?;
        }
    }
    Ok(())
}

fn prune_store(store: &Store, retention: &Retention, cancel: &Cancel) -> Result<()> {
    let mut refs: Vec<_> = entries(&store.folder.join(REFS)).map(|path| (age(&path), path)).collect();
    refs.sort_unstable();
    let (mut needed, mut size) = (HashSet::new(), 0);
    for (age, path) in refs {
        let young = age.is_some_and(|age| age.div_duration_f64(DAY) <= retention.days);
        let wanted = young && size <= retention.max_bytes;
        if wanted && let Some(more) = objects_of(store, &path, &needed, cancel)? {
            let on_disk =
                |id: &ObjectId| store.objects.object_path(id).metadata().map_or(0, |f| f.blocks() * 512);
            size += more.iter().map(on_disk).sum::<u64>();
            if size <= retention.max_bytes || needed.is_empty() {
                needed.extend(more);
                continue;
            }
        }
        fs::remove_file(&path).during("remove", &path)?;
    }

    // A stamp promises that its blob is stored, so stamps go before objects do.
    let mut stamps = store.stamps();
    stamps.retain(|_, blob| needed.contains(blob));
    store.save_stamps(&stamps)?;
    let needed: HashSet<PathBuf> = needed.iter().map(|id| store.objects.object_path(id)).collect();
    for fan in entries(store.objects.path()) {
        cancel.check()?;
        for object in entries(&fan).filter(|object| !needed.contains(object)) {
            fs::remove_file(&object).during("remove", &object)?;
        }
        // Only an empty folder or a stray temporary file yields to these.
        let _ = fs::remove_dir(&fan).or_else(|_| fs::remove_file(&fan));
    }
    store.set_growth(0)?;
    let marker = store.folder.join(MARKER);
    store.put_file(MARKER, &fs::read(&marker).during("read", &marker)?)
}

/// The objects of a checkpoint that are not yet `needed`, or `None` if it is damaged.
fn objects_of(
    store: &Store,
    reference: &Path,
    needed: &HashSet<ObjectId>,
    cancel: &Cancel,
) -> Result<Option<HashSet<ObjectId>>> {
    let name = reference.file_name().unwrap_or_default().as_encoded_bytes();
    let Ok(root) = ObjectId::from_hex(name) else { return Ok(None) };
    let (mut found, mut pending) = (HashSet::new(), vec![State::Folder(root)]);
    while let Some(state) = pending.pop() {
        cancel.check()?;
        match state {
            State::Folder(id) if !needed.contains(&id) && found.insert(id) => match tree::read(store, id) {
                Ok(listing) => pending.extend(listing.into_values()),
                Err(_) => return Ok(None),
            },
            _ => found.extend(state.blob().filter(|blob| !needed.contains(blob))),
        }
    }
    Ok(Some(found))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn age(path: &Path) -> Option<Duration> {
    Some(path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
}
