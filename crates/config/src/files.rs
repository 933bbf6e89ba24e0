//! One view of the disk and of the files embedded in the binary.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use crate::{Error, Result};

/// The virtual folder that holds the embedded files.
pub const BUILT_IN: &str = "<built-in>";

/// The largest manifest, patch or settings file, in bytes.
pub(crate) const MAX_TEXT: usize = 4 << 20;

/// Embedded files by their path in a checkout, sorted by that path.
pub type Embedded = &'static [(&'static str, &'static [u8])];

#[derive(Clone, Debug, Default)]
pub struct Files {
    embedded: Embedded,
    checkout: Option<PathBuf>,
}

/// A child of a folder.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Child {
    pub name: String,
    pub is_folder: bool,
}

impl Files {
    /// Built-ins come from `checkout` if there is one, and else from `embedded`.
    pub fn new(embedded: Embedded, checkout: Option<PathBuf>) -> Self {
        Self { embedded, checkout }
    }

    /// The folder that holds `lua-plugins/`, `presets/` and `profiles/`.
    pub fn root(&self) -> &Path {
        self.checkout.as_deref().unwrap_or(Path::new(BUILT_IN))
    }

    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        match embedded_name(path) {
            Some(name) => self.find(&name).map(<[u8]>::to_vec).ok_or(ErrorKind::NotFound.into()),
            None => match fs::read(path)? {
                bytes if bytes.is_empty() => once_saved(path).and_then(|_| fs::read(path)),
                bytes => Ok(bytes),
            },
        }
    }

    pub fn is_file(&self, path: &Path) -> bool {
        embedded_name(path).map_or_else(|| path.is_file(), |name| self.find(&name).is_some())
    }

    /// The children of `folder` that are not hidden, sorted. A missing folder has none.
    pub fn list(&self, folder: &Path) -> Result<Vec<Child>> {
        let mut children = match embedded_name(folder) {
            Some(name) => self.list_embedded(&format!("{name}/")),
            None => absent_as_none(list_on_disk(folder), folder)?.unwrap_or_default(),
        };
        children.retain(|child| !child.name.starts_with('.'));
        children.sort();
        children.dedup();
        Ok(children)
    }

    /// The subfolders of `folder` that hold the file `marker`, by name.
    pub(crate) fn folders_with(&self, folder: &Path, marker: &str) -> Vec<String> {
        let names = self.list(folder).unwrap_or_default().into_iter().map(|child| child.name);
        names.filter(|name| self.is_file(&folder.join(name).join(marker))).collect()
    }

    /// Whether two files, or two folders, hold different things.
    pub(crate) fn differ(&self, a: &Path, b: &Path) -> Result<bool> {
        let children = self.list(a)?;
        let mut differ = children != self.list(b)? || self.read(a).ok() != self.read(b).ok();
        for child in children {
            differ = differ || self.differ(&a.join(&child.name), &b.join(&child.name))?;
        }
        Ok(differ)
    }

    /// A configuration file's text, or `None` if there is no such file.
    pub fn text(&self, path: &Path) -> Result<Option<String>> {
        match embedded_name(path) {
            Some(name) => Ok(self.find(&name).map(|bytes| String::from_utf8_lossy(bytes).into_owned())),
            None => read_text(path),
        }
    }

    fn find(&self, name: &str) -> Option<&'static [u8]> {
        let index = self.embedded.binary_search_by_key(&name, |(path, _)| path).ok()?;
        Some(self.embedded[index].1)
    }

    fn list_embedded(&self, prefix: &str) -> Vec<Child> {
        let first = self.embedded.partition_point(|(path, _)| *path < prefix);
        let below = self.embedded[first..].iter().map_while(|(path, _)| path.strip_prefix(prefix));
        below
            .map(|rest| match rest.split_once('/') {
                Some((name, _)) => Child { name: name.into(), is_folder: true },
                None => Child { name: rest.into(), is_folder: false },
            })
            .collect()
    }
}

/// A configuration file on disk, or `None` if there is no such file.
pub(crate) fn read_text(path: &Path) -> Result<Option<String>> {
    let Some(metadata) = absent_as_none(once_saved(path), path)? else {
        // A link to a dotfiles folder that has moved must not read as "no rules".
        if path.is_symlink() {
            return Err(Error::in_file(path, "is a link to a file that does not exist; mend or remove it"));
        }
        return Ok(None);
    };
    // A pipe could block for ever, and would be empty at the next reload.
    if !metadata.is_file() {
        return Err(Error::in_file(path, "is not a regular file"));
    }
    let mut bytes = Vec::with_capacity(MAX_TEXT.min(metadata.len() as usize) + 1);
    fs::File::open(path)
        .and_then(|file| file.take(MAX_TEXT as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::in_file(path, error))?;
    if bytes.len() > MAX_TEXT {
        return Err(Error::in_file(path, format!("is larger than the limit of {} MiB", MAX_TEXT >> 20)));
    }
    match String::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => Ok(Some(text)),
        _ => Err(Error::in_file(path, "is not UTF-8 text; save it as UTF-8")),
    }
}

/// `path` as a user wrote it in a file of `folder`: absolute, relative, or from `~/`.
pub(crate) fn locate(folder: &Path, path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(path).components().collect(),
    }
}

fn absent_as_none<T>(result: io::Result<T>, path: &Path) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(Error::in_file(path, error)),
    }
}

fn list_on_disk(folder: &Path) -> io::Result<Vec<Child>> {
    fs::read_dir(folder)?
        .map(|entry| {
            let entry = entry?;
            let kind = entry.file_type()?;
            let is_folder = kind.is_dir() || (kind.is_symlink() && entry.path().is_dir());
            Ok(Child { name: entry.file_name().to_string_lossy().into_owned(), is_folder })
        })
        .collect()
}

/// Saving in place empties a file first, so one that was emptied a moment ago is given the time to fill.
fn once_saved(path: &Path) -> io::Result<fs::Metadata> {
    const SAVING: Duration = Duration::from_millis(20);
    loop {
        let found = fs::metadata(path)?;
        if found.len() > 0 || !found.modified()?.elapsed().is_ok_and(|age| age < SAVING) {
            return Ok(found);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// The key of `path` among the embedded files, if it lies under [`BUILT_IN`].
fn embedded_name(path: &Path) -> Option<String> {
    let mut parts = Vec::new();
    for component in path.strip_prefix(BUILT_IN).ok()?.components() {
        match component {
            Component::ParentDir => drop(parts.pop()),
            part => parts.push(part.as_os_str().to_str()?),
        }
    }
    Some(parts.join("/"))
}
