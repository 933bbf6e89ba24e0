//! Streams a log's events, a line at a time. It takes no lock, so it can follow a live session.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use crate::{Error, Event, FORMAT_VERSION, Header, Result};

pub struct Reader {
    path: PathBuf,
    file: BufReader<File>,
    header: Header,
    line: Vec<u8>,
    line_number: u64,
    whole_length: u64,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let unreadable = |source| Error::Open { path: path.into(), source };
        let mut file = BufReader::with_capacity(64 * 1024, File::open(path).map_err(unreadable)?);
        let mut line = Vec::new();
        file.read_until(b'\n', &mut line).map_err(unreadable)?;
        let damaged = |cause: String| Error::Damaged { path: path.into(), line: 1, cause };
        let header: Header = serde_json::from_slice(&line).map_err(|error| damaged(error.to_string()))?;
        match header.version {
            0 => Err(damaged("it is not a dsh-rs log".into())),
            version if version > FORMAT_VERSION => Err(Error::TooNew { path: path.into(), version }),
            _ => Ok(Self {
                path: path.into(),
                file,
                header,
                whole_length: line.len() as u64,
                line,
                line_number: 1,
            }),
        }
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Passes the next event and its line to `visit`, whose error marks that line as damaged.
    ///
    /// A crash can tear the end of a log, so unreadable lines that no event follows are the end.
    pub fn next_with<T>(
        &mut self,
        visit: impl FnOnce(&Event, &[u8]) -> std::result::Result<T, String>,
    ) -> Result<Option<T>> {
        if !self.read_line()? {
            return Ok(None);
        }
        self.line_number += 1;
        let cause = match serde_json::from_slice::<Event>(&self.line) {
            Ok(event) => match visit(&event, &self.line) {
                Ok(value) => {
                    self.whole_length += self.line.len() as u64;
                    return Ok(Some(value));
                }
                Err(cause) => cause,
            },
            Err(error) => {
                if !self.any_event_follows()? {
                    return Ok(None);
                }
                error.to_string().replace("at line 1 column", "at column")
            }
        };
        Err(Error::Damaged { path: self.path.clone(), line: self.line_number, cause })
    }

    /// The length of the header and the events read so far.
    pub(crate) fn whole_length(&self) -> u64 {
        self.whole_length
    }

    fn any_event_follows(&mut self) -> Result<bool> {
        while self.read_line()? {
            if serde_json::from_slice::<Event>(&self.line).is_ok() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read_line(&mut self) -> Result<bool> {
        self.line.clear();
        let read = self.file.read_until(b'\n', &mut self.line);
        read.map(|length| length > 0).map_err(|source| Error::Open { path: self.path.clone(), source })
    }
}
