//! Failures, each with a stable code and a message that a model can act on.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: &'static str,
    pub message: String,
    /// What the sandbox denied, with links resolved.
    pub denied: Option<PathBuf>,
}

impl Error {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), denied: None }
    }

    /// The failure of `action` ("read", "write") on `path`.
    pub fn io(action: &str, path: &Path, error: impl Into<io::Error>) -> Self {
        let error = error.into();
        let code = match error.kind() {
            ErrorKind::NotFound => "FS_NOT_FOUND",
            ErrorKind::AlreadyExists => "FS_EXISTS",
            ErrorKind::PermissionDenied => "FS_PERMISSION_DENIED",
            _ => "FS_IO",
        };
        Self::new(code, format!("cannot {action} {}: {error}", path.display()))
    }
}

/// Names the action and the path in an I/O error.
pub(crate) trait During<T> {
    fn during(self, action: &str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> During<T> for std::result::Result<T, E> {
    fn during(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|error| Error::io(action, path, error))
    }
}

impl From<dsh_sandbox::Error> for Error {
    fn from(error: dsh_sandbox::Error) -> Self {
        match error {
            dsh_sandbox::Error::Io { path, source } => Self::io("open", &path, source),
            dsh_sandbox::Error::Denied { ref path, .. } => {
                Self { denied: Some(path.clone()), ..Self::new(error.code(), error.to_string()) }
            }
            other => Self::new(other.code(), other.to_string()),
        }
    }
}
