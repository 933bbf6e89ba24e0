//! A read-only request, as an adapter sees it.
//!
//! An adapter turns each message into its wire format once. The bytes stay here, so a step costs what it
//! adds and not the length of the history.

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use dsh_engine::Sent;
use dsh_runtime::json::{self, Raw};
use dsh_session::{Entry, Message, RequestHeader, Role, ToolSchema};
use mlua::{Function, Lua, MultiValue, Table, UserData, UserDataFields, UserDataMethods, Value};

/// A session seldom has more encoders in use: its model's, a fallback's and one for side requests.
const KEPT_ENCODERS: usize = 3;

pub(super) struct Request {
    pub sent: Sent,
    pub encodings: Encodings,
}

#[derive(Clone, Default)]
pub(super) struct Encodings(Rc<RefCell<Cache>>);

#[derive(Default)]
struct Cache {
    messages: Vec<(Function, Vec<Encoded>)>,
    tools: Option<(Function, Arc<RequestHeader>, Raw)>,
}

struct Encoded {
    from: Vec<Arc<Entry>>,
    json: Rc<[u8]>,
}

impl UserData for Request {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("config", |lua, this| json::to_lua(lua, &this.header().config));
        fields.add_field_method_get("system", |lua, this| {
            this.header().system.as_ref().map(|text| lua.create_string(text)).transpose()
        });
        fields.add_field_method_get("digest", |_, this| Ok(this.sent.request.digest().to_owned()));
        fields.add_field_method_get("seq", |_, this| Ok(this.sent.seq));
        fields.add_field_method_get("tools", |lua, this| {
            let decoded = |tool: &ToolSchema| {
                tool_table(lua, tool, json::decode(lua, tool.parameters.get().as_bytes(), json::Nulls::Keep)?)
            };
            this.header().tools.iter().map(decoded).collect::<mlua::Result<Vec<_>>>()
        });
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("messages", |lua, this, ()| {
            json::to_lua(
                lua,
                &Vec::from_iter(this.sent.request.entries().iter().map(|entry| entry.message.repaired())),
            )
        });
        methods.add_method("encode", Self::encode);
        methods.add_method("encode_tools", Self::encode_tools);
    }
}

impl Request {
    fn header(&self) -> &Arc<RequestHeader> {
        self.sent.request.header()
    }

    fn encode(lua: &Lua, this: &Self, (encoder, options): (Function, Option<Table>)) -> mlua::Result<Raw> {
        let option = |name| options.as_ref().map_or(Ok(Value::Nil), |options| options.get::<Value>(name));
        let (first, last) = (option("first")?, option("last")?);
        let joins: fn(&Entry) -> bool = match lua.unpack::<Option<String>>(option("merge")?)?.as_deref() {
            None => |_| false,
            Some("results") => |entry| entry.message.answers().is_some(),
            Some("user") => |entry| entry.message.role == Role::User,
            Some(_) => return Err(mlua::Error::runtime("merge is \"user\" or \"results\"")),
        };
        let mut runs: Vec<_> = this.sent.request.entries().chunk_by(|a, b| joins(a) && joins(b)).collect();
        let tail = last.as_function().filter(|_| !runs.is_empty()).map(|last| encode_last(lua, last, &runs));
        let tail = tail.transpose()?;
        runs.truncate(runs.len() - usize::from(tail.is_some()));

        // Taken out while Lua runs, since an encoder may itself make a request.
        let mut known = {
            let cache = &mut this.encodings.0.borrow_mut().messages;
            cache
                .extract_if(.., |(known, _)| *known == encoder)
                .next()
                .map(|(_, known)| known)
                .unwrap_or_default()
        };
        let is_same = |(known, run): &(&Encoded, &&[Arc<Entry>])| {
            known.from.iter().map(Arc::as_ptr).eq(run.iter().map(Arc::as_ptr))
        };
        known.truncate(known.iter().zip(&runs).take_while(is_same).count());
        for (index, run) in runs.iter().enumerate().skip(known.len()) {
            known.push(Encoded { from: run.to_vec(), json: encode_last(lua, &encoder, &runs[..=index])? });
        }

        let head = (!first.is_nil()).then(|| json::encode(&first).map(Rc::from)).transpose()?;
        let pieces = head.into_iter().chain(known.iter().map(|encoded| encoded.json.clone())).chain(tail);
        let array = Raw::Array(pieces.filter(|piece| !piece.is_empty()).collect());
        let cache = &mut this.encodings.0.borrow_mut().messages;
        cache.insert(0, (encoder, known));
        cache.truncate(KEPT_ENCODERS);
        Ok(array)
    }

    fn encode_tools(lua: &Lua, this: &Self, encoder: Function) -> mlua::Result<Option<Raw>> {
        let header = this.header();
        if header.tools.is_empty() {
            return Ok(None);
        }
        if let Some((known, of, tools)) = &this.encodings.0.borrow().tools
            && *known == encoder
            && Arc::ptr_eq(of, header)
        {
            return Ok(Some(tools.clone()));
        }
        let encode = |tool: &ToolSchema| {
            let parameters = lua.pack(Raw::new(tool.parameters.get().as_bytes()))?;
            join(encoder.call(tool_table(lua, tool, parameters)?)?)
        };
        let mut pieces = header.tools.iter().map(encode).collect::<mlua::Result<Vec<_>>>()?;
        pieces.retain(|piece| !piece.is_empty());
        let tools = Raw::Array(pieces);
        this.encodings.0.borrow_mut().tools = Some((encoder, header.clone(), tools.clone()));
        Ok(Some(tools))
    }
}

fn tool_table(lua: &Lua, tool: &ToolSchema, parameters: Value) -> mlua::Result<Table> {
    let table = lua.create_table_from([("name", &*tool.name), ("description", &*tool.description)])?;
    table.raw_set("parameters", parameters).map(|()| table)
}

/// Encodes the last of `runs`. Its results get the `name` of their tool, from the reply before them.
fn encode_last(lua: &Lua, encoder: &Function, runs: &[&[Arc<Entry>]]) -> mlua::Result<Rc<[u8]>> {
    let run = runs[runs.len() - 1];
    let mut message: Cow<Message> = run[0].message.repaired();
    for entry in &run[1..] {
        message.to_mut().content.extend(entry.message.repaired().into_owned().content);
    }
    let table: Table = lua.unpack(json::to_lua(lua, &message)?)?;
    let reply = runs.iter().rev().map(|run| &run[0].message).find(|message| message.role == Role::Assistant);
    if let Some(reply) = reply.filter(|_| message.role == Role::User).map(Message::repaired) {
        for block in table.raw_get::<Table>("content")?.sequence_values::<Table>() {
            let block = block?;
            let answers = block.raw_get::<Option<String>>("toolCallId")?;
            if let Some((_, name)) = reply.calls().find(|(id, _)| Some(*id) == answers.as_deref()) {
                block.raw_set("name", name)?;
            }
        }
    }
    join(encoder.call(table)?)
}

/// An encoder may return any number of values.
fn join(values: MultiValue) -> mlua::Result<Rc<[u8]>> {
    let mut joined = Vec::new();
    for value in values.iter().filter(|value| !value.is_nil()) {
        json::encode_into(&mut joined, value)?;
        joined.push(b',');
    }
    joined.pop();
    Ok(joined.into())
}
