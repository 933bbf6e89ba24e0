//! Delivers SIGINT, SIGTERM and SIGHUP to the kernel.

use std::rc::Rc;

use mlua::{Lua, Table};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Mutex;

use crate::interrupt;

pub(crate) fn register(lua: &Lua, native: &Table) -> mlua::Result<()> {
    // SAFETY: Both actions are async-signal-safe.
    unsafe {
        // Tokio's own delivery needs the Lua thread, which may be the thing to stop.
        for number in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            signal_hook_registry::register(number, interrupt::request)?;
        }
        // Caught, so that passing a file-size limit is an error and not a death; ignoring it would be inherited.
        signal_hook_registry::register(libc::SIGXFSZ, || {})?;
    }
    let streams =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let streams = Rc::new(Mutex::new(streams));
    let next = move |_, ()| {
        let streams = streams.clone();
        async move {
            let (interrupt, terminate, hangup) = &mut *streams.lock().await;
            Ok(tokio::select! {
                _ = interrupt.recv() => "interrupt",
                _ = terminate.recv() => "terminate",
                _ = hangup.recv() => "hangup",
            })
        }
    };
    native.set("next_signal", lua.create_async_function(next)?)
}
