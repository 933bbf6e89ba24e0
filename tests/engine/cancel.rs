//! Stopping a turn at any point leaves a session that goes on.

use super::{dialogue, ping, project};
use crate::support::*;

fn three_calls() -> Reply {
    let sleep = json!({ "command": "echo run >> runs; sleep 60", "description": "Sleep" });
    ping().call("bash", sleep).call("ping", r#"{"n":2}"#)
}

#[test]
fn each_call_gets_one_result_after_a_cancel_or_a_crash_and_none_is_rerun() {
    for (signal, ending, outcomes) in [
        (libc::SIGINT, "aborted", ["ok", "ABORTED", "ABORTED_BEFORE_DISPATCH"]),
        (libc::SIGKILL, "interrupted", ["ok", "TOOL_OUTCOME_UNKNOWN", "TOOL_NOT_STARTED"]),
    ] {
        let project = project([three_calls(), say("resumed")], "");
        let dsh = project.spawn_headless("go");
        dsh.wait_until("the command runs", || {
            std::fs::read(project.path("runs")).is_ok_and(|it| !it.is_empty())
        });
        dsh.signal(signal);
        let _ = dsh.wait();

        assert_eq!(project.resume("carry on").answer(), "resumed");
        let log = project.log();
        assert_eq!(log.outcomes(), outcomes);
        assert_eq!(log.endings(), [ending, "completed"]);
        let results = project.model.last().results();
        assert!(results[0] == "pong" && results[1] != results[2], "{results:?}");
        assert_eq!((project.read("runs"), project.count("ping ran")), ("run\n".into(), 1));
    }
}

#[test]
fn a_reply_cancelled_before_any_text_leaves_no_empty_message() {
    for reply in [Reply::default(), think("Hmm"), think("Hmm").say(" \n"), call("ping", r#"{"n":"#)] {
        let streams = !reply.parts.is_empty();
        let project = project(
            [reply.stall(), say("resumed")],
            "ctx.on('agent/chunk', function() probe.note('chunk') end)",
        );
        let dsh = project.spawn_headless("go");
        dsh.wait_until("the reply begins", || {
            project.model.count() > 0 && (!streams || project.count("chunk") > 0)
        });
        dsh.interrupt();
        dsh.wait().exits(130);
        assert_eq!(project.resume("again").answer(), "resumed");
        assert_eq!(dialogue(&project, 1), ["user: go", "user: again"]);
        assert_eq!(project.count("ping ran"), 0);
    }
}

#[test]
fn streamed_text_survives_a_cancel() {
    let project = project(
        [say("Half an ans").stall(), say("resumed")],
        "ctx.on('agent/chunk', function(agent, chunk) if chunk.text == 'Half an ans' then agent:cancel() end end)",
    );
    project.headless("go").exits(1);
    assert_eq!(project.log().last("assistant/message")["interrupted"], true);
    project.resume("again").ok();
    assert_eq!(dialogue(&project, 1), ["user: go", "assistant: Half an ans", "user: again"]);
}

#[test]
fn a_cancel_clears_the_inbox_unless_told_to_keep_it() {
    for (keep, said) in
        [(false, &["user: afresh"][..]), (true, &["user: queued", "assistant: ok", "user: afresh"])]
    {
        let project = project(
            [call("stop", "{}"), say("ok"), say("ok")],
            &format!(
                "probe.tool(ctx, 'stop', function(_, call)
                  call.agent:followup('queued')
                  ctx.after(1, function()
                    probe.note(#call.agent:cancel({{ keep_inbox = {keep} }}))
                    call.agent:followup('afresh')
                  end)
                  task.sleep(600000)
                end)"
            ),
        );
        assert_eq!(project.headless("go").answer(), "ok");
        assert_eq!(project.notes(), [if keep { "0" } else { "1" }]);
        assert_eq!(dialogue(&project, project.model.count() - 1)[3..], *said);
        assert_eq!(
            project.log().all("turn/end")[0]["reason"],
            json!({ "kind": "aborted", "reason": { "kind": "user" } })
        );
    }
}

#[test]
fn a_cancel_reaches_every_place_where_a_turn_waits() {
    let hooks =
        ["system-prompt/assemble", "agent/pre-step", "agent/request", "llm/stream", "tools/pre-execute"];
    for hook in hooks.into_iter().chain(["tools/execute", "tools/post-execute", "agent/turn-stopping"]) {
        let project =
            project([ping(), say("done")], &format!("ctx.on('{hook}', function() probe.await('ever') end)"));
        let dsh = project.spawn_headless("go");
        dsh.wait_for_note(&project, "waiting ever");
        dsh.interrupt();
        assert_eq!(dsh.wait().exits(130).stderr, "");
        assert_eq!(project.log().endings(), ["aborted"], "{hook}");
    }
}

#[test]
fn a_cancelled_tool_cleans_up_and_cannot_swallow_the_cancel() {
    let project = project(
        [call("stubborn", "{}")],
        "probe.tool(ctx, 'stubborn', function()
          local _ <close> = setmetatable({}, { __close = function() probe.note('closed') end })
          pcall(probe.await, 'ever')
          task.shield(function() task.sleep(1) probe.note('cleaned up') end)
          while true do pcall(task.sleep, 1) end
        end)",
    );
    let dsh = project.spawn_headless("go");
    dsh.wait_for_note(&project, "waiting ever");
    dsh.interrupt();
    dsh.wait().exits(130);
    assert_eq!(project.notes(), ["waiting ever", "cleaned up", "closed"]);
    assert_eq!(project.log().endings(), ["aborted"]);
}

#[test]
fn a_log_cut_anywhere_resumes() {
    let original =
        project([think("é").say("é").call("ping", "{}").call("ping", r#"{"n":2}"#), say("done")], "");
    original.headless("go").ok();
    let path = original.log_path();
    let bytes = std::fs::read(&path).unwrap();
    let line_ends: Vec<_> = (1..=bytes.len()).filter(|end| bytes[end - 1] == b'\n').collect();
    let mut random = fastrand::Rng::with_seed(7);
    let anywhere: Vec<_> = (0..8).map(|_| random.usize(line_ends[0]..bytes.len())).collect();
    for cut in line_ends.iter().chain(&anywhere) {
        std::fs::write(&path, &bytes[..*cut]).unwrap();
        original.model.push([say("resumed")]);
        assert_eq!(original.resume("again").answer(), "resumed", "cut at byte {cut}");
        assert_eq!(original.log().endings().last(), Some(&"completed"));
    }
    assert_eq!(original.count("ping ran"), 2);
}
