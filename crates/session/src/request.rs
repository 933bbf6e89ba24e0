//! A request to a model. The only way to get one is to derive it from a log.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use sha2::{Digest as _, Sha256};

use crate::history::{Digest, link};
use crate::{Entry, History, Message};

/// Everything in a request but its messages.
#[derive(Debug, Deserialize)]
pub struct RequestHeader {
    pub config: Map<String, Value>,
    pub system: Option<String>,
    #[serde(default)]
    pub tools: Vec<ToolSchema>,
    /// The text that was logged.
    #[serde(skip)]
    json: String,
    #[serde(skip)]
    digest: Digest,
}

#[derive(Debug, Deserialize)]
pub struct ToolSchema {
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub parameters: Box<RawValue>,
}

impl RequestHeader {
    pub(crate) fn parse(json: &str) -> serde_json::Result<Arc<Self>> {
        let digest = Sha256::digest(json).into();
        Ok(Arc::new(Self { json: json.into(), digest, ..serde_json::from_str(json)? }))
    }

    pub fn json(&self) -> &str {
        &self.json
    }
}

/// A request outside the conversation, such as for a summary or a title.
#[derive(Serialize, Deserialize)]
pub struct SideRequest {
    pub purpose: String,
    pub header: Box<RawValue>,
    /// How many messages of the history come first. They are pointed at, never copied.
    pub history: usize,
    pub messages: Vec<Message>,
}

#[derive(Debug, Clone)]
pub struct Request {
    header: Arc<RequestHeader>,
    entries: Vec<Arc<Entry>>,
    digest: String,
}

impl Request {
    pub(crate) fn new(
        header: Arc<RequestHeader>,
        history: &mut History,
        count: usize,
        extra: &[Message],
    ) -> Self {
        let chain = extra.iter().fold(history.digest(count), |chain, message| link(&chain, message));
        let digest = Sha256::new().chain_update(header.digest).chain_update(chain).finalize();
        let extra = extra.iter().map(|message| Arc::new(Entry::new(u64::MAX, 0, message.clone())));
        Self {
            header,
            entries: history.entries()[..count].iter().cloned().chain(extra).collect(),
            digest: digest.iter().map(|byte| format!("{byte:02x}")).collect(),
        }
    }

    pub fn header(&self) -> &Arc<RequestHeader> {
        &self.header
    }

    pub fn entries(&self) -> &[Arc<Entry>] {
        &self.entries
    }

    /// SHA-256 over the header and the chain of messages, in hex.
    pub fn digest(&self) -> &str {
        &self.digest
    }
}
