//! The turn and step state machine, with its inbox.
//!
//! Whatever drives it, turns and steps nest and close, each tool call gets exactly one result, and a
//! model is sent only what the log holds. Nothing here waits, so a turn can always be closed, even
//! while the code that drove it is being cancelled or replaced.

mod attempt;
mod engine;
mod reply;

pub use attempt::{Call, Committed, Sent, Unusable};
pub use engine::Engine;
pub use reply::{Chunk, Finish};
