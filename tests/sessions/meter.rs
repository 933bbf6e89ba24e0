//! Tokens, money and the window.

use super::*;

/// A dollar for a million tokens in, two for a million out, and ten cents for a million from the cache.
fn priced(replies: impl IntoIterator<Item = Reply>) -> Project {
    let project = with_echo(Project::new(replies));
    project.settings(
        "agent-default-model: { model: m }\nllm-deepseek:\n  models:\n    - { id: free }\n    \
         - { id: m, contextWindow: 1000000, cost: { input: 1, output: 2, cacheRead: 0.1 } }\n",
    );
    project
}

fn billed(reply: Reply, input: u64, cached: u64, output: u64) -> Reply {
    let details = json!({ "cached_tokens": cached });
    reply.usage(
        json!({ "prompt_tokens": input, "completion_tokens": output, "prompt_tokens_details": details }),
    )
}

/// The cells of the table's row that starts with `label`.
#[track_caller]
fn row(text: &str, label: &str) -> String {
    let line = text.lines().find_map(|line| line.trim_start().strip_prefix(label));
    Vec::from_iter(line.unwrap_or_else(|| panic!("no {label} in:\n{text}")).split_whitespace()).join(" ")
}

#[test]
fn cost_is_shown_by_step_turn_and_session_and_survives_a_resume() {
    let project = priced([
        billed(echo("a", 1), 100_000, 0, 10_000),
        billed(say("one"), 200_000, 100_000, 5_000),
        billed(say("two"), 300_000, 300_000, 0),
    ]);
    project.headless("first").ok();
    let output = project.commands_with(&["-c"], &["second", "/cost", "/cost 1"]);
    let text = output.answer();
    assert_eq!(row(text, "step 1"), "1 100k 0% 10k $0.1200");
    assert_eq!(row(text, "step 2"), "1 200k 50% 5k $0.1200");
    assert_eq!(row(text, "turn 1"), "2 300k 33% 15k $0.2400");
    assert_eq!(row(text, "turn 2"), "1 300k 100% 0 $0.0300");
    assert_eq!(row(text, "session"), "3 600k 67% 15k $0.2700");
}

#[test]
fn every_charge_of_a_long_session_is_counted_once() {
    let project = priced([]);
    project.script(
        &["agents", "meter", "commands"],
        r#"local agent, task = ctx.agents.create(), require("dsh.task")
           for _ = 1, 1500 do
             local charge = { provider = "deepseek-official", model = "m", usage = { inputTokens = 1000, outputTokens = 0 } }
             assert(agent.session:append("usage/delegated", charge))
           end
           local function catch_up() ctx.meter.catch_up(agent) end
           task.all({ catch_up, catch_up })
           return ctx.meter.spent(agent).requests, ctx.commands.run("/cost", agent).text"#,
    );
    let output = project.run(&["try"]);
    assert!(output.answer().starts_with("1500|"), "{}", output.answer());
    assert!(row(output.answer(), "session").starts_with("1500 1.5M 0% 0 $1.5"), "{}", output.answer());
}

#[test]
fn an_unknown_price_shows_as_unknown_and_never_as_zero() {
    let project = priced([billed(say("one"), 1_000, 0, 0), billed(say("two"), 1_000, 0, 0)]);
    let output = project.commands(&["first", "/model deepseek-official/free", "second", "/cost"]);
    assert_eq!(row(output.answer(), "turn 2"), "1 1k 0% 0 cost unknown");
    assert_eq!(row(output.answer(), "session"), "2 2k 0% 0 $0.0010+");
}

#[test]
fn subagents_at_any_depth_are_billed_to_the_parent_once_and_a_fork_starts_from_nothing() {
    let project = priced([1, 2, 4].map(|share| billed(say("ok"), share * 100_000, 0, 0)));
    project.script(
        &["agents", "meter", "sessions"],
        r#"local root = ctx.agents.create()
           local child = ctx.agents.create({ parent = root })
           local grandchild = ctx.agents.create({ parent = child })
           for _, agent in ipairs({ root, child, grandchild }) do agent:followup("go") agent:idle() end
           local below = ctx.meter.spent(child).inputTokens
           root:dispose()
           root = ctx.agents.create({ session_id = root.id })
           local fork = ctx.agents.create({ session = ctx.sessions.fork(root.id) })
           return ctx.meter.money(ctx.meter.spent(root)), below, ctx.meter.spent(fork).requests"#,
    );
    assert_eq!(project.run(&["try"]).answer(), "$0.7000|600000|0");
}

#[test]
fn the_window_is_the_last_count_plus_an_estimate_of_what_followed() {
    let project = priced([billed(echo("abcd", 10_000), 5_000, 1_000, 100), status(401, "{}")]);
    let output = project.commands(&["go", "/context"]);
    assert_has(&output.stdout, "15.1k of 1M tokens (2%)");
    let largest = output.stdout.lines().skip_while(|line| !line.contains("of 1M")).nth(2);
    assert_has(largest.unwrap(), "Results of echo");
}
