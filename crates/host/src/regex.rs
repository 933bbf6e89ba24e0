//! `dsh.regex`: regular expressions, for formats that other programs define. They run in linear time.

use dsh_runtime::Failure;
use mlua::{BString, Lua, Table};
use regex_automata::meta::Regex;

pub fn register(lua: &Lua) -> mlua::Result<Table> {
    lua.create_table_from([("compile", lua.create_function(compile)?)])
}

fn compile(lua: &Lua, pattern: String) -> mlua::Result<Result<mlua::Function, Failure>> {
    match Regex::new(&pattern) {
        Ok(regex) => lua.create_function(move |_, text: BString| Ok(regex.is_match(&text[..]))).map(Ok),
        Err(error) => {
            let cause = error.syntax_error().map_or_else(|| error.to_string(), ToString::to_string);
            Ok(Err(Failure::new("INVALID_REGEX", cause)))
        }
    }
}
