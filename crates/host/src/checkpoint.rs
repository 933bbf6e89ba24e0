//! `dsh.checkpoint`: checkpoints of a workspace, and the way back to them.

use std::path::PathBuf;

use dsh_runtime::json;
use dsh_workspace::{Cancel, checkpoint};
use mlua::{AnyUserData, Lua, Table, Value};

use crate::workspace::{Outcome, access, run};

pub fn register(lua: &Lua) -> mlua::Result<Table> {
    let module = lua.create_table()?;
    module.set("take", lua.create_async_function(take)?)?;
    module.set("plan", lua.create_async_function(plan)?)?;
    module.set("restore", lua.create_async_function(restore)?)?;
    module.set("prune", lua.create_async_function(prune)?)?;
    Ok(module)
}

async fn take(lua: Lua, (sandbox, store, limits): (AnyUserData, PathBuf, Value)) -> Outcome {
    let (access, limits) = (access(&sandbox)?, json::from_lua(&limits)?);
    run(&lua, access.cancel.clone(), false, move || checkpoint::take(&access, &store, &limits)).await
}

async fn plan(
    lua: Lua,
    (sandbox, store, reversal, max_diff_bytes): (AnyUserData, PathBuf, Value, Option<usize>),
) -> Outcome {
    let (access, reversal) = (access(&sandbox)?, json::from_lua(&reversal)?);
    let (cancel, room) = (access.cancel.clone(), max_diff_bytes.unwrap_or(0));
    run(&lua, cancel, false, move || checkpoint::plan(&access, &store, &reversal, room)).await
}

async fn restore(
    lua: Lua,
    (sandbox, store, reversal, overwrite): (AnyUserData, PathBuf, Value, bool),
) -> Outcome {
    let (access, reversal) = (access(&sandbox)?, json::from_lua(&reversal)?);
    let cancel = access.cancel.clone();
    run(&lua, cancel, false, move || checkpoint::restore(&access, &store, &reversal, overwrite)).await
}

async fn prune(lua: Lua, (root, retention): (PathBuf, Value)) -> Outcome {
    let (cancel, retention) = (Cancel::default(), json::from_lua(&retention)?);
    run(&lua, cancel.clone(), false, move || checkpoint::prune(&root, &retention, &cancel).map(|()| true))
        .await
}
