//! `dsh.log`: creates, opens, forks and reads session logs.

mod session;
pub(crate) mod store;

use std::path::PathBuf;

use dsh_runtime::Failure;
use dsh_runtime::json::{self, Nulls};
use dsh_session::{Reader, Session};
use mlua::{Function, Lua, Table, Value};

pub(crate) use session::Handle;

pub fn register(lua: &Lua) -> mlua::Result<Table> {
    let create = |_: &Lua, (path, header): (PathBuf, Value)| {
        Ok(opened(Session::create(&path, json::from_lua(&header)?)))
    };
    let fork = |_: &Lua, (source, path, header, end): (PathBuf, PathBuf, Value, Option<u64>)| {
        Ok(opened(Session::fork(&source, end.unwrap_or(u64::MAX), &path, json::from_lua(&header)?)))
    };
    let log = lua.create_table()?;
    log.set("create", lua.create_function(create)?)?;
    log.set("open", lua.create_function(|_, path: PathBuf| Ok(opened(Session::open(&path))))?)?;
    log.set("fork", lua.create_function(fork)?)?;
    log.set("header", lua.create_function(header)?)?;
    log.set("events", lua.create_function(events)?)?;
    log.set("estimate", lua.create_function(estimate)?)?;
    Ok(log)
}

pub(crate) fn failure(error: dsh_session::Error) -> Failure {
    Failure::new(error.code(), error)
}

fn opened(session: dsh_session::Result<Session>) -> Result<Handle, Failure> {
    session.map(Handle::new).map_err(failure)
}

fn header(lua: &Lua, path: PathBuf) -> mlua::Result<Result<Value, Failure>> {
    match Reader::open(&path) {
        Ok(reader) => json::to_lua(lua, reader.header()).map(Ok),
        Err(error) => Ok(Err(failure(error))),
    }
}

fn events(lua: &Lua, (path, options): (PathBuf, Option<Table>)) -> mlua::Result<Function> {
    let mut reader = Reader::open(&path).map_err(mlua::Error::runtime)?;
    let mut from = 0;
    if let Some(options) = options {
        from = options.get::<Option<u64>>("from")?.unwrap_or(0);
        if let Some(types) = options.get("types")? {
            reader.only(types);
        }
        if let Some(count) = options.get("last")? {
            reader.skip_to_last(count).map_err(mlua::Error::runtime)?;
        }
    }
    lua.create_function_mut(move |lua, ()| {
        loop {
            let next = reader.next_with(|event, line| {
                Ok((event.seq >= from).then(|| json::decode(lua, line, Nulls::Keep)))
            });
            match next.map_err(mlua::Error::runtime)? {
                Some(Some(event)) => return event,
                Some(None) => {}
                None => return Ok(Value::Nil),
            }
        }
    })
}

fn estimate(_: &Lua, content: Table) -> mlua::Result<u64> {
    let blocks = content.sequence_values().map(|block| json::from_lua(&block?));
    Ok(dsh_session::estimate(&blocks.collect::<mlua::Result<Vec<_>>>()?))
}
