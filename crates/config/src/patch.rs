//! Applies one patch file to the tree of rows.

use std::path::Path;

use crate::catalog::Plugin;
use crate::error::unknown;
use crate::tree::{Entry, Tree};
use crate::yaml::{self, Map, Node, Value};
use crate::{Location, Result};

pub(crate) const GROUP: &str = "cordis:group";
const MAX_GROUP_DEPTH: usize = 16;
const ENTRY_KEYS: &[&str] =
    &["insert", "id", "name", "config", "disabled", "inject", "group", "isolate", "settings"];
const ROW_KEYS: &[&str] = ENTRY_KEYS.split_at(1).1;

pub(crate) struct Patcher<'a> {
    pub tree: &'a mut Tree,
    pub layer: &'a str,
    /// Whether an id that is missing here belongs to another profile, and may be passed over.
    pub is_foreign: &'a mut dyn FnMut(&str) -> bool,
}

impl Patcher<'_> {
    pub fn apply(&mut self, patch: Node) -> Result<()> {
        patch
            .into_list("a patch")?
            .into_iter()
            .filter(|entry| !entry.is_null())
            .try_for_each(|entry| self.entry(entry))
    }

    fn entry(&mut self, node: Node) -> Result<()> {
        let at = node.at.clone();
        let mut fields = node.into_fields("a patch entry", ENTRY_KEYS)?;
        let rows = fields.shift_remove("insert");
        let Some(target) = fields.shift_remove("id") else {
            return match rows {
                Some(rows) if fields.is_empty() => self.insert_all(rows, None),
                _ => Err(at.error(
                    "an entry needs \"id:\" to change a row, or only \"insert:\" and a list of new rows",
                )),
            };
        };
        let id = target.text("id")?;
        if rows.as_ref().is_some_and(Node::is_null) {
            return Err(at.error("insert has no rows; they go under it, each starting with \"- \""));
        }
        let Some(entry) = self.tree.entries.get_mut(id) else {
            if (self.is_foreign)(id) {
                return Ok(());
            }
            let message = unknown("row", id, self.tree.entries.keys());
            let hint = if fields.contains_key("name") { " (a new row goes under \"- insert:\")" } else { "" };
            return Err(target.at.error(format!("{message}{hint}")));
        };
        entry.note_patch(self.layer);
        if rows.is_some() && entry.plugin.is_some() {
            return Err(at.error(format!("the row {id:?} is not a group, so nothing can be inserted in it")));
        }
        self.overwrite(id, fields)?;
        rows.map_or(Ok(()), |rows| self.insert_all(rows, Some(id)))
    }

    fn insert_all(&mut self, rows: Node, parent: Option<&str>) -> Result<()> {
        if parent.is_some_and(|id| self.tree.lineage(&self.tree.entries[id]).count() > MAX_GROUP_DEPTH) {
            return Err(rows.at.error(format!("groups nest deeper than the limit of {MAX_GROUP_DEPTH}")));
        }
        rows.into_list("the rows to insert")?.into_iter().try_for_each(|row| self.insert(row, parent))
    }

    fn insert(&mut self, row: Node, parent: Option<&str>) -> Result<()> {
        let at = row.at.clone();
        let mut fields = row.into_fields("a row", ROW_KEYS)?;
        let plugin = match fields.get("name") {
            _ if says_group(&fields)? == Some(true) => None,
            Some(name) => Some((Plugin::parse(name.text("name")?, &name.at), name.at.clone())),
            None => {
                return Err(at.error("a new row needs a name: a built-in plugin, or a path like ./greet.lua"));
            }
        };
        let id = match (fields.shift_remove("id"), &plugin) {
            (Some(id), _) => id.text("id")?.to_owned(),
            (None, Some((plugin, _))) => default_id(plugin),
            (None, None) => return Err(at.error("a group needs an id")),
        };
        fields.shift_remove("name");
        self.tree.insert(Entry {
            plugin,
            parent: parent.map(String::from),
            ..Entry::new(&id, self.layer, at)
        })?;
        self.overwrite(&id, fields)
    }

    /// Each key replaces the row's whole value.
    fn overwrite(&mut self, id: &str, fields: Map) -> Result<()> {
        let is_group = self.tree.entries[id].plugin.is_none();
        if says_group(&fields)?.is_some_and(|said| said != is_group) {
            return Err(fields[0]
                .at
                .error(format!("the row {id:?} cannot change between a group and a plugin")));
        }
        for (key, node) in fields {
            let entry = &mut self.tree.entries[id];
            match key.as_str() {
                "name" if !is_group => {
                    entry.plugin = Some((Plugin::parse(node.text("name")?, &node.at), node.at))
                }
                "config" if is_group => {
                    self.tree.empty(id);
                    self.insert_all(node, Some(id))?;
                }
                "config" => entry.config = node.into_map("config")?,
                "disabled" => entry.disabled = Some(node),
                "settings" => entry.settings = Some(node.text("settings")?.into()),
                "inject" => {
                    let services = node.into_list("inject")?;
                    entry.inject = services
                        .iter()
                        .map(|name| Ok(name.text("a service")?.into()))
                        .collect::<Result<_>>()?;
                }
                "isolate" => {
                    entry.isolate.clear();
                    for (service, realm) in node.into_map("isolate")? {
                        match (&realm.value, realm.text("a realm")?) {
                            (Value::Plain(_), "false") => None,
                            (Value::Plain(_), "true") => entry.isolate.insert(service, None),
                            (_, label) => entry.isolate.insert(service, Some(label.into())),
                        };
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// The ids and settings sections that a patch inserts, without judging it.
pub(crate) fn declared_names(patch: &Node, names: &mut Vec<String>) {
    fn walk(list: &Node, inserting: bool, names: &mut Vec<String>) {
        let Value::List(items) = &list.value else { return };
        for item in items {
            let Value::Map(fields) = &item.value else { continue };
            let text = |key| fields.get(key).and_then(Node::as_text);
            let named = || text("name").map(|name| default_id(&Plugin::parse(name, &item.at)));
            names.extend(text("id").map(String::from).or_else(named).filter(|_| inserting));
            names.extend(text("settings").map(String::from));
            for rows in ["insert", "config"].iter().filter_map(|key| fields.get(*key)) {
                walk(rows, true, names);
            }
        }
    }
    walk(patch, false, names);
}

/// What the keys `group` and `name` say about being a group, if anything.
fn says_group(fields: &Map) -> Result<Option<bool>> {
    let by_name = fields.get("name").map(|name| name.text("name")).transpose()?.map(|name| name == GROUP);
    let Some(flag) = fields.get("group") else { return Ok(by_name) };
    let wrong = |at: &Location| at.error(format!("a group has \"group: true\" and \"name: {GROUP}\""));
    let by_flag = yaml::switch(flag.text("group")?).ok_or_else(|| wrong(&flag.at))?;
    if by_name.is_some_and(|by_name| by_name != by_flag) {
        return Err(wrong(&flag.at));
    }
    Ok(Some(by_flag))
}

/// A row with no id is named after its plugin.
fn default_id(plugin: &Plugin) -> String {
    match plugin {
        Plugin::Named(name) => name.clone(),
        Plugin::Path(path) => {
            let path = if path.ends_with("init.lua") { path.parent().unwrap_or(Path::new("")) } else { path };
            path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
        }
    }
}
