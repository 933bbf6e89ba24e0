//! Errors that say where a mistake is and what was probably meant.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub struct Error {
    pub message: String,
    /// What a failed composition had looked at: a change to one of these may mend it.
    pub watched: Vec<PathBuf>,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), watched: Vec::new() }
    }

    pub(crate) fn in_file(path: &Path, message: impl fmt::Display) -> Self {
        Self::new(format!("{}: {message}", path.display()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// A line of a file, counted from 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub file: Arc<Path>,
    pub line: usize,
}

impl Location {
    pub(crate) fn new(file: &Path, line: usize) -> Self {
        Self { file: file.into(), line }
    }

    pub(crate) fn error(&self, message: impl fmt::Display) -> Error {
        Error::new(format!("{self}: {message}"))
    }

    /// The folder that paths written here are relative to.
    pub(crate) fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new(""))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.file.display(), self.line)
    }
}

/// Says that `word` is no known `kind`, with the nearest candidate or, failing that, a short list of them.
pub(crate) fn unknown<S: AsRef<str>>(kind: &str, word: &str, known: impl IntoIterator<Item = S>) -> String {
    const LONGEST_LIST: usize = 12;
    let word: String = word.chars().take(100).collect();
    let mut known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
    known.sort();
    known.dedup();
    let likeness = |name: &String| strsim::jaro_winkler(&word.to_lowercase(), &name.to_lowercase());
    let hint = match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) >= 0.8 => format!("; did you mean {nearest:?}?"),
        Some(nearest) if known.len() > LONGEST_LIST => format!("; the nearest is {nearest:?}"),
        Some(_) => format!("; expected one of: {}", known.join(", ")),
        None => String::new(),
    };
    format!("unknown {kind} {word:?}{hint}")
}
