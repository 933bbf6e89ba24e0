//! `dsh.http`: requests, and responses read whole or as batches of events.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use dsh_http::reqwest::Method;
use dsh_http::url::form_urlencoded;
use dsh_http::{Error, Event, Events, Kind, Request, Response, origin};
use dsh_runtime::json::{self, Nulls};
use dsh_runtime::{Failure, wait};
use mlua::{
    IntoLuaMulti, Lua, LuaString, MetaMethod, MultiValue, Result, Table, UserData, UserDataFields,
    UserDataMethods, UserDataRef, Value,
};

const DEFAULT_TIMEOUT_MS: f64 = 60_000.0;
const DEFAULT_BODY_LIMIT: usize = 16 << 20;

pub fn register(lua: &Lua) -> Result<Table> {
    let module = lua.create_table()?;
    module.set("request", lua.create_async_function(request)?)?;
    module.set("escape", lua.create_function(escape)?)?;
    module.set("parse_url", lua.create_function(parse_url)?)?;
    module.set("decode", lua.create_function(decode)?)?;
    Ok(module)
}

async fn request(_: Lua, options: Table) -> Result<std::result::Result<Handle, Failure>> {
    let request = match read_request(&options)? {
        Ok(request) => request,
        Err(error) => return Ok(Err(failure(error))),
    };
    let server = origin(&request.url);
    Ok(within(options.get("timeout_ms")?, &server, request.send()).await?.map(Handle::new))
}

fn read_request(options: &Table) -> Result<std::result::Result<Request, Error>> {
    let mut headers = BTreeMap::new();
    let mut typed = |content_type: &str, body| {
        headers.insert("content-type".to_owned(), content_type.as_bytes().to_vec());
        Some(body)
    };
    let body = if let value @ (Value::Table(_) | Value::UserData(_)) = options.get("json")? {
        typed("application/json", json::encode(&value)?)
    } else if let Some(form) = options.get::<Option<BTreeMap<String, String>>>("form")? {
        let encoded = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        typed("application/x-www-form-urlencoded", encoded.into_bytes())
    } else {
        options.get::<Option<LuaString>>("body")?.map(|body| body.as_bytes().to_vec())
    };
    if let Some(given) = options.get::<Option<Table>>("headers")? {
        given.for_each(|name: String, value: LuaString| {
            headers.insert(name.to_ascii_lowercase(), value.as_bytes().to_vec());
            Ok(())
        })?;
    }
    let method = match options.get::<Option<String>>("method")? {
        Some(name) => name.to_ascii_uppercase().parse().map_err(mlua::Error::external)?,
        None if body.is_some() => Method::POST,
        None => Method::GET,
    };
    let url =
        options.get::<Option<String>>("url")?.ok_or_else(|| mlua::Error::runtime("`url` is required"))?;
    let redirects = options.get::<Option<u32>>("redirects")?;
    let public_only = options.get("public_only")?;
    Ok(Request::new(method, &url).and_then(|mut request| {
        request.body = body.map(Into::into);
        request.public_only = public_only;
        request.redirects = redirects.unwrap_or(request.redirects);
        headers.iter().try_for_each(|(name, value)| request.set_header(name, value))?;
        Ok(request)
    }))
}

fn escape(_: &Lua, text: LuaString) -> Result<String> {
    // A form spells a space as `+`, which a path would take literally.
    Ok(form_urlencoded::byte_serialize(&text.as_bytes()).collect::<String>().replace('+', "%20"))
}

fn parse_url(
    lua: &Lua,
    (text, base): (String, Option<String>),
) -> Result<std::result::Result<Value, Failure>> {
    let joined = base.and_then(|base| dsh_http::Url::parse(&base).ok()?.join(&text).ok());
    let url = match dsh_http::parse_url(joined.as_ref().map_or(&text, |url| url.as_str())) {
        Ok(url) => url,
        Err(error) => return Ok(Err(failure(error))),
    };
    let parts = serde_json::json!({
        "href": url.as_str(),
        "origin": origin(&url),
        "scheme": url.scheme(),
        "host": url.host_str(),
        "port": url.port_or_known_default(),
        "path": url.path(),
    });
    json::to_lua(lua, &parts).map(Ok)
}

fn decode(_: &Lua, (bytes, charset): (LuaString, Option<LuaString>)) -> Result<String> {
    let encoding = charset.and_then(|label| encoding_rs::Encoding::for_label(&label.as_bytes()));
    Ok(encoding.unwrap_or(encoding_rs::UTF_8).decode(&bytes.as_bytes()).0.into_owned())
}

struct Handle {
    status: u16,
    url: dsh_http::Url,
    headers: dsh_http::reqwest::header::HeaderMap,
    retry_after: Option<Duration>,
    /// A reader takes the body out while it waits, so that a cancelled wait hangs up.
    body: Rc<Cell<Option<Body>>>,
}

enum Body {
    Unread(Response),
    Events(Events),
}

impl Handle {
    fn new(response: Response) -> Self {
        Self {
            status: response.status(),
            url: response.url().clone(),
            headers: response.headers().clone(),
            retry_after: response.retry_after(),
            body: Rc::new(Cell::new(Some(Body::Unread(response)))),
        }
    }

    fn header_values(&self) -> BTreeMap<&str, String> {
        let joined = |name| {
            let values =
                self.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
            values.collect::<Vec<_>>().join(", ")
        };
        self.headers.keys().map(|name| (name.as_str(), joined(name))).collect()
    }

    fn close(&self) -> Result<()> {
        self.body.take();
        Ok(())
    }
}

impl UserData for Handle {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("status", |_, this| Ok(this.status));
        fields.add_field_method_get("url", |_, this| Ok(this.url.to_string()));
        fields.add_field_method_get("headers", |lua, this| lua.create_table_from(this.header_values()));
        fields.add_field_method_get("retry_after_ms", |_, this| {
            Ok(this.retry_after.map(|wait| i64::try_from(wait.as_millis()).unwrap_or(i64::MAX)))
        });
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_async_method("text", text);
        methods.add_async_method("events", events);
        methods.add_method("release", |_, this, ()| {
            if let Some(Body::Events(events)) = this.body.take() {
                events.release();
            }
            Ok(())
        });
        methods.add_method("close", |_, this, ()| this.close());
        methods.add_meta_method(MetaMethod::Close, |_, this, ()| this.close());
    }
}

async fn text(lua: Lua, this: UserDataRef<Handle>, options: Option<Table>) -> Result<MultiValue> {
    let (server, body) = (origin(&this.url), this.body.take());
    drop(this);
    let Some(Body::Unread(response)) = body else { return Err(already_read()) };
    let (limit, timeout_ms) = match options {
        Some(options) => (options.get::<Option<usize>>("limit")?, options.get("timeout_ms")?),
        None => (None, None),
    };
    let body = within(timeout_ms, &server, response.bytes(limit.unwrap_or(DEFAULT_BODY_LIMIT))).await?;
    body.map(mlua::BString::from).into_lua_multi(&lua)
}

async fn events(
    lua: Lua,
    this: UserDataRef<Handle>,
    (timeout_ms, options): (Option<f64>, Option<Table>),
) -> Result<MultiValue> {
    let (server, slot) = (origin(&this.url), Rc::clone(&this.body));
    drop(this);
    let mut events = match slot.take().ok_or_else(already_read)? {
        Body::Unread(response) => Events::new(response),
        Body::Events(events) => events,
    };
    let batch = within(timeout_ms, &server, events.next_batch()).await?;
    slot.set(Some(Body::Events(events)));
    match batch {
        Ok(batch) if batch.is_empty() => Ok(MultiValue::new()),
        Ok(batch) => batch_to_lua(&lua, batch, options)?.into_lua_multi(&lua),
        Err(failure) => (Value::Nil, failure).into_lua_multi(&lua),
    }
}

fn batch_to_lua(lua: &Lua, batch: Vec<Event>, options: Option<Table>) -> Result<Table> {
    let (keep_nulls, skipped) = match options {
        Some(options) => (options.get("keep_nulls")?, options.get::<Option<Vec<String>>>("skip")?),
        None => (false, None),
    };
    let (nulls, skipped) = (if keep_nulls { Nulls::Keep } else { Nulls::Drop }, skipped.unwrap_or_default());
    let (values, names) = (lua.create_table_with_capacity(batch.len(), 2)?, lua.create_table()?);
    values.raw_set("bytes", batch.iter().map(|event| event.data.len()).sum::<usize>())?;
    for (position, Event { name, data }) in (1..).zip(batch) {
        let structured = matches!(data.trim_ascii_start().first(), Some(b'{' | b'['));
        match structured.then(|| json::decode_without(lua, &data, nulls, &skipped)) {
            Some(Ok(value)) => values.raw_seti(position, value)?,
            _ => values.raw_seti(position, lua.create_string(data)?)?,
        }
        if let Some(name) = name {
            names.raw_seti(position, name)?;
        }
    }
    values.raw_set("names", names)?;
    Ok(values)
}

async fn within<T>(
    timeout_ms: Option<f64>,
    server: &str,
    work: impl Future<Output = std::result::Result<T, Error>>,
) -> Result<std::result::Result<T, Failure>> {
    let seconds = timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS).max(0.0) / 1000.0;
    let limit = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
    let late = |_| Err(Error::new(Kind::Timeout, format!("{server} did not answer within {seconds:.1} s")));
    Ok(wait(tokio::time::timeout(limit, work)).await?.unwrap_or_else(late).map_err(failure))
}

pub(crate) fn failure(error: Error) -> Failure {
    Failure::new(error.kind.code(), error.message)
}

fn already_read() -> mlua::Error {
    mlua::Error::runtime("the response is closed, or its body has been read")
}
