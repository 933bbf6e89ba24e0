//! Bounded unified diffs.

use std::time::{Duration, Instant};

use serde::Serialize;
use similar::{Algorithm, ChangeTag};

use crate::text;

const CONTEXT_LINES: usize = 3;
/// After this long the search for the shortest diff settles for a longer one.
const EFFORT: Duration = Duration::from_millis(500);

#[derive(Serialize, Default, Debug)]
pub struct Diff {
    /// Hunks under `@@ -line,count +line,count @@` headings, with no file header.
    pub text: String,
    /// These two count the whole change, even when the text is truncated.
    pub added: usize,
    pub removed: usize,
    pub truncated: bool,
}

pub fn diff(old: &str, new: &str, max_bytes: usize) -> Diff {
    // A small edit of a huge file should not pay for splitting all of it into lines.
    let (start, end) = text::common_ends(old, new);
    let start =
        memchr::memrchr_iter(b'\n', &old.as_bytes()[..start]).nth(CONTEXT_LINES).map_or(0, |at| at + 1);
    let tail = &old.as_bytes()[old.len() - end..];
    let end = memchr::memchr_iter(b'\n', tail).nth(CONTEXT_LINES).map_or(0, |at| end - at - 1);
    let first_line = text::line_of(old, start);
    let [old, new] =
        [old, new].map(|all| all[start..all.len() - end].split_inclusive('\n').collect::<Vec<_>>());

    let deadline = Some(Instant::now() + EFFORT);
    let operations = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
    let mut diff = Diff::default();
    for hunk in similar::group_diff_ops(operations, CONTEXT_LINES) {
        let [old_span, new_span] = [similar::DiffOp::old_range, similar::DiffOp::new_range].map(|range| {
            let count: usize = hunk.iter().map(|operation| range(operation).len()).sum();
            // An empty range is named by the line before it.
            format!("{},{count}", first_line + range(&hunk[0]).start - usize::from(count == 0))
        });
        diff.push("@@ ", &format!("-{old_span} +{new_span} @@\n"), max_bytes);
        for change in hunk.iter().flat_map(|operation| operation.iter_changes(&old, &new)) {
            let sign = match change.tag() {
                ChangeTag::Equal => " ",
                ChangeTag::Delete => "-",
                ChangeTag::Insert => "+",
            };
            diff.removed += usize::from(sign == "-");
            diff.added += usize::from(sign == "+");
            diff.push(sign, change.value(), max_bytes);
        }
    }
    diff
}

/// The diff of two files' bytes, or `None` if either is binary.
pub(crate) fn diff_files(old: &[u8], new: &[u8], max_bytes: usize) -> Option<Diff> {
    let of = |keep_crlf| Some(diff(&text::show(old, keep_crlf)?, &text::show(new, keep_crlf)?, max_bytes));
    // Line ends are hidden unless they are all that changed.
    of(false).and_then(|diff| if diff.added + diff.removed == 0 { of(true) } else { Some(diff) })
}

impl Diff {
    fn push(&mut self, sign: &str, line: &str, max_bytes: usize) {
        let end = if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
        self.truncated |= self.text.len() + sign.len() + line.len() + end.len() > max_bytes;
        if !self.truncated {
            self.text.extend([sign, line, end]);
        }
    }
}
