//! `dsh.log`: creates, opens, forks and reads session logs.

mod session;

use std::cell::RefCell;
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
    let types: Option<Vec<String>> = options.map_or(Ok(None), |options| options.get("types"))?;
    let reader = RefCell::new(Reader::open(&path).map_err(mlua::Error::runtime)?);
    lua.create_function(move |lua, ()| {
        loop {
            let next = reader.borrow_mut().next_with(|event, line| {
                let wanted = types.as_ref().is_none_or(|types| types.iter().any(|kind| *kind == event.kind));
                Ok(wanted.then(|| json::decode(lua, line, Nulls::Keep)))
            });
            match next.map_err(mlua::Error::runtime)? {
                Some(Some(event)) => return event,
                Some(None) => {}
                None => return Ok(Value::Nil),
            }
        }
    })
}
