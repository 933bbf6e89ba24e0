use super::*;
use crate::{styled, text};

const REPLY: &str = "# Plan

Some **bold** and `a<b>` text with [a link](http://x.y) that wraps.

1. first item that is long enough to wrap
    - nested

   more of the first
   ```lua
   local x = 1

   ```
2. [x] second

> quoted

| name | n |
|---|--:|
| 日本 | 10 |

    code *kept*

[ref]: http://z
";

fn rendered<'a>(chunks: impl IntoIterator<Item = &'a [u8]>, columns: usize) -> Vec<String> {
    let mut markdown = Markdown::default();
    let mut lines = Vec::new();
    for chunk in chunks {
        lines.extend(markdown.push(chunk, columns));
        markdown.preview(columns);
    }
    lines.extend(markdown.finish(columns));
    lines
}

fn plain(source: &str, columns: usize) -> String {
    text::clean(rendered([source.as_bytes()], columns).join("\n").as_bytes())
}

#[test]
fn a_reply_keeps_its_shape() {
    let expected = "Plan

Some bold and a<b> text with a
link (http://x.y) that wraps.

1. first item that is long
   enough to wrap
    • nested

   more of the first
   ```lua
   local x = 1

   ```
2. [x] second

│ quoted

name   n
────  ──
日本  10

code *kept*

[ref]: http://z";
    assert_eq!(plain(REPLY, 30), expected);
}

#[test]
fn a_table_wraps_and_then_becomes_records() {
    let table = "|key|meaning|\n|-|-|\n|a|the first letter|";
    assert_eq!(plain(table, 14), "key  meaning\n───  ─────────\na    the first\n     letter");
    assert_eq!(plain(table, 10), "key: a\nmeaning:\nthe first\nletter");
}

#[test]
fn a_table_loses_no_cell() {
    let table = "|type|use|\n|-|-|\n|`a | b`|one<br>two|\n|`c \\| d`|x|y|";
    assert_eq!(plain(table, 30), "type   use\n─────  ─────\na | b  one\n       two\nc | d  x | y");
}

#[test]
fn backticks_in_two_cells_do_not_join_them() {
    assert_eq!(plain("|a|b|\n|-|-|\n|`|x`y|", 30), "a  b\n─  ───\n`  x`y");
}

#[test]
fn paths_and_formulas_keep_their_marks() {
    for text in [
        "src/__tests__/a.ts and __init__.py",
        "2*3*4 and x**2 + y**2",
        "*.rs and **/*.ts",
        "src/**/*.js and lib/**/*.js",
        r"C:\me\.config and \\server\share",
        r"\( \hat{y}_i + \{b\}_{j} \)",
        "$$\nE\n=\nmc^2\n$$",
        "\\[\na \\\\\n- b\n\\]",
    ] {
        assert_eq!(plain(text, 60), text);
    }
    assert_eq!(plain(r"**a**/**b**, _c_, __d e__, **src/**. \*f\*", 60), "a/b, c, d e, src/. *f*");
    assert_eq!(plain("$$\nunclosed\n\n**bold**", 60), "$$\nunclosed\n\nbold");
}

#[test]
fn bold_that_follows_a_letter_is_no_power() {
    assert_eq!(plain("用Python**3.12**版本, HTT**P**, __Note__: a", 60), "用Python3.12版本, HTTP, Note: a");
    assert_eq!(plain(r"1\. __FILE__", 60), "1. __FILE__");
}

#[test]
fn a_formula_does_not_take_in_what_follows_it() {
    let code = "$$ a\nb\n$$\n```sh\nx\n\n# kept\n```\n";
    assert_eq!(plain(&format!("{code}**end**"), 60), format!("{code}end"));
    assert_eq!(plain("$$\na\n$$.\n**b**", 60), "$$\na\n$$.\nb");
    assert_eq!(plain("- $$\n- **b**", 60), "- $$\n• b");
}

#[test]
fn an_entity_cannot_spell_a_control() {
    assert_eq!(rendered([b"a&#27;[31mb".as_slice()], 30), ["a[31mb"]);
}

#[test]
fn chunking_changes_nothing_and_prose_always_fits() {
    let mut random = fastrand::Rng::with_seed(4);
    let pieces = [
        "\n",
        "\n\n",
        "- ",
        "1. ",
        "  ",
        "\t",
        "> ",
        "**",
        "`",
        "word ",
        "日本",
        "|a|b|\n|-|-|\n",
        "|",
        "# ",
        "[a](b)",
    ];
    for round in 0..200 {
        let mut source: String = (0..30).map(|_| pieces[random.usize(..pieces.len())]).collect();
        if round == 0 {
            source = REPLY.into();
        }
        let columns = random.usize(4..40);
        let whole = rendered([source.as_bytes()], columns);
        assert_eq!(rendered(source.as_bytes().chunks(random.usize(1..9)), columns), whole, "{source:?}");
        assert!(
            source.contains("```") || whole.iter().all(|line| styled::width(line) <= columns),
            "{source:?}"
        );
    }
}

#[test]
fn what_is_held_back_stays_small_in_any_long_reply() {
    for piece in ["word ", "x", "line\n", "- item\n", "|a|b|\n", "> quote\n"] {
        let mut markdown = Markdown::default();
        for _ in 0..40_000 / piece.len() {
            markdown.push(piece.as_bytes(), 80);
            assert!(markdown.piece.len() + markdown.line.len() <= LONGEST_TABLE + 20, "{piece:?}");
        }
    }
}
