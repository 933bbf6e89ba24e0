//! A preset is a last patch, for one agent.

use super::project;
use crate::support::*;

/// Writes the preset `mine`, which drops `bash`, changes the persona and adds a tool.
fn write_preset(project: &Project) {
    let folder = project.dsh_home.join(".agent-presets/mine");
    project.install_probe();
    project.write(folder.join("preset.yml"), "name: Mine\ndescription: For a test.\n");
    project.write(
        folder.join("cordis.patch.yml"),
        "- { id: tool-bash, disabled: true }
- { id: system-prompt, config: { persona: You review code. } }
- insert: [{ id: verdict, name: ./verdict.lua }]",
    );
    project.write(
        folder.join("verdict.lua"),
        "local probe = require('probe')
        return { inject = { 'tools' }, apply = function(ctx)
          probe.tool(ctx, 'verdict', function() return 'fine' end)
          ctx.on('agent/pre-step', function(step, next) probe.note(step.agent.preset) return next() end)
        end }",
    );
}

/// Whether a request was shaped by the preset `mine`; it must be so wholly or not at all.
#[track_caller]
fn is_mine(request: &Request) -> bool {
    let tools = request.tool_names();
    let signs =
        [tools.contains(&"verdict"), !tools.contains(&"bash"), request.system().contains("You review code.")];
    assert!(signs == [true; 3] || signs == [false; 3], "{signs:?}");
    assert!(tools.contains(&"read"), "{tools:?}");
    signs[0]
}

#[test]
fn the_standard_preset_is_the_default_and_an_unknown_one_is_refused() {
    let project = project();
    project.headless_with(&["--preset", "standrad"], "go").fails(&["standrad", "standard"]);
    project.headless("go").ok();
    assert_eq!(project.log().header["agentPreset"], "standard");
    for tool in ["bash", "edit", "glob", "grep", "read", "write"] {
        project.model.last().tool(tool);
    }
}

#[test]
fn a_session_keeps_the_preset_that_it_was_started_with() {
    let project = project();
    write_preset(&project);
    project.headless_with(&["--preset", "mine"], "go").ok();
    project.resume("more").ok();
    project.headless("another").ok();
    project.settings("agent-presets: { default: mine }");
    project.headless("by default").ok();
    assert_eq!(project.model.requests().iter().map(is_mine).collect::<Vec<_>>(), [true, true, false, true]);
}

#[test]
fn agents_in_one_process_run_different_presets() {
    let project = Project::new([
        call("review", "{}"),
        call("verdict", "{}"),
        say("reviewed"),
        call("verdict", "{}"),
        say("done"),
    ]);
    write_preset(&project);
    project.probe(
        "review",
        &["tools", "agents"],
        "probe.tool(ctx, 'review', function()
          local reviewer = ctx.agents.create({ preset = 'mine' })
          reviewer:followup('Review this.')
          reviewer:idle()
        end)",
    );
    assert_eq!(project.headless("go").answer(), "done");
    let requests = project.model.requests();
    assert_eq!(requests.iter().map(is_mine).collect::<Vec<_>>(), [false, true, true, false, false]);
    assert_eq!(requests[2].last_result(), "fine");
    assert_has(&requests[4].last_result(), "no tool");
    assert_eq!(project.notes(), ["mine", "mine"]);
}

#[test]
fn no_agent_runs_with_part_of_its_preset_broken() {
    let project = Project::new([]);
    write_preset(&project);
    project.write(project.dsh_home.join(".agent-presets/mine/verdict.lua"), "\nerror('broken')");
    project.headless_with(&["--preset", "mine"], "go").fails(&["mine", "verdict.lua:2"]);
}

#[test]
fn edits_to_a_preset_reach_its_running_agent() {
    let mut live = Live::start(&["--preset", "mine"], write_preset);
    let folder = live.project.dsh_home.join(".agent-presets/mine");
    let (plugin, patch) = (folder.join("verdict.lua"), folder.join("cordis.patch.yml"));
    live.change("changed verdict", |project| {
        project.write(&plugin, project.read(&plugin).replace("fine", "poor"))
    });
    assert_eq!(live.call("verdict"), "poor");

    live.project.write(&patch, "- id: tools\n- id: [broken\n");
    live.dsh().wait_for_stderr("mine/cordis.patch.yml:");
    assert_eq!(live.call("verdict"), "poor");
    assert!(is_mine(&live.next_request()));

    live.change("removed verdict", |project| project.write(&patch, "[]"));
    assert_has(&live.call("verdict"), "no tool");
    assert!(!is_mine(&live.next_request()));
    live.finish();
}

#[test]
fn a_preset_that_no_agent_uses_can_be_removed() {
    let project = project();
    write_preset(&project);
    let body = "local app = require('dsh.app')
        ctx.scope({ preset = 'mine' }):close()
        assert(require('dsh.fs').remove(app.home .. '/.agent-presets/mine', { recursive = true }))
        app.reload()
        return (require('dsh.tables').find(app.rows(), 'preset', 'mine'))";
    project.script(&[], body);
    let output = project.run(&["try"]);
    assert_eq!((output.answer(), &*output.stderr), ("nil", ""));
}

#[test]
fn a_preset_that_lacks_its_manifest_is_not_passed_over() {
    let project = Project::new([]);
    for name in ["mine", "standard"] {
        project.write(project.dsh_home.join(format!(".agent-presets/{name}/cordis.patch.yml")), "[]");
        let missing = format!("{name}/preset.yml is missing");
        project.headless_with(&["--preset", name], "go").fails(&[missing.as_str()]);
    }
}
