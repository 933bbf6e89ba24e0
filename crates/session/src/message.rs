//! Provider-neutral messages, and the repair that makes any of them fit to send.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Message {
    #[serde(default)]
    pub id: String,
    #[serde(default)]
    pub role: Role,
    pub content: Vec<Block>,
    /// Who wrote it: `kind`, and `provider` and `model`, `callId` or `plugin`.
    #[serde(default)]
    pub source: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    User,
    Assistant,
}

/// `state` is a provider's own data, such as a signature, to be handed back to it unchanged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Block {
    Text {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        state: Option<Value>,
    },
    Reasoning {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        state: Option<Value>,
    },
    Image {
        attachment: Value,
    },
    ToolCall {
        id: String,
        name: String,
        /// JSON text, exactly as the model wrote it.
        arguments: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        state: Option<Value>,
    },
    ToolResult {
        tool_call_id: String,
        content: Vec<Block>,
        #[serde(default)]
        is_error: bool,
    },
}

impl Block {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into(), state: None }
    }

    fn is_blank(&self) -> bool {
        matches!(self, Self::Text { text, .. } if text.trim().is_empty())
    }
}

impl Message {
    /// Providers refuse a message with nothing to say, and reasoning alone says nothing.
    pub fn is_empty(&self) -> bool {
        self.content.iter().all(|block| block.is_blank() || matches!(block, Block::Reasoning { .. }))
    }

    /// Whether it is text and images from the user's side, with no call or result.
    pub(crate) fn is_input(&self) -> bool {
        self.role == Role::User && self.answers().is_none() && self.calls().count() == 0
    }

    /// The id and name of each tool call.
    pub fn calls(&self) -> impl Iterator<Item = (&str, &str)> {
        self.content.iter().filter_map(|block| match block {
            Block::ToolCall { id, name, .. } => Some((id.as_str(), name.as_str())),
            _ => None,
        })
    }

    /// The call that this message is the result of.
    pub fn answers(&self) -> Option<&str> {
        self.content.iter().find_map(|block| match block {
            Block::ToolResult { tool_call_id, .. } => Some(tool_call_id.as_str()),
            _ => None,
        })
    }

    /// The message as it may go to a provider.
    ///
    /// History is sent again with every request, so one malformed call would otherwise end the session
    /// for good. The log keeps what the model really wrote.
    pub fn repaired(&self) -> Cow<'_, Self> {
        let is_sound = |block: &Block| match block {
            Block::ToolCall { name, arguments, .. } => is_legal_name(name) && is_object(arguments),
            _ => !block.is_blank(),
        };
        if self.content.iter().all(is_sound) {
            return Cow::Borrowed(self);
        }
        let mut copy = self.clone();
        copy.content.retain(|block| !block.is_blank());
        for block in &mut copy.content {
            if let Block::ToolCall { name, arguments, .. } = block {
                if !is_legal_name(name) {
                    *name = "invalid_tool_name".into();
                }
                if !is_object(arguments) {
                    *arguments = "{}".into();
                }
            }
        }
        Cow::Owned(copy)
    }
}

fn is_legal_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn is_object(json: &str) -> bool {
    serde_json::from_str::<Map<String, Value>>(json).is_ok()
}
