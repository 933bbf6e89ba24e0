//! Finds files by name and lines by content.

mod glob;
mod grep;
mod index;
mod trigrams;

pub use glob::{Files, GlobQuery, glob};
pub use grep::{GrepQuery, Matches, grep};

fn limit_length(what: &str, text: &str, most: usize) -> crate::Result<()> {
    if text.len() <= most {
        return Ok(());
    }
    let message =
        format!("the {what} has {} bytes, and the limit is {most}; use several searches", text.len());
    Err(crate::Error::new("INVALID_ARGS", message))
}
