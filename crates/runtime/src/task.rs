//! Runs Lua coroutines as tokio tasks, and cancels them.
//!
//! Cancellation is a level, not an edge: once a task is cancelled every wait in it raises, so a
//! `pcall` cannot swallow it by accident. Cleanup opts out with a shield, for [`GRACE`] at most.

use std::cell::{Cell, RefCell};
use std::future::{Future, poll_fn};
use std::pin::pin;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use mlua::{Function, Lua, Table, Thread, UserData, UserDataMethods, UserDataRef};
use tokio::sync::Notify;

use crate::interrupt;

const GRACE: Duration = Duration::from_secs(2);
/// A task that catches this many cancellations is looping on them, and is closed instead.
const MAX_IGNORED: u32 = 100;
/// How long a task that breathes keeps the thread.
const SLICE: Duration = Duration::from_millis(4);

thread_local! {
    static CURRENT: RefCell<Option<Rc<Task>>> = const { RefCell::new(None) };
    static RESUMED: Cell<Instant> = Cell::new(Instant::now());
}

/// Awaits `future` for the running Lua task. If that task is cancelled, drops it and raises.
pub async fn wait<F: Future>(future: F) -> mlua::Result<F::Output> {
    let finished = {
        let mut future = pin!(future);
        poll_fn(|cx| match current().is_some_and(|task| task.must_stop()) {
            true => Poll::Ready(None),
            false => future.as_mut().poll(cx).map(Some),
        })
        .await
    };
    if let Some(output) = finished {
        return Ok(output);
    }
    if current().is_some_and(|task| task.ignored.replace(task.ignored.get() + 1) >= MAX_IGNORED) {
        std::future::pending::<()>().await;
    }
    Err(mlua::Error::runtime("cancelled"))
}

/// Runs `work` off the Lua thread. A cancelled caller stops waiting; the work itself runs on.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> mlua::Result<T> {
    wait(async { tokio::task::spawn_blocking(work).await }).await?.map_err(mlua::Error::external)
}

/// Lets other tasks run, if this one has had the thread for a while and can wait.
pub async fn breathe(lua: &Lua) -> mlua::Result<()> {
    if is_due(lua) { wait(tokio::task::yield_now()).await } else { Ok(()) }
}

fn is_due(lua: &Lua) -> bool {
    RESUMED.get().elapsed() >= SLICE && can_wait(lua)
}

/// A listener of `session/event` cannot, nor can any other callback of a C function.
pub fn can_wait(lua: &Lua) -> bool {
    // SAFETY: The running coroutine is live, and the call only reads a counter of it.
    unsafe { mlua::ffi::lua_isyieldable(lua.current_thread().state()) != 0 }
}

#[derive(Default)]
struct Task {
    cancelled: Cell<bool>,
    out_of_grace: Cell<bool>,
    shields: Cell<i32>,
    ignored: Cell<u32>,
    waker: RefCell<Option<Waker>>,
}

impl Task {
    fn must_stop(&self) -> bool {
        self.cancelled.get() && (self.shields.get() <= 0 || self.out_of_grace.get())
    }
}

fn current() -> Option<Rc<Task>> {
    CURRENT.with_borrow(Clone::clone)
}

struct Handle(Rc<Task>);

impl UserData for Handle {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("cancel", |_, Self(task), ()| {
            task.cancelled.set(true);
            task.waker.take().inspect(|waker| waker.wake_by_ref());
            Ok(())
        });
    }
}

/// Drives `body` to its end, which it reports itself: the kernel wraps every task in a protected call.
pub(crate) async fn run(lua: Lua, body: Function) -> mlua::Result<()> {
    drive(lua.create_thread(body.clone())?, body, Rc::default()).await
}

async fn drive(thread: Thread, body: Function, task: Rc<Task>) -> mlua::Result<()> {
    let mut running = pin!(thread.clone().into_async::<()>(())?);
    let mut grace = None;
    poll_fn(|cx| {
        task.waker.replace(Some(cx.waker().clone()));
        if task.cancelled.get() {
            let timer = grace.get_or_insert_with(|| Box::pin(tokio::time::sleep(GRACE)));
            task.out_of_grace.set(timer.as_mut().poll(cx).is_ready());
        }
        CURRENT.set(Some(task.clone()));
        RESUMED.set(Instant::now());
        let watched = interrupt::watch(thread.state());
        let mut outcome = running.as_mut().poll(cx);
        if outcome.is_pending() && (task.out_of_grace.get() || task.ignored.get() > MAX_IGNORED) {
            // Resetting a coroutine runs its `<close>` variables, which no `pcall` can prevent.
            outcome = Poll::Ready(thread.reset(body.clone()));
        }
        drop(watched);
        CURRENT.set(None);
        outcome
    })
    .await
}

/// A flag that is set once, for any number of waiters.
#[derive(Default)]
struct Latch {
    open: Cell<bool>,
    opened: Notify,
}

struct LatchHandle(Rc<Latch>);

impl UserData for LatchHandle {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("open", |_, Self(latch), ()| {
            latch.open.set(true);
            latch.opened.notify_waiters();
            Ok(())
        });
    }
}

/// Waits for a latch, for some milliseconds, or for whichever comes first.
async fn pause(latch: Option<Rc<Latch>>, ms: Option<f64>) {
    let opened = async {
        match &latch {
            Some(latch) if latch.open.get() => {}
            Some(latch) => latch.opened.notified().await,
            None => std::future::pending().await,
        }
    };
    match ms.map(|ms| Duration::try_from_secs_f64(ms.max(0.0) / 1000.0)) {
        Some(Ok(Duration::ZERO)) => tokio::task::yield_now().await,
        Some(Ok(limit)) => drop(tokio::time::timeout(limit, opened).await),
        _ => opened.await,
    }
}

pub(crate) fn register(lua: &Lua, native: &Table) -> mlua::Result<()> {
    let spawn = |lua: &Lua, body: Function| {
        let task = Rc::<Task>::default();
        tokio::task::spawn_local(drive(lua.create_thread(body.clone())?, body, task.clone()));
        Ok(Handle(task))
    };
    let shield = |_: &Lua, change: i32| {
        current().inspect(|task| task.shields.set(task.shields.get() + change));
        Ok(())
    };
    let pause = |_, (latch, ms): (Option<UserDataRef<LatchHandle>>, Option<f64>)| {
        wait(pause(latch.map(|latch| latch.0.clone()), ms))
    };
    let started = Instant::now();
    native.set("spawn", lua.create_function(spawn)?)?;
    native.set("shield", lua.create_function(shield)?)?;
    native
        .set("cancelled", lua.create_function(|_, ()| Ok(current().is_some_and(|task| task.must_stop())))?)?;
    native.set("is_due", lua.create_function(|lua, ()| Ok(is_due(lua)))?)?;
    native.set("latch", lua.create_function(|_, ()| Ok(LatchHandle(Rc::default())))?)?;
    native.set("pause", lua.create_async_function(pause)?)?;
    native.set("now", lua.create_function(move |_, ()| Ok(started.elapsed().as_secs_f64() * 1000.0))?)?;
    native.set("pending", Lua::poll_pending())
}
