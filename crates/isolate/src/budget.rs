//! What a program has used. The first limit that it passes stops it, and no `catch` can prevent that.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use crate::{Event, Limits};

/// A program that is waiting spends no time, so there is no point in looking more often.
const SHORTEST_WAIT: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub enum Limit {
    Time,
    Memory,
    Output,
    Calls,
    Owner,
    Crash,
}

pub struct Budget {
    pub limits: Limits,
    broken: OnceLock<Limit>,
    used: Mutex<Used>,
}

#[derive(Default)]
struct Used {
    time: Duration,
    running_since: Option<Instant>,
    output_bytes: usize,
    argument_bytes: usize,
    calls: usize,
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        let used = Used { running_since: Some(Instant::now()), ..Used::default() };
        Self { limits, broken: OnceLock::new(), used: used.into() }
    }

    fn used(&self) -> MutexGuard<'_, Used> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn stop(&self, limit: Limit) {
        self.broken.get_or_init(|| limit);
    }

    /// Whether the program may go on.
    fn require(&self, holds: bool, limit: Limit) -> bool {
        if !holds {
            self.stop(limit);
        }
        self.broken.get().is_none()
    }

    pub fn broken(&self) -> Option<Limit> {
        self.require(!self.unspent().is_zero(), Limit::Time);
        self.broken.get().copied()
    }

    fn unspent(&self) -> Duration {
        let used = self.used();
        let spent = used.time + used.running_since.map_or(Duration::ZERO, |since| since.elapsed());
        Duration::from_millis(self.limits.compute_ms).saturating_sub(spent)
    }

    pub fn time_left(&self) -> Duration {
        self.unspent().max(SHORTEST_WAIT)
    }

    pub fn stop_clock(&self) {
        let mut used = self.used();
        let spent = used.running_since.take().map_or(Duration::ZERO, |since| since.elapsed());
        used.time += spent;
    }

    pub fn start_clock(&self) {
        self.used().running_since = Some(Instant::now());
    }

    /// Charges for an event. False if it may not be sent.
    pub fn admits(&self, event: &Event) -> bool {
        let mut used = self.used();
        match event {
            Event::Call { name, arguments, .. } => {
                used.calls += 1;
                used.argument_bytes += name.len() + arguments.len();
            }
            Event::Print { text } => used.output_bytes += text.len() + 1,
            Event::Return { text } => used.output_bytes += text.as_ref().map_or(0, String::len),
            Event::Fail { text, .. } => used.output_bytes += text.len(),
        }
        self.require(used.calls <= self.limits.calls, Limit::Calls)
            && self.require(used.argument_bytes <= self.limits.memory_bytes, Limit::Memory)
            && self.require(used.output_bytes <= self.limits.output_bytes, Limit::Output)
    }

    pub fn failure(&self, limit: Limit) -> Event {
        let Limits { compute_ms, memory_bytes, output_bytes, calls } = self.limits;
        let (code, cause) = match limit {
            Limit::Time => {
                ("CODE_TIMEOUT", format!("computed for over {compute_ms} ms; look for an endless loop"))
            }
            Limit::Memory => {
                ("CODE_MEMORY", format!("needed over {} MB; hold less data at once", memory_bytes >> 20))
            }
            Limit::Output => ("CODE_OUTPUT", format!("gave over {output_bytes} bytes of output; give less")),
            Limit::Calls => ("CODE_CALLS", format!("made over {calls} calls; do the work in parts")),
            Limit::Owner => ("ABORTED", "was stopped".into()),
            Limit::Crash => ("CODE_ERROR", "crashed its engine".into()),
        };
        Event::Fail { code, text: format!("the program {cause}"), line: None }
    }
}
