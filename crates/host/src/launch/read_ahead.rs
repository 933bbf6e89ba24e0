//! The rows' files, as another thread reads them while Lua starts. Nothing waits for it, since the cores may be busy.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use dsh_config::Files;

type Content = Cow<'static, [u8]>;

/// A file is here once it has been read, and is `None` once it has been asked for.
#[derive(Clone, Default)]
pub(super) struct ReadAhead(Arc<Mutex<HashMap<OsString, Option<Content>>>>);

impl ReadAhead {
    pub fn fill(&self, files: &Files, paths: &[PathBuf]) {
        for path in paths.iter().filter(|path| path.is_absolute()) {
            let content = files.read(path).ok();
            if let Ok(mut read) = self.0.lock() {
                read.entry(path.into()).or_insert(content);
            }
        }
    }

    /// Only the first to ask can get the file, which is its row loading. A later read must see the disk.
    pub fn take(&self, path: &Path) -> Option<Content> {
        self.0.lock().ok()?.insert(path.into(), None)?
    }
}
