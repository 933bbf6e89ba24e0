//! One connection to a Model Context Protocol server, on the official SDK.
//!
//! It speaks whichever revision the server does, bounds what the server can make it hold, and tells the
//! server of a request that is dropped. What to ask, and when to connect again, is the caller's to decide.

mod error;
mod handler;
mod http;
mod stdio;

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use dsh_sandbox::Process;
use rmcp::model::{
    CancelledNotificationParam, ClientRequest, ProtocolVersion, RequestId, SubscriptionFilter,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, PeerRequestOptions, RunningService};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

pub use error::Error;
pub use handler::Question;
use handler::{Handler, Shared};
pub use http::Endpoint;

/// The most that one message from a server may hold, on either transport.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
const RESUBSCRIBE_DELAY: Duration = Duration::from_secs(2);

pub enum Transport {
    /// A process whose standard input and output are pipes.
    Stdio(Rc<Process>),
    Http(Endpoint),
}

pub enum Event {
    /// The server's tools or prompts may differ now. Many changes count as one.
    Changed,
    Question(Question),
    Closed(Error),
}

/// Dropping it hangs up. It must live in a `LocalSet`.
pub struct Connection {
    peer: Peer<RoleClient>,
    shared: Arc<Shared>,
    is_http: bool,
    questions: tokio::sync::Mutex<mpsc::Receiver<Question>>,
    stop: Cell<Option<rmcp::service::RunningServiceCancellationToken>>,
    ended: watch::Receiver<bool>,
    _tasks: JoinSet<()>,
}

impl Connection {
    /// Asks for the stateless revision, and falls back to the handshake of the older ones. With `handshake`,
    /// it starts there. `capabilities` are the client's, as on the wire.
    pub async fn open(transport: Transport, handshake: bool, capabilities: Value) -> Result<Self, Error> {
        let (handler, questions) = Handler::new(capabilities)?;
        let (shared, mut tasks) = (handler.shared.clone(), JoinSet::new());
        let lifecycle = match handshake {
            true => ClientLifecycleMode::Initialize,
            false => ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::V_2026_07_28],
                legacy_version: None,
            },
        };
        let is_http = matches!(transport, Transport::Http(_));
        let started = match transport {
            Transport::Stdio(process) => {
                let pipes = stdio::Pipes::new(process, shared.clone(), &mut tasks);
                Box::pin(handler.serve_with_lifecycle(pipes, lifecycle)).await
            }
            Transport::Http(endpoint) => {
                let transport = endpoint.transport(shared.clone())?;
                Box::pin(handler.serve_with_lifecycle(transport, lifecycle)).await
            }
        };
        let service: RunningService<_, _> = started.map_err(|error| shared.explain(error.into()))?;
        let (peer, stop) = (service.peer().clone(), Cell::new(Some(service.cancellation_token())));
        if let Some(filter) = changes_to_ask_for(&peer) {
            tasks.spawn_local(subscribe(peer.clone(), filter, shared.clone()));
        }
        let (end, ended) = watch::channel(false);
        tasks.spawn_local(async move {
            let _ = service.waiting().await;
            end.send_replace(true);
        });
        Ok(Self { peer, shared, is_http, questions: questions.into(), stop, ended, _tasks: tasks })
    }

    /// The server's `protocolVersion`, `capabilities`, `serverInfo` and `instructions`.
    pub fn info(&self) -> Value {
        json!(self.peer.peer_info())
    }

    /// Sends any request, and gives its result. `limit` starts again when the user has answered a question.
    pub async fn request(
        &self,
        method: &str,
        params: Value,
        limit: Duration,
        mut on_progress: impl FnMut(Value),
    ) -> Result<Value, Error> {
        let request: ClientRequest = serde_json::from_value(json!({ "method": method, "params": params }))
            .map_err(|error| Error::new("INVALID_REQUEST", error))?;
        let (mut progress, mut asking) = (self.shared.progress.subscribe(), self.shared.asking.subscribe());
        let late = || Error::new("TIMEOUT", format!("no answer came within {} ms", limit.as_millis()));
        let failed = |error| match error {
            // The SDK says this too when one request's stream ends, which leaves the connection as it was.
            ServiceError::TransportClosed if self.is_http && !self.peer.is_transport_closed() => {
                Error::new("TRANSPORT", "its stream ended before the answer")
            }
            other => self.shared.explain(other.into()),
        };
        let sent = self.peer.send_cancellable_request(request, PeerRequestOptions::no_options());
        let handle = tokio::time::timeout(limit, sent).await.map_err(|_| late())?.map_err(failed)?;
        let (token, mut pending) =
            (handle.progress_token.clone(), Pending(&self.peer, Some(handle.id.clone())));
        let mut response = Box::pin(handle.await_response());
        let mut deadline = Box::pin(tokio::time::sleep(limit));
        loop {
            let is_asking = *asking.borrow_and_update() > 0;
            tokio::select! {
                result = &mut response => {
                    pending.1 = None;
                    return result.map(|result| json!(result)).map_err(failed);
                }
                update = progress.recv() => {
                    if let Some(update) = update.ok().filter(|update| update.progress_token == token) {
                        on_progress(json!(update));
                    }
                }
                _ = asking.changed() => deadline.set(tokio::time::sleep(limit)),
                () = &mut deadline, if !is_asking => return Err(late()),
            }
        }
    }

    pub async fn next(&self) -> Event {
        tokio::select! {
            biased;
            () = self.wait_for_end() => Event::Closed(self.shared.explain(ServiceError::TransportClosed.into())),
            Some(question) = async { self.questions.lock().await.recv().await } => Event::Question(question),
            () = self.shared.changed.notified() => Event::Changed,
        }
    }

    /// The latest lines of standard output that were not messages.
    pub fn stray_lines(&self) -> Vec<String> {
        self.shared.stray.borrow().iter().cloned().collect()
    }

    /// The bearer token for the HTTP requests to come.
    pub fn set_token(&self, token: Option<String>) {
        self.shared.token.send_replace(token);
    }

    /// Starts to end the session. Pending requests fail.
    pub fn close(&self) {
        if let Some(stop) = self.stop.take() {
            stop.cancel();
        }
    }

    pub async fn wait_for_end(&self) {
        let _ = self.ended.clone().wait_for(|ended| *ended).await;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}

/// A request that is cancelled at the server if it is dropped unanswered.
struct Pending<'a>(&'a Peer<RoleClient>, Option<RequestId>);

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        // At exit, there is no runtime left to send it.
        if let (Some(id), Ok(runtime)) = (self.1.take(), tokio::runtime::Handle::try_current()) {
            let (peer, notice) = (self.0.clone(), CancelledNotificationParam::new(Some(id), None));
            runtime.spawn(async move { peer.notify_cancelled(notice).await });
        }
    }
}

/// A server of the stateless revision announces changes only to a client that asks.
fn changes_to_ask_for(peer: &Peer<RoleClient>) -> Option<SubscriptionFilter> {
    let info = peer.peer_info().filter(|info| !info.protocol_version.has_initialize())?;
    let mut filter = SubscriptionFilter::default();
    filter.tools_list_changed = info.capabilities.tools.as_ref().and_then(|tools| tools.list_changed);
    filter.prompts_list_changed = info.capabilities.prompts.as_ref().and_then(|prompts| prompts.list_changed);
    [filter.tools_list_changed, filter.prompts_list_changed].contains(&Some(true)).then_some(filter)
}

async fn subscribe(peer: Peer<RoleClient>, filter: SubscriptionFilter, shared: Arc<Shared>) {
    loop {
        match peer.listen(filter.clone()).await {
            Ok(mut subscription) => {
                // What changed before the subscription began was announced to nobody.
                shared.changed.notify_one();
                while let Ok(Some(_)) = subscription.next().await {
                    shared.changed.notify_one();
                }
            }
            Err(ServiceError::McpError(_) | ServiceError::TransportClosed) => return,
            Err(_) => {}
        }
        tokio::time::sleep(RESUBSCRIBE_DELAY).await;
    }
}
