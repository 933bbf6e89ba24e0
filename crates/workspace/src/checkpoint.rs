//! Checkpoints of a workspace, and the way back to them.
//!
//! A checkpoint is a git tree in a bare repository of its own, so the project's repository, if it has one,
//! is never opened. Two things go beyond what git itself would write: files and private folders have their real
//! permissions, and a path that exists but is not covered is an empty submodule entry. Without the
//! second, a file that merely stopped being ignored would look new, and a rewind would delete it.

mod pack;
mod plan;
mod prune;
mod restore;
mod store;
mod take;
mod tree;

pub use plan::{FileChange, Plan, Reversal, Span, plan};
pub use prune::{Retention, prune};
pub use restore::{Restored, restore};
pub use take::{Limits, take};
