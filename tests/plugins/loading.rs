//! Getting a plugin into the program, and its config into the plugin.

use super::{notes_of_a_run, project};
use crate::support::*;

const GREET: &str = include_str!("../../docs/examples/greet.lua");

/// A model that greets Ada and repeats the result.
fn greeter() -> Project {
    Project::with(|request| {
        request.results().pop().map_or_else(|| call("greet", json!({ "name": "Ada" })), say)
    })
}

#[test]
fn a_patch_loads_a_plugin_from_beside_itself() {
    let project = greeter();
    project.write("../extras/tools/greet.lua", GREET);
    project.write("../extras/patch.yml", "- insert:\n    - id: greet\n      name: ./tools/greet.lua\n");
    assert_eq!(project.headless_with(&["--patch", "../extras/patch.yml"], "go").answer(), "Hello, Ada!");

    let request = project.model.request(0);
    let tool = request.tool("greet");
    assert_eq!(tool["description"], "Greet someone by name.");
    assert_eq!(
        tool["parameters"]["properties"],
        json!({ "name": { "type": "string", "description": "Who to greet" } })
    );
    assert_eq!(tool["parameters"]["required"], json!(["name"]));
}

#[test]
fn a_patch_in_the_workspace_loads_too() {
    let project = greeter();
    project.write("greet.lua", GREET);
    project.write("patch.yml", "- insert: [{ id: greet, name: ./greet.lua }]");
    assert_eq!(project.headless_with(&["--patch", "patch.yml"], "go").answer(), "Hello, Ada!");
}

#[test]
fn a_drop_in_needs_no_manifest_and_takes_config_from_a_patch_or_settings() {
    let project = greeter();
    project.plugin("greet", GREET);
    assert_eq!(project.headless("go").answer(), "Hello, Ada!");
    project.patch("- { id: greet, config: { greeting: Salut } }");
    assert_eq!(project.headless("go").answer(), "Salut, Ada!");
    project.settings("greet: { greeting: Hej }");
    assert_eq!(project.headless("go").answer(), "Hej, Ada!");
}

#[test]
fn a_plugin_saved_on_windows_loads() {
    let project = greeter();
    project.plugin("greet", format!("\u{feff}{}", GREET.replace('\n', "\r\n")));
    assert_eq!(project.headless("go").answer(), "Hello, Ada!");
}

#[test]
fn a_patch_swaps_the_loop() {
    let project = Project::new([say("draft"), say("checked")]);
    project.write(
        "../twice.lua",
        "return { inject = { 'agents', 'llm' }, apply = function(ctx)
          ctx.agents.drive(function(turn)
            local asked = 0
            for step in turn:steps() do
              ctx.llm.ask(step)
              asked = asked + 1
              if asked == 2 then return end
              turn.agent:steer('Check that.')
            end
          end)
        end }",
    );
    project.write("../swap.yml", "- { id: agent-loop, name: ./twice.lua }");
    assert_eq!(project.headless_with(&["--patch", "../swap.yml"], "go").answer(), "checked");
    assert_eq!(project.model.last().said().last().unwrap(), "Check that.");
    assert_eq!(project.log().endings(), ["completed"]);
}

#[test]
fn a_drop_in_with_a_built_ins_name_stands_in_for_it() {
    let project = project();
    project.probe("tool-bash", &["tools"], "probe.tool(ctx, 'my_shell', function() end)");
    notes_of_a_run(&project);
    let request = project.model.last();
    assert!(request.tool_names().contains(&"my_shell") && !request.tool_names().contains(&"bash"));
}

#[test]
fn a_disabled_row_runs_no_code() {
    let project = project();
    project.plugin("off", "error('this file was run')");
    project.patch("- { id: off, disabled: true }");
    assert_eq!(project.headless("go").ok().stderr, "");
}

#[test]
fn modules_come_from_beside_the_plugin_first_and_then_from_the_library() {
    let project = project();
    project.install_probe();
    project.write(project.dsh_home.join("lib/words.lua"), "return 'from the library'");
    project.write("../a/words.lua", "return 'from a'");
    for folder in ["a", "b"] {
        let source = "return { apply = function(ctx) require('probe').note(ctx.id, (require('words'))) end }";
        project.write(format!("../{folder}/plugin.lua"), source);
    }
    project.patch("- insert: [{ id: a, name: ../a/plugin.lua }, { id: b, name: ../b/plugin.lua }]");
    assert_eq!(notes_of_a_run(&project), ["a from a", "b from the library"]);
}

#[test]
fn a_stray_global_stays_in_its_own_file() {
    let project = project();
    project.apply("a", &[], "tostring, leaked = nil, true");
    project.probe("b", &[], "probe.note(leaked, tostring(1))");
    assert_eq!(notes_of_a_run(&project), ["nil 1"]);
}

const CONFIGURED: &str = "return {
  config = {
    host = { type = 'string', required = true },
    retries = { type = 'integer', default = 3, minimum = 0, maximum = 9 },
    mode = { type = 'string', enum = { 'fast', 'safe' }, default = 'safe' },
    tags = { type = 'array', items = { type = 'string' } },
    limits = { type = 'object', properties = { depth = { type = 'integer', default = 2 } } },
  },
  apply = function(ctx, config) require('probe').note(require('dsh.json').encode(config)) end,
}";

#[test]
fn config_gains_its_defaults() {
    let project = project();
    project.install_probe();
    project.plugin("net", CONFIGURED);
    project.patch("- { id: net, config: { host: example, tags: [], limits: {} } }");
    let config: Value = serde_json::from_str(&notes_of_a_run(&project)[0]).unwrap();
    assert_eq!(
        config,
        json!({ "host": "example", "retries": 3, "mode": "safe", "tags": [], "limits": { "depth": 2 } })
    );
}

#[test]
fn bad_config_stops_start_up_and_says_where_and_why() {
    let project = Project::new([]);
    project.plugin("net", CONFIGURED);
    for (line, words) in [
        ("retrys: 1", &["retrys", "retries"][..]),
        ("retries: many", &["retries", "integer"]),
        ("retries: 1.5", &["retries", "integer"]),
        ("retries: 10", &["retries", "9"]),
        ("mode: quick", &["mode", "fast", "safe"]),
        ("tags: [a, [b]]", &["tags", "string"]),
        ("limits: { dept: 1 }", &["dept", "depth"]),
    ] {
        project.patch(format!("- id: net\n  config:\n    host: example\n    {line}\n"));
        project.headless("go").fails(words).fails(&["net", "cordis.patch.yml:4"]);
    }
    project.patch("- { id: net, config: { retries: 1 } }");
    project.headless("go").fails(&["net", "host", "required"]);
}

#[test]
fn a_plugin_that_declares_no_config_takes_any() {
    let project = project();
    project.probe("open", &[], "probe.note(config.anything[1].goes)");
    project.patch("- { id: open, config: { anything: [{ goes: true }] } }");
    assert_eq!(notes_of_a_run(&project), ["true"]);
}
