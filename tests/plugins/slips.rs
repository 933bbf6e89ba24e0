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
