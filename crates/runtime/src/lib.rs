//! The Lua state: plugin lifecycle, services, events, effects and reload.
//!
//! The bookkeeping is Lua (`lua/`), where a dispatch costs no crossing. Rust holds what Lua cannot:
//! the scheduler, cancellation, the watchdog, JSON and the file watcher.

mod failure;
pub mod interrupt;
pub mod json;
mod kernel;
mod signals;
mod source;
mod task;
mod watch;

pub use failure::Failure;
pub use kernel::{Host, adopt, run};
pub use source::{Compiled, Precompiled};
pub use task::{blocking, breathe, can_wait, wait};
