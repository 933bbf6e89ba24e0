//! What a row receives as its config, and saves to `settings.yaml`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

const SET: &str = r#"return ctx.settings.set({ "try", words[1] }, words[2])"#;

#[test]
fn variables_take_their_fallbacks_type_and_leave_the_key_out_when_unset() {
    let mut project = Project::new([]);
    project.script(&[], r#"return require("dsh.json").encode(config)"#);
    project.patch("- id: try\n  config: {text: !env N, number: !env [N, 1], on: !env [ON, false], own: 1, gone: !env NO}");
    project.settings("try: {own: !env NO, file: !env IN_FILE, fallback: !env [NO, x]}");
    project.write(project.dsh_home.join(".env"), "IN_FILE=f\nN=9");
    project.set_env("N", "2");
    project.set_env("ON", "1");
    let expected = json!({"text": "2", "number": 2, "on": true, "own": 1, "file": "f", "fallback": "x"});
    assert_eq!(project.run(&["try"]).ok().json(), [expected]);
}

#[test]
fn a_variable_can_disable_a_row_or_its_group() {
    let mut project = Project::new([]);
    project.write(
        project.dsh_home.join("a.lua"),
        r#"return { apply = function(ctx) ctx.provide("a", {}) end }"#,
    );
    project.patch("- insert: [{id: g, group: true, disabled: !env OFF, config: [{name: ./a.lua}]}]");
    project.script(&[], r#"return ctx.get("a") ~= nil"#);
    for (value, present) in
        [("", "true"), ("0", "true"), ("false", "true"), ("1", "false"), ("true", "false")]
    {
        project.set_env("OFF", value);
        assert_eq!(project.run(&["try"]).answer(), present, "OFF={value}");
    }
}

#[test]
fn an_isolated_service_is_seen_only_in_its_group() {
    let project = Project::new([]);
    let provider = r#"return { apply = function(ctx, config) ctx.provide("a", config) end }"#;
    let consumer = r#"return { inject = { "a" }, apply = function(ctx) ctx.provide(ctx.id, ctx.a) end }"#;
    project.write(project.dsh_home.join("a.lua"), provider);
    project.write(project.dsh_home.join("b.lua"), consumer);
    project.patch(
        "- insert:\n  - {id: outer, name: ./a.lua, config: {by: outer}}\n  - {id: outside, name: ./b.lua}\n  \
         - id: g\n    group: true\n    isolate: {a: true}\n    config:\n    \
         - {id: inner, name: ./a.lua, config: {by: inner}}\n    - {id: inside, name: ./b.lua}",
    );
    project.script(&["inside", "outside"], "return ctx.inside.by, ctx.outside.by");
    assert_eq!(project.run(&["try"]).answer(), "inner|outer");
}

#[test]
fn a_misspelt_key_is_reported_at_its_line() {
    let project = Project::new([]);
    project.settings("agent-loop:\n\n  maxParalelToolCalls: 2\n");
    project.headless("hi").fails(&["settings.yaml:3:", "did you mean \"maxParallelToolCalls\"?"]);
}

#[test]
fn a_save_applies_before_it_returns() {
    let project = Project::new([]);
    project.apply("other", &[], r#"ctx.provide("other", config)"#);
    project.script(
        &["settings"],
        r#"assert(ctx.settings.set({ "other", "a", "b" }, 2)) return ctx.get("other").a.b"#,
    );
    assert_eq!(project.run(&["try"]).answer(), "2");
}

#[test]
fn saves_from_several_instances_keep_each_other_the_comments_the_link_and_the_mode() {
    let project = Project::new([]);
    project.script(&["settings"], SET);
    let original = "# mine\ntry:\n  kept: 1 # why\n";
    let target = project.write(project.home.join("dotfiles/dsh.yaml"), original);
    fs::set_permissions(&target, Permissions::from_mode(0o640)).unwrap();
    let link = project.dsh_home.join("settings.yaml");
    symlink(&target, &link).unwrap();

    let keys = ["a", "b", "c", "d"];
    for dsh in keys.map(|key| project.spawn(&["try", key, "x"])) {
        assert_eq!(dsh.wait().answer(), "true|nil");
    }
    let saved = project.read(&target);
    let mut added: Vec<_> = saved.strip_prefix(original).expect(&saved).lines().collect();
    added.sort();
    assert_eq!(added, keys.map(|key| format!("  {key}: x")));
    assert!(link.is_symlink());
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(target.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn a_read_only_file_is_left_alone() {
    let project = Project::new([]);
    project.script(&["settings"], SET);
    let path = project.settings("try: {}\n");
    fs::set_permissions(&path, Permissions::from_mode(0o444)).unwrap();
    assert_has(project.run(&["try", "a", "x"]).answer(), "settings.yaml: is read-only");
    assert_eq!(project.read(path), "try: {}\n");
}

#[test]
fn a_file_broken_since_start_up_is_not_overwritten() {
    let project = Project::new([]);
    let break_it = r#"require("dsh.fs").write(ctx.settings.path, "try: [half\n")"#;
    project.script(&["settings"], &format!("{break_it} {SET}"));
    assert_has(project.run(&["try", "a", "x"]).answer(), "invalid YAML");
    assert_eq!(project.read(project.dsh_home.join("settings.yaml")), "try: [half\n");
}

#[test]
fn a_preset_runs_only_the_rows_that_it_changes() {
    let project = Project::new([]);
    project.patch(
        "- {id: hot-reload, disabled: true}\n- insert: [{id: g, group: true, config: [{name: ./a.lua}]}]",
    );
    project.write(
        project.dsh_home.join("a.lua"),
        r#"return { apply = function(ctx) ctx.provide("a", {}) end }"#,
    );
    project.write(project.dsh_home.join(".agent-presets/mine/preset.yml"), "name: Mine");
    project.write(project.dsh_home.join(".agent-presets/mine/cordis.patch.yml"), "- {id: g, disabled: true}");
    // The new drop-in is in the preset's composition and not yet in the profile's.
    project.script(
        &[],
        r#"local late = 'return { apply = function(ctx) ctx.provide("late", {}) end }'
           require("dsh.fs").write(require("dsh.app").home .. "/plugins/late.lua", late)
           local scope = ctx.scope({ preset = "mine" }).ctx
           return select(2, scope.call(function() return scope.get("a"), scope.get("late") end))"#,
    );
    assert_eq!(project.run(&["try"]).answer(), "nil|nil");
}
