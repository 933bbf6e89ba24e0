//! `dsh.base64`: bytes as text, and back.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use mlua::{BString, Lua, LuaString, Result, Table};

pub fn register(lua: &Lua) -> Result<Table> {
    let encode = |_: &Lua, bytes: LuaString| Ok(STANDARD.encode(bytes.as_bytes()));
    lua.create_table_from([
        ("encode", lua.create_function(encode)?),
        ("decode", lua.create_function(decode)?),
    ])
}

fn decode(_: &Lua, mut text: BString) -> Result<Option<BString>> {
    text.retain(|byte| !byte.is_ascii_whitespace() && *byte != b'=');
    Ok(STANDARD_NO_PAD.decode(text).ok().map(BString::from))
}
