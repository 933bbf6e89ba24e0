//! The rows as the layers leave them: still grouped, with `!env` unevaluated.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;

use crate::catalog::Plugin;
use crate::yaml::{self, Map, Node, Value, Variables};
use crate::{Location, Result};

#[derive(Clone)]
pub(crate) struct Entry {
    pub id: String,
    /// The plugin and where it was named. A group has none.
    pub plugin: Option<(Plugin, Location)>,
    pub parent: Option<String>,
    pub config: Map,
    pub disabled: Option<Node>,
    pub inject: Vec<String>,
    /// A service with no label is private to this entry.
    pub isolate: BTreeMap<String, Option<String>>,
    /// The section of the settings that configures the row, if that is not its id.
    pub settings: Option<String>,
    pub origin: String,
    pub patched_by: Vec<String>,
    pub at: Location,
}

impl Entry {
    pub fn new(id: &str, origin: &str, at: Location) -> Self {
        Self {
            id: id.into(),
            plugin: None,
            parent: None,
            config: Map::new(),
            disabled: None,
            inject: Vec::new(),
            isolate: BTreeMap::new(),
            settings: None,
            origin: origin.into(),
            patched_by: Vec::new(),
            at,
        }
    }

    pub fn note_patch(&mut self, layer: &str) {
        if self.origin != layer && self.patched_by.last().is_none_or(|last| last != layer) {
            self.patched_by.push(layer.into());
        }
    }

    pub fn is_disabled(&self, variables: Variables) -> Result<bool> {
        let Some(node) = self.disabled.as_ref().filter(|node| !node.is_unset(variables)) else {
            return Ok(false);
        };
        let value = node.to_json(variables)?;
        yaml::switch(&value.as_str().map_or_else(|| value.to_string(), String::from)).ok_or_else(|| {
            match &node.value {
                Value::Env(name, _) => {
                    node.at.error(format!("the variable {name} must be true, false, 1 or 0"))
                }
                _ => node.at.error("disabled must be true or false"),
            }
        })
    }
}

#[derive(Clone, Default)]
pub(crate) struct Tree {
    pub entries: IndexMap<String, Entry>,
}

impl Tree {
    pub fn insert(&mut self, entry: Entry) -> Result<()> {
        if let Some(first) = self.entries.get(&entry.id) {
            return Err(entry.at.error(format!(
                "the row {:?} already exists ({}); choose another id, or change that row with \"- id: {}\"",
                entry.id, first.at, entry.id
            )));
        }
        self.entries.insert(entry.id.clone(), entry);
        Ok(())
    }

    /// Removes everything inside `group`.
    pub fn empty(&mut self, group: &str) {
        let mut gone = std::collections::HashSet::from([group.to_owned()]);
        // A parent always comes before its children.
        self.entries.retain(|id, entry| {
            let inside = entry.parent.as_ref().is_some_and(|parent| gone.contains(parent));
            !(inside && gone.insert(id.clone()))
        });
    }

    /// The entry and the groups around it, innermost first.
    pub fn lineage<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        std::iter::successors(Some(entry), |entry| self.entries.get(entry.parent.as_ref()?))
    }

    /// Every entry, each group followed by its contents.
    pub fn in_order(&self) -> Vec<&Entry> {
        let mut children: HashMap<Option<&str>, Vec<&Entry>> = HashMap::new();
        for entry in self.entries.values().rev() {
            children.entry(entry.parent.as_deref()).or_default().push(entry);
        }
        let mut ordered = Vec::with_capacity(self.entries.len());
        let mut pending = children.remove(&None).unwrap_or_default();
        while let Some(entry) = pending.pop() {
            ordered.push(entry);
            pending.extend(children.remove(&Some(entry.id.as_str())).unwrap_or_default());
        }
        ordered
    }
}
