//! Runs one TypeScript program in a fresh QuickJS, on a thread of its own.
//!
//! The program has the language's own library, `console` and `tools`, and nothing else. Each use of `tools`
//! comes out as an [`Event::Call`], which the owner answers as it sees fit.

mod budget;
mod engine;
mod heap;
mod typescript;

use std::sync::{Arc, mpsc};

use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use budget::{Budget, Limit};

const MAX_SOURCE_BYTES: usize = 256 << 10;

#[derive(Deserialize)]
pub struct Program {
    /// The body of an async function.
    pub source: String,
    /// What `Object.keys(tools)` gives. Any other name can be called too.
    pub tools: Vec<String>,
    pub limits: Limits,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Limits {
    /// Time spent running. Waiting for an answer is free.
    pub compute_ms: u64,
    /// For the heap and, apart from that, for the arguments of all calls together.
    pub memory_bytes: usize,
    /// What is printed, returned or thrown.
    pub output_bytes: usize,
    pub calls: usize,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Event {
    Call {
        id: usize,
        name: String,
        arguments: String,
    },
    Print {
        text: String,
    },
    /// The program has returned, and every call has been answered.
    Return {
        text: Option<String>,
    },
    Fail {
        code: &'static str,
        text: String,
        line: Option<usize>,
    },
}

pub enum Answer {
    Json(String),
    Error { code: String, message: String },
}

/// A running program. Dropping it stops the program.
pub struct Isolate {
    budget: Arc<Budget>,
    events: Mutex<UnboundedReceiver<Event>>,
    /// `None` only wakes the thread, to find that it has been stopped.
    answers: mpsc::Sender<Option<(usize, Answer)>>,
}

impl Isolate {
    pub fn start(program: Program) -> std::io::Result<Self> {
        if program.source.len() > MAX_SOURCE_BYTES {
            let most = MAX_SOURCE_BYTES >> 10;
            return Err(std::io::Error::other(format!("a program can hold {most} KB; split it up")));
        }
        let budget = Arc::new(Budget::new(program.limits));
        let (to_owner, events) = unbounded_channel();
        let (answers, from_owner) = mpsc::channel();
        let shared = budget.clone();
        std::thread::Builder::new()
            .name("isolate".into())
            .stack_size(2 * engine::STACK_BYTES + typescript::stack_needed(&program.source))
            .spawn(move || engine::run(&program, &shared, &to_owner, &from_owner))?;
        Ok(Self { budget, events: events.into(), answers })
    }

    /// Waits for what the program does next. `Return` or `Fail` is the last.
    pub async fn next(&self) -> Event {
        let mut events = self.events.lock().await;
        loop {
            // The clock is read here too, since QuickJS cannot be interrupted inside some built-in functions.
            if let Some(limit) = self.budget.broken() {
                // Calls that were still waiting are dropped. What was printed may explain the failure.
                let mut unread = std::iter::from_fn(|| events.try_recv().ok());
                let printed = unread.find(|event| matches!(event, Event::Print { .. }));
                return printed.unwrap_or_else(|| self.budget.failure(limit));
            }
            match tokio::time::timeout(self.budget.time_left(), events.recv()).await {
                Ok(Some(event)) => return event,
                Ok(None) => self.budget.stop(Limit::Crash),
                Err(_) => {}
            }
        }
    }

    pub fn answer(&self, id: usize, answer: Answer) {
        // A program that has failed takes no more answers.
        let _ = self.answers.send(Some((id, answer)));
    }

    pub fn stop(&self) {
        self.budget.stop(Limit::Owner);
        let _ = self.answers.send(None);
    }
}

impl Drop for Isolate {
    fn drop(&mut self) {
        self.stop();
    }
}
