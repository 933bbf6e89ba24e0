//! The session log: events, the file, history projection, repair and fork.
//!
//! A session's state is a fold over its events and nothing else. Appending parses the very bytes that
//! it writes, through the code that a reader uses, so memory cannot drift from the file.

mod error;
mod event;
mod file;
mod history;
mod message;
mod reader;
mod repair;
mod request;
mod session;
mod state;

pub use error::{Error, Result};
pub use event::{Event, FORMAT_VERSION, Header, SurfaceOp, kind};
pub use history::{Entry, History};
pub use message::{Block, Message, Role};
pub use reader::Reader;
pub use repair::ToolOutcome;
pub use request::{Request, RequestHeader, SideRequest, ToolSchema};
pub use session::Session;
pub use state::{OpenCall, Queue, State};
