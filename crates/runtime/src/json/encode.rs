//! Writes Lua values as JSON, the same bytes every time.

use std::rc::Rc;

use mlua::{Error, LuaSerdeExt, LuaString, Result, Table, UserData, Value};
use serde::Serialize;

/// The metatable field in which `json.ordered` keeps an object's key order.
pub(super) const ORDER: &str = "__order";
/// Below the parser's own limit of 128, so that a value still reads back inside an envelope.
const MAX_DEPTH: usize = 100;

/// JSON that is already encoded.
///
/// Lua's collector cannot see the size of a userdata, so an array shares its items and does not own a
/// copy of them: a request can name a megabyte of history and weigh a few kilobytes.
#[derive(Clone)]
pub enum Raw {
    Value(Rc<[u8]>),
    /// Each piece is one or more items, already joined by commas.
    Array(Vec<Rc<[u8]>>),
}

impl Raw {
    pub fn new(json: impl Into<Rc<[u8]>>) -> Self {
        Self::Value(json.into())
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Value(json) => out.extend_from_slice(json),
            Self::Array(pieces) => {
                // The slack is for what follows in the same document, so that it forces no second copy.
                let needed = pieces.iter().map(|piece| piece.len() + 1).sum::<usize>() + 2;
                if out.capacity() - out.len() < needed {
                    out.reserve(needed + 32 * 1024);
                }
                out.push(b'[');
                for piece in pieces {
                    out.extend_from_slice(piece);
                    out.push(b',');
                }
                close(out, b']');
            }
        }
    }
}

impl UserData for Raw {}

/// Bytes that are not UTF-8 become U+FFFD.
pub fn encode(value: &Value) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(256);
    encode_into(&mut out, value)?;
    // A request's body is held for as long as its model takes, and hundreds of agents may be waiting.
    out.shrink_to_fit();
    Ok(out)
}

pub fn encode_into(out: &mut Vec<u8>, value: &Value) -> Result<()> {
    write(out, value, 0)
}

fn write(out: &mut Vec<u8>, value: &Value, depth: usize) -> Result<()> {
    match value {
        Value::Nil => scalar(out, &()),
        Value::LightUserData(_) if value.is_null() => scalar(out, &()),
        Value::Boolean(value) => scalar(out, value),
        Value::Integer(value) => scalar(out, value),
        Value::Number(value) if value.is_finite() => scalar(out, value),
        Value::Number(value) => Err(Error::runtime(format!("JSON has no number {value}"))),
        Value::String(text) => string(out, &text.as_bytes()),
        Value::Table(_) if depth >= MAX_DEPTH => {
            Err(Error::runtime(format!("a table contains itself or nests deeper than {MAX_DEPTH} levels")))
        }
        Value::Table(table) if is_array(table) && !has_other_keys(table)? => {
            write_array(out, table, depth + 1)
        }
        Value::Table(table) => write_object(out, table, depth + 1),
        Value::UserData(data) if data.is::<Raw>() => data.borrow::<Raw>().map(|raw| raw.write(out)),
        other => Err(Error::runtime(format!("a {} cannot be written as JSON", other.type_name()))),
    }
}

fn string(out: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    // Validating is several times faster than the lossy pass, which checks a byte at a time.
    scalar(out, &str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into))
}

fn scalar(out: &mut Vec<u8>, value: &impl Serialize) -> Result<()> {
    serde_json::to_writer(out, value).map_err(Error::external)
}

/// A table with items is an array. An empty one is an object unless `json.array` marked it.
pub(super) fn is_array(table: &Table) -> bool {
    table.raw_len() > 0
        || table.metatable().is_some_and(|marker| marker == table.weak_lua().upgrade().array_metatable())
}

/// As an array, `{ [1] = a, [5] = b }` or `{ a, total = 1 }` would lose members without a word.
fn has_other_keys(table: &Table) -> Result<bool> {
    let (positions, mut found) = (1..=table.raw_len() as i64, false);
    table.for_each(|key: Value, _: Value| {
        found |= !key.as_integer().is_some_and(|index| positions.contains(&index));
        Ok(())
    })?;
    Ok(found)
}

fn write_array(out: &mut Vec<u8>, array: &Table, depth: usize) -> Result<()> {
    out.push(b'[');
    for index in 1..=array.raw_len() {
        write(out, &array.raw_get(index)?, depth)?;
        out.push(b',');
    }
    close(out, b']');
    Ok(())
}

fn write_object(out: &mut Vec<u8>, object: &Table, depth: usize) -> Result<()> {
    let mut members = Vec::new();
    object.for_each(|key: LuaString, value: Value| {
        members.push((key.as_bytes(), value));
        Ok(())
    })?;
    members.sort_unstable_by(|(a, _), (b, _)| a[..].cmp(&b[..]));
    if let Some(metatable) = object.metatable()
        && let Some(order) = metatable.raw_get::<Option<Vec<String>>>(ORDER)?
    {
        members.sort_by_key(|(key, _)| {
            order.iter().position(|name| name.as_bytes() == &key[..]).unwrap_or(usize::MAX)
        });
    }
    out.push(b'{');
    for (key, value) in &members {
        string(out, key)?;
        out.push(b':');
        write(out, value, depth)?;
        out.push(b',');
    }
    close(out, b'}');
    Ok(())
}

fn close(out: &mut Vec<u8>, bracket: u8) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}
