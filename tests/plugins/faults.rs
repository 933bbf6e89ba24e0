//! Broken files at start-up: one clear message, no request, and a way back in.

use super::project;
use crate::support::*;

#[test]
fn a_broken_plugin_gives_its_file_and_line() {
    let project = Project::new([]);
    for (source, words) in [
        ("return {\n  apply = function(ctx)\n    local x = = 1\n  end,\n}", &["broken.lua:3"][..]),
        ("return {\n\u{a0} apply = print }", &["broken.lua:2", "no-break space"]),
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
        ("name = 'a', description = 'd', execute = print, params = {}", "`parameters`"),
        (
            "name = 'a', description = 'd', execute = print, output = { schema = { n = { type = 'string' } } }",
            "properties",
        ),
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

#[test]
fn a_listener_with_no_usable_result_is_named_and_skipped() {
    for event in [
        "system-prompt/assemble",
        "agent/pre-step",
        "agent/request",
        "llm/stream",
        "sandbox/access",
        "tools/post-execute",
    ] {
        for result in ["", "true", "{ kind = 'enter', messages = { 'hi' } }"] {
            let project = Project::new([call("read", json!({ "file_path": "AGENTS.md" })), say("done")]);
            project.write("AGENTS.md", "Use tabs.");
            project.apply("careless", &[], &format!("\nctx.on('{event}', function() return {result} end)"));
            let output = project.headless("go");
            assert_eq!(output.answer(), "done");
            assert_has(&output.stderr, "careless.lua:2: this listener must return next()");
            assert!(output.stderr.lines().all(|line| line.starts_with("[careless]")), "{}", output.stderr);
            assert_has(&project.model.request(0).texts("user").join("\n"), "Use tabs.");
            assert_has(&project.model.last().last_result(), "1: Use tabs.");
        }
    }
}

#[test]
fn a_restriction_that_would_hide_nothing_is_refused() {
    let project = Project::new([]);
    for limit in ["{ 'bash' }", "{ deny = 'bash' }", "{ denied = { 'bash' } }"] {
        project.apply("broken", &["tools"], &format!("\nctx.tools.restrict({limit})"));
        project.headless("go").fails(&["broken.lua:2", "lists of names"]);
    }
}

#[test]
fn tools_written_in_other_common_ways_do_what_they_say() {
    let project = Project::new([
        call("nested", json!({ "box": {} }))
            .call("nested", json!({}))
            .call("refuses", json!({}))
            .call("checked", json!({}))
            .call("sparse", json!({})),
        say("done"),
    ]);
    let body = "
        ctx.tools.register({ name = 'nested', description = 'd', execute = function() return 1 end,
          parameters = { box = { type = 'object', properties = { a = { type = 'string' } }, required = { 'a' } } },
          output = { render = function() return { type = 'text', text = 'one block' } end } })
        ctx.tools.register({ name = 'refuses', description = 'd', execute = function() return false, 'why' end })
        ctx.tools.register({ name = 'sparse', description = 'd', execute = function() return { 'a', [5] = 'b', n = 2 } end })
        ctx.tools.register({ name = 'checked', description = 'd', execute = function() return {} end,
          output = { schema = { type = 'object', properties = { n = { type = 'integer', required = true } } } } })";
    project.apply("mine", &["tools"], body);
    project.headless("go").answer();
    let results = project.model.last().results();
    assert_has(&results[0], r#""box.a" is required"#);
    assert_eq!(results[1..3], ["one block", "Error: why"]);
    assert_has(&results[3], r#""n" is required"#);
    assert_eq!(results[4], r#"{"1":"a","5":"b","n":2}"#);
}

#[test]
fn with_any_one_row_disabled_the_rest_works_or_names_what_is_missing() {
    let project = Project::with(|_| say("done"));
    let rows = project.run(&["--profile", "headless", "--dump-config"]).ok().stdout.clone();
    let ids: Vec<_> = rows.lines().filter_map(|line| line.strip_prefix("- id: ")).collect();
    assert!(ids.contains(&"agent-loop"), "{rows}");
    for id in ids {
        project.patch(format!("- {{ id: {id}, disabled: true }}"));
        let output = project.headless("go");
        let missing = if id == "llm-deepseek" { "deepseek-official" } else { id };
        let works = output.code == 0 && output.stdout == "done\n";
        assert!(works || output.code == 1 && output.stderr.contains(missing), "{id}: {}", output.stderr);
        assert!(!output.stderr.contains("attempt to"), "{id}: {}", output.stderr);
    }
}
