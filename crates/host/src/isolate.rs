//! `dsh.isolate`: runs TypeScript that can reach nothing but the calls that Lua answers.

use std::rc::Rc;

use dsh_isolate::{Answer, Isolate};
use dsh_runtime::{Failure, json, wait};
use mlua::{BString, Lua, MetaMethod, Result, Table, UserData, UserDataMethods, UserDataRef, Value};

pub fn register(lua: &Lua) -> Result<Table> {
    let start = |_: &Lua, program: Value| {
        let started = Isolate::start(json::from_lua(&program)?);
        Ok(started
            .map(|isolate| Handle(isolate.into()))
            .map_err(|error| Failure::new("CODE_TOO_LARGE", error)))
    };
    lua.create_table_from([("start", lua.create_function(start)?)])
}

struct Handle(Rc<Isolate>);

impl UserData for Handle {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_async_method("next", next);
        methods.add_method("resolve", |_, this, (id, value): (usize, Value)| {
            this.0.answer(id, Answer::Json(String::from_utf8_lossy(&json::encode(&value)?).into()));
            Ok(())
        });
        methods.add_method("reject", |_, this, (id, code, message): (usize, String, BString)| {
            this.0.answer(id, Answer::Error { code, message: message.to_string() });
            Ok(())
        });
        methods.add_meta_method(MetaMethod::Close, |_, this, ()| {
            this.0.stop();
            Ok(())
        });
    }
}

async fn next(lua: Lua, this: UserDataRef<Handle>, (): ()) -> Result<Value> {
    let isolate = this.0.clone();
    drop(this);
    json::to_lua(&lua, &wait(isolate.next()).await?)
}
