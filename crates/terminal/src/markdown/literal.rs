//! Tells marks that are part of a path or a formula from marks that are Markdown.
//!
//! CommonMark shows `__init__.py` as `init.py` and `2*3*4` as `234`, and models do not escape either.

use std::ops::Range;

/// Whether the emphasis at `span`, with `marks` marks at each end, was not meant as one.
pub fn emphasis(source: &str, span: &Range<usize>, marks: usize) -> bool {
    let Some(inside) = source.get(span.start + marks..span.end.saturating_sub(marks)) else { return false };
    let alphanumeric = |character: char| character.is_ascii_alphanumeric();
    let (before, after) = (&source[..span.start], &source[span.end..]);
    let capitalised = inside.starts_with(char::is_uppercase) && inside.contains(char::is_lowercase);
    let name = source[span.start..].starts_with("__")
        && inside.chars().all(|it| alphanumeric(it) || it == '_')
        && !capitalised;
    // The second `**` of a formula has an exponent after it.
    let has_operand = marks == 1 || after.starts_with(alphanumeric) || after.starts_with(['(', '{', '-']);
    let operator = (before.ends_with(alphanumeric) || before.ends_with(['}', '^']))
        && inside.starts_with(|character: char| character.is_ascii())
        && has_operand;
    let glob = inside.ends_with('/') && after.trim_start_matches(['.', '/', '*']).starts_with(alphanumeric);
    name || operator || glob
}

/// Whether the text at `start` follows a backslash of TeX, a pattern or a Windows path.
pub fn backslash(source: &str, start: usize) -> bool {
    source[..start].ends_with('\\')
        // As in `1\. `, which keeps a number from starting a list.
        && !source[start..].starts_with(". ")
        && source[start..].starts_with(['\\', '(', ')', '[', ']', '{', '}', ',', ';', '.'])
}
