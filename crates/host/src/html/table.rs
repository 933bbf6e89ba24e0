//! A table with headings as Markdown. The converter's own keeps one kind of cell in each row, and ignores spans.

use htmd::element_handler::{Context, Element, HandlerResult, Handlers};
use htmd::node::Node;

/// Spans count only in this many columns, so that a short page cannot ask for a vast table.
const SPANNED_COLUMNS: usize = 32;

pub fn table(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let mut has_heading = false;
    each_row(element.node, &mut |row: &Node<'_>| {
        has_heading |= row.children().iter().any(|cell| cell.tag_name() == Some("th"));
    });
    // One without any is as likely to be the layout of a page.
    if !has_heading {
        return handlers.fallback(element);
    }
    let mut text = String::from("\n\n");
    for child in element.node.children().iter() {
        if child.tag_name() == Some("caption") {
            text.push_str(&one_line(handlers, &child));
            text.push_str("\n\n");
        }
    }
    let (mut covered, mut is_first) = ([0; SPANNED_COLUMNS], true);
    each_row(element.node, &mut |row: &Node<'_>| {
        let cells = cells(handlers, row, &mut covered);
        if !cells.is_empty() {
            text.push_str(&format!("| {} |\n", cells.join(" | ")));
            if std::mem::take(&mut is_first) {
                text.push_str(&format!("|{}\n", " - |".repeat(cells.len())));
            }
        }
    });
    text.push('\n');
    Some(text.into())
}

fn each_row(node: &Node<'_>, visit: &mut dyn FnMut(&Node<'_>)) {
    for child in node.children().iter() {
        match child.tag_name() {
            Some("tr") => visit(&child),
            Some("thead" | "tbody" | "tfoot") => each_row(&child, visit),
            _ => {}
        }
    }
}

/// A row's cells, each in its column. `covered` says for how many more rows a span takes up each column.
fn cells(handlers: &dyn Handlers, row: &Node<'_>, covered: &mut [usize]) -> Vec<String> {
    let mut cells = Vec::new();
    for cell in row.children().iter() {
        if !matches!(cell.tag_name(), Some("th" | "td")) {
            continue;
        }
        while covered.get(cells.len()).is_some_and(|&rows| rows > 0) {
            cells.push(String::new());
        }
        let height = span(&cell, "rowspan");
        for rows in covered.iter_mut().skip(cells.len()).take(span(&cell, "colspan")) {
            *rows = height;
        }
        cells.push(one_line(handlers, &cell));
    }
    while covered.get(cells.len()).is_some_and(|&rows| rows > 0) {
        cells.push(String::new());
    }
    for rows in covered {
        *rows = rows.saturating_sub(1);
    }
    cells
}

fn span(cell: &Node<'_>, name: &str) -> usize {
    cell.attr(name).and_then(|value| value.trim().parse::<usize>().ok()).unwrap_or(1).max(1)
}

fn one_line(handlers: &dyn Handlers, node: &Node<'_>) -> String {
    let text = handlers.walk_children_content(node, Context::INLINE);
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|")
}
