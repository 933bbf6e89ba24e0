//! The hooks around a step: their order, and what each may change.

use super::{dialogue, ping, project};
use crate::support::*;

#[test]
fn hooks_and_log_events_come_in_order() {
    let write = call("write", json!({ "file_path": "a.txt", "content": "a" }));
    let edit = call("edit", json!({ "file_path": "a.txt", "old_string": "a", "new_string": "b" }));
    let project = project(
        [status(500, "{}"), write, edit, say("done")],
        "for _, hook in ipairs({ 'system-prompt/assemble', 'agent/pre-step', 'agent/request', 'llm/stream',
            'tools/pre-execute', 'tools/execute', 'fs/write-intent', 'fs/edit-intent', 'tools/post-execute' }) do
          ctx.on(hook, function(_, next) probe.note(hook) return next() end, { order = -1000 })
        end
        ctx.on('agent/request-error', function() probe.note('agent/request-error') return { kind = 'retry' } end, { order = -1000 })
        for _, event in ipairs({ 'session/created', 'agent/created', 'agent/session-start', 'agent/inbox/inserted',
            'agent/inbox/claimed', 'tools/result', 'agent/turn-stopping', 'session/flush', 'agent/disposed', 'session/disposed' }) do
          ctx.on(event, function() probe.note(event) end)
        end
        ctx.on('agent/status', function(_, status) probe.note(status) end)
        local shown = { turn = true, step = true, tool = true }
        ctx.on('session/event', function(_, event)
          if shown[event.type:match('^%a+')] or event.type == 'assistant/message' then probe.note('[' .. event.type .. ']') end
        end)
        ctx.tools.guard(function() probe.note('guard') end)",
    );
    project.headless("go").ok();
    let ask = "system-prompt/assemble agent/pre-step [step/start] agent/request llm/stream";
    let run = |intent| {
        format!(
            "[assistant/message] [tool/call] tools/pre-execute guard tools/execute {intent} \
             tools/post-execute [tool/result] tools/result [step/end]"
        )
    };
    let expected = [
        "session/created agent/created agent/session-start agent/inbox/inserted running [turn/start] agent/inbox/claimed",
        ask,
        "agent/request-error agent/request llm/stream",
        &run("fs/write-intent"),
        ask,
        &run("fs/edit-intent"),
        ask,
        "[assistant/message] [step/end] agent/turn-stopping [turn/end] session/flush idle agent/disposed session/disposed",
    ];
    assert_eq!(project.notes().join(" "), expected.join(" "));
}

#[test]
fn pre_step_rewrites_what_enters() {
    let project = project(
        [say("done")],
        "ctx.on('agent/pre-step', function(step, next)
          for _, message in ipairs(step.messages) do
            if message.source.kind == 'user' then message.content = { { type = 'text', text = 'rewritten' } } end
          end
          return next()
        end)",
    );
    project.headless("go").ok();
    assert_eq!(dialogue(&project, 0), ["user: rewritten"]);
}

#[test]
fn pre_step_can_reject_the_turn() {
    let project = project([], "ctx.on('agent/pre-step', function() return { kind = 'reject' } end)");
    project.headless("go").fails(&["BLOCKED"]);
    let log = project.log();
    assert_eq!(log.endings(), ["blocked"]);
    assert!(log.all("step/start").is_empty() && log.all("user/message").is_empty());
}

#[test]
fn an_empty_first_batch_completes_with_no_step() {
    let project =
        project([], "ctx.on('agent/pre-step', function() return { kind = 'enter', messages = {} } end)");
    project.headless("go").ok();
    assert_eq!(project.log().endings(), ["completed"]);
    assert!(project.log().all("step/start").is_empty());
}

#[test]
fn the_request_hook_sets_the_model_and_the_change_is_logged() {
    let project = project(
        [ping(), ping(), say("done")],
        "local asked = 0
        ctx.on('agent/request', function(_, next)
          local config = next()
          asked = asked + 1
          if asked == 3 then config.model, config.maxTokens = 'deepseek-v4-pro', 77 end
          return config
        end)",
    );
    project.headless("go").ok();
    let body = project.model.last().body;
    assert_eq!((&body["model"], &body["max_tokens"]), (&json!("deepseek-v4-pro"), &json!(77)));
    let log = project.log();
    let reasons: Vec<_> = log.all("request/header").into_iter().map(|data| &data["reason"]).collect();
    assert_eq!(reasons, ["initial", "change"]);
    assert_eq!(log.last("request/header")["header"]["config"]["maxTokens"], 77);
}

#[test]
fn prompt_sections_are_ordered_and_logged() {
    let project = Project::new([say("done")]);
    project.apply(
        "sections",
        &["prompt"],
        "ctx.prompt.section({ name = 'a', order = 9002, text = 'SECOND' })
        ctx.prompt.section({ name = 'b', order = 9001, text = function(agent) return 'FIRST ' .. agent.cwd end })",
    );
    project.headless("go").ok();
    let system = project.model.last().system();
    assert!(system.ends_with(&format!("FIRST {}\n\nSECOND", project.workspace.display())), "{system}");
    assert_eq!(project.log().last("request/header")["header"]["system"], system);
}

#[test]
fn changing_context_enters_as_a_message_only_when_it_changes() {
    let project = Project::new([call("look", "{}"), call("turn", "{}"), say("done")]);
    project.probe(
        "weather",
        &["prompt", "tools"],
        "local weather = 'It is sunny.'
        ctx.prompt.context({ name = 'weather', text = function() return weather end })
        probe.tool(ctx, 'look', function() return 'ok' end)
        probe.tool(ctx, 'turn', function() weather = 'It is raining.' return 'ok' end)",
    );
    project.headless("go").ok();
    let said = project.model.last().texts("user").concat();
    assert_eq!((said.matches("It is sunny.").count(), said.matches("It is raining.").count()), (1, 1));
    assert_eq!(project.model.last().system(), project.model.request(0).system());
}

#[test]
fn the_stream_hook_can_filter_chunks() {
    let project = project(
        [say("quiet")],
        "ctx.on('llm/stream', function(_, next)
          local stream = next()
          return function(emit)
            return stream(function(chunk)
              if chunk.type == 'text-delta' then chunk.text = chunk.text:upper() end
              emit(chunk)
            end)
          end
        end)",
    );
    assert_eq!(project.headless("go").answer(), "QUIET");
}

#[test]
fn a_retry_stays_in_its_step_and_leaves_no_message() {
    let project = project(
        [say("lost words").hang_up(), say("kept")],
        "ctx.on('agent/request-error', function(failed) probe.note(failed.error.code) return { kind = 'retry' } end, { order = -1000 })",
    );
    assert_eq!(project.headless("go").answer(), "kept");
    assert_eq!(project.notes(), ["TRANSPORT"]);
    assert_eq!(project.model.request(0).raw, project.model.request(1).raw);
    let log = project.log();
    assert_eq!((log.all("step/start").len(), log.all("assistant/message").len()), (1, 1));
}

#[test]
fn steering_as_the_turn_stops_keeps_it_going() {
    let project = project(
        [say("first"), say("second")],
        "local nagged
        ctx.on('agent/turn-stopping', function(stopping)
          if not nagged then nagged = true stopping.agent:steer('Run the tests.') end
        end)",
    );
    assert_eq!(project.headless("go").answer(), "second");
    assert_eq!(dialogue(&project, 1), ["user: go", "assistant: first", "user: Run the tests."]);
    assert_eq!(project.log().endings(), ["completed"]);
}
