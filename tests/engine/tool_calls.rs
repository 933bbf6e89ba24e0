//! Calls as models really make them: malformed, unknown, repeated, and many at once.

use super::{ping, project};
use crate::support::*;

const ECHO: &str = "probe.tool(ctx, 'echo', function(args) probe.note('echo ran') return args end)";

#[test]
fn arguments_that_are_no_object_are_an_error_and_empty_ones_are_none() {
    let arguments = ["", " ", r#"{"a": "cut"#, "null", "[1]", "7", r#"{"a":1}{"a":2}"#, &"[".repeat(100_000)];
    let reply = arguments.iter().fold(Reply::default(), |reply, text| reply.call("echo", text));
    let project = project([reply, say("done"), say("again")], ECHO);
    project.headless("go").ok();
    assert_eq!(project.log().outcomes(), [&["ok"; 2][..], &["INVALID_ARGS"; 6]].concat());
    assert_eq!(project.count("echo ran"), 2);
    assert_has(&project.model.last().results()[2], "JSON");
    assert_eq!(project.log().all("tool/call")[2]["arguments"], arguments[2]);
    project.resume("more").ok();
}

#[test]
fn arguments_are_checked_against_the_parameters() {
    let calls = [
        "{}",
        r#"{"count":"x"}"#,
        r#"{"count":1,"colour":"blue"}"#,
        r#"{"count":1,"colur":"red"}"#,
        r#"{"count":2.0}"#,
    ];
    let project = project(
        [calls.iter().fold(Reply::default(), |reply, text| reply.call("paint", text)), say("done")],
        "probe.tool(ctx, 'paint', function(args) return args.count .. ' ' .. args.colour end, { parameters = {
          count = { type = 'integer', required = true },
          colour = { type = 'string', enum = { 'red', 'green' }, default = 'red' },
        } })",
    );
    project.headless("go").ok();
    let results = project.model.last().results();
    for (result, words) in results.iter().zip([
        ["count", "required"],
        ["count", "integer"],
        ["colour", "green"],
        ["colur", "colour"],
    ]) {
        words.iter().for_each(|word| assert_has(result, word));
    }
    assert_eq!(results[4], "2 red");
}

#[test]
fn an_unknown_tool_is_told_the_real_ones_and_its_neighbour_runs() {
    let reply = call("pong", "{}")
        .call("", "{}")
        .call("tools/ping", "{}")
        .call(&"x".repeat(200), "{}")
        .call("ping", "{}");
    let project = project([reply, say("done")], "");
    project.headless("go").ok();
    assert_eq!(project.log().outcomes(), [&["UNKNOWN_TOOL"; 4][..], &["ok"]].concat());
    for result in &project.model.last().results()[..4] {
        assert_has(result, "ping");
        assert_has(result, "bash");
    }
}

#[test]
fn calls_that_share_an_id_each_get_their_own_result() {
    let echo = |n| Reply::default().call_with_id("same", "echo", json!({ "n": n }));
    let project = project([echo(1), echo(2).call_with_id("same", "echo", r#"{"n":3}"#), say("done")], ECHO);
    project.headless("go").ok();
    assert_eq!(project.model.last().results(), [r#"{"n":1}"#, r#"{"n":2}"#, r#"{"n":3}"#]);
    project.log();
}

#[test]
fn the_calls_of_a_cut_off_reply_do_not_run() {
    let project = project([ping().finish("length"), say("again")], "");
    project.headless("go").exits(1);
    project.resume("more").ok();
    assert_eq!(project.log().endings(), ["max-tokens", "completed"]);
    assert_eq!(project.count("ping ran"), 0);
}

#[test]
fn a_whole_number_is_an_integer_also_where_null_is_allowed() {
    let project = project(
        [call("kind", r#"{"count":2.0}"#), say("done")],
        "ctx.tools.register({ name = 'kind', description = 'Tells.',
          execute = function(args) return math.type(args.count) end,
          schema = { type = 'object', properties = { count = { type = { 'integer', 'null' } } } } })",
    );
    project.headless("go").ok();
    assert_eq!(project.model.last().last_result(), "integer");
}

#[test]
fn json_types_survive_lua_the_log_and_the_wire() {
    let arguments = json!({
        "object": {}, "array": [], "null": null, "big": i64::MAX, "least": i64::MIN, "float": 0.1, "whole": 2.0,
        "nested": [[], {}, null, [null]], "digits": "1", "keys": { "1": "a", "2": "b" },
    });
    let project = project(
        [call("echo", &arguments), say("done"), say("again")],
        &format!(
            r#"{ECHO}
            ctx.tools.register({{ name = 'bare', description = 'No parameters.', execute = print }})
            local schema = require('dsh.json').decode('{{"type":"object","properties":{{}},"required":[]}}')
            ctx.tools.register({{ name = 'foreign', description = 'A schema as given.', schema = schema, execute = print }})"#
        ),
    );
    project.headless("go").ok();
    project.resume("more").ok();
    let request = project.model.last();
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(parse(&request.last_result()), arguments);
    let sent = request.messages().iter().find_map(|it| it["tool_calls"][0]["function"]["arguments"].as_str());
    assert_eq!(parse(sent.unwrap()), arguments);
    assert_eq!(request.tool("bare")["parameters"]["properties"], json!({}));
    assert_eq!(
        request.tool("foreign")["parameters"],
        json!({ "type": "object", "properties": {}, "required": [] })
    );
}

#[test]
fn a_call_that_repeats_for_ever_is_nudged_and_then_stopped() {
    let project =
        Project::with(|request| if request.index < 50 { call("stuck", "{}") } else { say("never stopped") });
    project.probe("stuck", &["tools"], "probe.tool(ctx, 'stuck', function() return 'the same' end)");
    project.headless("go").fails(&["REPEATED_CALL", "same call"]);
    let nudged = |request: &Request| request.said().concat().contains("same call");
    assert!(!nudged(&project.model.request(2)) && nudged(&project.model.request(3)));
    project.log();
}

#[test]
fn polling_with_changing_results_is_left_alone() {
    let project = Project::with(|request| if request.index < 20 { call("poll", "{}") } else { say("done") });
    project.probe(
        "poll",
        &["tools"],
        "local n = 0 probe.tool(ctx, 'poll', function() n = n + 1 return n .. '%' end)",
    );
    assert_eq!(project.headless("go").answer(), "done");
    assert_eq!(project.model.last().texts("user"), project.model.request(0).texts("user"));
    assert_eq!(project.model.last().last_result(), "20%");
}

#[test]
fn safe_calls_overlap_others_are_barriers_and_results_keep_the_models_order() {
    let safe = |reply: Reply, name| reply.call("safe", json!({ "name": name }));
    let project = project(
        [safe(safe(safe(Reply::default(), "a"), "b").call("ping", "{}"), "c"), say("done")],
        "local b_ended = task.signal()
        probe.tool(ctx, 'safe', function(args)
          if args.name == 'a' then b_ended:wait() task.sleep(10) end
          probe.note(args.name)
          if args.name == 'b' then b_ended:fire() end
          return args.name
        end, { concurrency_safe = true })",
    );
    project.headless("go").ok();
    assert_eq!(project.notes(), ["b", "a", "ping ran", "c"]);
    assert_eq!(project.model.last().results(), ["a", "b", "pong", "c"]);
    project.log();
}

#[test]
fn at_most_ten_calls_run_at_once() {
    let project = project(
        [(0..25).fold(Reply::default(), |reply, n| reply.call("safe", json!({ "n": n }))), say("done")],
        "local running, most, full = 0, 0, task.signal()
        probe.tool(ctx, 'safe', function(args)
          running = running + 1
          most = math.max(most, running)
          if running == 10 then full:fire() end
          full:wait()
          task.sleep(args.n % 3)
          running = running - 1
          return tostring(args.n)
        end, { concurrency_safe = true })
        ctx.on('agent/turn-stopping', function() probe.note(most) end)",
    );
    project.headless("go").ok();
    assert_eq!(project.notes(), ["10"]);
    assert_eq!(project.model.last().results(), (0..25).map(|n| n.to_string()).collect::<Vec<_>>());
}
