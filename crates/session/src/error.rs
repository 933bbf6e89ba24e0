//! What can go wrong with a log.

use std::io;
use std::path::PathBuf;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open the session log {path}: {source}")]
    Open { path: PathBuf, source: io::Error },
    #[error("the session is open in another process ({path}); close it there, or fork it")]
    InUse { path: PathBuf },
    #[error("saving the session has stopped: {path}: {source}. Make room, then send your message again")]
    Write { path: PathBuf, source: io::Error },
    #[error("{path}:{line}: the session log is damaged: {cause}")]
    Damaged { path: PathBuf, line: u64, cause: String },
    #[error("{path} is in log format {version}, which is newer than this dsh; upgrade dsh to open it")]
    TooNew { path: PathBuf, version: u32 },
    #[error("{path}: event {seq} is not a request")]
    NoRequest { path: PathBuf, seq: u64 },
    #[error("give a phrase of 1 to {0} bytes to search for")]
    BadPhrase(usize),
    #[error("cannot delete {path}: {source}")]
    Remove { path: PathBuf, source: io::Error },
    /// The event would make the log ill formed, and was not written.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Open { source, .. } if source.kind() == io::ErrorKind::NotFound => "SESSION_NOT_FOUND",
            Self::Open { source, .. } if source.kind() == io::ErrorKind::AlreadyExists => "SESSION_EXISTS",
            Self::Open { .. } => "SESSION_UNREADABLE",
            Self::InUse { .. } => "SESSION_IN_USE",
            Self::Write { .. } => "SESSION_WRITE_FAILED",
            Self::Damaged { .. } => "SESSION_DAMAGED",
            Self::TooNew { .. } => "SESSION_TOO_NEW",
            Self::NoRequest { .. } | Self::BadPhrase(_) => "INVALID_ARGS",
            Self::Remove { .. } => "SESSION_NOT_DELETED",
            Self::Refused(_) => "INVARIANT",
        }
    }

    pub fn refused(cause: impl ToString) -> Self {
        Self::Refused(cause.to_string())
    }
}
