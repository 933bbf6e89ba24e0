//! Parses JSON straight into Lua values, with no tree in between.

use std::fmt;

use mlua::{Lua, LuaSerdeExt, Value};
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

/// What becomes of an object's null members.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nulls {
    Keep,
    /// For wire formats in which null and absent mean the same.
    Drop,
}

/// Nesting past 128 levels is refused.
pub fn decode(lua: &Lua, text: &[u8], nulls: Nulls) -> mlua::Result<Value> {
    decode_without(lua, text, nulls, &[])
}

/// Leaves out the outermost object's members of these names. Making Lua values is most of decoding.
pub fn decode_without(lua: &Lua, text: &[u8], nulls: Nulls, skipped: &[String]) -> mlua::Result<Value> {
    let mut parser = serde_json::Deserializer::from_slice(text);
    let value = Builder { lua, nulls, skipped }.deserialize(&mut parser);
    value.and_then(|value| parser.end().map(|()| value)).map_err(mlua::Error::external)
}

#[derive(Clone, Copy)]
struct Builder<'lua> {
    lua: &'lua Lua,
    nulls: Nulls,
    skipped: &'lua [String],
}

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Builder<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::NULL)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Boolean(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(Value::Integer(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(i64::try_from(value).map_or(Value::Number(value as f64), Value::Integer))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(Value::Number(value))
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Value, E> {
        self.lua.create_string(value).map(Value::String).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let array = self.lua.create_table().map_err(de::Error::custom)?;
        while let Some(item) = items.next_element_seed(Self { skipped: &[], ..self })? {
            array.raw_push(item).map_err(de::Error::custom)?;
        }
        array.set_metatable(Some(self.lua.array_metatable())).map_err(de::Error::custom)?;
        Ok(Value::Table(array))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        // Room for a typical object spares it the rehashes of growing from nothing.
        let object = self.lua.create_table_with_capacity(0, 4).map_err(de::Error::custom)?;
        while let Some(key) = members.next_key_seed(Key(self))? {
            if key.is_nil() {
                members.next_value::<de::IgnoredAny>()?;
                continue;
            }
            let value = members.next_value_seed(Self { skipped: &[], ..self })?;
            if self.nulls == Nulls::Keep || !value.is_null() {
                object.raw_set(key, value).map_err(de::Error::custom)?;
            }
        }
        Ok(Value::Table(object))
    }
}

/// Reads a member's name, or nil for one that is skipped.
struct Key<'lua>(Builder<'lua>);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        parser.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a member's name")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Value, E> {
        if self.0.skipped.iter().any(|skipped| skipped == name) {
            Ok(Value::Nil)
        } else {
            self.0.visit_str(name)
        }
    }
}
