//! `dsh.bash`: the simple commands of a script, for rules to judge one by one.

use mlua::{Lua, LuaString, Table};
use rable::{Node, NodeKind};

const MAX_BYTES: usize = 8 << 10;
/// The parser recurses, so this keeps it within its stack.
const MAX_GROUPS: usize = 16;

type Words = Vec<String>;

pub fn register(lua: &Lua) -> mlua::Result<Table> {
    let bash = lua.create_table()?;
    let parse = |_: &Lua, script: LuaString| Ok(script.to_str().ok().and_then(|script| commands(&script)));
    bash.set("commands", lua.create_function(parse)?)?;
    Ok(bash)
}

/// `None` for anything but plain commands in lists, pipelines and groups.
fn commands(script: &str) -> Option<Vec<Words>> {
    let openings = ["(", "{", "!", "[[", "if", "while", "until", "for", "case", "select", "time", "coproc"];
    let groups: usize = openings.iter().map(|opening| script.matches(opening).count()).sum();
    let is_odd = |char: char| "$`".contains(char) || (char.is_control() && !"\n\t".contains(char));
    if script.len() > MAX_BYTES || groups > MAX_GROUPS || script.contains(is_odd) || script.contains("\\\n") {
        return None;
    }
    let mut found = Vec::new();
    rable::parse(script, false).ok()?.iter().try_for_each(|node| collect(node, &mut found))?;
    Some(found)
}

fn collect(node: &Node, found: &mut Vec<Words>) -> Option<()> {
    match &node.kind {
        NodeKind::List { items } => items.iter().try_for_each(|item| collect(&item.command, found)),
        NodeKind::Pipeline { commands, .. } => commands.iter().try_for_each(|part| collect(part, found)),
        NodeKind::Subshell { body, redirects } | NodeKind::BraceGroup { body, redirects } => {
            redirects.iter().all(opens_nothing).then(|| collect(body, found))?
        }
        NodeKind::Command { assignments, words, redirects } => {
            found.push(assignments.iter().chain(words).map(literal).collect::<Option<_>>()?);
            (!words.is_empty() && redirects.iter().all(opens_nothing)).then_some(())
        }
        NodeKind::Empty | NodeKind::Comment { .. } => Some(()),
        _ => None,
    }
}

/// A word's value, if the shell does nothing to it but remove its quotes.
fn literal(word: &Node) -> Option<String> {
    let NodeKind::Word { value: written, .. } = &word.kind else { return None };
    let [value] = <[String; 1]>::try_from(shlex::split(written)?).ok()?;
    let is_quoted = ['"', '\''].iter().any(|quote| *written == format!("{quote}{value}{quote}"));
    (is_quoted || !written.contains(['*', '?', '[', '{', '(', '<', '>'])).then_some(value)
}

fn opens_nothing(redirect: &Node) -> bool {
    let NodeKind::Redirect { op, target, varfd: None, .. } = &redirect.kind else { return false };
    let joins_streams = |target: &str| op == ">&" && ["1", "2"].contains(&target);
    literal(target).is_some_and(|target| target == "/dev/null" || joins_streams(&target))
}
