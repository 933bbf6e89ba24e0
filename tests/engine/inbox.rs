//! Follow up, steer and inject: where each kind of input lands.

use super::{dialogue, project};
use crate::support::*;

#[test]
fn steering_and_injection_join_the_next_step_and_follow_ups_get_a_turn_each() {
    let project = project(
        [call("send", "{}"), say("one"), say("two"), say("three")],
        "probe.tool(ctx, 'send', function(_, call)
          call.agent:followup('later')
          call.agent:steer('steered')
          call.agent:followup({ { type = 'text', text = 'last' } })
          call.agent:inject('injected')
          return 'sent'
        end)
        ctx.on('agent/status', function(_, status) probe.note(status) end)",
    );
    assert_eq!(project.headless("go").answer(), "three");
    assert_eq!(
        dialogue(&project, 3)[2..],
        [
            "tool: sent",
            "user: steered",
            "user: injected",
            "assistant: one",
            "user: later",
            "assistant: two",
            "user: last"
        ]
    );
    assert_eq!(project.log().endings(), ["completed"; 3]);
    assert_eq!(project.notes(), ["running", "idle"]);
}

#[test]
fn steering_during_a_plain_answer_adds_a_step() {
    let project = project(
        [say("first"), say("second")],
        "local undo
        undo = ctx.on('agent/chunk', function(agent) undo() agent:steer('also this') end)",
    );
    assert_eq!(project.headless("go").answer(), "second");
    assert_eq!(dialogue(&project, 1), ["user: go", "assistant: first", "user: also this"]);
    assert_eq!(project.log().endings(), ["completed"]);
}

#[test]
fn injection_does_not_wake_an_agent_but_steering_does() {
    let project = project(
        [call("other", "{}"), say("woken"), say("done")],
        "probe.tool(ctx, 'other', function()
          local agent = ctx.agents.create({})
          agent:inject('background')
          task.sleep(20)
          probe.note(agent.status, #agent.session:messages())
          agent:steer('wake up')
          agent:idle()
          return 'ok'
        end)",
    );
    assert_eq!(project.headless("go").answer(), "done");
    assert_eq!(project.notes(), ["idle 0"]);
    let mut said = project.model.request(1).said();
    said.retain(|text| text == "background" || text == "wake up");
    assert_eq!(said, ["background", "wake up"]);
}

#[test]
fn input_is_logged_before_it_is_claimed_and_keeps_its_source() {
    let project =
        project([say("done")], "ctx.on('agent/session-start', function(agent) agent:inject('a note') end)");
    project.headless("go").ok();
    let log = project.log();
    let inserted = log.all("agent/inbox/spliced").into_iter().flat_map(|data| items(&data["inserted"]));
    let sources: Vec<_> = inserted
        .inspect(|message| assert!(log.all("user/message").contains(message), "{message} never entered"))
        .map(|message| (text_of(&message["content"]), text_of(&message["source"]["kind"])))
        .collect();
    assert_eq!(sources, [("a note".into(), "plugin".into()), ("go".into(), "user".into())]);
}

#[test]
fn input_that_no_provider_would_accept_never_reaches_one() {
    let project = project(
        [call("send", "{}"), say("done")],
        "probe.tool(ctx, 'send', function(_, call)
          for _, input in ipairs({ '', ' ', {}, { { type = 'text' } }, { { type = 'tool-result', toolCallId = 'x', content = {} } }, 7 }) do
            pcall(call.agent.inject, call.agent, input)
          end
          return 'sent'
        end)",
    );
    assert_eq!(project.headless("go").answer(), "done");
    assert_eq!(dialogue(&project, 1).last().unwrap(), "tool: sent");
}
