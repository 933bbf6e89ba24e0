//! One request and its streaming reply: logged before it is sent, and in the history only once it is whole.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use dsh_session::{Block, Error, Message, Request, Result, Role, SideRequest, SurfaceOp, kind};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::reply::Reply;
use crate::{Chunk, Engine, Finish};

/// Chunks are joined and written this often. A line a token would make the log many times the reply's size.
const BATCH: Duration = Duration::from_millis(200);

/// A request that has been logged, under the event `seq`.
#[derive(Clone)]
pub struct Sent {
    pub seq: u64,
    pub request: Request,
}

pub(crate) struct Attempt {
    /// Set for a side request.
    purpose: Option<String>,
    digest: String,
    source: Map<String, Value>,
    reply: Reply,
    unlogged: Vec<Chunk>,
    logged_at: Instant,
}

#[derive(Serialize)]
pub struct Committed {
    pub message: Message,
    pub calls: Vec<Call>,
    pub finish: Finish,
    pub usage: Option<Map<String, Value>>,
}

#[derive(Serialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

/// Why a stream that ended is not a reply.
#[derive(Debug, PartialEq, Eq)]
pub enum Unusable {
    Unfinished,
    Empty,
}

impl Engine {
    /// Logs the step's request: `header` and `context` if they changed, then the digest of the whole.
    pub fn send(&mut self, header: &[u8], context: &RawValue) -> Result<Sent> {
        #[derive(Serialize)]
        struct Changed<'a> {
            header: &'a RawValue,
            reason: &'a str,
        }
        self.abandon_reply(false)?;
        let state = self.session.state();
        let (turn, step) = (state.turns(), state.steps());
        if !state.in_step() {
            return Err(Error::refused("a request needs an open step"));
        }
        let reason = match state.header() {
            Some(logged) if logged.json().as_bytes() == header => None,
            Some(_) if self.has_sent => Some("change"),
            Some(_) => Some("resume"),
            None => Some("initial"),
        };
        if let Some(reason) = reason {
            let header = serde_json::from_slice(header).map_err(Error::refused)?;
            self.session.append(kind::REQUEST_HEADER, &Changed { header, reason }, None)?;
        }
        if self.session.state().latest(kind::REQUEST_CONTEXT).map(RawValue::get) != Some(context.get()) {
            self.session.append(kind::REQUEST_CONTEXT, &context, None)?;
        }
        self.has_sent = true;
        let request = self.session.request()?;
        let data = json!({ "turn": turn, "step": step, "digest": request.digest(), "messages": request.entries().len() });
        let seq = self.session.append(kind::REQUEST_SENT, &data, None)?;
        Ok(self.open_attempt(seq, request, None))
    }

    /// Logs a request whose reply stays out of the history.
    pub fn send_side(&mut self, side: SideRequest) -> Result<Sent> {
        #[derive(Serialize)]
        struct Data<'a> {
            #[serde(flatten)]
            side: &'a SideRequest,
            digest: &'a str,
        }
        let request = self.session.side_request(&side)?;
        let seq =
            self.session.append(kind::SIDE_REQUEST, &Data { side: &side, digest: request.digest() }, None)?;
        Ok(self.open_attempt(seq, request, Some(side.purpose)))
    }

    fn open_attempt(&mut self, seq: u64, request: Request, purpose: Option<String>) -> Sent {
        let config = &request.header().config;
        let mut source = Map::from_iter([("kind".into(), "model".into())]);
        source.extend(
            ["provider", "model"].iter().filter_map(|&key| Some((key.into(), config.get(key)?.clone()))),
        );
        let (digest, reply, unlogged) = (request.digest().into(), Reply::default(), Vec::new());
        self.attempts
            .insert(seq, Attempt { purpose, digest, source, reply, unlogged, logged_at: Instant::now() });
        Sent { seq, request }
    }

    /// Model-visible means logged: passes only for an open attempt's own request, while the log still
    /// stands for exactly that.
    pub fn check(&mut self, sent: &Sent) -> Result<()> {
        let digest = sent.request.digest();
        let attempt = self.attempts.get(&sent.seq).filter(|attempt| attempt.digest == digest);
        match attempt {
            Some(attempt) if attempt.purpose.is_some() || self.session.request()?.digest() == digest => {
                Ok(())
            }
            _ => Err(Error::refused("the request is not the one that the session log holds")),
        }
    }

    pub fn push(&mut self, seq: u64, chunk: Chunk) -> Result<()> {
        let attempt = self.attempts.get_mut(&seq).ok_or_else(|| Error::refused("the reply has ended"))?;
        attempt.reply.push(&chunk).map_err(Error::Refused)?;
        if attempt.purpose.is_some() {
            return Ok(());
        }
        let separate = match attempt.unlogged.last_mut() {
            Some(last) => last.absorb(chunk),
            None => Some(chunk),
        };
        attempt.unlogged.extend(separate);
        if attempt.logged_at.elapsed() < BATCH {
            return Ok(());
        }
        attempt.logged_at = Instant::now();
        let chunks = std::mem::take(&mut attempt.unlogged);
        self.log_chunks(chunks)
    }

    /// Ends an attempt that failed. Its chunks stay in the log, and no message is made of them.
    pub fn discard(&mut self, seq: u64) -> Result<()> {
        self.attempts.remove(&seq).map_or(Ok(()), |attempt| self.log_chunks(attempt.unlogged))
    }

    pub fn commit(&mut self, seq: u64) -> Result<std::result::Result<Committed, Unusable>> {
        let mut attempt = self.attempts.remove(&seq).ok_or_else(|| Error::refused("the reply has ended"))?;
        self.log_chunks(std::mem::take(&mut attempt.unlogged))?;
        let Some(finish) = attempt.reply.finish else { return Ok(Err(Unusable::Unfinished)) };
        let usage = attempt.reply.usage.take();
        // A reply that hit its limit may have been cut inside a call, so none of its calls count.
        let message = self.message_of(&mut attempt, finish != Finish::MaxTokens);
        if message.is_empty() && finish != Finish::MaxTokens {
            return Ok(Err(Unusable::Empty));
        }
        match &attempt.purpose {
            Some(purpose) => {
                let data =
                    json!({ "purpose": purpose, "request": seq, "message": message, "finish": finish });
                self.session.append(kind::SIDE_REPLY, &with(data, "usage", usage.clone()), None)?;
            }
            None => self.log_reply(&message, with(json!({ "finish": finish }), "usage", usage.clone()))?,
        }
        let calls = message.content.iter().cloned().filter_map(|block| match block {
            Block::ToolCall { id, name, arguments, .. } => Some(Call { id, name, arguments }),
            _ => None,
        });
        Ok(Ok(Committed { calls: calls.collect(), message, finish, usage }))
    }

    /// Ends the step's attempt, if one is streaming.
    pub(crate) fn abandon_reply(&mut self, keep_text: bool) -> Result<()> {
        let streaming = self.attempts.extract_if(|_, attempt| attempt.purpose.is_none()).next();
        let Some((_, mut attempt)) = streaming else { return Ok(()) };
        self.log_chunks(std::mem::take(&mut attempt.unlogged))?;
        let message = self.message_of(&mut attempt, false);
        if keep_text && !message.is_empty() {
            self.log_reply(&message, with(json!({ "interrupted": true }), "usage", attempt.reply.usage))?;
        }
        Ok(())
    }

    /// Some servers send no call ids, and some send the same ones in every reply.
    fn message_of(&self, attempt: &mut Attempt, with_calls: bool) -> Message {
        let (state, mut content) = (self.session.state(), std::mem::take(&mut attempt.reply.blocks));
        content.retain(|block| with_calls || !matches!(block, Block::ToolCall { .. }));
        let mut used = HashSet::new();
        for (index, block) in content.iter_mut().enumerate() {
            if let Block::ToolCall { id, .. } = block
                && (id.is_empty() || state.history().has_call(id) || !used.insert(id.clone()))
            {
                *id = format!("call_dsh_{}_{index}", state.next_seq());
            }
        }
        let (id, source) = (self.session.next_message_id(), std::mem::take(&mut attempt.source));
        Message { id, role: Role::Assistant, content, source }
    }

    fn log_reply(&mut self, message: &Message, details: Value) -> Result<()> {
        #[derive(Serialize)]
        struct Data<'a> {
            turn: u64,
            step: u64,
            message: &'a Message,
            #[serde(flatten)]
            details: Value,
        }
        let data =
            Data { turn: self.session.state().turns(), step: self.session.state().steps(), message, details };
        self.session.append(kind::ASSISTANT_MESSAGE, &data, Some(SurfaceOp::Append)).map(drop)
    }

    fn log_chunks(&mut self, chunks: Vec<Chunk>) -> Result<()> {
        #[derive(Serialize)]
        struct Data {
            turn: u64,
            step: u64,
            chunk: Chunk,
        }
        let (turn, step) = (self.session.state().turns(), self.session.state().steps());
        chunks.into_iter().try_for_each(|chunk| {
            self.session.append(kind::CHUNK, &Data { turn, step, chunk }, None).map(drop)
        })
    }
}

fn with(mut object: Value, key: &str, value: Option<impl Into<Value>>) -> Value {
    if let Some(value) = value {
        object[key] = value.into();
    }
    object
}
