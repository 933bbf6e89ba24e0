//! The lines of a log: one header, then events.

use std::borrow::Cow;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

pub const FORMAT_VERSION: u32 = 1;
/// Of one line. None longer is written, and so a reader need hold no more of a file that is no log.
pub(crate) const MAX_RECORD_BYTES: usize = 256 << 20;

/// The event types that this crate understands. Only the engine writes those that shape the conversation.
pub mod kind {
    pub const TURN_START: &str = "turn/start";
    pub const TURN_END: &str = "turn/end";
    pub const STEP_START: &str = "step/start";
    pub const STEP_END: &str = "step/end";
    pub const INBOX: &str = "agent/inbox/spliced";
    pub const USER_MESSAGE: &str = "user/message";
    pub const REQUEST_HEADER: &str = "request/header";
    pub const REQUEST_CONTEXT: &str = "request/context";
    pub const REQUEST_SENT: &str = "request/sent";
    pub const SIDE_REQUEST: &str = "request/side";
    pub const SIDE_REPLY: &str = "request/side-reply";
    pub const CHUNK: &str = "assistant/chunk";
    pub const ASSISTANT_MESSAGE: &str = "assistant/message";
    pub const TOOL_CALL: &str = "tool/call";
    pub const TOOL_RESULT: &str = "tool/result";
    /// These two are written by plugins, and understood here.
    pub const TITLE: &str = "session/title";
    pub const DELEGATED_USAGE: &str = "usage/delegated";

    pub fn is_reserved(kind: &str) -> bool {
        let family = kind.split('/').next().unwrap_or(kind);
        kind == "session"
            || matches!(family, "turn" | "step" | "request" | "assistant")
            || matches!(kind, INBOX | USER_MESSAGE | TOOL_CALL | TOOL_RESULT)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    #[serde(rename = "type", default = "header_type")]
    pub kind: String,
    #[serde(default)]
    pub version: u32,
    pub id: String,
    #[serde(default = "now_ms")]
    pub created_at: u64,
    /// `cwd`, `parentSession`, `agentPreset` and whatever else the creator records.
    #[serde(flatten)]
    pub details: Map<String, Value>,
}

fn header_type() -> String {
    "session".into()
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Event<'a> {
    #[serde(rename = "type", borrow)]
    pub kind: Cow<'a, str>,
    pub seq: u64,
    pub time: u64,
    #[serde(borrow)]
    pub data: &'a RawValue,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub surface_op: Option<SurfaceOp>,
}

/// How a message enters the history.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SurfaceOp {
    Append,
    /// In place of the visible messages from the one logged at `start` to the one logged at `end`.
    #[serde(untagged)]
    Replace {
        op: Replace,
        start: u64,
        end: u64,
        /// Messages among those that stay, in front of the new one.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        keep: Vec<u64>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Replace {
    Replace,
}

impl SurfaceOp {
    pub fn replace(start: u64, end: u64, keep: Vec<u64>) -> Self {
        Self::Replace { op: Replace::Replace, start, end, keep }
    }
}

/// The type of the event on a line, without parsing the rest. It is always written first.
pub(crate) fn kind_of(line: &[u8]) -> Option<&[u8]> {
    let rest = line.strip_prefix(br#"{"type":""#)?;
    memchr::memchr2(b'"', b'\\', rest).filter(|&end| rest[end] == b'"').map(|end| &rest[..end])
}

/// The type and the number of the event on a line, likewise.
pub(crate) fn heading_of(line: &[u8]) -> Option<(&[u8], u64)> {
    let kind = kind_of(line)?;
    let rest = line[br#"{"type":""#.len() + kind.len()..].strip_prefix(br#"","seq":"#)?;
    Some((kind, str::from_utf8(&rest[..memchr::memchr(b',', rest)?]).ok()?.parse().ok()?))
}

/// An editor may have put a byte order mark before a log's header.
pub(crate) fn without_mark(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)
}

pub(crate) fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}
