//! `dsh.auth`: cloud credential chains, and the pieces of an OAuth sign-in.

use std::net::TcpListener;
use std::time::Duration;

use dsh_auth::{AwsRequest, Fault, Headers, oauth};
use dsh_runtime::{Failure, json, wait};
use mlua::{
    BString, Lua, MetaMethod, Result, Table, UserData, UserDataFields, UserDataMethods, UserDataRefMut, Value,
};

/// Long enough for a credential helper that asks for a fingerprint or a touch.
const CHAIN_TIMEOUT: Duration = Duration::from_secs(120);

type Outcome<T> = Result<std::result::Result<T, Failure>>;

pub fn register(lua: &Lua) -> Result<Table> {
    let module = lua.create_table()?;
    module.set("aws_region", lua.create_async_function(|_, profile| ask(dsh_auth::aws_region(profile)))?)?;
    module.set("sign_aws", lua.create_async_function(sign_aws)?)?;
    module.set("sign_google", lua.create_async_function(sign_google)?)?;
    module.set("random", lua.create_function(|_, ()| Ok(oauth::random()?))?)?;
    module.set("challenge", lua.create_function(|_, verifier: String| Ok(oauth::challenge(&verifier)))?)?;
    module.set("query", lua.create_function(|_, url: String| Ok(oauth::query(&url)))?)?;
    module.set("claims", lua.create_function(claims)?)?;
    module.set("listen", lua.create_function(listen)?)?;
    Ok(module)
}

async fn sign_aws(_: Lua, request: Table) -> Outcome<Headers> {
    ask(dsh_auth::sign_aws(AwsRequest {
        url: request.get("url")?,
        body: request.get::<BString>("body")?.into(),
        service: request.get("service")?,
        region: request.get("region")?,
        profile: request.get("profile")?,
    }))
    .await
}

async fn sign_google(_: Lua, url: String) -> Outcome<Headers> {
    ask(dsh_auth::sign_google(&url)).await
}

async fn ask<T>(chain: impl Future<Output = std::result::Result<T, Fault>>) -> Outcome<T> {
    let late = |_| Err(Fault::from(format!("no credentials came within {} s", CHAIN_TIMEOUT.as_secs())));
    let answer = wait(tokio::time::timeout(CHAIN_TIMEOUT, Box::pin(chain))).await?.unwrap_or_else(late);
    Ok(answer.map_err(|fault| {
        Failure::new(if fault.is_transient { "TRANSPORT" } else { "MISSING_CREDENTIAL" }, fault.message)
    }))
}

fn claims(lua: &Lua, token: String) -> Result<Option<Value>> {
    let claims =
        oauth::payload(&token).and_then(|payload| json::decode(lua, &payload, json::Nulls::Drop).ok());
    Ok(claims.filter(Value::is_table))
}

fn listen(_: &Lua, port: Option<u16>) -> Result<Listener> {
    let socket = oauth::listen(port.unwrap_or(0))?;
    Ok(Listener { port: socket.local_addr()?.port(), socket: Some(socket) })
}

struct Listener {
    port: u16,
    socket: Option<TcpListener>,
}

impl UserData for Listener {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("port", |_, this| Ok(this.port));
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_async_method_mut("redirect", redirect);
        methods.add_meta_method_mut(MetaMethod::Close, |_, this, ()| {
            this.socket = None;
            Ok(())
        });
    }
}

async fn redirect(_: Lua, mut this: UserDataRefMut<Listener>, state: String) -> Result<oauth::Query> {
    let socket = this.socket.take().ok_or_else(|| mlua::Error::runtime("the listener is closed"))?;
    drop(this);
    Ok(wait(oauth::redirect(socket, &state)).await??)
}
