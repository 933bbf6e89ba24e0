//! The scripted model: a loopback server that plays replies, and fails the test when it is sent
//! anything that a real provider would refuse.

use std::collections::VecDeque;
use std::io::{self, BufReader};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use super::{ChatCompletions, Part, Reply, Request, http, json, status, wait_until};

/// A provider's wire format: what it refuses, and how it spells a reply.
pub trait Wire: Send + Sync + 'static {
    /// Says why the provider would refuse `request`, given the replies that it has `sent` so far.
    fn check(&self, request: &Request, sent: &[Reply]) -> Result<(), String>;

    /// Turns text, reasoning, calls and the finish into `Part::Raw`, and passes other parts through.
    fn render(&self, reply: &Reply) -> Vec<Part>;
}

pub struct Model {
    address: SocketAddr,
    server: Arc<Server>,
}

type Script = Box<dyn Fn(&Request) -> Option<Reply> + Send + Sync>;

struct Server {
    wire: Box<dyn Wire>,
    script: Script,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Played before the script is asked.
    queue: VecDeque<Reply>,
    requests: Vec<Request>,
    sent: Vec<Reply>,
    refusals: Vec<String>,
    calls: usize,
    closed: bool,
}

impl Model {
    /// A Chat Completions model that plays `replies` in order. One request too many fails the test.
    pub fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        let model = Self::speaking(ChatCompletions);
        model.push(replies);
        model
    }

    /// A Chat Completions model that computes each reply.
    pub fn with(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::serve(ChatCompletions, move |request| Some(script(request)))
    }

    /// A model of another wire format, with no replies until they are pushed.
    pub fn speaking(wire: impl Wire) -> Self {
        Self::serve(wire, |_| None)
    }

    pub fn serve(
        wire: impl Wire,
        script: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Arc::new(Server { wire: Box::new(wire), script: Box::new(script), state: Mutex::default() });
        let model = Self { address: listener.local_addr().unwrap(), server: server.clone() };
        thread::spawn(move || {
            let open = listener.incoming().flatten().take_while(|_| !server.state().closed);
            for (connection, stream) in open.enumerate() {
                let server = server.clone();
                thread::spawn(move || server.converse(&stream, connection));
            }
        });
        model
    }

    /// The base URL, with no path.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn push(&self, replies: impl IntoIterator<Item = Reply>) {
        self.server.state().queue.extend(replies);
    }

    pub fn requests(&self) -> Vec<Request> {
        self.server.state().requests.clone()
    }

    /// How many requests have arrived.
    pub fn count(&self) -> usize {
        self.server.state().requests.len()
    }

    /// The request at `index`, waiting for it if need be.
    #[track_caller]
    pub fn request(&self, index: usize) -> Request {
        wait_until(&format!("request {index} arrives"), || self.count() > index);
        self.server.state().requests[index].clone()
    }

    #[track_caller]
    pub fn last(&self) -> Request {
        self.server.state().requests.last().cloned().expect("the model got no request")
    }

    /// Takes the reasons for which requests were refused, so that they no longer fail the test.
    pub fn take_refusals(&self) -> Vec<String> {
        std::mem::take(&mut self.server.state().refusals)
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.state().closed = true;
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(self.address);
        let refusals = self.take_refusals().join("\n");
        match (refusals.is_empty(), thread::panicking()) {
            (true, _) => {}
            (false, true) => eprintln!("the model refused:\n{refusals}"),
            (false, false) => panic!("the model refused:\n{refusals}"),
        }
    }
}

impl Server {
    fn converse(&self, stream: &TcpStream, connection: usize) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream);
        loop {
            let mut request = http::read_request(&mut reader, connection)?;
            let reply = self.answer(&mut request).unwrap_or_else(|reason| {
                self.state().refusals.push(format!("request {}: {reason}", request.index));
                status(400, json!({ "error": { "type": "invalid_request_error", "message": reason } }))
            });
            http::respond(stream, &reply, self.wire.render(&reply))?;
        }
    }

    fn answer(&self, request: &mut Request) -> Result<Reply, String> {
        let queued = {
            let mut state = self.state();
            request.index = state.requests.len();
            state.requests.push(request.clone());
            self.wire.check(request, &state.sent)?;
            state.queue.pop_front()
        };
        // The script runs unlocked, since it may wait at a gate, and an assertion in it must fail the test.
        let script = std::panic::AssertUnwindSafe(|| queued.or_else(|| (self.script)(request)));
        let reply = std::panic::catch_unwind(script).map_err(|_| "the script panicked")?;
        let mut reply = reply.ok_or("the script has no reply left")?;
        let mut state = self.state();
        for part in &mut reply.parts {
            if let Part::Call { id: id @ None, .. } = part {
                state.calls += 1;
                *id = Some(format!("call_{}", state.calls));
            }
        }
        state.sent.push(reply.clone());
        Ok(reply)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
