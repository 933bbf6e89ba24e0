//! A newcomer's slips in a plugin that starts: each is named with its place, its cause and its fix.

use super::project;
use crate::support::*;

/// What the REPL shows for a command that runs `body`, on the second line of `mine.lua`.
#[track_caller]
fn command(body: &str) -> String {
    let project = project();
    let command = format!("name = 'mine', description = 'd', run = function(input, agent, ui)\n{body}\nend");
    project.apply("mine", &["commands"], &format!("ctx.commands.register({{ {command} }})"));
    project.commands(&["/mine"]).stdout
}

#[test]
fn an_error_below_a_command_or_a_loop_points_into_the_plugin() {
    assert_has(&command("require('dsh.process').run({ 'ls' })"), "mine.lua:2: `argv` is required");
    assert_has(&command("agent:followup({})"), "mine.lua:2: an agent's input");

    let project = Project::new([]);
    project.apply("mine", &["agents", "llm"], "ctx.agents.drive(function(turn)\nctx.llm.ask(turn)\nend)");
    project.headless("go").fails(&["mine.lua:2: "]);
}

fn provide(project: &Project, setup: &str, stream: &str) {
    let provider =
        format!("id = 'mine', models = {{ {{ id = 'm' }} }}, stream = function(_, emit)\n{stream}\nend");
    project.probe("mine", &["llm"], &format!("{setup} ctx.llm.register({{ {provider} }})"));
}

#[test]
fn a_provider_fails_with_its_own_line_or_reason() {
    let project = Project::new([]);
    for (stream, message) in [
        ("emit({ type = 'text', text = 'a' })", "mine.lua:2: unknown variant `text`"),
        ("return nil, 'there is no key'", "there is no key"),
    ] {
        provide(&project, "", stream);
        let output = project.headless_with(&["--model", "mine/m"], "go");
        assert_lacks(&output.fails(&[message]).stderr, "traceback");
    }
}

#[test]
fn a_provider_that_is_saved_during_a_reply_is_undone_after_it() {
    let project = Project::new([]);
    let setup = "local word = 'open' ctx.effect(function() return function() word = 'closed' end end)";
    let stream = "probe.await('reply') emit({ type = 'text-delta', text = word }) emit({ type = 'finish', reason = 'stop' })";
    provide(&project, setup, stream);
    let dsh = project.spawn(&["--profile", "headless", "--model", "mine/m", "go"]);
    dsh.wait_for_note(&project, "waiting reply");
    provide(&project, "ctx.spawn(function() probe.note('replaced') end)", "");
    dsh.wait_for_note(&project, "replaced");
    project.release("reply");
    assert_eq!(dsh.wait().answer(), "open");
}

#[test]
fn what_a_command_returns_is_shown_or_refused_by_name() {
    assert!(command("return 6 * 7").ends_with("\n42\n"));
    assert!(command("return ('a b'):gsub(' ', '-')").ends_with("\na-b\n"));
    assert_has(&command("return { 'a', 'b' }"), "/mine returned a table; a command returns text");
}

#[test]
fn a_dot_for_a_colon_is_named_and_so_is_the_reverse() {
    assert_has(&command("agent.followup('hi')"), "with a colon: agent:followup");
    assert_has(&command("agent.session.append('a/b', {})"), "with a colon: session:append");
    assert_has(&command("ctx.commands:register({ name = 'a' })"), "with a dot: ctx.commands.register");
    assert_lacks(&command("agent:followup()"), "is called with");
}

#[test]
fn a_comment_a_string_or_a_plugin_s_own_table_draws_no_word_on_colons() {
    for body in [
        "error('failed') -- as agent.followup('hi') did",
        "error('failed in ' .. #'ctx.tools:get()')",
        "local session = { save = function() error('failed') end } session.save()",
    ] {
        let shown = command(body);
        assert_has(&shown, "mine.lua:2: failed");
        assert_lacks(&shown, "is called with");
    }
}
