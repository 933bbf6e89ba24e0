//! The Creator preset, and switching presets.

use crate::support::*;

const CREATOR: &[&str] = &["--preset", "cordis"];

/// The example in the skill that the model is taught from.
fn word_count() -> &'static str {
    include_str!("../presets/cordis/skill.md").split("```").nth(1).unwrap().strip_prefix("lua\n").unwrap()
}

fn mount(code: &str) -> Reply {
    call("cordis_mount", json!({ "name": "words", "code": code }))
}

fn count() -> Reply {
    call("word_count", json!({ "text": "one two three" }))
}

#[test]
fn a_session_writes_mounts_uses_and_saves_a_tool_that_a_new_session_has() {
    let save = call("cordis_save", json!({ "name": "words" }));
    let learn = call("skill", json!({ "name": "dsh-plugins" }));
    let project =
        Project::new([learn, mount(word_count()), count(), save, count(), say("done"), count(), say("done")]);
    project.will_answer(json!(["allowed-once", "allowed-once"]));
    project.headless_with(CREATOR, "make a tool").answer();

    assert_eq!(project.asked()[0]["detail"], word_count());
    assert_has(project.asked()[1]["detail"].as_str().unwrap(), "+    ctx.tools.register({");
    assert_eq!(project.log().outcomes(), ["ok"; 5]);
    project.headless("use it").answer();
    assert_eq!(project.model.last().last_result(), "3");
    assert!(!project.model.last().tool_names().contains(&"cordis_mount"));
}

#[test]
fn nothing_is_mounted_without_approval() {
    let project =
        Project::new([mount("io.open('marker', 'w') return { apply = function() end }"), say("done")]);
    project.headless_with(CREATOR, "go").answer();
    assert_eq!(project.log().outcomes(), ["APPROVAL_DENIED"]);
    assert!(!project.exists("marker"));
}

#[test]
fn a_failed_mount_changes_nothing_and_an_unmount_takes_all_away() {
    let project = Project::new([
        mount(word_count()),
        mount("return {\n  apply = = }"),
        mount(
            "return { inject = { 'tools' }, apply = function(ctx)\n ctx.tools.restrict({ allow = {} }) error('late') end }",
        ),
        mount("return { inject = { 'tols' }, apply = function() end }"),
        count(),
        call("cordis_unmount", json!({ "name": "words" })),
        say("done"),
    ]);
    project.headless_with(&[CREATOR, &["--permission-mode", "danger-full-access"]].concat(), "go").answer();

    let results = project.model.last().results();
    assert_has(&results[1], "words.lua:2:");
    assert_has(&results[2], "words.lua:2: late");
    assert_has(&results[3], "tols");
    assert_eq!(results[4], "3");
    assert!(!project.model.last().tool_names().contains(&"word_count"));
}

#[test]
fn a_saved_preset_can_be_picked_and_a_broken_one_is_not_kept() {
    let save = |name, patch| {
        call("cordis_save", json!({ "kind": "preset", "name": name, "patch": patch, "plugins": ["words"] }))
    };
    let replies = [
        mount(word_count()),
        save("bad", "- { id: tool-bsh }"),
        save("counter", "- { id: tool-bash, disabled: true }"),
    ];
    let project = Project::new(replies.into_iter().chain([say("done"), say("one"), say("two")]));
    project.headless_with(&[CREATOR, &["--permission-mode", "danger-full-access"]].concat(), "go").answer();
    assert_has(&project.model.last().results()[1], "tool-bash");
    assert!(!project.dsh_home.join(".agent-presets/bad").exists());

    project.commands(&["hello", "/preset counter", "again"]).ok();
    let (before, after) = (project.model.request(4), project.model.request(5));
    assert!(before.tool_names().contains(&"bash") && !before.tool_names().contains(&"word_count"));
    assert!(!after.tool_names().contains(&"bash") && after.tool_names().contains(&"word_count"));
    assert_eq!(after.texts("assistant"), ["one"]);
}

#[test]
fn the_model_can_read_the_harness() {
    let views = [
        ("rows", "", "creator-tools: active"),
        ("services", "", "tools: row tools"),
        ("tools", "", "bash: row tool-bash"),
        ("config", "", "creator-persona"),
        ("api", "", "dsh.process"),
        ("api", "events", "tools/pre-execute"),
        ("source", "agent-loop", "turn:may_stop()"),
    ];
    let calls =
        views.iter().map(|(what, name, _)| call("cordis_inspect", json!({ "what": what, "name": name })));
    let project = Project::new(calls.chain([say("done")]));
    project.headless_with(CREATOR, "go").answer();
    for ((.., expected), result) in views.iter().zip(project.model.last().results()) {
        assert_has(&result, expected);
    }
}

#[test]
fn a_save_that_would_not_start_is_taken_back() {
    let needs_an_agent = "return { apply = function(ctx) local _ = ctx.get('agent').cwd end }";
    let preset = |key| {
        let patch = format!("- {{ id: system-prompt, config: {{ {key}: Be brief. }} }}");
        call("cordis_save", json!({ "kind": "preset", "name": "mine", "patch": patch }))
    };
    let project = Project::new([
        mount(needs_an_agent),
        call("cordis_save", json!({ "name": "words" })),
        preset("persnoa"),
        preset("persona"),
        preset("presona"),
        say("done"),
        say("started"),
    ]);
    let output =
        project.headless_with(&[CREATOR, &["--permission-mode", "danger-full-access"]].concat(), "go");
    assert_lacks(&output.ok().stderr, "unknown preset");
    assert_eq!(project.log().outcomes(), ["ok", "INVALID_PLUGIN", "INVALID_PRESET", "ok", "INVALID_PRESET"]);
    assert_eq!(project.headless_with(&["--preset", "mine"], "go").answer(), "started");
    assert_has(&project.model.last().system(), "Be brief.");
}
