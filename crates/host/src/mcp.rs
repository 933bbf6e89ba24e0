//! `dsh.mcp`: connections to Model Context Protocol servers.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use dsh_mcp::{Connection, Endpoint, Error, Event, Transport};
use dsh_runtime::{Failure, adopt, json, wait};
use mlua::{AnyUserData, Function, Lua, Result, Table, UserData, UserDataMethods, UserDataRef, Value};

use crate::process::{self, duration};

const DEFAULT_TIMEOUT_MS: f64 = 60_000.0;

type Outcome<T> = Result<std::result::Result<T, Failure>>;

pub fn register(lua: &Lua) -> Result<Table> {
    lua.create_table_from([("connect", lua.create_async_function(connect)?)])
}

async fn connect(lua: Lua, options: Table) -> Outcome<AnyUserData> {
    let transport = match options.get::<Option<UserDataRef<process::Handle>>>("process")? {
        Some(process) => Transport::Stdio(process::detach(process)),
        None => Transport::Http(Endpoint {
            url: options.get("url")?,
            headers: options.get::<Option<BTreeMap<_, _>>>("headers")?.into_iter().flatten().collect(),
            token: options.get("token")?,
        }),
    };
    let opening =
        Connection::open(transport, options.get("handshake")?, object(options.get("capabilities")?)?);
    match wait(Box::pin(opening)).await? {
        Ok(connection) => adopt(&lua, lua.create_userdata(Handle(Rc::new(connection)))?).map(Ok),
        Err(error) => Ok(Err(failure(error))),
    }
}

struct Handle(Rc<Connection>);

impl UserData for Handle {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_async_method("request", request);
        methods.add_async_method("next", next);
        methods.add_async_method("finish", |_, this, ms: f64| async move {
            let connection = detach(this);
            connection.close();
            wait(tokio::time::timeout(duration(Some(ms)), connection.wait_for_end())).await.map(drop)
        });
        methods.add_method("info", |lua, this, ()| json::to_lua(lua, &this.0.info()));
        methods.add_method("stray_lines", |_, this, ()| Ok(this.0.stray_lines()));
        methods.add_method("set_token", |_, this, token| {
            this.0.set_token(token);
            Ok(())
        });
        methods.add_method("close", |_, this, ()| {
            this.0.close();
            Ok(())
        });
    }
}

async fn request(
    lua: Lua,
    this: UserDataRef<Handle>,
    (method, params, timeout_ms, on_progress): (String, Value, Option<f64>, Option<Function>),
) -> Outcome<Value> {
    let (connection, mut raised) = (detach(this), Ok(()));
    let report = |update| {
        if let (Some(callback), Ok(())) = (&on_progress, &raised) {
            raised = json::to_lua(&lua, &update).and_then(|update| callback.call(update));
        }
    };
    let limit = duration(Some(timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS)));
    let result = wait(connection.request(&method, object(params)?, limit, report)).await?;
    raised?;
    match result {
        Ok(result) => json::to_lua(&lua, &result).map(Ok),
        Err(error) => Ok(Err(failure(error))),
    }
}

async fn next(lua: Lua, this: UserDataRef<Handle>, (): ()) -> Outcome<Table> {
    let (connection, event) = (detach(this), lua.create_table()?);
    match wait(connection.next()).await? {
        Event::Closed(error) => return Ok(Err(failure(error))),
        Event::Changed => event.set("type", "changed")?,
        Event::Question(question) => {
            let reply = Cell::new(Some(question.answer));
            let answer = move |_: &Lua, result: Value| {
                if let Some(reply) = reply.take().filter(|_| !result.is_nil()) {
                    // The server may have given up by now.
                    let _ = reply.send(json::from_lua(&result)?);
                }
                Ok(())
            };
            event.set("type", "request")?;
            event.set("request", json::to_lua(&lua, &question.request)?)?;
            event.set("answer", lua.create_function(answer)?)?;
        }
    }
    Ok(Ok(event))
}

/// Ends the borrow of the userdata, which must not last through a wait.
fn detach(this: UserDataRef<Handle>) -> Rc<Connection> {
    this.0.clone()
}

fn object(value: Value) -> Result<serde_json::Value> {
    if value.is_nil() { Ok(serde_json::json!({})) } else { json::from_lua(&value) }
}

fn failure(Error { code, message, challenge }: Error) -> Failure {
    challenge
        .into_iter()
        .fold(Failure::new(code, message), |failure, header| failure.with("challenge", header))
}
