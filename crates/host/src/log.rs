//! `dsh.log`: creates, opens, forks and reads session logs.

mod session;
pub(crate) mod store;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use dsh_runtime::json::{self, Nulls};
use dsh_runtime::{Failure, breathe, can_wait};
use dsh_session::{Filter, Reader, Session};
use mlua::{Function, Lua, Table, Value};

use crate::fs::{inline_if, option};

pub(crate) use session::Handle;

/// A log of up to this size is folded on the Lua thread, in under 10 ms.
const SMALL_LOG_BYTES: u64 = 4 << 20;
/// A loop over a log's events breathes after each stretch of this size, so one over a short log never waits.
const STRETCH_BYTES: u64 = 64 << 10;

type Opened = mlua::Result<Result<Handle, Failure>>;

pub fn register(lua: &Lua) -> mlua::Result<Table> {
    let create = |_: &Lua, (path, header): (PathBuf, Value)| {
        Ok(opened(Session::create(&path, json::from_lua(&header)?)))
    };
    let log = lua.create_table()?;
    log.set("create", lua.create_function(create)?)?;
    log.set("open", lua.create_async_function(open)?)?;
    log.set("fork", lua.create_async_function(fork)?)?;
    log.set("header", lua.create_function(header)?)?;
    log.set("events", lua.create_async_function(events)?)?;
    log.set("estimate", lua.create_function(estimate)?)?;
    Ok(log)
}

pub(crate) fn failure(error: dsh_session::Error) -> Failure {
    Failure::new(error.code(), error)
}

fn opened(session: dsh_session::Result<Session>) -> Result<Handle, Failure> {
    session.map(Handle::new).map_err(failure)
}

async fn open(_: Lua, path: PathBuf) -> Opened {
    fold(path, Session::open).await.map(opened)
}

async fn fork(_: Lua, (source, path, header, end): (PathBuf, PathBuf, Value, Option<u64>)) -> Opened {
    let (header, end) = (json::from_lua(&header)?, end.unwrap_or(u64::MAX));
    fold(source, move |source| Session::fork(source, end, &path, header)).await.map(opened)
}

/// Runs work that reads a whole log, off the Lua thread if the log is large.
async fn fold<T: Send + 'static>(
    log: PathBuf,
    work: impl FnOnce(&Path) -> T + Send + 'static,
) -> mlua::Result<T> {
    inline_if(is_small(&log), move || work(&log)).await
}

fn is_small(log: &Path) -> bool {
    log.metadata().map_or(0, |file| file.len()) <= SMALL_LOG_BYTES
}

fn header(lua: &Lua, path: PathBuf) -> mlua::Result<Result<Value, Failure>> {
    match Reader::open(&path) {
        Ok(reader) => json::to_lua(lua, reader.header()).map(Ok),
        Err(error) => Ok(Err(failure(error))),
    }
}

async fn events(lua: Lua, (path, options): (PathBuf, Option<Table>)) -> mlua::Result<Function> {
    let mut reader = Reader::open(&path).map_err(mlua::Error::runtime)?;
    let from = option(&options, "from")?.unwrap_or(0);
    reader.only(Filter { from, types: option(&options, "types")? });
    if let Some(count) = option(&options, "last")? {
        // If few events are wanted, this reads the whole log.
        let skip = move || reader.skip_to_last(count).map(|()| reader);
        reader = inline_if(is_small(&path) || !can_wait(&lua), skip).await?.map_err(mlua::Error::runtime)?;
    }
    let stretch = reader.position() + STRETCH_BYTES;
    let events = Rc::new(RefCell::new(Events { reader, stretch }));
    lua.create_async_function(move |lua, ()| {
        let events = events.clone();
        async move {
            loop {
                if let Some(event) = events.borrow_mut().next(&lua)? {
                    return Ok(event);
                }
                breathe(&lua).await?;
            }
        }
    })
}

struct Events {
    reader: Reader,
    /// Where the current stretch ends.
    stretch: u64,
}

impl Events {
    /// An event, nil after the last, or nothing at the end of a stretch.
    fn next(&mut self, lua: &Lua) -> mlua::Result<Option<Value>> {
        while self.reader.position() < self.stretch {
            if !self.reader.skip_unwanted().map_err(mlua::Error::runtime)? {
                let next = self.reader.next_with(|_, line| Ok(json::decode(lua, line, Nulls::Keep)));
                return next.map_err(mlua::Error::runtime)?.unwrap_or(Ok(Value::Nil)).map(Some);
            }
        }
        self.stretch = self.reader.position() + STRETCH_BYTES;
        Ok(None)
    }
}

fn estimate(_: &Lua, content: Table) -> mlua::Result<u64> {
    let blocks = content.sequence_values().map(|block| json::from_lua(&block?));
    Ok(dsh_session::estimate(&blocks.collect::<mlua::Result<Vec<_>>>()?))
}
