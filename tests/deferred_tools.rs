//! Tools that load on demand.

use crate::support::*;

const TOOLS: &str = r#"
for name, deferred in pairs({ rare_sum = true, own_tool = false }) do
  ctx.tools.register({ name = name, description = "Add two numbers.", deferred = deferred,
    parameters = { a = { type = "integer", required = true }, b = { type = "integer", default = 1 } },
    execute = function(args) return args.a + args.b end })
end
ctx.tools.guard(function(call) return call.args.a == 13 and "unlucky" or nil end)"#;

#[test]
fn a_deferred_tool_is_found_and_run_without_changing_the_declared_tools() {
    let project = Project::new([
        call("tool_search", json!({ "query": "add numbers" })),
        call("rare_sum", json!({ "a": 1, "b": 2 })),
        call("tool_invoke", json!({ "name": "rare_sum", "arguments": { "a": 4 } })),
        call("tool_invoke", json!({ "name": "rare_sum", "arguments": { "a": 13 } })),
        call("rare_sum", json!({ "x": 1 })),
        say("done"),
    ]);
    project.apply("sums", &["tools"], TOOLS);
    project.headless("go").answer();

    let first = project.model.request(0);
    assert!(first.tool_names().contains(&"own_tool") && !first.tool_names().contains(&"rare_sum"));
    assert_has(&first.tool("tool_search").to_string(), "rare_sum");
    assert!(project.model.requests().iter().all(|request| request.body["tools"] == first.body["tools"]));

    let results = project.model.last().results();
    assert_has(&results[0], r#"{"name":"rare_sum","description":"Add two numbers.","parameters":{"#);
    assert_eq!(results[1..4], ["3", "5", "Error: denied: unlucky"]);
    assert_has(&results[4], r#""required":["a"]"#);
}

#[test]
fn a_setting_or_a_missing_search_tool_declares_it_outright() {
    for patch in
        ["- { id: tool-search, config: { always: [rare_sum] } }", "- { id: tool-search, disabled: true }"]
    {
        let project = Project::new([say("done")]);
        project.apply("sums", &["tools"], TOOLS);
        project.patch(patch);
        project.headless("go").answer();
        assert!(project.model.last().tool_names().contains(&"rare_sum"), "{patch}");
    }
}

#[test]
fn the_standard_prompt_and_schemas_fit_in_11_kb() {
    let project = Project::new([say("done")]);
    project.headless("Carry on with the task.").answer();
    let body = project.model.last().body;
    let size = json!([body["messages"], body["tools"]]).to_string().len();
    assert!(size <= 11_000, "{size} bytes");
}

#[test]
fn a_long_result_is_cut_though_it_comes_through_tool_invoke() {
    let invoke = |fails| call("tool_invoke", json!({ "name": "long", "arguments": { "fails": fails } }));
    let project = Project::new([invoke(false), invoke(true), say("done")]);
    let long = r#"probe.tool(ctx, "long", function(args)
          local text = ("line\n"):rep(40000)
          return not args.fails and text or nil, args.fails and text or nil
        end, { deferred = true })"#;
    project.probe("long", &["tools"], long);
    project.headless("go").answer();
    for result in project.model.last().results() {
        assert!(result.len() < 51_000 && result.contains("/outputs/"), "{} bytes", result.len());
    }
}

#[test]
fn calls_through_tool_invoke_run_side_by_side_if_their_tool_may() {
    let meet = || json!({ "name": "meet" });
    let project = Project::new([call("tool_invoke", meet()).call("tool_invoke", meet()), say("done")]);
    project.probe(
        "meet",
        &["tools"],
        r#"local arrived, both = 0, task.signal()
           probe.tool(ctx, "meet", function()
             arrived = arrived + 1
             if arrived == 2 then both:fire() end
             both:wait()
             return "met"
           end, { deferred = true, concurrency_safe = true })"#,
    );
    project.headless("go").ok();
    assert_eq!(project.model.last().results(), ["met", "met"]);
}
