//! What a session may do, as plain data.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// How much may be written. Ordered from narrowest to widest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    ReadOnly,
    #[default]
    WorkspaceWrite,
    DangerFullAccess,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// The inputs of a policy. Paths may be relative to the workspace or start with `~/`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    pub mode: Mode,
    pub workspace: PathBuf,
    /// `$DSH_HOME`: never writable, and unreadable but for `readable`.
    pub home: Option<PathBuf>,
    /// The user's home folder, where key stores and caches are. Defaults to `$HOME`.
    pub user_home: Option<PathBuf>,
    /// The session's temporary folder, writable in every mode. Its siblings are unreadable.
    pub temp: Option<PathBuf>,
    /// More folders that `workspace-write` may write.
    pub writable: Vec<PathBuf>,
    /// Exceptions to what is unreadable.
    pub readable: Vec<PathBuf>,
    /// More unreadable paths, as globs. One with no slash matches at any depth of the workspace.
    pub unreadable: Vec<String>,
    pub grant: Grant,
}

/// What the user has approved beyond the mode.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grant {
    /// The host's network, its loopback included.
    pub network: bool,
    /// Folders or files to write. Naming a protected git path lifts its protection.
    pub write: Vec<PathBuf>,
    /// Unreadable paths to read, such as `~/.ssh`.
    pub read: Vec<PathBuf>,
    /// TCP ports on the host's loopback.
    pub ports: Vec<u16>,
    /// Unix sockets of host services.
    pub sockets: Vec<PathBuf>,
}

impl Grant {
    /// Adds what `other` grants.
    pub fn extend(&mut self, other: Grant) {
        self.network |= other.network;
        merge(&mut self.write, other.write);
        merge(&mut self.read, other.read);
        merge(&mut self.ports, other.ports);
        merge(&mut self.sockets, other.sockets);
    }
}

/// Sorted, so that equal grants compare equal.
fn merge<T: Ord>(list: &mut Vec<T>, more: Vec<T>) {
    list.extend(more);
    list.sort();
    list.dedup();
}
