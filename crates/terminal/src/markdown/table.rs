//! Lays out a table in the columns there are, wrapping its widest cells first.

use pulldown_cmark::Alignment;

use super::{Theme, paint};
use crate::styled;

const GAP: &str = "  ";
const NARROWEST: usize = 6;

pub struct Table {
    alignments: Vec<Alignment>,
    /// Styled text, row by row, the heading first.
    pub cells: Vec<String>,
}

impl Table {
    pub fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, cells: Vec::new() }
    }

    pub fn render(&self, columns: usize, theme: &Theme) -> Vec<String> {
        let Some(widths) = self.widths(columns) else { return self.render_as_records(columns) };
        let mut lines = Vec::new();
        for (index, row) in self.cells.chunks(widths.len()).enumerate() {
            let cells: Vec<_> =
                row.iter().zip(&widths).map(|(cell, &width)| styled::wrap(cell, width)).collect();
            for line in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let padded =
                    cells.iter().zip(&widths).zip(&self.alignments).map(|((cell, &width), &alignment)| {
                        pad(cell.get(line).map_or("", String::as_str), width, alignment)
                    });
                lines.push(padded.collect::<Vec<_>>().join(GAP).trim_end().to_owned());
            }
            if index == 0 {
                let rules: Vec<_> = widths.iter().map(|&width| "─".repeat(width)).collect();
                lines.push(paint(&theme.mark, &rules.join(GAP)));
            }
        }
        lines
    }

    /// `None` when the table cannot fit.
    fn widths(&self, columns: usize) -> Option<Vec<usize>> {
        let count = self.alignments.len();
        let natural =
            |column| self.cells.iter().skip(column).step_by(count).map(|cell| styled::width(cell)).max();
        let widths: Vec<_> = (0..count).map(|column| natural(column).unwrap_or(0)).collect();
        let room = columns.checked_sub(GAP.len() * (count - 1))?;
        let capped = |cap: usize| widths.iter().map(move |&width| width.min(cap));
        let cap = (NARROWEST..=room).rev().find(|&cap| capped(cap).sum::<usize>() <= room)?;
        Some(capped(cap).collect())
    }

    fn render_as_records(&self, columns: usize) -> Vec<String> {
        let (headings, body) = self.cells.split_at(self.alignments.len());
        let record = |row: &[String]| {
            let fields = headings.iter().zip(row).map(|(heading, cell)| format!("{heading}: {cell}"));
            fields.collect::<Vec<_>>().join("\n")
        };
        let records: Vec<_> = body.chunks(headings.len()).map(record).collect();
        styled::wrap(&if body.is_empty() { headings.join("\n") } else { records.join("\n\n") }, columns)
    }
}

/// Escapes each `|` within code in a table's rows. Models leave it bare, and it would end the cell.
pub fn escape_pipes(source: &str) -> String {
    // A row with no more bars than the rule under the headings is right as it is, whatever its backticks.
    let mut most_bars = usize::MAX;
    let escape = |line: &str| -> String {
        let bars = line.matches('|').count() - line.matches("\\|").count();
        if bars > 0 && line.contains('-') && line.trim_matches(['|', '-', ':', ' ', '\n']).is_empty() {
            most_bars = bars;
        }
        let mut parts: Vec<String> = line.split('`').map(String::from).collect();
        if bars > most_bars && line.trim_start().starts_with('|') && parts.len() % 2 == 1 {
            for code in parts.iter_mut().skip(1).step_by(2) {
                *code = code.replace("\\|", "|").replace('|', "\\|");
            }
        }
        parts.join("`")
    };
    source.split_inclusive('\n').map(escape).collect()
}

fn pad(text: &str, width: usize, alignment: Alignment) -> String {
    let spare = width.saturating_sub(styled::width(text));
    let left = match alignment {
        Alignment::Right => spare,
        Alignment::Center => spare / 2,
        Alignment::Left | Alignment::None => 0,
    };
    format!("{}{text}{}", " ".repeat(left), " ".repeat(spare - left))
}
