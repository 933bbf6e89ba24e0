//! End-to-end tests: the real binary, through the real loader, against a strict scripted model.

mod acp;
#[cfg(target_os = "linux")]
mod code_mode;
mod coding_task;
mod composition;
mod creator;
mod credentials;
mod deferred_tools;
mod engine;
mod files;
mod goals;
mod headless;
mod hooks;
mod instructions;
mod mcp;
mod planning;
mod plugin_cli;
mod plugins;
mod process;
mod processes;
mod providers;
mod reload;
mod repl;
mod rewind;
mod sandbox;
mod scripted_model;
mod sdk;
mod sessions;
mod settings;
mod shell;
mod skills;
mod subagents;
mod support;
mod trust;
mod web;
mod web_tools;
