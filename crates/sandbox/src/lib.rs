//! One policy for the paths and processes that a model can reach.
//!
//! A [`Spec`] says what a session may do. A [`Policy`] is that spec judged against the disk as it is
//! now; file tools open paths through it.

pub mod activity;
mod error;
mod git;
mod paths;
mod policy;
mod spec;
mod stamp;
mod well_known;

pub use error::{Denial, Error};
pub use paths::{Opened, Target};
pub use policy::Policy;
pub use rustix::fs::OFlags;
pub use spec::{Grant, Mode, Spec};
