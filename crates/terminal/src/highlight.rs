//! Highlights code a line at a time, with bat's grammars and the caller's styles.

use std::collections::HashMap;
use std::sync::LazyLock;

use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

/// A grammar can take time that grows faster than the line, so longer ones stay plain.
const LONGEST_LINE: usize = 1000;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// SGR parameters, such as `1;35`, for each TextMate scope prefix, such as `keyword.control`.
pub type Styles = HashMap<String, String>;

#[derive(Clone)]
pub struct Highlighter {
    /// Absent for an unknown language.
    parser: Option<ParseState>,
    stack: ScopeStack,
    /// Most specific first.
    styles: Vec<(Scope, String)>,
}

impl Highlighter {
    /// `language` is a name or a file extension.
    pub fn new(language: &str, styles: &Styles) -> Self {
        let language = match language {
            "shell" | "console" => "sh",
            "jsx" => "tsx",
            "jsonc" | "jsonl" => "json",
            other => other,
        };
        let syntax = if language.is_empty() { None } else { SYNTAXES.find_syntax_by_token(language) };
        let scoped = |(name, style): (&String, &String)| Some((Scope::new(name).ok()?, style.clone()));
        let mut styles: Vec<_> = styles.iter().filter_map(scoped).collect();
        styles.sort_by_key(|(scope, _)| std::cmp::Reverse(scope.len()));
        Self { parser: syntax.map(ParseState::new), stack: ScopeStack::new(), styles }
    }

    /// The next line, which has no newline, as styled text.
    pub fn line(&mut self, line: &str) -> String {
        self.painted(line, |text, style| match style {
            Some(style) => format!("\x1b[{style}m{text}\x1b[0m"),
            None => text.into(),
        })
    }

    /// Like [`Self::line`], with each piece and its style written by `paint`.
    pub fn painted(&mut self, line: &str, paint: impl Fn(&str, Option<&str>) -> String) -> String {
        self.try_line(line, &paint).unwrap_or_else(|| paint(line, None))
    }

    fn try_line(&mut self, line: &str, paint: impl Fn(&str, Option<&str>) -> String) -> Option<String> {
        let parser = self.parser.as_mut().filter(|_| line.len() <= LONGEST_LINE)?;
        let line = format!("{line}\n");
        let changes = parser.parse_line(&line, &SYNTAXES).ok()?;
        let mut output = String::new();
        for (text, change) in ScopeRegionIterator::new(&changes, &line) {
            self.stack.apply(change).ok()?;
            let style_of = |scope: &Scope| self.styles.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
            match (text.trim_end_matches('\n'), self.stack.as_slice().iter().rev().find_map(style_of)) {
                ("", _) => {}
                (text, found) => output += &paint(text, found.map(|(_, style)| style.as_str())),
            }
        }
        Some(output)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_carries_over_lines_and_an_unknown_language_stays_plain() {
        let styles = Styles::from([("comment".into(), "2".into())]);
        let mut typescript = Highlighter::new("ts", &styles);
        typescript.line("/* one");
        assert_eq!(typescript.line("two"), "\x1b[2mtwo\x1b[0m");
        assert_eq!(Highlighter::new("no-such", &styles).line("/* one"), "/* one");
    }
}
