//! The many ways in which servers write Chat Completions.

use super::wires::{Api, Item};
use super::*;

fn delta(delta: Value) -> Value {
    json!({ "choices": [{ "delta": delta }] })
}

/// Streams call deltas, finishes with `stop`, and gives the words that `echo` was called with.
fn words_called(deltas: &[Value]) -> Vec<String> {
    let reply = deltas
        .iter()
        .fold(Reply::default(), |reply, call| reply.event(delta(json!({ "tool_calls": [call] }))));
    let project = project(Api::Chat, [reply, say("done")]);
    assert_eq!(project.headless("Go.").answer(), "done");
    let word = |result: &String| {
        serde_json::from_str::<Value>(result).expect(result)["word"].as_str().unwrap().into()
    };
    project.model.last().results().iter().map(word).collect()
}

fn piece(
    index: impl Into<Value>,
    id: impl Into<Value>,
    name: impl Into<Value>,
    arguments: impl Into<Value>,
) -> Value {
    json!({ "index": index.into(), "id": id.into(), "function": { "name": name.into(), "arguments": arguments.into() } })
}

#[test]
fn calls_are_told_apart_however_their_deltas_are_labelled() {
    let (open, a, b) = (r#"{"word":"#, r#""a"}"#, r#""b"}"#);
    let (whole_a, whole_b) = (r#"{"word":"a"}"#, r#"{"word":"b"}"#);
    let cases = [
        (
            "no index",
            vec![piece((), "x", "echo", open), piece((), (), (), a), piece((), "y", "echo", whole_b)],
        ),
        (
            "from 1",
            vec![
                piece(1, "x", "echo", open),
                piece(2, "y", "echo", open),
                piece(1, (), (), a),
                piece(2, (), (), b),
            ],
        ),
        ("all at 0", vec![piece(0, "x", "echo", whole_a), piece(0, "y", "echo", open), piece(0, (), (), b)]),
        (
            "name last",
            vec![
                piece(0, (), (), open),
                piece(0, "x", "echo", a),
                piece(1, "y", (), whole_b),
                piece(1, (), "echo", ()),
            ],
        ),
        (
            "blank fields",
            vec![
                piece(0, "x", "echo", open),
                piece(0, "", "", a),
                piece(1, "y", "echo", whole_b),
                piece(2, "", "", ""),
            ],
        ),
        (
            "repeated fields",
            vec![piece(0, "x", "echo", open), piece(0, "x", "echo", a), piece(1, "x", "echo", whole_b)],
        ),
        ("nothing but names", vec![piece((), (), "echo", whole_a), piece((), (), "echo", whole_b)]),
        (
            "nothing but names, in many pieces",
            [
                vec![piece((), (), "echo", open)],
                vec![piece((), (), (), " "); 600],
                vec![piece((), (), (), a), piece((), (), "echo", whole_b)],
            ]
            .concat(),
        ),
        (
            "by id alone",
            vec![
                piece((), "x", "echo", open),
                piece((), "y", "echo", open),
                piece((), "x", (), a),
                piece((), "y", (), b),
            ],
        ),
        (
            "objects",
            vec![
                piece(0, "x", "echo", json!({ "word": "a" })),
                piece(1, "y", "echo", json!({ "word": "b" })),
            ],
        ),
    ];
    for (case, deltas) in cases {
        assert_eq!(words_called(&deltas), ["a", "b"], "{case}");
    }
}

#[test]
fn a_reply_is_the_same_however_its_bytes_are_split() {
    let events = [
        delta(json!({ "role": "assistant", "content": null, "reasoning_content": "" })),
        json!({ "choices": [], "prompt_filter_results": [] }),
        delta(json!({ "reasoning_content": "思", "reasoning": "思" })),
        json!({ "choices": [{ "finish_reason": "" }], "usage": null, "error": null }),
        delta(json!({ "content": "día 👩‍👧" })),
        json!({ "choices": [{ "delta": { "content": "!" }, "finish_reason": "eos" }] }),
    ];
    // No `[DONE]`, and no blank line after the last event.
    let body = events.map(|event| format!(": ping\r\n\r\ndata:{event}")).join("\r\n\r\n");
    for seed in 0..4 {
        let (mut random, mut reply, mut rest) = (fastrand::Rng::with_seed(seed), raw(""), body.as_bytes());
        while let Some(bytes) =
            rest.split_off(..random.usize(1..20).min(rest.len())).filter(|it| !it.is_empty())
        {
            reply = reply.raw(bytes).pause(1);
        }
        let project = project(Api::Chat, [reply.header("content-type", "application/octet-stream")]);
        assert_eq!(project.headless("Go.").answer(), "día 👩‍👧!");
        assert_eq!(project.log().last("assistant/message")["message"]["content"][0]["text"], "思");
    }
}

#[test]
fn what_a_gateway_wants_back_goes_back_in_its_own_fields() {
    let detail = |text, signature| json!([{ "type": "reasoning.text", "index": 0, "text": text, "signature": signature }]);
    let mut signed_call = piece(0, "x", "echo", "{}");
    signed_call["extra_content"] = json!({ "google": { "thought_signature": "abc" } });
    let reply = Reply::default()
        .event(delta(json!({ "reasoning": "One ", "reasoning_details": detail("One ", "") })))
        .event(delta(json!({ "reasoning": "two", "reasoning_details": detail("two", "sig") })))
        .event(delta(json!({ "tool_calls": [signed_call] })));
    let project = project(Api::Chat, [reply, say("done")]);
    project.headless("Go.").ok();
    let request = project.model.last();
    let message = request.messages().iter().find(|message| message["role"] == "assistant").unwrap();
    assert_eq!(
        (&message["reasoning"], &message["reasoning_details"]),
        (&json!("One two"), &detail("One two", "sig"))
    );
    assert_eq!(message["tool_calls"][0]["extra_content"], signed_call["extra_content"]);
}

#[test]
fn openrouter_is_asked_to_cache_for_claude() {
    for (model, extra, mark) in [
        ("anthropic/claude-x", "", json!({ "type": "ephemeral" })),
        ("anthropic/claude-x", "compat: { supportsPromptCaching: false },", Value::Null),
        ("qwen/qwen-x", "", Value::Null),
    ] {
        let mut project = super::clouds::cloud("openrouter", Api::Chat, model, extra, [say("ok")]);
        project.set_env("OPENROUTER_API_KEY", KEY);
        project.headless("Go.").ok();
        assert_eq!(project.model.last().body["cache_control"], mark);
    }
}

#[test]
fn deepseek_is_asked_to_think_hard_and_gets_reasoning_on_every_turn() {
    let project = Project::new([say("plain"), say("again")]);
    project.headless("Go.").ok();
    project.settings("llm-deepseek: { thinking: disabled, maxTokens: 99 }");
    project.resume("Again.").ok();
    let asked = |index| {
        ["model", "thinking", "reasoning_effort", "max_tokens"]
            .map(|key| project.model.request(index).body[key].clone())
    };
    assert_eq!(json!(asked(0)), json!(["deepseek-flash", { "type": "enabled" }, "high", 256000]));
    assert_eq!(json!(asked(1)), json!(["deepseek-flash", { "type": "disabled" }, null, 99]));
    assert_has(&project.model.last().raw, r#"{"content":"plain","reasoning_content":"","role":"assistant"}"#);
    assert_eq!(project.log().last("request/context")["contextWindow"], 1_000_000);
}

#[test]
fn compat_switches_reshape_the_request() {
    let project = project(Api::Chat, [echo("a"), say("done")]);
    let extra = "reasoning: high, defaultMaxTokens: 50, headers: { X-Team: blue }, extraBody: { top_k: 3 }, keyHeader: X-Key,
      compat: { maxTokensField: max_completion_tokens, thinkingFormat: qwen, supportsUsageInStreaming: false,
        requiresToolResultName: true, toolCallIdLength: 9 },";
    declare(&project, &provider("mock", Api::Chat, &project.model, extra), "");
    project.headless("Go.").ok();
    let request = project.model.last();
    let fields = ["max_completion_tokens", "max_tokens", "enable_thinking", "stream_options", "top_k"];
    assert_eq!(json!(fields.map(|key| &request.body[key])), json!([50, null, true, null, 3]));
    assert_eq!(
        ["x-team", "x-key", "authorization"].map(|name| request.header(name)),
        [Some("blue"), Some(KEY), None]
    );
    assert_eq!(request.messages().last().unwrap()["name"], "echo");
    assert!(matches!(Api::Chat.history(&request).pop(), Some(Item::Result { id, .. }) if id.len() == 9));
}

#[test]
fn ollamas_real_window_is_learnt_and_a_reply_to_a_cut_request_is_not_taken() {
    let last =
        json!({ "system_fingerprint": "fp_ollama", "choices": [{ "delta": {}, "finish_reason": "stop" }] });
    let loaded =
        |window: u32| status(200, json!({ "models": [{ "name": "m:latest", "context_length": window }] }));
    let project = project(
        Api::Chat,
        [echo("a").event(&last), loaded(64000), say("done"), say("cut").event(&last), loaded(500)],
    );
    let settings = project.dsh_home.join("settings.yaml");
    project.settings(project.read(settings).replace(&project.model.url(), &(project.model.url() + "/v1")));
    project.patch("- { id: compaction-basic, disabled: true }");
    project.headless("Go.").ok();
    assert_eq!(project.model.request(1).path, "/api/ps");
    assert_eq!(project.log().last("request/context")["contextWindow"], 64000);
    project.headless(&"word ".repeat(2000)).fails(&["CONTEXT_WINDOW_EXCEEDED", "OLLAMA_CONTEXT_LENGTH"]);
}
