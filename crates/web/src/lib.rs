//! A web server that hands over only the requests of whoever has its link.
//!
//! It knows no route. Whatever its owner answers carries a strict content security policy.

mod gate;
mod request;

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::to_bytes;
use axum::extract::State;
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::sync::{Mutex, mpsc, oneshot, watch};

use gate::{Gate, Verdict};
pub use request::{Request, Responder, Stream};

const BODY_BYTES: usize = 32 << 20;
const BODY_TIME: Duration = Duration::from_secs(60);

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

/// Stops listening when it is closed or dropped.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
    requests: Mutex<mpsc::Receiver<Request>>,
    stop: watch::Sender<()>,
}

struct Shared {
    gate: Gate,
    requests: mpsc::Sender<Request>,
}

impl Server {
    /// Listens on `host`. Besides that and loopback, a request's `Host` may name one of `trusted_hosts`.
    pub async fn bind(host: &str, port: u16, trusted_hosts: &[String]) -> io::Result<Self> {
        let listener = TcpListener::bind((host.trim_matches(['[', ']']), port)).await?;
        let address = listener.local_addr()?;
        if address.ip().is_unspecified() {
            return Err(io::Error::other("that is every network of this machine; name the address of one"));
        }
        let (sender, requests) = mpsc::channel(64);
        let shared = Arc::new(Shared { gate: Gate::new(address, host, trusted_hosts)?, requests: sender });
        let (stop, mut stopped) = watch::channel(());
        let router = Router::new().fallback(answer).with_state(shared.clone());
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        let serving = axum::serve(listener, router).with_graceful_shutdown(async move {
            let _ = stopped.changed().await;
        });
        tokio::spawn(serving.into_future());
        Ok(Self { address, shared, requests: Mutex::new(requests), stop })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn token(&self) -> &str {
        self.shared.gate.token()
    }

    /// A stand-in for the token that works once, for a command line, which other users can read.
    pub fn ticket(&self) -> io::Result<String> {
        self.shared.gate.issue_ticket()
    }

    /// The next request that was let in, with its whole body.
    pub async fn accept(&self) -> Option<Request> {
        self.requests.lock().await.recv().await
    }

    pub fn close(&self) {
        self.stop.send_replace(());
    }
}

async fn answer(State(shared): State<Arc<Shared>>, request: axum::extract::Request) -> Response {
    let query = form_urlencoded::parse(request.uri().query().unwrap_or("").as_bytes());
    let mut query: BTreeMap<String, String> = query.into_owned().collect();
    let mut response = match shared.gate.judge(&request, &mut query) {
        Verdict::Refuse(status, why) => (status, why).into_response(),
        Verdict::Redirect(to) => Redirect::to(&to).into_response(),
        Verdict::Admit { cookie } => {
            let response = hand_over(&shared, request, query).await;
            (cookie.map(|cookie| [(header::SET_COOKIE, cookie)]), response).into_response()
        }
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(HeaderName::from_static(name), HeaderValue::from_static(value));
    }
    response
}

async fn hand_over(
    shared: &Shared,
    request: axum::extract::Request,
    query: BTreeMap<String, String>,
) -> Result<Response, (StatusCode, &'static str)> {
    let too_large = (StatusCode::PAYLOAD_TOO_LARGE, "A request may hold 32 MiB at most.");
    let unanswered = (StatusCode::SERVICE_UNAVAILABLE, "dsh is reloading or stopping. Try again.");
    let (head, body) = request.into_parts();
    if axum::body::HttpBody::size_hint(&body).lower() > BODY_BYTES as u64 {
        return Err(too_large);
    }
    let body = tokio::time::timeout(BODY_TIME, to_bytes(body, BODY_BYTES))
        .await
        .map_err(|_| (StatusCode::REQUEST_TIMEOUT, "The request took over a minute to arrive."))?
        .map_err(|_| too_large)?;
    let (reply, response) = oneshot::channel();
    let (method, path) = (head.method.to_string(), head.uri.path().to_owned());
    let request = Request { method, path, query, body, responder: Responder(reply) };
    shared.requests.send(request).await.map_err(|_| unanswered)?;
    response.await.map_err(|_| unanswered)
}
