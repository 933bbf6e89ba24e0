//! Lua bindings, one module an ability. Each is built on its first `require("dsh.<name>")`.

mod app;
mod archive;
mod config;
mod credentials;
mod engine;
mod fs;
mod hash;
mod http;
mod launch;
mod log;
mod terminal;

use mlua::{Lua, Table};

pub use launch::{Launch, run};

type Register = fn(&Lua) -> mlua::Result<Table>;

#[rustfmt::skip]
const ABILITIES: &[(&str, Register)] = &[
    ("app", app::register),
    ("archive", archive::register),
    ("config", config::register),
    ("credentials", credentials::register),
    ("engine", engine::register),
    ("fs", fs::register),
    ("hash", hash::register),
    ("http", http::register),
    ("log", log::register),
    ("terminal", terminal::register),
];
