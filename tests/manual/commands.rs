//! The subcommands, flags and slash commands that the pages name in passing are in dsh's own help.

use std::collections::HashMap;

use super::code_spans;
use crate::support::*;

/// The subcommands whose next word is one of a fixed few.
const WITH_ACTIONS: [&str; 4] = ["approvals", "mcp", "plugin", "session"];

/// A folder, a placeholder, and the ends of names that a table abbreviates.
const NO_COMMANDS: [&str; 6] = ["/tmp", "/name", "/set", "/prune", "/summary", "/end"];

#[test]
fn every_subcommand_and_flag_that_a_page_names_exists() {
    let mut help = Help::default();
    let mut unknown = code_spans();
    unknown.retain(|(_, code)| code.starts_with("dsh ") && !help.knows(code));
    assert_eq!(unknown, []);
}

#[test]
fn every_slash_command_that_a_page_names_exists() {
    let help = Project::new([]).commands(&["/help"]).stdout;
    let mut unknown = code_spans();
    unknown.retain(|(_, code)| {
        let name = code.split(' ').next().unwrap();
        name.strip_prefix('/').is_some_and(is_word) && !NO_COMMANDS.contains(&name) && !has_word(&help, name)
    });
    assert_eq!(unknown, []);
}

#[test]
fn a_misspelt_command_would_be_noticed() {
    let mut help = Help::default();
    assert!(help.knows("dsh session list --json --safe-mode"));
    for line in ["dsh sesion list", "dsh session lst", "dsh session list --jso", "dsh --safe"] {
        assert!(!help.knows(line), "{line}");
    }
}

/// What dsh has printed, by its arguments.
#[derive(Default)]
pub struct Help(HashMap<String, String>);

impl Help {
    pub fn knows(&mut self, line: &str) -> bool {
        let words = line.split(' ').skip(1).map(|word| word.trim_matches(['[', ']']));
        let words: Vec<_> = words.take_while(|word| *word != "--").collect();
        let subcommand = words.first().copied().filter(|word| is_word(word)).unwrap_or_default();
        let action = words.get(1).filter(|word| WITH_ACTIONS.contains(&subcommand) && is_word(word));
        // A word that names nothing is a prompt, and gets the REPL's help.
        let (own, common) = (self.printed(&[subcommand, "--help"]), self.printed(&["--help"]));
        let exists = subcommand.is_empty() || own != common;
        let help = own + &common + &self.printed(&["plugin"]);
        let flags = words.iter().filter(|word| word.starts_with('-') && word.len() > 1);
        exists && flags.chain(action).all(|word| has_word(&help, word))
    }

    fn printed(&mut self, arguments: &[&str]) -> String {
        self.0.entry(arguments.join(" ")).or_insert_with(|| Project::new([]).run(arguments).stdout).clone()
    }
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_lowercase())
}

fn has_word(text: &str, word: &str) -> bool {
    text.split([' ', '\n', ',', '[', ']']).any(|it| it == word)
}
