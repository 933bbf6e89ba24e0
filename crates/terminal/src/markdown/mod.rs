//! Renders Markdown as it streams, in time linear in its length.
//!
//! This module cuts the stream into small pieces that later text cannot change: a paragraph, a list
//! item, a table, a line of fenced code. Each is rendered for good once, and only the unfinished one
//! is rendered again for a preview. The result does not depend on how the stream was chunked.

mod literal;
mod render;
mod table;

use serde::Deserialize;

use crate::highlight::{self, Highlighter};
use crate::text::Cleaner;

/// Prose that runs this many bytes without a natural cut gets one anyway.
const LONGEST_PROSE: usize = 4096;
const LONGEST_TABLE: usize = 32 * 1024;

/// SGR parameters, such as `1;35`, for each element.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Theme {
    heading: String,
    code: String,
    link: String,
    /// Bullets, rules, fences and the like.
    mark: String,
    syntax: highlight::Styles,
}

#[derive(Default)]
pub struct Markdown {
    theme: Theme,
    cleaner: Cleaner,
    /// Whole lines that await the end of their piece.
    piece: String,
    /// The line that has not ended yet.
    line: String,
    fence: Option<Fence>,
    in_list: bool,
    started: bool,
    blank_due: bool,
    finished: Vec<String>,
}

struct Fence {
    marker: String,
    indent: usize,
    highlighter: Highlighter,
}

impl Markdown {
    pub fn new(theme: Theme) -> Self {
        Self { theme, ..Self::default() }
    }

    /// Takes more untrusted text, and returns the styled lines that it completes.
    pub fn push(&mut self, chunk: &[u8], columns: usize) -> Vec<String> {
        for character in self.cleaner.push(chunk).chars() {
            let overlong = self.fence.is_none()
                && (self.line.len() >= 2 * LONGEST_PROSE
                    || (self.line.len() >= LONGEST_PROSE && character == ' '));
            if character == '\n' || overlong {
                self.end_line(columns);
            }
            if character != '\n' && !(overlong && character == ' ') {
                self.line.push(character);
            }
        }
        std::mem::take(&mut self.finished)
    }

    /// The lines that remain at the end of the text.
    pub fn finish(&mut self, columns: usize) -> Vec<String> {
        if !self.line.is_empty() {
            self.end_line(columns);
        }
        self.end_piece(columns);
        std::mem::take(&mut self.finished)
    }

    /// How the unfinished text looks so far.
    pub fn preview(&self, columns: usize) -> Vec<String> {
        if let Some(fence) = &self.fence {
            let tail =
                &self.line[self.line.ceil_char_boundary(self.line.len().saturating_sub(LONGEST_PROSE))..];
            return if tail.is_empty() { Vec::new() } else { vec![fence.highlighter.clone().line(tail)] };
        }
        // Half a list marker would turn the line above into a heading for a moment.
        let line = if self.line.trim_matches([' ', '-', '=']).is_empty() { "" } else { &self.line };
        let mut lines = self.render(&[&self.piece, line].concat(), columns);
        if self.blank_due && !lines.is_empty() {
            lines.insert(0, String::new());
        }
        lines
    }

    fn end_line(&mut self, columns: usize) {
        let line = std::mem::take(&mut self.line);
        let text = line.trim();
        let indent = line.len() - line.trim_start().len();
        // A `$$` may have opened nothing, and must not take in the code or the list item that follows.
        self.fence.take_if(|fence| {
            matches!(fence.marker.as_str(), "$$" | "\\]")
                && (text.starts_with("```") || (indent < fence.indent && list_marker(text).is_some()))
        });
        if let Some(fence) = &mut self.fence {
            let closes = match fence.marker.as_str() {
                end @ ("$$" | "\\]") => text.is_empty() || text.contains(end),
                marker => {
                    text.starts_with(marker)
                        && text.trim_start_matches(&marker[..1]).is_empty()
                        && indent < fence.indent + 4
                }
            };
            let shown = if closes { paint(&self.theme.mark, &line) } else { fence.highlighter.line(&line) };
            self.fence.take_if(|_| closes);
            return self.finished.push(shown);
        }
        if text.is_empty() {
            self.end_piece(columns);
            self.blank_due = self.started;
            return;
        }
        let may_open = indent < 4 || self.in_list;
        let marker = list_marker(text).filter(|_| may_open);
        let content = text[marker.unwrap_or(0)..].trim_start();
        let fence = fence_marker(content).filter(|_| may_open);
        let longest = if text.starts_with('|') { LONGEST_TABLE } else { LONGEST_PROSE };
        if marker.is_some() || fence.is_some() || self.piece.len() >= longest {
            self.end_piece(columns);
        }
        if self.piece.is_empty() {
            self.in_list = marker.is_some() || (self.in_list && indent > 0);
        }
        if let Some(marker) = fence {
            let language = content[marker.len()..].trim().split([' ', ',', ':']).next().unwrap_or_default();
            let highlighter = Highlighter::new(language, &self.theme.syntax);
            self.fence = Some(Fence {
                marker: marker.into(),
                indent: indent + text.len() - content.len(),
                highlighter,
            });
            self.emit(vec![paint(&self.theme.mark, &line)]);
        } else {
            self.piece += &line;
            self.piece.push('\n');
        }
    }

    fn end_piece(&mut self, columns: usize) {
        let piece = std::mem::take(&mut self.piece);
        self.emit(self.render(&piece, columns));
    }

    fn emit(&mut self, lines: Vec<String>) {
        if !lines.is_empty() {
            self.finished.extend(std::mem::take(&mut self.blank_due).then(String::new));
            self.finished.extend(lines);
            self.started = true;
        }
    }

    /// A piece of a list is parsed without its indent, which on its own would make it code.
    fn render(&self, piece: &str, columns: usize) -> Vec<String> {
        let indent_of = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
        let indent = if self.in_list { indent_of(piece) } else { 0 };
        let source: String =
            piece.split_inclusive('\n').map(|line| &line[indent_of(line).min(indent)..]).collect();
        let margin = piece[..indent].replace('\t', "    ");
        render::render(&source, &margin[..margin.len().min(columns / 2)], columns, &self.theme)
    }
}

/// The length of the `-` or `12.` that opens a list item.
fn list_marker(text: &str) -> Option<usize> {
    let (marker, _) = text.split_once(' ')?;
    let numbered = marker.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u32>().is_ok());
    (numbered || matches!(marker, "-" | "*" | "+")).then_some(marker.len())
}

/// What ends the block of code or TeX that `text` opens.
fn fence_marker(text: &str) -> Option<&str> {
    match text {
        "$$" => return Some("$$"),
        "\\[" => return Some("\\]"),
        _ => {}
    }
    let symbol = text.chars().next().filter(|symbol| matches!(symbol, '`' | '~'))?;
    let rest = text.trim_start_matches(symbol);
    let marker = &text[..text.len() - rest.len()];
    (marker.len() >= 3 && !rest.contains('`')).then_some(marker)
}

fn paint(style: &str, text: &str) -> String {
    format!("\x1b[{style}m{text}\x1b[0m")
}

#[cfg(test)]
mod tests;
