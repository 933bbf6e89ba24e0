//! The streamable HTTP transport: the SDK's, with the program's client, errors and a token that can change.

use std::collections::HashMap;
use std::sync::Arc;

use dsh_http::reqwest::header::{HeaderName, HeaderValue};
use dsh_http::{Purpose, Request, Url, reqwest};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use rmcp::model::{ClientJsonRpcMessage, ErrorData, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse,
};
use sse_stream::Sse;

use crate::Error;
use crate::error::read_message;
use crate::handler::Shared;

type Headers = HashMap<HeaderName, HeaderValue>;
pub(crate) type HttpError = StreamableHttpError<reqwest::Error>;

pub struct Endpoint {
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub token: Option<String>,
}

impl Endpoint {
    pub(crate) fn transport(
        self,
        shared: Arc<Shared>,
    ) -> Result<StreamableHttpClientTransport<Client>, Error> {
        let mut request = Request::new(reqwest::Method::POST, &self.url)?;
        self.headers.iter().try_for_each(|(name, value)| request.set_header(name, value.as_bytes()))?;
        let headers = request.headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
        shared.token.send_replace(self.token);
        let inner = dsh_http::client_for(&request.url, Purpose::Session)?;
        let config = StreamableHttpClientTransportConfig::with_uri(self.url)
            .custom_headers(headers)
            .reinit_on_expired_session(true);
        Ok(StreamableHttpClientTransport::with_client(Client { inner, url: request.url, shared }, config))
    }
}

#[derive(Clone)]
pub(crate) struct Client {
    inner: &'static reqwest::Client,
    url: Url,
    shared: Arc<Shared>,
}

impl Client {
    fn token(&self) -> Option<String> {
        self.shared.token.borrow().clone()
    }

    fn observe(&self, error: HttpError) -> HttpError {
        match error {
            // The SDK opens another session, in which the server may offer other things.
            HttpError::SessionExpired => self.shared.changed.notify_one(),
            // This one prints the whole URL, which may hold a key.
            HttpError::Client(cause) => {
                return std::io::Error::other(dsh_http::Error::from_reqwest(&self.url, &cause)).into();
            }
            _ => {}
        }
        error
    }
}

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        let id =
            if let JsonRpcMessage::Request(request) = &message { Some(request.id.clone()) } else { None };
        let sent = self.inner.post_message(uri, message, session, self.token(), headers).await;
        match sent.map_err(|error| self.observe(error))? {
            StreamableHttpPostResponse::Sse(events, session) => Ok(StreamableHttpPostResponse::Sse(
                events.map(move |event| readable(event, &id)).boxed(),
                session,
            )),
            other => Ok(other),
        }
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<Sse, SseError>>, HttpError> {
        let opened = self.inner.get_stream(uri, session, last_event, self.token(), headers).await;
        opened.map_err(|error| self.observe(error))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        self.inner.delete_session(uri, session, self.token(), headers).await
    }
}

/// Makes an answer that is past a limit an error that says so, where the SDK would only see the stream end.
fn readable(event: Result<Sse, SseError>, id: &Option<RequestId>) -> Result<Sse, SseError> {
    let message = match &event {
        Ok(event) => event.data.as_deref().and_then(read_message),
        Err(error) => error.to_string().contains("maximum size").then(|| {
            ServerJsonRpcMessage::error(ErrorData::parse_error(Error::too_large().message, None), id.clone())
        }),
    };
    match message {
        Some(error @ JsonRpcMessage::Error(_)) => {
            Ok(Sse::default().data(serde_json::json!(error).to_string()))
        }
        _ => event,
    }
}
