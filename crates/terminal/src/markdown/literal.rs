//! Tells marks that are part of a path or a formula from marks that are Markdown.
//!
//! CommonMark shows `__init__.py` as `init.py` and `2*3*4` as `234`, and models do not escape either.

use std::ops::Range;

/// Whether the emphasis at `span`, with `marks` marks at each end, was not meant as one.
pub fn emphasis(source: &str, span: &Range<usize>, marks: usize) -> bool {
    let Some(inside) = source.get(span.start + marks..span.end.saturating_sub(marks)) else { return false };
    let alphanumeric = |character: char| character.is_ascii_alphanumeric();
    let (before, after) = (&source[..span.start], &source[span.end..]);
    let name =
        source[span.start..].starts_with("__") && inside.chars().all(|it| alphanumeric(it) || it == '_');
    let operator = (before.ends_with(alphanumeric) || before.ends_with(['}', '^']))
        && inside.starts_with(|character: char| character.is_ascii());
    let glob = inside.ends_with('/') && after.trim_start_matches(['.', '/', '*']).starts_with(alphanumeric);
    name || operator || glob
}

/// Whether the text at `start` follows a backslash of TeX, a pattern or a Windows path.
pub fn backslash(source: &str, start: usize) -> bool {
    source[..start].ends_with('\\')
        && source[start..].starts_with(['\\', '(', ')', '[', ']', '{', '}', ',', ';', '.'])
}
