//! Reads a response as events, a network read at a time: server-sent events, or the binary frames
//! that AWS uses in their place.

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, LocalBoxStream};
use futures_util::{FutureExt, StreamExt};
use reqwest::header::CONTENT_TYPE;
use sse_stream::{Sse, SseByteStream};

use crate::frames::Frames;
use crate::{Error, Kind, Response, origin};

/// The largest event. The last one of some streams repeats the whole reply.
pub(crate) const EVENT_LIMIT: usize = 16 << 20;
/// How much of a body that holds no event is quoted in the error.
const PREVIEW_LIMIT: usize = 300;
/// A read can be hundreds of kilobytes. Its events are handled in parts, with other tasks in between.
const BATCH_BYTES: usize = 32 << 10;
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, PartialEq, Eq)]
pub struct Event {
    pub name: Option<String>,
    pub data: Vec<u8>,
}

pub struct Events {
    response: Response,
    decoder: Decoder,
    /// What is left of the latest read.
    rest: Bytes,
    /// The start of the body, until it yields an event or a comment.
    preview: Option<Vec<u8>>,
    failure: Option<Error>,
    ended: bool,
}

enum Decoder {
    Text(TextEvents),
    Frames(Frames),
}

impl Events {
    pub fn new(response: Response) -> Self {
        let content_type = response.headers().get(CONTENT_TYPE).map_or(&[][..], |value| value.as_bytes());
        let decoder = if content_type.starts_with(b"application/vnd.amazon.eventstream") {
            Decoder::Frames(Frames::default())
        } else {
            Decoder::Text(TextEvents::new())
        };
        Self { response, decoder, rest: Bytes::new(), preview: Some(Vec::new()), failure: None, ended: false }
    }

    /// Waits for at least one event and returns those that have come; none means the end of the
    /// stream. Comments are not events. Dropping the future loses nothing.
    pub async fn next_batch(&mut self) -> Result<Vec<Event>, Error> {
        let mut batch = Vec::new();
        while batch.is_empty() && self.failure.is_none() && !self.ended {
            // Events that precede a fault in the same read are delivered before it.
            self.failure = self.read(&mut batch).await.err();
        }
        match &self.failure {
            Some(failure) if batch.is_empty() => Err(failure.clone()),
            _ => Ok(batch),
        }
    }

    /// Reads what little is left in the background, so that the connection serves the next request.
    pub fn release(self) {
        let mut response = self.response;
        if !self.ended {
            let drain = async move { while let Ok(Some(_)) = response.chunk().await {} };
            tokio::spawn(async { tokio::time::timeout(RELEASE_TIMEOUT, drain).await });
        }
    }

    async fn read(&mut self, batch: &mut Vec<Event>) -> Result<(), Error> {
        if !self.rest.is_empty() {
            tokio::task::yield_now().await;
        } else if let Some(read) = self.response.chunk().await? {
            self.rest = read;
        } else {
            self.ended = true;
        }
        let chunk = (!self.ended).then(|| self.rest.split_to(self.rest.len().min(BATCH_BYTES)));
        if let (Some(preview), Some(chunk)) = (&mut self.preview, &chunk) {
            preview.extend(chunk.iter().take(PREVIEW_LIMIT - preview.len()));
        }
        match (&mut self.decoder, chunk) {
            // Some servers close without the blank line that ends their last event.
            (Decoder::Text(text), chunk) => text.feed(chunk.unwrap_or(Bytes::from_static(b"\n\n")), batch)?,
            (Decoder::Frames(frames), Some(chunk)) => frames.feed(&chunk, batch)?,
            (Decoder::Frames(_), None) => return Ok(()),
        }
        if !batch.is_empty() {
            self.preview = None;
        }
        match self.preview.as_deref().map(<[u8]>::trim_ascii) {
            Some(body @ [b'{' | b'[' | b'<', ..]) if self.ended => {
                let (server, body) = (origin(self.response.url()), String::from_utf8_lossy(body));
                Err(Error::new(
                    Kind::NotAStream,
                    format!("{server} answered with this in place of an event stream: {body}"),
                ))
            }
            _ => Ok(()),
        }
    }
}

/// Drives the library's pull parser with pushed bytes, which makes one read one batch.
struct TextEvents {
    input: Rc<RefCell<Option<Bytes>>>,
    parser: LocalBoxStream<'static, Result<Sse, sse_stream::Error>>,
    bytes_since_event: usize,
}

impl TextEvents {
    fn new() -> Self {
        let input = Rc::new(RefCell::new(None));
        let source = Rc::clone(&input);
        let source = stream::poll_fn(move |_| match source.take() {
            Some(bytes) => Poll::Ready(Some(Ok::<Bytes, Infallible>(bytes))),
            None => Poll::Pending,
        });
        Self { input, parser: SseByteStream::new(source).boxed_local(), bytes_since_event: 0 }
    }

    fn feed(&mut self, bytes: Bytes, batch: &mut Vec<Event>) -> Result<(), Error> {
        self.bytes_since_event += bytes.len();
        self.input.replace(Some(bytes));
        while let Some(Some(event)) = self.parser.next().now_or_never() {
            let event = event.map_err(|error| {
                Error::new(Kind::Transport, format!("the event stream is damaged: {error}"))
            })?;
            self.bytes_since_event = 0;
            if let Some(data) = event.data.filter(|data| !data.is_empty()) {
                batch.push(Event { name: event.event, data: data.into_bytes() });
            }
        }
        if self.bytes_since_event > EVENT_LIMIT { Err(too_large()) } else { Ok(()) }
    }
}

pub(crate) fn too_large() -> Error {
    Error::new(
        Kind::TooLarge,
        format!("an event of the stream is over the limit of {} MiB", EVENT_LIMIT >> 20),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_however_the_bytes_are_split() {
        let body = "\u{feff}: hello\r\n\r\nevent: a\r\ndata: {\"é\":1}\r\n\r\ndata:one\ndata: 二\n\ndata:\n\ndata: [DONE]\r\r\n";
        let event = |name: Option<&str>, data: &str| Event { name: name.map(Into::into), data: data.into() };
        let expected = [event(Some("a"), "{\"é\":1}"), event(None, "one\n二"), event(None, "[DONE]")];
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut parser, mut batch, mut rest) = (TextEvents::new(), Vec::new(), Bytes::from(body));
            while !rest.is_empty() {
                parser.feed(rest.split_to(random.usize(1..=rest.len().min(9))), &mut batch).unwrap();
            }
            assert_eq!(batch, expected, "seed {seed}");
        }
    }

    #[test]
    fn a_line_without_end_is_refused_at_the_limit() {
        let (mut parser, piece) = (TextEvents::new(), Bytes::from(vec![b'x'; 1 << 20]));
        let accepted = (0..100).take_while(|_| parser.feed(piece.clone(), &mut Vec::new()).is_ok()).count();
        assert_eq!(accepted, EVENT_LIMIT >> 20);
    }
}
