//! An expected failure, as Lua sees it: the table `{ code, message, ... }`.

use mlua::{IntoLua, Lua, Table};
use serde_json::{Map, Value};

const METATABLE: &str = "dsh.failure";

/// Returned as `Ok(Err(failure))`, it reaches Lua as `nil, failure`.
#[derive(Debug, Clone)]
pub struct Failure {
    pub code: String,
    pub message: String,
    fields: Map<String, Value>,
}

impl Failure {
    pub fn new(code: impl Into<String>, message: impl ToString) -> Self {
        Self { code: code.into(), message: message.to_string(), fields: Map::new() }
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(key.into(), value.into());
        self
    }
}

impl IntoLua for Failure {
    fn into_lua(self, lua: &Lua) -> mlua::Result<mlua::Value> {
        let table = lua.create_table()?;
        for (key, value) in &self.fields {
            table.raw_set(key.as_str(), crate::json::to_lua(lua, value)?)?;
        }
        table.raw_set("code", self.code)?;
        table.raw_set("message", self.message)?;
        table.set_metatable(Some(lua.named_registry_value(METATABLE)?))?;
        Ok(mlua::Value::Table(table))
    }
}

/// Creates the metatable that failures from Rust and from Lua share.
pub(crate) fn metatable(lua: &Lua) -> mlua::Result<Table> {
    let metatable = lua.create_table()?;
    metatable
        .set("__tostring", lua.create_function(|_, failure: Table| failure.get::<mlua::Value>("message"))?)?;
    lua.set_named_registry_value(METATABLE, &metatable)?;
    Ok(metatable)
}
