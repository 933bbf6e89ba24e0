//! Builds located nodes from the parser's events, within limits of depth and alias expansion.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::{Map, Node, Value};
use crate::files::MAX_TEXT;
use crate::{Error, Location, Result};

const MAX_DEPTH: usize = 64;
/// How much anchors and aliases may copy, in bytes of memory.
const MAX_COPIED: usize = 16 << 20;

const FALSE_SPACE: &str =
    "; a no-break space (from a web page?) stands where a space should, here or just above";

/// Parses one document. Text with nothing but comments is [`Value::Null`].
pub fn parse(text: &str, file: &Path) -> Result<Node> {
    if text.len() > MAX_TEXT {
        return Err(Error::in_file(file, format!("is larger than the limit of {} MiB", MAX_TEXT >> 20)));
    }
    let text = text.trim_start_matches('\u{feff}');
    let events = Parser::new_from_str(text);
    Builder { text, events, file: file.into(), anchors: HashMap::new(), copied: 0 }.document()
}

struct Builder<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    file: Arc<Path>,
    anchors: HashMap<usize, Node>,
    copied: usize,
}

impl<'a> Builder<'a> {
    fn document(mut self) -> Result<Node> {
        let mut document = Node { value: Value::Null, at: self.at(1) };
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(document),
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
                (event, at) => match self.node(event, at, 0)? {
                    node if node.is_null() => {}
                    node if document.is_null() => document = node,
                    node => return Err(node.at.error("a second YAML document starts; remove the \"---\"")),
                },
            }
        }
    }

    fn node(&mut self, event: Event<'a>, at: Location, depth: usize) -> Result<Node> {
        if depth > MAX_DEPTH {
            return Err(too_deep(&at));
        }
        let (value, anchor, tag) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let quoted =
                    style != ScalarStyle::Plain || tag.as_ref().is_some_and(|tag| tag.suffix == "str");
                let value = match &*text {
                    _ if quoted => Value::Text(text.into_owned()),
                    "" | "~" | "null" | "Null" | "NULL" => Value::Null,
                    _ if has_false_space(&text) => return Err(at.error(format!("invalid YAML{FALSE_SPACE}"))),
                    _ => Value::Plain(text.into_owned()),
                };
                (value, anchor, tag)
            }
            Event::SequenceStart(anchor, tag) => (Value::List(self.list(depth)?), anchor, tag),
            Event::MappingStart(anchor, tag) => (Value::Map(self.map(depth)?), anchor, tag),
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor).ok_or_else(|| at.error("an alias refers to itself"))?;
                return Ok(Node { value: copy(node, depth, &at, &mut self.copied)?.value, at });
            }
            _ => return Err(at.error("expected a value")),
        };
        let node = tagged(Node { value, at }, tag.as_deref())?;
        if anchor != 0 {
            self.anchors.insert(anchor, copy(&node, 0, &node.at, &mut self.copied)?);
        }
        Ok(node)
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Node>> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(items),
                (event, at) => items.push(self.node(event, at, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Map> {
        let mut map = Map::new();
        let mut merged = Vec::new();
        loop {
            let key = match self.next()? {
                (Event::MappingEnd, _) => break,
                (event, at) => self.node(event, at, depth + 1)?,
            };
            let (event, _) = self.next()?;
            let node = self.node(event, key.at.clone(), depth + 1)?;
            match key.value {
                Value::Plain(name) if name == "<<" => match node.value {
                    Value::List(sources) => merged.extend(sources),
                    _ => merged.push(node),
                },
                Value::Plain(name) | Value::Text(name) => {
                    if let Some(first) = map.get(&name) {
                        let line = first.at.line;
                        return Err(key.at.error(format!("the key {name:?} is already set on line {line}")));
                    }
                    map.insert(name, node);
                }
                _ => return Err(key.mismatch("a key", "text (quote a value that starts with \"{\")")),
            }
        }
        for source in merged {
            for (key, node) in source.into_map("what \"<<\" merges")? {
                map.entry(key).or_insert(node);
            }
        }
        Ok(map)
    }

    fn next(&mut self) -> Result<(Event<'a>, Location)> {
        match self.events.next_event() {
            Some(Ok((event, span))) => Ok((event, self.at(span.start.line()))),
            Some(Err(error)) => {
                let number = error.marker().line();
                let hint = syntax_hint(self.text, number);
                Err(self.at(number).error(format!("invalid YAML: {}{hint}", error.info())))
            }
            None => Ok((Event::StreamEnd, self.at(1))),
        }
    }

    fn at(&self, line: usize) -> Location {
        Location { file: self.file.clone(), line }
    }
}

/// The parser says what it could not accept, which is seldom what the writer did wrong.
fn syntax_hint(text: &str, number: usize) -> &'static str {
    let line = text.lines().nth(number.saturating_sub(1)).unwrap_or("");
    if line.trim_start_matches(' ').starts_with('\t') {
        "; indent with spaces"
    } else if line.starts_with("```") {
        "; remove the Markdown fence"
    } else if text.lines().take(number).any(|line| has_false_space(line.trim_start_matches(' '))) {
        FALSE_SPACE
    } else {
        ""
    }
}

/// A no-break space looks like the space that YAML needs, and is not one.
pub(super) fn has_false_space(text: &str) -> bool {
    text.trim_start_matches('-').starts_with('\u{a0}') || text.contains(":\u{a0}")
}

fn tagged(node: Node, tag: Option<&Tag>) -> Result<Node> {
    let Some(tag) = tag else { return Ok(node) };
    match (tag.is_yaml_core_schema(), tag.suffix.as_str()) {
        (true, "str" | "int" | "float" | "bool" | "null" | "seq" | "map") => Ok(node),
        (false, "env") => variable(node),
        (_, "js") => Err(node.at.error(
            "!!js is not supported, since manifests are data; read a variable with !env NAME or \
             !env [NAME, fallback]",
        )),
        // The tag is not quoted: it may be a password that starts with "!".
        _ => Err(node.at.error("unknown tag; the only one is !env, so quote a value that starts with \"!\"")),
    }
}

fn variable(node: Node) -> Result<Node> {
    let (name, fallback) = match &node.value {
        Value::List(items) if items.len() == 2 => (&items[0], Some(Box::new(items[1].clone()))),
        _ => (&node, None),
    };
    match name.as_text() {
        Some(name) if crate::env::is_variable(name) => {
            Ok(Node { value: Value::Env(name.into(), fallback), at: node.at.clone() })
        }
        _ => Err(node.at.error("write !env NAME or !env [NAME, fallback], with no \"$\" before the name")),
    }
}

/// Clones `node` for use at `depth`, having first counted it against the limits.
fn copy(node: &Node, depth: usize, at: &Location, copied: &mut usize) -> Result<Node> {
    fn weigh(node: &Node, depth: usize, at: &Location) -> Result<usize> {
        let below = |child| weigh(child, depth + 1, at);
        Ok(size_of::<Node>()
            + match &node.value {
                _ if depth > MAX_DEPTH => return Err(too_deep(at)),
                Value::Null => 0,
                Value::Plain(text) | Value::Text(text) => text.len(),
                Value::Env(name, fallback) => name.len() + fallback.as_deref().map_or(Ok(0), below)?,
                Value::List(items) => items.iter().map(below).sum::<Result<usize>>()?,
                Value::Map(map) => {
                    map.iter().map(|(key, child)| Ok(key.len() + below(child)?)).sum::<Result<usize>>()?
                }
            })
    }
    *copied += weigh(node, depth, at)?;
    if *copied > MAX_COPIED {
        return Err(at.error(format!("aliases expand past the limit of {} MiB", MAX_COPIED >> 20)));
    }
    Ok(node.clone())
}

fn too_deep(at: &Location) -> Error {
    at.error(format!("values nest deeper than the limit of {MAX_DEPTH} levels"))
}
