//! Reads the rows' files on another thread while Lua starts. Nothing waits for it, since the cores may be busy.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, Mutex};

use dsh_config::{Composition, Files};

type Content = Cow<'static, [u8]>;

/// A file is here once it has been read, and is `None` once it has been asked for.
#[derive(Clone, Default)]
pub(super) struct ReadAhead(Arc<Mutex<HashMap<OsString, Option<Content>>>>);

impl ReadAhead {
    pub fn start(files: &Files, composition: &Composition) -> Self {
        let on_disk = composition.rows.iter().filter(|row| !row.disabled && row.file.is_absolute());
        let paths: Vec<_> = on_disk.map(|row| row.file.clone()).collect();
        let ahead = Self::default();
        if !paths.is_empty() {
            let (files, ahead) = (files.clone(), ahead.clone());
            drop(std::thread::Builder::new().spawn(move || {
                for path in paths {
                    let content = files.read(&path).ok();
                    if let Ok(mut read) = ahead.0.lock() {
                        read.entry(path.into()).or_insert(content);
                    }
                }
            }));
        }
        ahead
    }

    /// Only the first to ask can get the file, which is its row loading. A later read must see the disk.
    pub fn take(&self, path: &Path) -> Option<Content> {
        self.0.lock().ok()?.insert(path.into(), None)?
    }
}
