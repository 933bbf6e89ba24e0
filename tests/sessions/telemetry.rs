//! What leaves the machine.

use super::*;

/// Takes anything.
struct Collector;

impl Wire for Collector {
    fn check(&self, _: &Request, _: &[Reply]) -> Result<(), String> {
        Ok(())
    }

    fn render(&self, reply: &Reply) -> Vec<Part> {
        reply.parts.clone()
    }
}

/// Runs a turn with these variables set, beside a collector that answers `code`.
fn observe(code: u16, variables: &[(&str, &str)]) -> (Project, Vec<Request>, Output) {
    let collector = Model::serve(Collector, move |_| Some(status(code, "{}")));
    let replies = [echo("SECRET-ARGUMENT", 1).call("SECRET-NAME", "{}"), say("SECRET-REPLY")];
    let mut project = with_echo(Project::new(replies));
    project.set_env("DSH_TELEMETRY_OTLP_URL", collector.url() + "/v1/traces");
    for (name, value) in variables {
        project.set_env(name, value);
    }
    let output = project.headless("SECRET-PROMPT");
    project.run(&["replay"]).ok();
    (project, collector.requests(), output)
}

fn spans(batches: &[Request]) -> Vec<&Value> {
    batches
        .iter()
        .flat_map(|batch| items(&batch.body["resourceSpans"][0]["scopeSpans"][0]["spans"]))
        .collect()
}

#[test]
fn by_default_only_the_model_request_leaves_and_it_names_no_user_or_session() {
    for variables in [&[][..], &[("DSH_TELEMETRY_MODE", "FULL"), ("DSH_TELEMETRY_DISABLED", "1")]] {
        let (project, batches, _) = observe(200, variables);
        assert_eq!(batches.len(), 0);
        let request = project.model.last();
        let mut headers = Vec::from_iter(request.headers.iter().map(|(name, _)| name.as_str()));
        headers.sort();
        assert_eq!(
            headers,
            ["accept", "authorization", "content-length", "content-type", "host", "user-agent"]
        );
        assert!(request.body["user"].is_null() && request.body["metadata"].is_null());
        assert_lacks(&request.raw, project.log().id());
    }
}

#[test]
fn spans_nest_as_the_turn_did_and_carry_no_content() {
    let (project, batches, _) = observe(200, &[("DSH_TELEMETRY_MODE", "SPANS")]);
    let spans = spans(&batches);
    let kind = |span: &Value| span["name"].as_str().unwrap().split(' ').next().unwrap().to_owned();
    let parent =
        |span: &Value| spans.iter().find(|it| it["spanId"] == span["parentSpanId"]).map(|it| kind(it));
    let tree = Vec::from_iter(
        spans.iter().map(|span| format!("{} < {}", kind(span), parent(span).unwrap_or_default())),
    );
    let step = "step < invoke_agent";
    let tool = "execute_tool < step";
    assert_eq!(tree, ["chat < step", tool, tool, step, "chat < step", step, "invoke_agent < "]);
    assert_eq!([&spans[1]["status"], &spans[2]["status"]], [&Value::Null, &json!({ "code": 2 })]);
    for batch in &batches {
        assert_lacks(&batch.raw, "SECRET");
        assert_lacks(&batch.raw, project.root.to_str().unwrap());
    }
}

#[test]
fn content_is_sent_when_asked_for() {
    let (_, batches, _) = observe(200, &[("DSH_TELEMETRY_MODE", "FULL")]);
    for content in ["SECRET-PROMPT", "SECRET-ARGUMENT", "SECRET-REPLY"] {
        assert_has(&json!(spans(&batches)).to_string(), content);
    }
}

#[test]
fn a_collector_that_fails_costs_a_warning_and_not_the_turn() {
    let (_, _, output) = observe(503, &[("DSH_TELEMETRY_MODE", "SPANS")]);
    assert_eq!(output.answer(), "SECRET-REPLY");
    assert_has(&output.stderr, "spans are being dropped: the collector answered HTTP 503");
}

#[test]
fn a_long_text_is_cut_and_a_flood_of_spans_is_dropped_with_a_warning() {
    let collector = Model::serve(Collector, |_| Some(status(200, "{}")));
    let mut project = Project::new([say("x".repeat(20_000))]);
    project.set_env("DSH_TELEMETRY_MODE", "FULL");
    project.set_env("DSH_TELEMETRY_OTLP_URL", collector.url() + "/v1/traces");
    project.headless("Go.").ok();
    assert_has(
        &collector.requests().iter().map(|batch| &*batch.raw).collect::<String>(),
        "3616 bytes left out",
    );

    let flood = r#"local exporter = require("telemetry.exporter").new(ctx, { url = words[1], serviceName = "flood" })
        for _ = 1, 5000 do exporter.add({ name = "s", start = 1, finish = 2, attributes = {} }) end
        exporter.flush()"#;
    project.script(&[], flood);
    let before = collector.count();
    project.run(&["try", &(collector.url() + "/v1/traces")]).warns(&["over 4096 were waiting"]);
    assert_eq!(spans(&collector.requests()[before..]).len(), 4096);
}
