//! Streams a log's events, a line at a time. It takes no lock, so it can follow a live session.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::event::{MAX_RECORD_BYTES, heading_of, without_mark};
use crate::{Error, Event, FORMAT_VERSION, Header, Result};

/// How much of a log's end is tried first, when its last events are wanted.
const TAIL_BYTES: u64 = 256 << 10;

pub struct Reader {
    lines: Lines,
    header: Header,
    filter: Filter,
    /// Whether the current line has been found wanted, and not yet handed out.
    waiting: bool,
    whole_length: u64,
}

/// Which events a reader hands out. The others are not parsed.
#[derive(Default)]
pub struct Filter {
    pub from: u64,
    pub types: Option<Vec<String>>,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|source| Error::Open { path: path.into(), source })?;
        let file = BufReader::with_capacity(64 << 10, file);
        let mut lines = Lines { path: path.into(), file, line: Vec::new(), position: 0, is_cut: false };
        lines.advance()?;
        let header = serde_json::from_slice::<Header>(without_mark(&lines.line));
        let header = header.map_err(|error| lines.damaged(error.to_string()))?;
        let whole_length = lines.position;
        match header.version {
            0 => Err(lines.damaged("it is not a dsh-rs log".into())),
            version if version > FORMAT_VERSION => Err(Error::TooNew { path: path.into(), version }),
            _ => Ok(Self { lines, header, filter: Filter::default(), waiting: false, whole_length }),
        }
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// How much of the file has been read.
    pub fn position(&self) -> u64 {
        self.lines.position
    }

    pub fn only(&mut self, filter: Filter) {
        self.filter = filter;
    }

    /// Skips all but the last `count` events, reading little more than those. Call it before any is taken.
    pub fn skip_to_last(&mut self, count: usize) -> Result<()> {
        let (first, end) = (self.lines.position, self.lines.seek(SeekFrom::End(0))?);
        let mut tail = TAIL_BYTES;
        loop {
            // The line in which the tail begins is dropped. For the whole log, that is the header's end.
            let begin = self.lines.seek(SeekFrom::Start(end.saturating_sub(tail).max(first - 1)))?;
            self.lines.advance()?;
            let (mut starts, mut after) = (Vec::new(), self.lines.position);
            while self.lines.advance()? {
                starts.extend(self.filter.wants(&self.lines.line).then(|| self.lines.start()));
                if !self.lines.is_cut || self.lines.event().is_ok() {
                    after = self.lines.position;
                }
            }
            // Torn lines at the end are no events, and must not take the place of any.
            while let Some(&start) = starts.last() {
                self.lines.seek(SeekFrom::Start(start))?;
                if self.lines.advance()? && self.lines.event().is_ok() {
                    break;
                }
                starts.pop();
            }
            if starts.len() >= count || begin < first {
                let start = starts.get(starts.len().saturating_sub(count));
                return self.lines.seek(SeekFrom::Start(*start.unwrap_or(&after))).map(drop);
            }
            tail *= 4;
        }
    }

    /// Passes over the next line if it is not wanted, so that a caller can spread a long search out.
    pub fn skip_unwanted(&mut self) -> Result<bool> {
        if !self.waiting {
            self.waiting = !self.lines.advance()? || self.filter.wants(&self.lines.line);
        }
        Ok(!self.waiting)
    }

    /// Passes the next event and its line to `visit`, whose error marks that line as damaged.
    ///
    /// A crash can tear the end of a log, so unreadable lines that no event follows are the end.
    pub fn next_with<T>(
        &mut self,
        visit: impl FnOnce(&Event, &[u8]) -> std::result::Result<T, String>,
    ) -> Result<Option<T>> {
        while self.skip_unwanted()? {}
        self.waiting = false;
        let cause = match self.lines.event() {
            Ok(event) => {
                let value = visit(&event, &self.lines.line).map_err(|cause| self.lines.damaged(cause))?;
                self.whole_length = self.lines.position;
                return Ok(Some(value));
            }
            Err(error) => error.to_string().replace("at line 1 column", "at column"),
        };
        let start = self.lines.start();
        while !self.lines.line.is_empty() && self.lines.advance()? {
            if self.lines.event().is_ok() {
                return Err(damaged(&self.lines.path, start, cause));
            }
        }
        Ok(None)
    }

    /// The length of the header and the events read so far.
    pub(crate) fn whole_length(&self) -> u64 {
        self.whole_length
    }
}

impl Filter {
    fn wants(&self, line: &[u8]) -> bool {
        let fits = |kind: &[u8], seq| {
            seq >= self.from
                && self.types.as_ref().is_none_or(|all| all.iter().any(|it| it.as_bytes() == kind))
        };
        // A damaged line is wanted, so that it is reported.
        let by_parsing =
            || serde_json::from_slice(line).map_or(true, |it: Event| fits(it.kind.as_bytes(), it.seq));
        heading_of(line).map_or_else(by_parsing, |(kind, seq)| fits(kind, seq))
    }
}

struct Lines {
    path: PathBuf,
    file: BufReader<File>,
    line: Vec<u8>,
    /// Just after `line`.
    position: u64,
    /// Whether a line had no end. It may still be being written, and the rest of it would look like damage.
    is_cut: bool,
}

impl Lines {
    fn advance(&mut self) -> Result<bool> {
        self.line.clear();
        if self.is_cut {
            return Ok(false);
        }
        let read = self.file.by_ref().take(MAX_RECORD_BYTES as u64 + 1).read_until(b'\n', &mut self.line);
        self.position += self.line.len() as u64;
        self.is_cut = self.line.last().is_some_and(|last| *last != b'\n');
        match read.map_err(|source| Error::Open { path: self.path.clone(), source })? {
            0..=MAX_RECORD_BYTES => Ok(!self.line.is_empty()),
            _ => Err(self.damaged(format!("the line is over {} MB", MAX_RECORD_BYTES >> 20))),
        }
    }

    fn event(&self) -> serde_json::Result<Event<'_>> {
        serde_json::from_slice(&self.line)
    }

    fn start(&self) -> u64 {
        self.position - self.line.len() as u64
    }

    fn seek(&mut self, to: SeekFrom) -> Result<u64> {
        self.is_cut = false;
        self.position =
            self.file.seek(to).map_err(|source| Error::Open { path: self.path.clone(), source })?;
        Ok(self.position)
    }

    fn damaged(&self, cause: String) -> Error {
        damaged(&self.path, self.start(), cause)
    }
}

/// Lines are counted only now, since a reader may have begun in the middle.
fn damaged(path: &Path, offset: u64, cause: String) -> Error {
    let count = |file: File| -> io::Result<u64> {
        BufReader::new(file.take(offset)).split(b'\n').try_fold(1, |number, line| line.map(|_| number + 1))
    };
    match File::open(path).and_then(count) {
        Ok(line) => Error::Damaged { path: path.into(), line, cause },
        Err(source) => Error::Open { path: path.into(), source },
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_line_that_is_finished_while_it_is_read_is_no_damage() {
        let line =
            |kind: &str, seq| format!(r#"{{"type":"{kind}","seq":{seq},"time":1,"data":{{}}}}"#) + "\n";
        for kind in ["wanted", "other"] {
            let events = line(kind, 0) + &line("wanted", 1);
            for cut in 0..line(kind, 0).len() {
                let mut log = tempfile::NamedTempFile::new().unwrap();
                let header = serde_json::json!({ "version": FORMAT_VERSION, "id": "s" });
                write!(log, "{header}\n{}", &events[..cut]).unwrap();
                let mut reader = Reader::open(log.path()).unwrap();
                reader.only(Filter { from: 0, types: Some(vec!["wanted".into()]) });
                reader.skip_unwanted().unwrap();
                log.write_all(&events.as_bytes()[cut..]).unwrap();
                for _ in 0..3 {
                    reader.next_with(|_, _| Ok(())).unwrap_or_else(|error| panic!("{kind} {cut}: {error}"));
                }
            }
        }
    }
}
