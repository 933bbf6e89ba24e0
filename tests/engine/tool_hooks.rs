//! The guarded pipeline that each tool call goes through.

use super::{dialogue, ping, project};
use crate::support::*;

/// Calls `ping` under the hooks of `body`. Gives the result that the model saw, and whether the tool ran.
#[track_caller]
fn ping_under(body: &str) -> (String, bool) {
    let project = project([ping(), say("done")], body);
    assert_eq!(project.headless("go").answer(), "done");
    project.log();
    (project.model.last().last_result(), project.count("ping ran") == 1)
}

#[track_caller]
fn assert_denied(body: &str, reason: &str) {
    let (result, ran) = ping_under(body);
    assert_has(&result, reason);
    assert!(!ran, "the tool ran under {body}");
}

#[test]
fn a_denial_stops_the_call_and_gives_its_reason() {
    assert_denied(
        "ctx.on('tools/pre-execute', function() return { kind = 'deny', reason = 'not today' } end)",
        "not today",
    );
}

#[test]
fn a_guard_overrules_an_allow() {
    assert_denied(
        "ctx.on('tools/pre-execute', function() return { kind = 'allow' } end)
        ctx.tools.guard(function(call) return call.name .. ' is off limits' end)",
        "ping is off limits",
    );
}

#[test]
fn a_check_that_fails_denies() {
    assert_denied("ctx.tools.guard(function() error('tripped') end)", "subject");
    assert_denied("ctx.on('tools/pre-execute', function() error('tripped') end)", "subject");
    assert_denied("ctx.on('tools/pre-execute', function() return { kind = 'denny' } end)", "subject");
}

#[test]
fn the_execute_hook_can_stand_in_for_the_tool() {
    let cached =
        "ctx.on('tools/execute', function() return { content = { { type = 'text', text = 'cached' } } } end)";
    assert_eq!(ping_under(cached), ("cached".into(), false));
}

#[test]
fn the_post_hook_can_replace_or_block_a_result() {
    let answer =
        |decision| ping_under(&format!("ctx.on('tools/post-execute', function() return {decision} end)")).0;
    assert_eq!(answer("{ kind = 'accept' }"), "pong");
    assert_eq!(answer("{ kind = 'accept', content = { { type = 'text', text = 'new' } } }"), "new");
    assert_eq!(answer("{ kind = 'accept', value = { n = 1 } }"), r#"{"n":1}"#);
    let blocked = answer("{ kind = 'block', feedback = 'Too noisy.' }");
    assert_has(&blocked, "Too noisy.");
    assert_lacks(&blocked, "pong");
}

#[test]
fn added_context_comes_after_every_result() {
    let project = project(
        [ping().call("ping", r#"{"n":2}"#), say("done")],
        "ctx.on('tools/post-execute', function(done)
          return { kind = 'accept', additionalContexts = { 'about ' .. done.call.id } }
        end)",
    );
    project.headless("go").ok();
    assert_eq!(
        dialogue(&project, 1)[2..],
        ["tool: pong", "tool: pong", "user: about call_1", "user: about call_2"]
    );
}

#[test]
fn a_tool_can_conclude_the_turn() {
    let project = project(
        [say("Submitting.").call("submit", "{}")],
        "probe.tool(ctx, 'submit', function(_, call) call:conclude_turn() return 'submitted' end)",
    );
    assert_eq!(project.headless("go").answer(), "Submitting.");
    assert_eq!(project.log().endings(), ["completed"]);
}

#[test]
fn a_tools_value_is_checked_and_rendered() {
    let project = project(
        [call("table", "{}").call("rendered", r#"{"n":2}"#).call("rendered", r#"{"n":"two"}"#).call("silent", "{}"), say("done")],
        "probe.tool(ctx, 'table', function() return { b = { 1, 2 }, a = true } end)
        probe.tool(ctx, 'silent', function() end)
        probe.tool(ctx, 'rendered', function(args) return args.n end, {
          output = { schema = { type = 'integer' }, render = function(_, value) return value .. ' apples' end },
        })",
    );
    project.headless("go").ok();
    let results = project.model.last().results();
    assert_eq!(results[..2], [r#"{"a":true,"b":[1,2]}"#, "2 apples"]);
    assert_has(&results[2], "integer");
    let log = project.log();
    assert!(log.outcomes()[2] != "ok" && log.outcomes()[3] == "ok", "{:?}", log.outcomes());
}

#[test]
fn however_a_tool_fails_the_model_is_told_and_the_turn_goes_on() {
    for (body, word) in [
        ("error('threw')", "threw"),
        ("return nil, 'returned'", "returned"),
        ("return nil, task.failure('MINE', 'coded')", "coded"),
        ("error({})", "rror"),
        ("local t = {} t.t = t return t", "rror"),
        ("return print", "function"),
        ("task.sleep(600000)", "50"),
    ] {
        let project = project(
            [call("bad", "{}").call("ping", "{}"), say("done")],
            &format!(
                "probe.tool(ctx, 'bad', function() {body} end, {{ timeout_ms = {} }})",
                if word == "50" { 50 } else { 600_000 }
            ),
        );
        assert_eq!(project.headless("go").answer(), "done");
        let results = project.model.last().results();
        assert_has(&results[0], word);
        assert_eq!(results[1], "pong");
        let log = project.log();
        assert_eq!(log.all("tool/result")[0]["message"]["content"][0]["isError"], true, "{body}");
    }
}

#[test]
fn bytes_that_are_no_text_do_not_poison_the_session() {
    let project = project(
        [call("bytes", "{}"), say("done"), say("again")],
        r"probe.tool(ctx, 'bytes', function() return 'a\255\0b' end)",
    );
    project.headless("go").ok();
    project.resume("more").ok();
    assert_eq!(project.model.last().results(), ["a\u{fffd}\0b"]);
}

#[test]
fn a_long_result_keeps_its_ends_and_says_where_the_rest_is() {
    let project = project(
        [call("long", "{}"), say("done")],
        "probe.tool(ctx, 'long', function() return 'HEAD' .. ('é'):rep(200000) .. 'TAIL' end)",
    );
    project.headless("go").ok();
    let result = project.model.last().last_result();
    assert!(result.len() < 51_000 && result.starts_with("HEAD") && result.contains("TAIL"));
    assert_lacks(&result, "\u{fffd}");
    let path = result.split([' ', '\n', ']']).find(|word| word.starts_with('/')).expect("no path is given");
    assert_eq!(project.read(path.trim_end_matches(['.', ',', ';', ':'])).len(), 400_008);
}

#[test]
fn only_an_approval_lets_an_asked_call_run() {
    for (outcome, runs) in [("allowed-once", true), ("rejected", false), ("cancelled", false)] {
        let (_, ran) = ping_under(&format!(
            "ctx.on('tools/pre-execute', function() return {{ kind = 'ask' }} end)
            ctx.on('approval/request', function() return '{outcome}' end, {{ order = -1000 }})"
        ));
        assert_eq!(ran, runs, "{outcome}");
    }
}

#[test]
fn a_guard_denies_however_it_spells_a_refusal() {
    for refusal in ["false, 'not today'", "nil, 'not today'", "{ kind = 'deny', reason = 'not today' }"] {
        assert_denied(&format!("ctx.tools.guard(function() return {refusal} end)"), "denied: not today");
    }
}

#[test]
fn a_guard_that_gives_no_reason_denies_and_is_named() {
    for result in ["true", "{ kind = 'allow' }"] {
        assert_denied(&format!("ctx.tools.guard(function() return {result} end)"), "\"subject\" failed");
    }
}
