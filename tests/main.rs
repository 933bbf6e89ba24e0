//! End-to-end tests: the real binary, through the real loader, against a strict scripted model.

mod composition;
mod credentials;
mod deferred_tools;
mod files;
mod goals;
mod instructions;
mod planning;
mod plugin_cli;
mod process;
mod repl;
mod rewind;
#[cfg(target_os = "linux")]
mod sandbox;
mod scripted_model;
mod settings;
mod shell;
mod skills;
mod subagents;
mod support;
