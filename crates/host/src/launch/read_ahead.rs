//! Reads the rows' files on another thread while Lua starts.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::thread::{self, JoinHandle};

use dsh_config::{Composition, Files};

type Contents = HashMap<OsString, Cow<'static, [u8]>>;

#[derive(Default)]
pub(super) struct ReadAhead {
    reading: Option<JoinHandle<Contents>>,
    contents: Contents,
}

impl ReadAhead {
    pub fn start(files: &Files, composition: &Composition) -> Self {
        let on_disk = composition.rows.iter().filter(|row| !row.disabled && row.file.is_absolute());
        let (files, paths): (_, Vec<_>) = (files.clone(), on_disk.map(|row| row.file.clone()).collect());
        if paths.is_empty() {
            return Self::default();
        }
        let read = move || {
            let contents = paths.into_iter().map(|path| (files.read(&path), path));
            contents.filter_map(|(content, path)| Some((path.into(), content.ok()?))).collect()
        };
        Self { reading: thread::Builder::new().spawn(read).ok(), ..Self::default() }
    }

    /// Gives each file once, which is when its row first loads. A later read must see the disk.
    pub fn take(&mut self, path: &Path) -> Option<Cow<'static, [u8]>> {
        if let Some(reading) = self.reading.take() {
            self.contents = reading.join().unwrap_or_default();
        }
        self.contents.remove(path.as_os_str())
    }
}
