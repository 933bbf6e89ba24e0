//! Decodes AWS's event stream framing. A frame is its length, its headers' length, a CRC-32 of those
//! two, the headers, the payload and a CRC-32 of all that.

use bytes::{Buf, BytesMut};

use crate::events::{EVENT_LIMIT, too_large};
use crate::{Error, Event, Kind};

const PRELUDE: usize = 12;
const CHECKSUM: usize = 4;

#[derive(Default)]
pub(crate) struct Frames(BytesMut);

impl Frames {
    pub fn feed(&mut self, bytes: &[u8], batch: &mut Vec<Event>) -> Result<(), Error> {
        let damaged = || Error::new(Kind::Transport, "a frame of the event stream is damaged");
        self.0.extend_from_slice(bytes);
        while let Some(prelude) = self.0.get(..PRELUDE) {
            let mut lengths = checked(prelude).ok_or_else(damaged)?;
            let (length, headers_length) = (lengths.get_u32() as usize, lengths.get_u32() as usize);
            if length > EVENT_LIMIT {
                return Err(too_large());
            }
            let Some(frame) = self.0.get(..length) else { break };
            batch.push(decode(frame, headers_length).ok_or_else(damaged)?);
            self.0.advance(length);
        }
        Ok(())
    }
}

fn decode(frame: &[u8], headers_length: usize) -> Option<Event> {
    let (mut headers, payload) = checked(frame)?.get(PRELUDE..)?.split_at_checked(headers_length)?;
    let mut event = Event { name: None, data: payload.to_vec() };
    while let Ok(name_length) = headers.try_get_u8() {
        let name = headers.split_off(..usize::from(name_length))?;
        let value_length = match headers.try_get_u8().ok()? {
            0 | 1 => 0,
            2 => 1,
            3 => 2,
            4 => 4,
            5 | 8 => 8,
            6 | 7 => usize::from(headers.try_get_u16().ok()?),
            9 => 16,
            _ => return None,
        };
        let value = headers.split_off(..value_length)?;
        match name {
            b":event-type" | b":exception-type" | b":error-code" => {
                event.name = Some(String::from_utf8_lossy(value).into_owned());
            }
            b":error-message" => event.data = value.to_vec(),
            _ => {}
        }
    }
    Some(event)
}

/// The bytes before a trailing checksum, if it is theirs.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (content, checksum) = bytes.split_last_chunk::<CHECKSUM>()?;
    (crc32fast::hash(content) == u32::from_be_bytes(*checksum)).then_some(content)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(payload: &str) -> Vec<u8> {
        let headers = b"\x04flag\x00\x04time\x08\0\0\0\0\0\0\0\x01\x0b:event-type\x07\0\x05delta";
        let length = PRELUDE + headers.len() + payload.len() + CHECKSUM;
        let mut bytes = [length as u32, headers.len() as u32].map(u32::to_be_bytes).concat();
        bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
        bytes.extend(headers.iter().chain(payload.as_bytes()));
        bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
        bytes
    }

    #[test]
    fn frames_are_the_same_however_the_bytes_are_split() {
        let body = [frame("{}"), frame("[1]")].concat();
        let expected = ["{}", "[1]"].map(|data| Event { name: Some("delta".into()), data: data.into() });
        for size in 1..body.len() {
            let (mut frames, mut batch) = (Frames::default(), Vec::new());
            body.chunks(size).for_each(|piece| frames.feed(piece, &mut batch).unwrap());
            assert_eq!(batch, expected);
        }
    }

    #[test]
    fn any_flipped_bit_is_noticed() {
        for bit in 0..frame("{}").len() * 8 {
            let mut bytes = frame("{}");
            bytes[bit / 8] ^= 1 << (bit % 8);
            assert!(Frames::default().feed(&bytes, &mut Vec::new()).is_err(), "bit {bit}");
        }
    }
}
