//! Remembers when the model could write where, so that its changes can be told from the user's.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

/// Older spans are forgotten, and questions about their time are answered "yes".
const REMEMBERED: usize = 4096;

static LOG: Mutex<Log> = Mutex::new(Log { spans: VecDeque::new(), next_id: 0, forgotten_until: None });

struct Log {
    spans: VecDeque<Span>,
    next_id: u64,
    forgotten_until: Option<SystemTime>,
}

struct Span {
    id: u64,
    roots: Vec<PathBuf>,
    start: SystemTime,
    end: Option<SystemTime>,
}

/// Whether a process or file tool under any policy of this harness could have written the resolved
/// `path` at some moment from `from` to `to`.
pub fn could_have_written(path: &Path, from: SystemTime, to: SystemTime) -> bool {
    let log = log();
    let overlaps = |span: &&Span| span.start <= to && span.end.is_none_or(|end| end >= from);
    log.forgotten_until.is_some_and(|until| until >= from)
        || log.spans.iter().filter(overlaps).any(|span| span.roots.iter().any(|root| path.starts_with(root)))
}

/// While this lives, anything under its roots may be written.
#[derive(Debug)]
pub struct Active(u64);

impl Active {
    pub fn under(roots: Vec<PathBuf>) -> Self {
        let mut log = log();
        if log.spans.len() >= REMEMBERED
            && let Some(oldest) = log.spans.iter().position(|span| span.end.is_some())
        {
            let end = log.spans.remove(oldest).and_then(|span| span.end);
            log.forgotten_until = log.forgotten_until.max(end);
        }
        log.next_id += 1;
        let id = log.next_id;
        log.spans.push_back(Span { id, roots, start: SystemTime::now(), end: None });
        Self(id)
    }
}

impl Drop for Active {
    fn drop(&mut self) {
        if let Some(span) = log().spans.iter_mut().rfind(|span| span.id == self.0) {
            span.end = Some(SystemTime::now());
        }
    }
}

fn log() -> MutexGuard<'static, Log> {
    LOG.lock().unwrap_or_else(PoisonError::into_inner)
}
