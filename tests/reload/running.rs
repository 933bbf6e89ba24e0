//! No reload ends what is running: a tool, a stream, a turn, or what a row keeps.

use std::path::{Path, PathBuf};

use super::{save_word, start_with_word};
use crate::support::*;

fn save_loop(project: &Project, version: &str) -> PathBuf {
    let body = format!(
        "ctx.agents.drive(function(turn)
          for step in turn:steps() do
            probe.note('{version} asks')
            local reply = ctx.llm.ask(step)
            ctx.tools.run(step, reply.calls)
            probe.note('{version} ran')
            if #reply.calls == 0 and turn:may_stop() then return end
          end
        end)"
    );
    project.probe("agent-loop", &["agents", "llm", "tools"], &body)
}

#[test]
fn a_running_call_finishes_on_its_own_version_before_that_is_undone() {
    let slow = |project: &Project, version: &str| {
        let body = format!(
            "ctx.effect(function() return function() probe.note('{version} undone') end end)
            probe.tool(ctx, 'slow', function() probe.await('{version}') return '{version}' end)"
        );
        project.probe("slow", &["tools"], &body)
    };
    let mut live = Live::start(&[], |project| drop(slow(project, "old")));
    live.reply(call("slow", "{}"));
    live.dsh().wait_for_note(&live.project, "waiting old");
    live.change("changed slow", |project| slow(project, "new"));
    assert_eq!(live.project.count("old undone"), 0);
    live.change("old undone", |project| project.release("old"));
    assert_eq!(live.next_request().results(), ["old"]);
    live.project.release("new");
    assert_eq!(live.call("slow"), "new");
    live.finish();
}

#[test]
fn editing_the_loop_hands_the_turn_over_at_the_next_step() {
    let mut live = Live::start(&[], |project| {
        save_loop(project, "old");
        project.probe(
            "slow",
            &["tools"],
            "probe.tool(ctx, 'slow', function() probe.await('tool') return 'finished' end)",
        );
    });
    live.reply(call("slow", "{}"));
    live.dsh().wait_for_note(&live.project, "waiting tool");
    live.change("changed agent-loop", |project| save_loop(project, "new"));
    live.project.release("tool");
    assert_eq!(live.next_request().results(), ["finished"]);
    live.finish();
    assert_eq!(
        live.project.notes(),
        ["old asks", "waiting tool", "changed agent-loop", "old ran", "new asks", "new ran"]
    );

    let log = live.project.log();
    let marks: Vec<_> =
        log.types().into_iter().filter(|kind| ["step/start", "plugin/reloaded"].contains(kind)).collect();
    assert_eq!(marks, ["step/start", "plugin/reloaded", "step/start"]);
    assert_eq!(log.last("plugin/reloaded")["id"], "agent-loop");
}

#[test]
fn a_copy_takes_over_from_the_built_in_loop_and_hands_back_when_deleted() {
    let mut live = start_with_word("'word'");
    live.change("changed agent-loop", |project| save_loop(project, "copy"));
    live.call("word");
    live.change("changed agent-loop", |project| {
        std::fs::remove_file(project.dsh_home.join("plugins/agent-loop.lua")).unwrap()
    });
    live.call("word");
    live.finish();
    assert_eq!(live.project.count("copy asks"), 1);
}

#[test]
fn a_loop_edited_during_the_last_step_adds_no_step() {
    let mut live = Live::start(&[], |project| drop(save_loop(project, "old")));
    live.change("changed agent-loop", |project| save_loop(project, "new"));
    live.finish();
    assert_eq!(live.project.model.count(), 1);
}

#[test]
fn kept_state_crosses_versions_and_closes_once_nobody_claims_it() {
    let counter = |project: &Project, version: &str| {
        let body = format!(
            "local state = ctx.keep('state', function()
              probe.note('created')
              return {{ calls = 0, close = function() probe.note('closed') end }}
            end)
            probe.tool(ctx, 'word', function() state.calls = state.calls + 1 return '{version} ' .. state.calls end)"
        );
        project.probe("word", &["tools"], &body)
    };
    let mut live = Live::start(&[], |project| drop(counter(project, "old")));
    assert_eq!(live.call("word"), "old 1");
    live.project.probe("word", &[], "ctx.keep('state', error) error('a bad save')");
    live.dsh().wait_for_stderr("a bad save");
    live.change("changed word", |project| counter(project, "new"));
    assert_eq!(live.call("word"), "new 2");
    assert_eq!(live.project.count("closed"), 0);
    live.change("closed", |project| save_word(project, "'keeps nothing'"));
    live.finish();
    assert_eq!((live.project.count("created"), live.project.count("closed")), (1, 1));
}

/// Makes a checkout of the built-ins that the test may edit.
fn copy_built_ins(project: &Project) {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    std::fs::create_dir(project.root.join("checkout")).unwrap();
    let folders = ["lua-plugins", "presets", "profiles"].map(|folder| source.join(folder));
    Running::spawn(project.command("cp", &["-R"]).args(folders).arg("../checkout")).wait().ok();
}

/// Touches each built-in that is running, one after another.
#[track_caller]
fn reload_every_built_in(live: &Live) {
    let rows: Vec<_> =
        live.project.notes().iter().filter_map(|note| note.strip_prefix("row ").map(String::from)).collect();
    assert!(rows.len() > 10, "{rows:?}");
    for row in rows {
        let (id, file) = row.split_once(' ').unwrap();
        // Appended: a reload that is under way must not find the file empty.
        live.change(&format!("changed {id}"), |_| {
            let mut source = std::fs::File::options().append(true).open(file).unwrap();
            std::io::Write::write_all(&mut source, b"-- edited\n").unwrap();
        });
    }
}

#[test]
fn every_built_in_can_be_edited_under_a_stream_and_under_a_command() {
    let mut live = Live::start(&["--checkout", "../checkout"], |project| {
        copy_built_ins(project);
        project.probe(
            "census",
            &[],
            "ctx.on('agent/created', function()
              for _, row in ipairs(require('dsh.app').rows()) do
                if row.state == 'active' and row.file:find('/checkout/') then probe.note('row', row.id, row.file) end
              end
            end)",
        );
    });
    let gate = Gate::new();
    let command = "touch started; until [ -e finish ]; do sleep 0.01; done; echo survived";
    live.reply(
        say("Before ")
            .wait(&gate)
            .say("and after.")
            .call("bash", json!({ "command": command, "description": "Wait" })),
    );
    gate.reached();
    reload_every_built_in(&live);
    gate.open();
    live.dsh().wait_until("the command starts", || live.project.exists("started"));
    reload_every_built_in(&live);
    live.project.write("finish", "");

    let request = live.next_request();
    assert_eq!(request.texts("assistant"), ["Before and after."]);
    assert_eq!(request.last_result().trim(), "survived");
    assert_eq!(request.connection, live.project.model.request(0).connection);
    assert_eq!(request.texts("user"), live.project.model.request(0).texts("user"));
    assert_eq!(request.body["tools"], live.project.model.request(0).body["tools"]);
    assert_eq!(live.finish(), "");
}
