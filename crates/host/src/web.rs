//! `dsh.web`: a guarded web server, its requests and their event streams.

use std::io::ErrorKind;
use std::rc::Rc;

use dsh_runtime::{Failure, wait};
use dsh_web::{Responder, Server, Stream};
use mlua::{
    BString, Error, Lua, MetaMethod, Result, Table, UserData, UserDataFields, UserDataMethods, UserDataRef,
};

pub fn register(lua: &Lua) -> Result<Table> {
    lua.create_table_from([("listen", lua.create_async_function(listen)?)])
}

async fn listen(_: Lua, options: Table) -> Result<std::result::Result<Listening, Failure>> {
    let (host, port): (String, u16) = (options.get("host")?, options.get("port")?);
    let trusted: Option<Vec<String>> = options.get("trusted_hosts")?;
    let server = wait(Server::bind(&host, port, &trusted.unwrap_or_default())).await?;
    Ok(server.map(|server| Listening(Rc::new(server))).map_err(|error| {
        let code = if error.kind() == ErrorKind::AddrInUse { "PORT_IN_USE" } else { "CANNOT_LISTEN" };
        Failure::new(code, format!("cannot listen on {host}, port {port}: {error}"))
    }))
}

struct Listening(Rc<Server>);

impl UserData for Listening {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("url", |_, Self(server)| Ok(format!("http://{}/", server.address())));
        fields.add_field_method_get("port", |_, Self(server)| Ok(server.address().port()));
        fields.add_field_method_get("token", |_, Self(server)| Ok(server.token().to_owned()));
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_async_method("accept", accept);
        methods.add_method("ticket", |_, Self(server), ()| Ok(server.ticket()?));
        methods.add_method("close", |_, Self(server), ()| {
            server.close();
            Ok(())
        });
    }
}

async fn accept(lua: Lua, this: UserDataRef<Listening>, (): ()) -> Result<(Table, Reply)> {
    let server = this.0.clone();
    drop(this);
    let request = wait(server.accept()).await?.ok_or_else(|| Error::runtime("the server is closed"))?;
    let table = lua.create_table_from([("method", request.method), ("path", request.path)])?;
    table.set("query", request.query)?;
    table.set("body", lua.create_string(request.body)?)?;
    Ok((table, Reply::Owed(request.responder)))
}

enum Reply {
    Owed(Responder),
    Streaming(Stream),
    Done,
}

impl Reply {
    fn take(&mut self) -> Result<Responder> {
        match std::mem::replace(self, Self::Done) {
            Self::Owed(responder) => Ok(responder),
            _ => Err(Error::runtime("this request has been answered")),
        }
    }

    /// The stream, which begins at its first use.
    fn stream(&mut self) -> Result<Stream> {
        let stream = match self {
            Self::Streaming(stream) => stream.clone(),
            _ => self.take()?.stream(),
        };
        *self = Self::Streaming(stream.clone());
        Ok(stream)
    }
}

impl UserData for Reply {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("owed", |_, this| Ok(matches!(this, Self::Owed(_))));
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method_mut("send", |_, this, (status, kind, body): (u16, String, BString)| {
            this.take()?.respond(status, &kind, body.into()).map_err(Error::external)
        });
        methods.add_async_method_mut("push", |_, mut this, data: BString| {
            let stream = this.stream();
            async move { wait(stream?.send(&String::from_utf8_lossy(&data))).await }
        });
        methods.add_async_method_mut("hung_up", |_, mut this, ()| {
            let stream = this.stream();
            async move { wait(stream?.closed()).await }
        });
        methods.add_meta_method_mut(MetaMethod::Close, |_, this, ()| {
            *this = Self::Done;
            Ok(())
        });
    }
}
