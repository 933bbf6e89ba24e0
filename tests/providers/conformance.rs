//! What holds for every wire format when the service behaves.

use super::wires::{Api, Item};
use super::*;

for_every_format!(
    text_arrives_whole_with_its_usage,
    parallel_calls_are_answered_in_order_over_one_connection,
    arguments_keep_their_json_types,
    reasoning_goes_back_unchanged_after_a_resume,
    a_cancelled_reply_keeps_its_text_and_the_session_goes_on,
    a_reply_cancelled_after_only_reasoning_leaves_no_empty_turn,
    a_side_request_without_tools_may_quote_calls,
    a_session_can_move_to_every_other_format_and_back,
    earlier_messages_stay_the_same_bytes,
);

fn text_arrives_whole_with_its_usage(api: Api) {
    let usage = json!({ "prompt_tokens": 100, "completion_tokens": 10, "prompt_cache_hit_tokens": 40 });
    let project = project(api, [say("héllo \"世界\"\n").then(api.keep_alive()).say("👩‍👧 end").usage(usage)]);
    assert_eq!(project.headless("Greet.").answer(), "héllo \"世界\"\n👩‍👧 end");
    let (log, request) = (project.log(), project.model.last());
    let usage = &log.last("assistant/message")["usage"];
    assert_eq!(["inputTokens", "cacheReadTokens", "outputTokens"].map(|key| &usage[key]), [60, 40, 10]);
    assert_has(&request.raw, "You are a coding agent");
    let (header, value) = match api {
        Api::Messages => ("x-api-key", KEY.into()),
        Api::Gemini => ("x-goog-api-key", KEY.into()),
        _ => ("authorization", format!("Bearer {KEY}")),
    };
    assert_eq!(request.header(header), Some(&*value));
    assert_kept_secret(&project, KEY);
}

fn parallel_calls_are_answered_in_order_over_one_connection(api: Api) {
    let calls = say("Both.").call("echo", json!({ "word": "one" })).call("echo", json!({ "word": "two" }));
    let project =
        project(api, [calls].into_iter().chain((0..8).map(|n| echo(&n.to_string()))).chain([say("done")]));
    assert_eq!(project.headless("Go.").answer(), "done");
    let history = api.history(&project.model.request(1));
    let call = |id: &str, word| Item::Call {
        id: id.into(),
        name: "echo".into(),
        arguments: json!({ "word": word }),
    };
    let result = |id: &str, word| Item::Result { id: id.into(), text: json!({ "word": word }).to_string() };
    let expected = [
        Item::Text("Both.".into()),
        call("call_1", "one"),
        call("call_2", "two"),
        result("call_1", "one"),
        result("call_2", "two"),
    ];
    assert_eq!(history[history.len() - 5..], expected);
    // A request may start before the last one's final bytes have come, and then needs a connection of its own.
    let requests = project.model.requests();
    assert!(requests.last().unwrap().connection < requests.len() - 1, "no connection was used twice");
}

fn arguments_keep_their_json_types(api: Api) {
    let arguments = json!({ "a": null, "b": [], "c": {}, "d": 9007199254740993_i64, "e": [null, 0.5] });
    let project = project(api, [call("echo", &arguments).call("echo", ""), say("done")]);
    project.headless("Go.").ok();
    let history = api.history(&project.model.last());
    let sent = history
        .iter()
        .filter_map(|item| if let Item::Call { arguments, .. } = item { Some(arguments) } else { None });
    assert_eq!(sent.collect::<Vec<_>>(), [&arguments, &json!({})]);
    assert!(
        history.contains(&Item::Result { id: "call_1".into(), text: arguments.to_string() }),
        "{history:?}"
    );
}

fn reasoning_goes_back_unchanged_after_a_resume(api: Api) {
    let project = project(api, [think("Let me — try.").call("echo", "{}"), say("first"), say("second")]);
    assert_eq!(project.headless("Go.").answer(), "first");
    assert_eq!(project.resume("Again.").answer(), "second");
    for request in &project.model.requests()[1..] {
        assert!(api.history(request).contains(&Item::Reasoning("Let me — try.".into())), "{}", request.raw);
    }
}

fn cancel_during(api: Api, reply: Reply, last_chunk: &str) -> Vec<Item> {
    let project = project(api, [reply.stall(), say("next")]);
    let watcher = r#"local seen = "" ctx.on("agent/chunk", function(_, chunk)
        seen = seen .. (chunk.text or "") probe.note(seen) end)"#;
    project.probe("watcher", &[], watcher);
    let dsh = project.spawn_headless("Go.");
    dsh.wait_for_note(&project, last_chunk);
    dsh.interrupt();
    dsh.wait().exits(130);
    assert_eq!(project.resume("Go on.").answer(), "next");
    assert_eq!(project.log().endings(), ["aborted", "completed"]);
    api.history(&project.model.last())
}

fn a_cancelled_reply_keeps_its_text_and_the_session_goes_on(api: Api) {
    assert!(cancel_during(api, say("So far"), "So far").contains(&Item::Text("So far".into())));
}

fn a_reply_cancelled_after_only_reasoning_leaves_no_empty_turn(api: Api) {
    assert!(cancel_during(api, think("Hmm"), "Hmm").iter().all(|item| matches!(item, Item::User(_))));
}

fn a_side_request_without_tools_may_quote_calls(api: Api) {
    let project = project(api, [echo("one"), say("done"), say("A summary")]);
    let summarize = r#"ctx.on("agent/turn-stopping", function(input)
        local agent, ask = input.agent, { role = "user", content = { { type = "text", text = "Sum up." } } }
        local side = agent:side({ purpose = "summary", history = #agent.session:messages(), messages = { ask } })
        probe.note(ctx.llm.ask(side, { maxTokens = 4321 }).message.content[1].text) end)"#;
    project.probe("summarize", &["llm"], summarize);
    assert_eq!(project.headless("Go.").answer(), "done");
    assert_eq!(project.notes(), ["A summary"]);
    assert_has(&project.model.last().raw, ":4321");
}

fn a_session_can_move_to_every_other_format_and_back(api: Api) {
    // Only Chat Completions servers make ids like this one, and no other format takes it.
    let id = if api == Api::Chat { "functions.echo:0" } else { "call_home" };
    let project = project(api, [think("Mine.").call_with_id(id, "echo", "{}"), say("home"), say("back")]);
    let others = Api::ALL.into_iter().filter(|other| *other != api).map(|other| {
        (
            other,
            other.model([
                think("Theirs.").call_with_id(&format!("call_{other:?}"), "echo", "{}"),
                say("away"),
            ]),
        )
    });
    let others: Vec<_> = others.collect();
    let declared: String =
        others.iter().map(|(other, model)| provider(other.name(), *other, model, "")).collect();
    declare(&project, &(provider("mock", api, &project.model, "") + &declared), "");
    let reasoning =
        |history: Vec<Item>| history.into_iter().filter(|item| matches!(item, Item::Reasoning(_)));

    assert_eq!(project.headless("Go.").answer(), "home");
    for (other, model) in &others {
        assert_eq!(resume_with(&project, &["--model", other.name()], "Move.").answer(), "away");
        assert_eq!(
            Vec::from_iter(reasoning(other.history(&model.last()))),
            [Item::Reasoning("Theirs.".into())]
        );
    }
    assert_eq!(resume_with(&project, &["--model", "mock/m"], "Return.").answer(), "back");
    assert_eq!(
        Vec::from_iter(reasoning(api.history(&project.model.last()))),
        [Item::Reasoning("Mine.".into())]
    );
}

fn earlier_messages_stay_the_same_bytes(api: Api) {
    let project =
        project(api, [think("So.").call("echo", r#"{"z":1,"a":2}"#), echo("two"), say("one"), say("two")]);
    project.headless("Go.").ok();
    project.resume("Again.").ok();
    let split = |request: &Request| {
        // The mark moves to the newest message, and is no part of what is cached.
        let raw = request.raw.replace(r#""cache_control":{"type":"ephemeral"},"#, "");
        let mut body: Value = serde_json::from_str(&raw).unwrap();
        let key = ["messages", "input", "contents"].into_iter().find(|key| body[key].is_array()).unwrap();
        let history = body[key].take().to_string();
        (history.trim_end_matches(']').to_owned(), body.to_string())
    };
    for pair in project.model.requests().windows(2) {
        let ((before, rest_before), (after, rest_after)) = (split(&pair[0]), split(&pair[1]));
        assert!(after.starts_with(&before), "{before}\nis no prefix of\n{after}");
        assert_eq!(rest_before, rest_after);
    }
}

#[test]
fn claude_is_asked_for_adaptive_thinking_with_cache_marks_and_unbound_signatures() {
    let redacted = |kind| json!({ "type": kind, "index": 9, "content_block": { "type": "redacted_thinking", "data": "opaque" } });
    let hidden =
        Reply::default().event(redacted("content_block_start")).event(redacted("content_block_stop"));
    let project = project(Api::Messages, [hidden.call("echo", r#"{"z":1,"a":2}"#), say("done")]);
    let url = project.model.url();
    declare(&project, &format!("    anthropic: {{ baseURL: '{url}/v1/', apiKeyEnv: MOCK_KEY }}\n"), "");
    project.settings(
        project.read(project.dsh_home.join("settings.yaml")).replace("provider: mock", "provider: anthropic"),
    );
    project.headless_with(&["--effort", "minimal"], "Go.").ok();
    let request = project.model.last();
    let (body, mark) = (&request.body, json!({ "type": "ephemeral" }));
    let binding = json!({ "prefix_mismatch_behavior": "drop_block" });
    assert_eq!(
        body["thinking"],
        json!({ "type": "adaptive", "display": "summarized", "block_binding": binding })
    );
    assert_eq!(
        (&body["output_config"]["effort"], &body["model"]),
        (&json!("low"), &json!("claude-opus-5-6"))
    );
    assert_eq!(
        [&body["system"][0]["cache_control"], &body["messages"][2]["content"][0]["cache_control"]],
        [&mark; 2]
    );
    assert_eq!(body["messages"][1]["content"][0], json!({ "type": "redacted_thinking", "data": "opaque" }));
    assert_has(&request.raw, r#"{"z":1,"a":2}"#);
}
