//! Turns a whole piece of Markdown into styled, wrapped lines.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::table::{self, Table};
use super::{Theme, literal, paint};
use crate::{styled, text};

pub fn render(source: &str, margin: &str, columns: usize, theme: &Theme) -> Vec<String> {
    let escaped = table::escape_pipes(source);
    let source = escaped.as_str();
    let margins = vec![Margin { first: None, rest: margin.into() }];
    let mut renderer = Renderer { source, theme, columns, margins, out: Output::default() };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let parser = Parser::new_ext(source, options);
    // A link's definition is rarely in the piece that uses it, so it stays in sight.
    let mut definitions: Vec<_> =
        parser.reference_definitions().iter().map(|(_, link)| link.span.clone()).collect();
    definitions.sort_by_key(|span| span.start);
    for span in definitions {
        renderer.styled(&theme.mark, &source[span]);
        renderer.flush();
    }
    for (event, span) in parser.into_offset_iter() {
        renderer.event(event, span);
    }
    renderer.flush();
    renderer.out.lines
}

struct Renderer<'a> {
    source: &'a str,
    theme: &'a Theme,
    columns: usize,
    margins: Vec<Margin>,
    out: Output<'a>,
}

#[derive(Default)]
struct Output<'a> {
    lines: Vec<String>,
    /// The styled text of the open paragraph or cell.
    text: String,
    /// Where in the source the latest text ended.
    text_end: usize,
    styles: Vec<&'a str>,
    /// The address of each open link, and where in `text` its label starts.
    links: Vec<(String, usize)>,
    table: Option<Table>,
    /// Where in the source the latest cell ends.
    cell_end: usize,
}

/// What a list item or quote puts before each of its rows.
struct Margin {
    first: Option<String>,
    rest: String,
}

impl Renderer<'_> {
    fn event(&mut self, event: Event, span: Range<usize>) {
        let (theme, whole) = (self.theme, self.source);
        let source = &whole[span.clone()];
        match event {
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis)
                if literal::emphasis(whole, &span, 1) =>
            {
                self.styled("", &source[..1])
            }
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) if literal::emphasis(whole, &span, 2) => {
                self.styled("", &source[..2])
            }
            Event::Start(Tag::TableCell) => self.out.cell_end = span.end,
            Event::End(TagEnd::TableRow) => {
                self.add_excess(whole.get(self.out.cell_end..span.end).unwrap_or_default())
            }
            Event::InlineHtml(_)
                if self.out.table.is_some() && matches!(source, "<br>" | "<br/>" | "<br />") =>
            {
                self.out.text.push('\n')
            }
            Event::Start(tag) => self.start(tag, source),
            Event::End(tag) => self.end(tag),
            Event::Text(text) => {
                if span.start > self.out.text_end && literal::backslash(whole, span.start) {
                    self.styled("", "\\");
                }
                self.out.text_end = span.end;
                self.styled("", &text);
            }
            Event::Html(text) | Event::InlineHtml(text) => self.styled("", &text),
            Event::Code(code) => self.styled(&theme.code, &code),
            // Models break lines where they mean to.
            Event::SoftBreak | Event::HardBreak => self.out.text.push('\n'),
            Event::TaskListMarker(done) => self.styled(&theme.mark, if done { "[x] " } else { "[ ] " }),
            Event::Rule => {
                self.styled(&theme.mark, &"─".repeat(self.room().min(40)));
                self.flush();
            }
            _ => self.styled("", source),
        }
    }

    fn start(&mut self, tag: Tag, source: &str) {
        let theme = self.theme;
        match tag {
            Tag::Emphasis => self.out.styles.push("3"),
            Tag::Strong | Tag::TableHead => self.out.styles.push("1"),
            Tag::Strikethrough => self.out.styles.push("9"),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.out.links.push((dest_url.into_string(), self.out.text.len()));
                self.out.styles.push(&theme.link);
            }
            block => {
                self.flush();
                match block {
                    Tag::Heading { .. } => self.out.styles.push(&theme.heading),
                    Tag::CodeBlock(_) => self.out.styles.push(&theme.code),
                    Tag::Table(alignments) => self.out.table = Some(Table::new(alignments)),
                    Tag::BlockQuote(_) => {
                        self.margins.push(Margin { first: None, rest: paint(&theme.mark, "│ ") })
                    }
                    Tag::Item => {
                        let marker = source.split_whitespace().next().filter(|marker| marker.len() > 1);
                        let marker = format!("{} ", marker.unwrap_or("•"));
                        let rest = " ".repeat(styled::width(&marker));
                        self.margins.push(Margin { first: Some(paint(&theme.mark, &marker)), rest });
                    }
                    _ => {}
                }
            }
        }
    }

    fn end(&mut self, tag: TagEnd) {
        let theme = self.theme;
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::TableHead => {
                _ = self.out.styles.pop()
            }
            TagEnd::Link | TagEnd::Image => {
                self.out.styles.pop();
                // A label never stands in for where a link leads.
                if let Some((address, start)) = self.out.links.pop()
                    && text::clean(&self.out.text.as_bytes()[start..]) != address
                {
                    self.styled(&theme.mark, &format!(" ({address})"));
                }
            }
            TagEnd::TableCell => {
                if let Some(table) = &mut self.out.table {
                    table.cells.push(std::mem::take(&mut self.out.text));
                }
            }
            TagEnd::Table => {
                let rows = self.out.table.take().map(|table| table.render(self.room(), theme));
                self.add_rows(rows.unwrap_or_default());
            }
            TagEnd::Heading(_) | TagEnd::CodeBlock => {
                self.out.styles.pop();
                self.flush();
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.flush();
                if self.margins.last().is_some_and(|margin| margin.first.is_some()) {
                    self.add_rows(vec![String::new()]);
                }
                self.margins.pop();
            }
            _ => self.flush(),
        }
    }

    /// The parser drops the cells that have no heading, so they join the last one that has.
    fn add_excess(&mut self, source: &str) {
        let excess = source.trim_matches([' ', '\t', '\n', '|']);
        if let Some(cell) = self.out.table.as_mut().and_then(|table| table.cells.last_mut())
            && !excess.is_empty()
        {
            cell.push_str(" | ");
            cell.push_str(excess);
        }
    }

    fn styled(&mut self, style: &str, text: &str) {
        let styles: Vec<_> =
            self.out.styles.iter().copied().chain([style]).filter(|style| !style.is_empty()).collect();
        // An entity such as `&#27;` can spell a control that was not in the source.
        let text = text.replace(text::acts, "");
        for line in text.split_inclusive('\n') {
            self.out.text += &paint(&styles.join(";"), line.trim_end_matches('\n'));
            self.out.text.extend(line.ends_with('\n').then_some('\n'));
        }
    }

    fn flush(&mut self) {
        let text = std::mem::take(&mut self.out.text);
        if !text.is_empty() {
            self.add_rows(styled::wrap(text.trim_end_matches('\n'), self.room()));
        }
    }

    fn add_rows(&mut self, rows: Vec<String>) {
        for row in rows {
            let next = |margin: &mut Margin| margin.first.take().unwrap_or_else(|| margin.rest.clone());
            let margin: String = self.margins.iter_mut().map(next).collect();
            self.out.lines.push(styled::clip(&margin, self.columns / 2) + &row);
        }
    }

    fn room(&self) -> usize {
        let margin: usize = self.margins.iter().map(|margin| styled::width(&margin.rest)).sum();
        self.columns - margin.min(self.columns / 2)
    }
}
