//! A request that was let in, and the two ways to answer it.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::header::CONTENT_TYPE;
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use tokio::sync::{mpsc, oneshot};

/// A client that takes nothing for this long is given up.
const STALL: Duration = Duration::from_secs(30);

pub struct Request {
    pub method: String,
    /// As it was sent, without the query.
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub body: Bytes,
    pub responder: Responder,
}

pub struct Responder(pub(crate) oneshot::Sender<Response>);

impl Responder {
    /// Never waits. Fails only for a status or a type that HTTP cannot carry.
    pub fn respond(self, status: u16, content_type: &str, body: Vec<u8>) -> Result<(), axum::http::Error> {
        let head = Response::builder().status(status).header(CONTENT_TYPE, content_type);
        let _ = self.0.send(head.body(Body::from(body))?);
        Ok(())
    }

    /// Answers with server-sent events, until the stream is dropped.
    pub fn stream(self) -> Stream {
        let (sender, mut receiver) = mpsc::channel(1);
        let events = futures_util::stream::poll_fn(move |cx| receiver.poll_recv(cx));
        let _ = self.0.send(Sse::new(events).into_response());
        Stream(sender)
    }
}

/// Holds one event at most, so a slow client costs no memory, and holds up only whoever writes to it.
#[derive(Clone)]
pub struct Stream(mpsc::Sender<Result<Event, Infallible>>);

impl Stream {
    /// False once the client has gone or stalled.
    pub async fn send(&self, data: &str) -> bool {
        self.0.send_timeout(Ok(Event::default().data(data)), STALL).await.is_ok()
    }

    /// Waits until the client has gone.
    pub async fn closed(&self) {
        self.0.closed().await;
    }
}
