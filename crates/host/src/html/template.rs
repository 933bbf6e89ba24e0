//! Jinja templates over Lua values. Every value is escaped, unless it is itself what a template made.

use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};
use mlua::{Error, Function, Lua, MetaMethod, Result, UserData, UserDataMethods};

const DEEPEST: usize = 32;

struct Markup(String);

impl UserData for Markup {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_meta_method(MetaMethod::ToString, |lua, Self(html), ()| lua.create_string(html));
    }
}

pub fn compile(lua: &Lua, source: String) -> Result<Function> {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    let text = |value: Value| if value.is_undefined() { String::new() } else { value.to_string() };
    environment.add_filter("markdown", move |value: Value| {
        Value::from_safe_string(super::markdown(&text(value), true))
    });
    environment.add_filter("markdown_draft", move |value: Value| {
        Value::from_safe_string(super::markdown(&text(value), false))
    });
    environment.add_filter("code", move |value: Value, language: Value| {
        Value::from_safe_string(super::code(&text(value), &text(language)))
    });
    environment.add_template_owned("template", source).map_err(Error::runtime)?;
    lua.create_function(move |_, data: mlua::Value| {
        let template = environment.get_template("template").map_err(Error::runtime)?;
        template.render(convert(&data, 0)?).map(Markup).map_err(Error::runtime)
    })
}

fn convert(value: &mlua::Value, depth: usize) -> Result<Value> {
    Ok(match value {
        mlua::Value::Boolean(flag) => (*flag).into(),
        mlua::Value::Integer(number) => (*number).into(),
        mlua::Value::Number(number) => (*number).into(),
        mlua::Value::String(text) => text.to_string_lossy().into(),
        mlua::Value::UserData(data) => {
            data.borrow::<Markup>().map_or(Value::UNDEFINED, |html| Value::from_safe_string(html.0.clone()))
        }
        mlua::Value::Table(_) if depth == DEEPEST => {
            return Err(Error::runtime("a template's data holds itself, or nests over 32 levels deep"));
        }
        mlua::Value::Table(table) if table.raw_len() > 0 => {
            table.sequence_values().map(|item| convert(&item?, depth + 1)).collect::<Result<_>>()?
        }
        mlua::Value::Table(table) => {
            let mut pairs = Vec::new();
            table.for_each(|key, item| {
                pairs.push((convert(&key, depth + 1)?, convert(&item, depth + 1)?));
                Ok(())
            })?;
            Value::from_pairs(pairs)
        }
        _ => Value::UNDEFINED,
    })
}
