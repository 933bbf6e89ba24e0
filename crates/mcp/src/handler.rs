//! Takes what a server sends unasked, and keeps a bounded amount of it for the connection's owner.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use rmcp::model::{
    ClientConfig, ClientResult, CustomResult, ErrorCode, Implementation, ProgressNotificationParam,
    ProtocolVersion, ServerNotification, ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleClient, Service};
use serde_json::{Value, json};
use tokio::sync::{Notify, broadcast, mpsc, oneshot, watch};

use crate::Error;

const QUEUE: usize = 16;

/// A request of the server's. Dropping it answers that the method is not supported.
pub struct Question {
    /// Its `method` and `params`.
    pub request: Value,
    pub answer: oneshot::Sender<Value>,
}

pub(crate) struct Shared {
    pub changed: Notify,
    pub progress: broadcast::Sender<ProgressNotificationParam>,
    /// How many questions are open.
    pub asking: watch::Sender<usize>,
    pub token: watch::Sender<Option<String>>,
    pub stray: watch::Sender<VecDeque<String>>,
    /// Why the transport hung up on the server, if it did.
    pub fault: OnceLock<Error>,
}

impl Shared {
    pub fn explain(&self, error: Error) -> Error {
        self.fault.get().cloned().unwrap_or(error)
    }
}

pub(crate) struct Handler {
    pub shared: Arc<Shared>,
    info: ClientConfig,
    questions: mpsc::Sender<Question>,
}

impl Handler {
    pub fn new(capabilities: Value) -> Result<(Self, mpsc::Receiver<Question>), Error> {
        let capabilities =
            serde_json::from_value(capabilities).map_err(|error| Error::new("INVALID_REQUEST", error))?;
        let mut info = ClientConfig::new(capabilities, Implementation::new("dsh", env!("CARGO_PKG_VERSION")));
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        let shared = Arc::new(Shared {
            changed: Notify::new(),
            progress: broadcast::Sender::new(QUEUE),
            asking: watch::Sender::default(),
            token: watch::Sender::default(),
            stray: watch::Sender::default(),
            fault: OnceLock::new(),
        });
        let (questions, asked) = mpsc::channel(QUEUE);
        Ok((Self { shared, info, questions }, asked))
    }
}

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        if let ServerRequest::PingRequest(_) = request {
            return Ok(ClientResult::empty(()));
        }
        let (answer, answered) = oneshot::channel();
        let question = Question { request: json!(request), answer };
        self.questions
            .try_send(question)
            .map_err(|_| ErrorData::internal_error("too many requests", None))?;
        self.shared.asking.send_modify(|open| *open += 1);
        let result = context.ct.run_until_cancelled(answered).await;
        self.shared.asking.send_modify(|open| *open -= 1);
        let unsupported = || ErrorData::new(ErrorCode::METHOD_NOT_FOUND, request.method().to_owned(), None);
        Ok(ClientResult::CustomResult(CustomResult(result.and_then(Result::ok).ok_or_else(unsupported)?)))
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        match notification {
            ServerNotification::ToolListChangedNotification(_)
            | ServerNotification::PromptListChangedNotification(_) => self.shared.changed.notify_one(),
            ServerNotification::ProgressNotification(update) => {
                let _ = self.shared.progress.send(update.params);
            }
            _ => {}
        }
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        self.info.clone()
    }
}
