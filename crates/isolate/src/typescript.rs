//! Turns TypeScript into JavaScript, and positions in that back into the author's lines.

use std::path::Path;

use oxc_allocator::Allocator;
use oxc_codegen::{Codegen, CodegenOptions};
use oxc_parser::{ParseOptions, Parser};
use oxc_semantic::SemanticBuilder;
use oxc_span::{GetSpan, SourceType};
use oxc_transformer::{TransformOptions, Transformer};

use crate::Event;

/// The script's name in stack traces.
pub const FILE: &str = "program.ts";
const STACK_PER_LEVEL: usize = if cfg!(debug_assertions) { 16 << 10 } else { 4 << 10 };

pub struct Script {
    /// An expression whose value is an async function. The author's code begins on its second line.
    pub code: String,
    /// In order: a line and column of the author's code as it was rewritten, and the line that it came from.
    origins: Vec<((u32, u32), u32)>,
}

/// oxc recurses with no limit, and an overflow would end the process. Each level of nesting takes at least one
/// character that is no part of a word, so this much is always enough. Unused stack costs only addresses.
pub fn stack_needed(source: &str) -> usize {
    source.bytes().filter(|byte| !byte.is_ascii_alphanumeric()).count() * STACK_PER_LEVEL
}

pub fn compile(source: &str) -> Result<Script, Event> {
    let refuse = |message: &str, offset: Option<u32>| Event::Fail {
        code: "CODE_SYNTAX",
        text: format!("SyntaxError: {message}"),
        line: offset.map(|end| 1 + source.bytes().take(end as usize).filter(|byte| *byte == b'\n').count()),
    };
    let allocator = Allocator::default();
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let parsed =
        Parser::new(&allocator, source, SourceType::ts().with_module(true)).with_options(options).parse();
    let (mut program, mut diagnostics) = (parsed.program, parsed.diagnostics);
    if let Some(statement) = program.body.iter().find(|statement| statement.is_module_declaration()) {
        let message = "there are no modules: use `tools` in place of import, and `return` in place of export";
        return Err(refuse(message, Some(statement.span().start)));
    }
    if !diagnostics.has_errors() {
        let analysed = SemanticBuilder::new_compiler().with_enum_eval(true).build(&program);
        diagnostics.extend(analysed.diagnostics);
        let scoping = analysed.semantic.into_scoping();
        let transformer = Transformer::new(&allocator, Path::new(FILE), &TransformOptions::default());
        diagnostics.extend(transformer.build_with_scoping(scoping, &mut program).diagnostics);
    }
    if let Some(error) = diagnostics.errors().next() {
        // Of several places, the last is where the mistake showed.
        return Err(refuse(&error.message, error.labels.iter().map(|label| label.offset()).max()));
    }

    // Without indentation, deep nesting cannot make the text grow faster than the source.
    let options =
        CodegenOptions { source_map_path: Some(FILE.into()), indent_width: 0, ..CodegenOptions::default() };
    let printed = Codegen::new().with_options(options).build(&program);
    let tokens = printed.map.iter().flat_map(|map| map.get_tokens());
    Ok(Script {
        origins: tokens.map(|at| ((at.get_dst_line(), at.get_dst_col()), at.get_src_line())).collect(),
        code: format!("(async function () {{\n{}\n}})", printed.code),
    })
}

impl Script {
    /// The author's line of the innermost frame of `stack` that lies in this script.
    pub fn line_in(&self, stack: &str) -> Option<usize> {
        let (_, position) = stack.split_once(FILE)?;
        let mut numbers = position.split([':', ')', '\n']).skip(1).map(|number| number.parse::<usize>().ok());
        let (line, byte) = (numbers.next()??.checked_sub(2)?, numbers.next()??.saturating_sub(1));
        // QuickJS counts bytes, and a source map counts UTF-16 units.
        let text = self.code.lines().nth(line + 1)?;
        let column = text[..text.floor_char_boundary(byte)].encode_utf16().count();
        let after = self.origins.partition_point(|(at, _)| *at <= (line as u32, column as u32));
        Some(self.origins.get(after.checked_sub(1)?)?.1 as usize + 1)
    }
}
