//! The SDK's failures, sorted by what a caller can do about them.

use std::collections::HashMap;

use rmcp::model::ServerJsonRpcMessage;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::{ErrorData, ServiceError};
use serde_json::value::RawValue;

use crate::MAX_MESSAGE_BYTES;
use crate::http::HttpError;

const MAX_MESSAGE_CHARS: usize = 2000;

#[derive(Clone, Debug)]
pub struct Error {
    pub code: &'static str,
    pub message: String,
    /// The `WWW-Authenticate` header of a refusal.
    pub challenge: Option<String>,
}

impl Error {
    pub(crate) fn new(code: &'static str, message: impl ToString) -> Self {
        Self { code, message: message.to_string().chars().take(MAX_MESSAGE_CHARS).collect(), challenge: None }
    }

    pub(crate) fn too_large() -> Self {
        Self::new("TOO_LARGE", format!("it sent a message of over {} MiB", MAX_MESSAGE_BYTES >> 20))
    }

    fn closed() -> Self {
        Self::new("CLOSED", "the connection closed")
    }

    fn refused(code: &'static str, message: &str, challenge: &str) -> Self {
        Self { challenge: Some(challenge.into()), ..Self::new(code, message) }
    }
}

impl From<ServiceError> for Error {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => error.into(),
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::TransportClosed => Self::closed(),
            other => Self::new("PROTOCOL", other),
        }
    }
}

impl From<ClientInitializeError> for Error {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => (*fallback).into(),
            ClientInitializeError::JsonRpcError(error) => error.into(),
            ClientInitializeError::TransportError { error, .. } => error.into(),
            ClientInitializeError::ConnectionClosed(_) => Self::closed(),
            other => Self::new("PROTOCOL", other),
        }
    }
}

impl From<ErrorData> for Error {
    fn from(error: ErrorData) -> Self {
        Self::new("SERVER_ERROR", format!("{} (code {})", error.message, error.code.0))
    }
}

impl From<dsh_http::Error> for Error {
    fn from(error: dsh_http::Error) -> Self {
        Self::new(error.kind.code(), error.message)
    }
}

impl From<DynamicTransportError> for Error {
    fn from(error: DynamicTransportError) -> Self {
        let unauthorized = |challenge| Self::refused("UNAUTHORIZED", "it answered HTTP 401", challenge);
        match error.error.downcast_ref::<HttpError>() {
            None | Some(HttpError::TransportChannelClosed) => Self::closed(),
            Some(HttpError::AuthRequired(refusal)) => unauthorized(&refusal.www_authenticate_header),
            // The SDK has no other way to tell of a 401 that came without a challenge.
            Some(HttpError::UnexpectedServerResponse(text)) if text.starts_with("HTTP 401") => {
                unauthorized("")
            }
            Some(HttpError::InsufficientScope(refusal)) => {
                Self::refused("FORBIDDEN", "it answered HTTP 403", &refusal.www_authenticate_header)
            }
            Some(HttpError::ResponseBodyTooLarge { .. }) => Self::too_large(),
            Some(HttpError::Io(cause)) => match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(error) => dsh_http::Error::clone(error).into(),
                None => Self::new("TRANSPORT", cause),
            },
            Some(other) => Self::new("HTTP", other),
        }
    }
}

/// An answer that is JSON but cannot be read, as for its depth, becomes an error. If it were passed over, as the
/// SDK does, its request would wait out its time.
pub(crate) fn read_message(text: &str) -> Option<ServerJsonRpcMessage> {
    let error = match serde_json::from_str(text) {
        Ok(message) => return Some(message),
        Err(error) => ErrorData::parse_error(format!("its answer cannot be read: {error}"), None),
    };
    let fields: HashMap<&str, &RawValue> = serde_json::from_str(text).ok()?;
    let id = fields.get("id").filter(|_| fields.contains_key("jsonrpc") && !fields.contains_key("method"))?;
    Some(ServerJsonRpcMessage::error(error, serde_json::from_str(id.get()).ok()))
}
