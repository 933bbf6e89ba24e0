//! What the scripted model does with one request, in terms that belong to no wire format.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use super::{Value, wait_until};

pub fn say(text: impl Display) -> Reply {
    Reply::default().say(text)
}

pub fn think(text: impl Display) -> Reply {
    Reply::default().think(text)
}

/// `arguments` is a `json!` value, or a string that is sent as it is, valid or not.
pub fn call(name: &str, arguments: impl Display) -> Reply {
    Reply::default().call(name, arguments)
}

/// A body of exactly these bytes, with no finish marker added.
pub fn raw(bytes: impl AsRef<[u8]>) -> Reply {
    Reply::default().raw(bytes).unfinished()
}

/// A plain, unstreamed response, such as an error.
pub fn status(status: u16, body: impl Display) -> Reply {
    Reply { status: Some(status), ..raw(body.to_string()) }.header("content-type", "application/json")
}

/// Parts are sent in order, each in a write of its own, and then the reply finishes as a provider's does.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub status: Option<u16>,
    pub headers: Vec<(String, String)>,
    pub parts: Vec<Part>,
    /// Overrides the natural finish reason, in the wire's own words.
    pub finish: Option<String>,
    /// Overrides the usage report, in the wire's own shape.
    pub usage: Option<Value>,
    pub unfinished: bool,
}

#[derive(Clone, Debug)]
pub enum Part {
    Text(String),
    Reasoning(String),
    /// The model invents a unique `id` where the script gives none.
    Call {
        id: Option<String>,
        name: String,
        arguments: String,
    },
    Raw(Vec<u8>),
    Pause(Duration),
    Wait(Gate),
    Stall,
    HangUp,
}

impl Reply {
    pub fn say(self, text: impl Display) -> Self {
        self.then(Part::Text(text.to_string()))
    }

    pub fn think(self, text: impl Display) -> Self {
        self.then(Part::Reasoning(text.to_string()))
    }

    pub fn call(self, name: &str, arguments: impl Display) -> Self {
        self.then(Part::Call { id: None, name: name.into(), arguments: arguments.to_string() })
    }

    pub fn call_with_id(self, id: &str, name: &str, arguments: impl Display) -> Self {
        self.then(Part::Call { id: Some(id.into()), name: name.into(), arguments: arguments.to_string() })
    }

    pub fn raw(self, bytes: impl AsRef<[u8]>) -> Self {
        self.then(Part::Raw(bytes.as_ref().to_vec()))
    }

    /// One server-sent event, written by hand.
    pub fn event(self, data: impl Display) -> Self {
        self.raw(format!("data: {data}\n\n"))
    }

    pub fn pause(self, ms: u64) -> Self {
        self.then(Part::Pause(Duration::from_millis(ms)))
    }

    /// Holds the stream here until the test opens `gate`.
    pub fn wait(self, gate: &Gate) -> Self {
        self.then(Part::Wait(gate.clone()))
    }

    /// Goes silent until the client gives up.
    pub fn stall(self) -> Self {
        self.then(Part::Stall)
    }

    /// Drops the connection in the middle of the HTTP body.
    pub fn hang_up(self) -> Self {
        self.then(Part::HangUp)
    }

    /// Ends the HTTP body cleanly, but with no finish marker.
    pub fn unfinished(self) -> Self {
        Self { unfinished: true, ..self }
    }

    pub fn finish(self, reason: &str) -> Self {
        Self { finish: Some(reason.into()), ..self }
    }

    pub fn usage(self, usage: Value) -> Self {
        Self { usage: Some(usage), ..self }
    }

    pub fn header(mut self, name: &str, value: impl Display) -> Self {
        self.headers.push((name.to_lowercase(), value.to_string()));
        self
    }

    pub fn then(mut self, part: Part) -> Self {
        self.parts.push(part);
        self
    }
}

/// A meeting point, so that a test can act at an exact place in a reply without sleeping.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    reached: Arc<AtomicBool>,
    open: Arc<AtomicBool>,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    /// For the test: waits until the model stands at the gate.
    #[track_caller]
    pub fn reached(&self) {
        wait_until("the model reaches the gate", || self.reached.load(SeqCst));
    }

    pub fn open(&self) {
        self.open.store(true, SeqCst);
    }

    /// For the model: waits until the gate opens. A script function calls this to hold back even the headers.
    pub fn pass(&self) {
        self.reached.store(true, SeqCst);
        super::eventually(|| self.open.load(SeqCst));
    }
}
