//! Lays the sections of `settings.yaml` over the config of their rows.

use std::collections::HashSet;

use crate::Result;
use crate::error::unknown;
use crate::tree::{Entry, Tree};
use crate::yaml::{Map, Node, Value};

pub(crate) const FILE: &str = "settings.yaml";

/// Changes nothing unless the whole file is sound. `is_foreign` says which sections serve another profile.
pub(crate) fn apply(tree: &mut Tree, settings: Node, is_foreign: &mut dyn FnMut(&str) -> bool) -> Result<()> {
    let known: HashSet<&str> = tree.entries.values().flat_map(section_names).collect();
    let mut sections = indexmap::IndexMap::new();
    for (name, node) in settings.into_map("the settings")? {
        if !known.contains(name.as_str()) && !is_foreign(&name) {
            return Err(node.at.error(unknown("settings section", &name, known)));
        }
        let section = node.into_map(&format!("the section {name:?}"))?;
        sections.insert(name, section);
    }
    for entry in tree.entries.values_mut() {
        let own: Vec<&Map> = section_names(entry).filter_map(|name| sections.get(name)).collect();
        for section in own.into_iter().filter(|section| !section.is_empty()) {
            merge(&mut entry.config, section);
            entry.note_patch(FILE);
        }
    }
    Ok(())
}

/// The sections that configure a row, weakest first.
fn section_names(entry: &Entry) -> impl Iterator<Item = &str> {
    let names = entry.settings.as_deref().into_iter().chain([entry.id.as_str()]);
    names.filter(|_| entry.plugin.is_some())
}

/// Maps merge key by key, and anything else replaces. A key left blank sets nothing.
fn merge(base: &mut Map, over: &Map) {
    for (key, node) in over.iter().filter(|(_, node)| !node.is_null()) {
        match (base.get_mut(key), &node.value) {
            (Some(Node { value: Value::Map(inner), at }), Value::Map(over)) => {
                merge(inner, over);
                *at = node.at.clone();
            }
            // An unset variable leaves the row's own value standing.
            (Some(own), Value::Env(name, None)) => {
                let fallback =
                    Some(Box::new(own.clone())).filter(|own| !matches!(own.value, Value::Env(_, None)));
                *own = Node { value: Value::Env(name.clone(), fallback), at: node.at.clone() };
            }
            _ => drop(base.insert(key.clone(), node.clone())),
        }
    }
}
