//! `dsh.hash`: digests and unique ids.

use mlua::{Lua, LuaString, Table};
use sha2::{Digest, Sha256};

pub fn register(lua: &Lua) -> mlua::Result<Table> {
    let hash = lua.create_table()?;
    hash.set("sha256", lua.create_function(sha256)?)?;
    hash.set("uuid", lua.create_function(|_, ()| Ok(uuid::Uuid::now_v7().to_string()))?)?;
    Ok(hash)
}

fn sha256(_: &Lua, bytes: LuaString) -> mlua::Result<String> {
    Ok(Sha256::digest(bytes.as_bytes()).iter().map(|byte| format!("{byte:02x}")).collect())
}
