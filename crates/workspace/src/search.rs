//! Finds files by name and lines by content.

mod glob;
mod grep;
mod index;
mod trigrams;

pub use glob::{Files, GlobQuery, glob};
pub use grep::{GrepQuery, Matches, grep};
