//! Broken files at start-up: one clear message, no request, and a way back in.

use super::project;
use crate::support::*;

#[test]
fn a_broken_plugin_gives_its_file_and_line() {
    let project = Project::new([]);
    for (source, words) in [
        ("return {\n  apply = function(ctx)\n    local x = = 1\n  end,\n}", &["broken.lua:3"][..]),
        ("\nerror('at load')", &["broken.lua:2", "at load"]),
        ("return {\n  apply = function()\n    error('in apply')\n  end,\n}", &["broken.lua:3", "in apply"]),
        (
            "return { apply = function()\n  error({ code = 'ODD', message = 'a table' })\nend }",
            &["broken", "a table"],
        ),
        ("return { apply = function() error() end }", &["broken"]),
        ("local helper = require('no.such')", &["broken.lua:1", "no.such"]),
        (
            "return { apply = function() local function f() return 1 + f() end f() end }",
            &["broken", "stack overflow"],
        ),
        ("", &["broken.lua", "return"]),
        ("return 7", &["broken.lua", "apply"]),
        ("return { aply = function() end }", &["broken.lua", "apply"]),
        ("return { injects = { 'tools' }, apply = function() end }", &["broken.lua", "injects", "inject"]),
        ("return { inject = 'tools', apply = function() end }", &["broken.lua", "inject", "table"]),
        (
            "return { config = { a = { type = 'text' } }, apply = function() end }",
            &["broken", "text", "string"],
        ),
        ("return { apply = function(ctx)\n  ctx:on('ping', print)\nend }", &["broken.lua:2"]),
        ("return { apply = function(ctx)\n  ctx.on('ping')\nend }", &["broken.lua:2", "function"]),
    ] {
        project.plugin("broken", source);
        let output = project.headless("go");
        output.fails(words);
        assert!(output.stderr.len() < 3000, "{source} gave a flood:\n{}", output.stderr);
    }
}

#[test]
fn a_tool_that_no_provider_would_accept_is_refused_where_it_is_registered() {
    let project = Project::new([]);
    for (fields, word) in [
        ("name = 'a/b', description = 'd', execute = print", "a/b"),
        ("description = 'd', execute = print", "name"),
        ("name = 'a', description = 'd'", "execute"),
        ("name = 'a', description = 'd', execute = print, parameters = { x = { type = 'text' } }", "text"),
        ("name = 'a', description = 'd', execute = print, parameters = { x = 'string' }", "x"),
    ] {
        project.apply("broken", &["tools"], &format!("\nctx.tools.register({{ {fields} }})"));
        project.headless("go").fails(&["broken.lua:2", word]);
    }
}

#[test]
fn a_broken_manifest_gives_its_file_and_line() {
    let project = Project::new([]);
    for (yaml, words) in [
        ("- id: tools\n  disabled: false\n- id: [oops\n", &["cordis.patch.yml:"][..]),
        (
            "- id: tools\n- id: agent-lop\n  disabled: true\n",
            &["cordis.patch.yml:2", "agent-lop", "agent-loop"],
        ),
        ("- id: tools\n  disabeld: true\n", &["cordis.patch.yml:2", "disabeld", "disabled"]),
        ("- insert:\n    - { id: x, name: ./missing.lua }\n", &["cordis.patch.yml:2", "missing.lua"]),
    ] {
        project.patch(yaml);
        project.headless("go").fails(words);
    }
}

#[test]
fn a_missing_loop_is_a_message_and_not_a_hang() {
    let project = Project::new([]);
    project.patch("- { id: agent-loop, disabled: true }");
    project.headless("go").fails(&["agent-loop"]);
}

#[test]
fn safe_mode_starts_with_the_built_ins_only() {
    let project = project();
    project.plugin("spinner", "while true do end");
    project.plugin("agent-loop", "this is not Lua");
    project.patch("- this: [is not a patch");
    project.headless_with(&["--safe-mode"], "go").ok();
    assert_eq!(project.log().endings(), ["completed"]);
}

#[test]
fn waiting_where_lua_cannot_is_a_clear_error() {
    let project = Project::new([]);
    project.probe("sorter", &[], "\ntable.sort({ 2, 1 }, function(a, b) task.sleep(1) return a < b end)");
    project.headless("go").fails(&["sorter.lua:2", "wait"]);
}
