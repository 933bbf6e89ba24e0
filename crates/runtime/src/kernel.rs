//! Creates the Lua state and starts the kernel in it.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use mlua::{AnyUserData, Function, Lua, LuaOptions, StdLib, Table};

use crate::{Failure, Precompiled, failure, interrupt, json, signals, source, task, watch};

/// What the kernel needs from the program around it.
pub trait Host {
    /// Builds the module `dsh.<name>`, if there is such an ability.
    fn ability(&self, lua: &Lua, name: &str) -> mlua::Result<Option<Table>>;
    /// The rows that should be running, as `dsh.Composition`. For a preset, only those that it touches.
    fn compose(&self, lua: &Lua, preset: Option<&str>) -> mlua::Result<Result<mlua::Value, Failure>>;
    /// The source of a plugin or module.
    fn read(&self, path: &Path) -> io::Result<Cow<'static, [u8]>>;
}

/// In dependency order, so that `require` between them is a table lookup.
const MODULES: &[&str] = &[
    "kernel/ambient",
    "kernel/errors",
    "dsh/tables",
    "dsh/task",
    "dsh/schema",
    "kernel/eager",
    "kernel/registry",
    "kernel/events",
    "kernel/version",
    "kernel/spelling",
    "kernel/context",
    "kernel/modules",
    "kernel/plugins",
    "kernel/waiting",
    "kernel/rows",
    "kernel/steady",
    "kernel/scopes",
    "kernel/main",
];
const ADOPT: &str = "dsh.adopt";

/// Boots the rows and runs until a plugin calls `app.exit`. Must run inside a tokio `LocalSet`.
pub async fn run(host: Rc<dyn Host>, precompiled: Precompiled) -> mlua::Result<i32> {
    // SAFETY: Plugins are trusted code with the user's rights; the debug library gives tracebacks.
    let lua = unsafe { Lua::unsafe_new_with(StdLib::ALL_SAFE | StdLib::DEBUG, LuaOptions::new()) };
    // Start-up makes little garbage. The kernel restarts the collector once the rows are up.
    lua.gc_stop();
    let loaded: Table = lua.globals().get::<Table>("package")?.get("loaded")?;
    let native = native(&lua, host.clone())?;
    source::register(&lua, &native, host, precompiled)?;
    loaded.set("kernel.native", &native)?;
    loaded.set("dsh.json", json::register(&lua)?)?;
    for module in MODULES {
        let path = format!("crates/runtime/lua/{module}.lua");
        let file = precompiled.iter().find(|file| file.path == path);
        let file = file.expect("the build compiles the kernel");
        let chunk = file.load(&lua, &format!("{}{module}.lua", interrupt::KERNEL_CHUNK), lua.globals())?;
        loaded.set(module.replace('/', "."), chunk.call::<mlua::Value>(())?)?;
    }
    lua.set_named_registry_value(ADOPT, loaded.get::<Table>("kernel.version")?.get::<Function>("adopt")?)?;
    task::run(lua.clone(), loaded.get("kernel.main")?).await?;
    let code = native.get("exit_code");
    // Every row has cleaned up after itself, and freeing the heap would only delay the exit.
    std::mem::forget(lua);
    code
}

/// Ties a handle with a `close` method to the row whose code is running, to be closed when it goes.
pub fn adopt(lua: &Lua, handle: AnyUserData) -> mlua::Result<AnyUserData> {
    lua.named_registry_value::<Function>(ADOPT)?.call::<()>(&handle)?;
    Ok(handle)
}

fn native(lua: &Lua, host: Rc<dyn Host>) -> mlua::Result<Table> {
    let native = lua.create_table()?;
    task::register(lua, &native)?;
    interrupt::register(lua, &native)?;
    signals::register(lua, &native)?;
    native.set("failure", failure::metatable(lua)?)?;
    native.set(
        "distance",
        lua.create_function(|_, (a, b): (String, String)| Ok(strsim::osa_distance(&a, &b)))?,
    )?;

    let (abilities, rows) = (host.clone(), host);
    let ability = move |lua: &Lua, name: String| match &*name {
        "watch" => watch::register(lua).map(Some),
        _ => abilities.ability(lua, &name),
    };
    let compose = move |lua: &Lua, preset: Option<String>| rows.compose(lua, preset.as_deref());
    native.set("ability", lua.create_function(ability)?)?;
    native.set("compose", lua.create_function(compose)?)?;
    native.set("grace_ms", lua.create_function(|_, path: PathBuf| Ok(watch::grace_ms(&path)))?)?;
    Ok(native)
}
