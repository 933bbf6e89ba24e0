//! Delivers SIGINT, SIGTERM and SIGHUP to the kernel.

use std::rc::Rc;

use mlua::{Lua, Table};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Mutex;

use crate::interrupt;

pub(crate) fn register(lua: &Lua, native: &Table) -> mlua::Result<()> {
    // `nohup` asks for this. Tokio still catches the signal, so that children do not inherit the ignoring.
    let heeds_hangup = !is_ignored(libc::SIGHUP);
    // SAFETY: Both actions are async-signal-safe.
    unsafe {
        // Tokio's own delivery needs the Lua thread, which may be the thing to stop.
        for number in [libc::SIGINT, libc::SIGTERM].into_iter().chain(heeds_hangup.then_some(libc::SIGHUP)) {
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
                _ = hangup.recv(), if heeds_hangup => "hangup",
            })
        }
    };
    native.set("next_signal", lua.create_async_function(next)?)
}

fn is_ignored(number: libc::c_int) -> bool {
    // SAFETY: All zeros is a valid `sigaction`, and without a new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
