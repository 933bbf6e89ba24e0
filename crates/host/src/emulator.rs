//! `dsh.emulator`: a screen for the output of a process on a terminal.

use std::num::NonZero;

use dsh_terminal::emulator::Emulator;
use mlua::{BString, Lua, Result, Table, UserData, UserDataFields, UserDataMethods};

pub fn register(lua: &Lua) -> Result<Table> {
    lua.create_table_from([("new", lua.create_function(new)?)])
}

fn new(_: &Lua, options: Table) -> Result<Handle> {
    let size = |name| {
        NonZero::new(options.get(name)?)
            .ok_or_else(|| mlua::Error::runtime(format!("`{name}` must not be 0")))
    };
    Ok(Handle(Emulator::new(size("rows")?, size("columns")?, options.get("scrollback")?)))
}

struct Handle(Emulator);

impl UserData for Handle {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("row", |_, this| Ok(this.0.screen().cursor_position().0 + 1));
        fields.add_field_method_get("column", |_, this| Ok(this.0.screen().cursor_position().1 + 1));
        fields.add_field_method_get("full_screen", |_, this| Ok(this.0.screen().alternate_screen()));
        fields.add_field_method_get("takes_paste", |_, this| Ok(this.0.screen().bracketed_paste()));
        fields.add_field_method_get("application_cursor", |_, this| Ok(this.0.screen().application_cursor()));
        fields.add_field_method_get("marks", |_, this| Ok(this.0.mark().count));
        fields.add_field_method_get("at_prompt", |_, this| Ok(this.0.mark().at_prompt));
        fields.add_field_method_get("status", |_, this| Ok(this.0.mark().status));
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method_mut("feed", |_, this, bytes: BString| Ok(this.0.feed(&bytes)));
        methods.add_method_mut("take", |_, this, ()| Ok(this.0.take()));
        methods.add_method("lines", |_, this, ()| Ok(this.0.lines()));
    }
}
