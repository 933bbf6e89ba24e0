//! Streams a log's events, a line at a time. It takes no lock, so it can follow a live session.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::event::kind_of;
use crate::{Error, Event, FORMAT_VERSION, Header, Result};

pub struct Reader {
    path: PathBuf,
    file: BufReader<File>,
    header: Header,
    line: Vec<u8>,
    line_number: u64,
    whole_length: u64,
    /// The length of all that has been read, torn lines included.
    position: u64,
    types: Option<Vec<String>>,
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
                position: line.len() as u64,
                types: None,
                line,
                line_number: 1,
            }),
        }
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// From here on, skips events of other types, without parsing them.
    pub fn only(&mut self, types: Vec<String>) {
        self.types = Some(types);
    }

    /// Skips all but the last `count` of the events that are yet to come.
    pub fn skip_to_last(&mut self, count: usize) -> Result<()> {
        let mut starts = Vec::new();
        while self.read_wanted_line()? {
            starts.push((self.position - self.line.len() as u64, self.line_number - 1));
        }
        let end = (self.position, self.line_number);
        // Torn lines at the end are no events, and must not take the place of any.
        while let Some(&start) = starts.last() {
            self.seek(start)?;
            if self.read_line()? && serde_json::from_slice::<Event>(&self.line).is_ok() {
                break;
            }
            starts.pop();
        }
        self.seek(starts.get(starts.len().saturating_sub(count)).copied().unwrap_or(end))
    }

    /// Passes the next event and its line to `visit`, whose error marks that line as damaged.
    ///
    /// A crash can tear the end of a log, so unreadable lines that no event follows are the end.
    pub fn next_with<T>(
        &mut self,
        visit: impl FnOnce(&Event, &[u8]) -> std::result::Result<T, String>,
    ) -> Result<Option<T>> {
        if !self.read_wanted_line()? {
            return Ok(None);
        }
        let cause = match serde_json::from_slice::<Event>(&self.line) {
            Ok(event) => match visit(&event, &self.line) {
                Ok(value) => {
                    self.whole_length = self.position;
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

    /// How much has been read past the last event.
    pub(crate) fn rest(&self) -> u64 {
        self.position - self.whole_length
    }

    fn seek(&mut self, place: (u64, u64)) -> Result<()> {
        (self.position, self.line_number) = place;
        let moved = self.file.seek(SeekFrom::Start(self.position));
        moved.map(drop).map_err(|source| Error::Open { path: self.path.clone(), source })
    }

    fn read_wanted_line(&mut self) -> Result<bool> {
        while self.read_line()? {
            self.line_number += 1;
            let Some(types) = &self.types else { return Ok(true) };
            let is_wanted = |kind: &[u8]| types.iter().any(|wanted| wanted.as_bytes() == kind);
            // A damaged line is wanted, so that it is reported.
            let by_parsing =
                || serde_json::from_slice(&self.line).map_or(true, |it: Event| is_wanted(it.kind.as_bytes()));
            if kind_of(&self.line).map_or_else(by_parsing, is_wanted) {
                return Ok(true);
            }
        }
        Ok(false)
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
        self.position += self.line.len() as u64;
        read.map(|length| length > 0).map_err(|source| Error::Open { path: self.path.clone(), source })
    }
}
