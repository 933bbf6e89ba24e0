//! A file's text as the model sees it, and the way back to the file's bytes.
//!
//! The model sees UTF-8 with `\n` line ends and no byte order mark, and U+FFFD for bytes that are not
//! text. None of that may leak back into the file.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE};
use memchr::memmem;

/// A NUL this early in the text marks a file as binary, as it does for git.
const BINARY_PROBE: usize = 8000;

pub(crate) fn is_binary(text: &[u8]) -> bool {
    memchr::memchr(0, &text[..text.len().min(BINARY_PROBE)]).is_some()
}

/// A file without its byte order mark, as UTF-8 that may hold stray bytes.
pub(crate) struct Text<'a> {
    pub body: Cow<'a, [u8]>,
    /// Malformed UTF-16, which `encode` cannot reproduce.
    pub lossy: bool,
    mark: &'a [u8],
    encoding: &'static Encoding,
}

impl<'a> Text<'a> {
    pub fn decode(bytes: &'a [u8]) -> Self {
        let (encoding, mark_length) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let (mark, rest) = bytes.split_at(mark_length);
        if encoding == UTF_8 {
            return Self { body: rest.into(), lossy: false, mark, encoding };
        }
        let (text, lossy) = encoding.decode_without_bom_handling(rest);
        Self { body: text.into_owned().into_bytes().into(), lossy, mark, encoding }
    }

    /// The bytes of a file like this one that holds `body`.
    pub fn encode(&self, mut body: Vec<u8>) -> Vec<u8> {
        if self.encoding == UTF_8 {
            body.splice(..0, self.mark.iter().copied());
            return body;
        }
        // encoding_rs decodes UTF-16 but, by design, does not encode it.
        let order = if self.encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        self.mark
            .iter()
            .copied()
            .chain(String::from_utf8_lossy(&body).encode_utf16().flat_map(order))
            .collect()
    }

    pub fn is_valid(&self) -> bool {
        !self.lossy && str::from_utf8(&self.body).is_ok()
    }

    /// Whether the text has line ends, and all of them are CRLF.
    pub fn is_crlf(&self) -> bool {
        let mut ends = line_ends(&self.body).peekable();
        ends.peek().is_some() && ends.all(|end| end == "\r\n")
    }
}

/// Each line end in `body`, in order.
pub(crate) fn line_ends(body: &[u8]) -> impl DoubleEndedIterator<Item = &'static str> {
    memchr::memchr_iter(b'\n', body).map(|at| if body[..at].ends_with(b"\r") { "\r\n" } else { "\n" })
}

/// Text as shown, with the place in the body of each offset.
pub(crate) struct Shown<'a> {
    pub text: Cow<'a, str>,
    /// Offsets (in the text, in the body) just after each place where the two differ.
    anchors: Vec<(usize, usize)>,
}

impl<'a> Shown<'a> {
    pub fn new(body: &'a [u8], keep_crlf: bool) -> Self {
        let crlf = memmem::Finder::new("\r\n");
        let mut shown = Self { text: Cow::default(), anchors: vec![(0, 0)] };
        if let Ok(text) = str::from_utf8(body)
            && (keep_crlf || crlf.find(body).is_none())
        {
            return Self { text: text.into(), ..shown };
        }
        shown.text.to_mut().reserve(body.len());
        for chunk in body.utf8_chunks() {
            let mut rest = chunk.valid();
            while !keep_crlf && let Some(end) = crlf.find(rest.as_bytes()) {
                shown.text.to_mut().push_str(&rest[..end]);
                shown.stand_in('\n', 2);
                rest = &rest[end + 2..];
            }
            shown.text.to_mut().push_str(rest);
            if !chunk.invalid().is_empty() {
                shown.stand_in(char::REPLACEMENT_CHARACTER, chunk.invalid().len());
            }
        }
        shown
    }

    pub fn offset_in_body(&self, offset: usize) -> usize {
        let (in_text, in_body) = self.anchors[self.anchors.partition_point(|&(at, _)| at <= offset) - 1];
        in_body + offset - in_text
    }

    fn stand_in(&mut self, character: char, for_bytes: usize) {
        let (in_text, in_body) = self.anchors[self.anchors.len() - 1];
        let end = in_body + self.text.len() - in_text + for_bytes;
        self.text.to_mut().push(character);
        self.anchors.push((self.text.len(), end));
    }
}

/// The text of a whole file as shown, or `None` if it is binary.
pub fn show(bytes: &[u8], keep_crlf: bool) -> Option<String> {
    let text = Text::decode(bytes);
    (!is_binary(&text.body)).then(|| Shown::new(&text.body, keep_crlf).text.into())
}

/// The lengths of the longest start and the longest end that two texts share, which do not overlap.
pub(crate) fn common_ends(old: &str, new: &str) -> (usize, usize) {
    let same = |(a, b): &(u8, u8)| a == b;
    let start = old.floor_char_boundary(old.bytes().zip(new.bytes()).take_while(same).count());
    let end = old[start..].bytes().rev().zip(new[start..].bytes().rev()).take_while(same).count();
    (start, old.len() - old.ceil_char_boundary(old.len() - end))
}

/// The number, from 1, of the line that holds `offset`.
pub(crate) fn line_of(text: &str, offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count() + 1
}
