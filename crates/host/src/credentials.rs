//! `dsh.credentials`: the store behind the `credentials` service.

use dsh_config::Credentials;
use dsh_runtime::{Failure, blocking, json};
use mlua::{IntoLuaMulti, Lua, MultiValue, Table, Value};

type Outcome<T> = mlua::Result<Result<T, Failure>>;

pub fn register(lua: &Lua) -> mlua::Result<Table> {
    let module = lua.create_table()?;
    module.set("get", lua.create_function(get)?)?;
    module.set("stored", lua.create_function(|lua, ()| Ok(store(lua).stored().map_err(failure)))?)?;
    module.set("record", lua.create_function(record)?)?;
    module.set("set", lua.create_async_function(set)?)?;
    module.set("set_record", lua.create_async_function(set_record)?)?;
    Ok(module)
}

fn get(lua: &Lua, name: String) -> mlua::Result<MultiValue> {
    match store(lua).get(&name) {
        Ok(Some(found)) => found.into_lua_multi(lua),
        Ok(None) => Value::Nil.into_lua_multi(lua),
        Err(error) => (Value::Nil, failure(error)).into_lua_multi(lua),
    }
}

fn record(lua: &Lua, key: String) -> Outcome<Value> {
    match store(lua).record(&key) {
        Ok(record) => json::to_lua(lua, &record).map(Ok),
        Err(error) => Ok(Err(failure(error))),
    }
}

async fn set(lua: Lua, (name, secret): (String, Option<String>)) -> Outcome<bool> {
    let store = store(&lua);
    blocking(move || store.set(&name, secret.as_deref()).map(|()| true).map_err(failure)).await
}

async fn set_record(lua: Lua, (key, record): (String, Value)) -> Outcome<bool> {
    let (store, record) = (store(&lua), json::from_lua::<Option<serde_json::Value>>(&record)?);
    blocking(move || store.set_record(&key, record.as_ref()).map(|()| true).map_err(failure)).await
}

fn store(lua: &Lua) -> Credentials {
    Credentials::new(crate::config::composer(lua).home())
}

fn failure(error: dsh_config::Error) -> Failure {
    Failure::new("INVALID_CREDENTIALS", error)
}
