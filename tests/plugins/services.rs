//! Services, the order that they impose, and the undoing of effects.

use super::{notes_of_a_run, project};
use crate::support::*;

#[test]
fn apply_waits_for_injected_services_whatever_the_row_order() {
    let project = project();
    project.probe("a", &["middle"], "probe.note('a', ctx.middle.value)");
    project.probe("b", &["bottom"], "ctx.provide('middle', { value = ctx.bottom.value + 1 })");
    project.probe("c", &[], "task.sleep(5) ctx.provide('bottom', { value = 1 })");
    assert_eq!(notes_of_a_run(&project), ["a 2"]);
}

#[test]
fn a_row_can_add_to_what_its_plugin_waits_for() {
    let project = project();
    project.probe("a", &[], "probe.note(ctx.late.value)");
    project.probe("b", &[], "ctx.provide('late', { value = 'here' })");
    project.patch("- { id: a, inject: [late] }");
    assert_eq!(notes_of_a_run(&project), ["here"]);
}

#[test]
fn get_finds_a_service_without_waiting_for_it() {
    let project = project();
    project.probe(
        "a",
        &[],
        "ctx.on('agent/created', function() probe.note(ctx.get('late').value, ctx.get('absent')) end)",
    );
    project.probe("b", &[], "ctx.provide('late', { value = 'here' })");
    assert_eq!(notes_of_a_run(&project), ["here nil"]);
}

#[test]
fn a_service_knows_its_caller() {
    let project = project();
    project.probe(
        "desk",
        &[],
        "ctx.provide('desk', function(caller) return { who = function() return caller.id end } end)",
    );
    project.probe("one", &["desk"], "probe.note(ctx.desk.who())");
    project.probe("two", &["desk"], "probe.note(ctx.desk.who())");
    assert_eq!(notes_of_a_run(&project), ["one", "two"]);
}

#[test]
fn isolated_rows_share_a_service_by_label() {
    let project = project();
    project.install_probe();
    project.write(
        "../gives.lua",
        "return { apply = function(ctx) ctx.provide('store', { owner = ctx.id }) end }",
    );
    project.write(
        "../takes.lua",
        "return { inject = { 'store' }, apply = function(ctx) require('probe').note(ctx.id, ctx.store.owner) end }",
    );
    project.patch(
        "- insert:
    - { id: public, name: ../gives.lua }
    - { id: private, name: ../gives.lua, isolate: { store: mine } }
    - { id: outside, name: ../takes.lua }
    - { id: inside, name: ../takes.lua, isolate: { store: mine } }",
    );
    assert_eq!(notes_of_a_run(&project), ["outside public", "inside private"]);
}

#[test]
fn effects_are_undone_newest_first_and_consumers_before_providers() {
    let project = project();
    let effect = |name| format!("ctx.effect(function() return function() probe.note('{name}') end end) ");
    project.probe("a", &["base"], &(effect("a1") + &effect("a2") + &effect("a3")));
    project.probe("b", &[], &(effect("b1") + "ctx.provide('base', {})"));
    assert_eq!(notes_of_a_run(&project), ["a3", "a2", "a1", "b1"]);
}

#[test]
fn an_undo_that_throws_is_named_and_the_rest_still_run() {
    let project = project();
    project.probe(
        "untidy",
        &[],
        "ctx.effect(function() return function() probe.note('first') end end)
        ctx.effect(function() return function() error('stuck drawer') end end)",
    );
    assert_has(&project.headless("go").ok().stderr, "untidy.lua:2: stuck drawer");
    assert_eq!(project.notes(), ["first"]);
}

#[test]
fn timers_fire_until_they_are_undone() {
    let project = project();
    project.probe(
        "clock",
        &[],
        "local ticks, third, stop = 0, task.signal(), nil
        stop = ctx.every(1, function()
          ticks = ticks + 1
          if ticks == 3 then stop() ctx.after(20, function() third:fire() end) end
        end)
        ctx.after(5, function() probe.note('never') end)()
        ctx.on('agent/turn-stopping', function() third:wait() probe.note(ticks) end)",
    );
    assert_eq!(notes_of_a_run(&project), ["3"]);
}

#[test]
fn a_service_that_nobody_provides_is_reported_by_name() {
    let project = project();
    project.probe("lonely", &["weather"], "probe.note('applied')");
    project.headless("go").warns(&["lonely", "weather"]);
    assert_eq!(project.count("applied"), 0);
}

/// The row may be a guard.
#[test]
fn a_misspelt_service_or_event_stops_the_start() {
    let cases = [
        ("tols", "", r#"did you mean "tools"?"#),
        ("Tools", "", r#"did you mean "tools"?"#),
        ("tools", "ctx.on('tools/pre_execute', print)", r#"did you mean "tools/pre-execute"?"#),
        ("tools", "ctx.on('tool/preexecute', print)", r#"did you mean "tools/pre-execute"?"#),
        ("tools", "ctx.on('tool_call', print)", r#"listen to "tools/pre-execute""#),
        ("tools", "ctx.on('turn/end', print)", r#"listen to "session/flush""#),
    ];
    for (service, body, advice) in cases {
        let project = Project::new([]);
        project.apply("guard", &[service], body);
        project.headless("go").fails(&["guard.lua", advice]);
    }
}

#[test]
fn a_misspelt_event_of_one_agent_is_named_and_events_of_ones_own_pass() {
    let project = project();
    let own = "for _, name in ipairs({ 'blog', 'tools/audit', 'my/result' }) do ctx.on(name, print) end";
    let slip = "ctx.on('agent/created', function(agent) agent.ctx.on('agent/prestep', print) end)";
    project.apply("guard", &[], &format!("{own} {slip}"));
    project.headless("go").warns(&["guard.lua", r#"did you mean "agent/pre-step"?"#]);
}

#[test]
fn a_cycle_is_reported_by_name() {
    let project = project();
    project.apply("hen", &["egg"], "ctx.provide('chicken', {})");
    project.apply("nest", &["chicken"], "ctx.provide('egg', {})");
    project.headless("go").warns(&["cycle", "hen -> nest -> hen"]);
}

#[test]
fn of_two_providers_the_later_row_serves_everyone() {
    let project = project();
    project.apply("a", &[], "ctx.provide('store', { owner = 'a' })");
    project.probe(
        "b",
        &["store"],
        "local owner = ctx.store.owner ctx.spawn(function() probe.note(owner) end)",
    );
    project.apply("c", &[], "ctx.provide('store', { owner = 'c' })");
    assert_eq!(notes_of_a_run(&project).last().unwrap(), "c");
}

#[test]
fn using_a_service_without_injecting_it_says_what_to_add() {
    let project = Project::new([]);
    project.apply("hasty", &[], "ctx.tools.list()");
    project.headless("go").fails(&["hasty.lua:1", "tools", "inject"]);
}
