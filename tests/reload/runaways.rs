//! Plugins that never give control back are stopped and named.

use super::{save_word, start_with_word};
use crate::support::*;

const SPIN: &str = "probe.note('spinning') while true do pcall(function() while true do end end) end";

#[test]
fn an_interrupt_stops_a_plugin_that_spins_at_start_up() {
    let project = Project::new([]);
    project.probe("spinner", &[], SPIN);
    let dsh = project.spawn_headless("go");
    dsh.wait_for_note(&project, "spinning");
    dsh.interrupt();
    assert_has(&dsh.wait().exits(130).stderr, "spinner");
}

#[test]
fn an_interrupt_does_not_stop_lua_that_was_only_held_up() {
    let project = Project::new([call("slow", "{}")]);
    let body = "probe.tool(ctx, 'slow', function()
          io.popen('kill -INT $PPID; sleep 0.2'):close()
          local began = os.clock()
          repeat for _ = 1, 10000 do end until os.clock() - began > 0.035
          probe.note('finished')
          task.signal():wait()
        end)";
    project.probe("slow", &["tools"], body);
    assert_lacks(&project.headless("go").exits(130).stderr, "running too long");
    assert_eq!(project.notes(), ["finished"]);
}

#[test]
fn an_interrupt_stops_a_tool_that_spins_even_in_a_coroutine_of_its_own() {
    for body in [SPIN.to_string(), format!("coroutine.wrap(function() {SPIN} end)()")] {
        let project = Project::new([call("spin", "{}").call("spin", "{}"), say("resumed")]);
        project.probe("spinner", &["tools"], &format!("probe.tool(ctx, 'spin', function() {body} end)"));
        let dsh = project.spawn_headless("go");
        dsh.wait_for_note(&project, "spinning");
        dsh.interrupt();
        assert_has(&dsh.wait().exits(130).stderr, "spinner");
        assert_eq!(project.log().endings(), ["aborted"]);
        assert_eq!(project.count("spinning"), 1);
        assert_eq!(project.resume("again").answer(), "resumed");
    }
}

#[test]
fn a_deadline_stops_a_listener_that_spins_and_the_turn_goes_on() {
    let project = Project::new([say("done")]);
    project.probe("spinner", &[], &format!("ctx.on('agent/pre-step', function() {SPIN} end)"));
    let output = project.headless("go");
    assert_eq!(output.answer(), "done");
    assert_has(&output.stderr, "spinner.lua:1");
}

#[test]
fn a_deadline_stops_a_save_that_spins_and_the_last_good_version_serves() {
    let mut live = start_with_word("'good'");
    live.project.plugin("word", "while true do end");
    live.dsh().wait_for_stderr("word.lua:1");
    assert_eq!(live.call("word"), "good");
    live.finish();
}

#[test]
fn a_cleanup_that_never_returns_holds_up_neither_a_reload_nor_the_exit() {
    let clingy = "ctx.effect(function() return function() task.sleep(600000) end end)";
    let mut live = Live::start(&[], |project| {
        project.probe("word", &[], clingy);
        project.probe("clingy", &[], clingy);
    });
    live.change("changed word", |project| save_word(project, "'new'"));
    assert_eq!(live.call("word"), "new");
    assert_has(&live.finish(), "clingy");
}

#[test]
fn a_second_interrupt_exits_from_inside_a_c_function_with_a_log_that_resumes() {
    let project = Project::new([call("match", "{}"), say("resumed")]);
    project.probe(
        "backtracker",
        &["tools"],
        "probe.tool(ctx, 'match', function() probe.note('matching') return ('a'):rep(200):find(('a*'):rep(20) .. 'b') end)",
    );
    let dsh = project.spawn_headless("go");
    dsh.wait_for_note(&project, "matching");
    // Signals that arrive together are delivered as one, so keep pressing, as a person would.
    wait_until("dsh exits", || {
        std::thread::sleep(std::time::Duration::from_millis(200));
        dsh.interrupt();
        dsh.ended()
    });
    assert_has(&dsh.wait().exits(130).stderr, "backtracker.lua:1");
    assert_eq!(project.resume("again").answer(), "resumed");
    assert_eq!(project.log().outcomes().len(), 1);
}

#[test]
fn a_subcommand_that_spins_is_stopped_and_the_process_exits() {
    let project = Project::new([]);
    project.script(&[], "while true do end");
    project.run(&["try"]).fails(&["try.lua:", "running too long"]);
}

#[test]
fn time_spent_suspended_does_not_count_as_spinning() {
    let project = Project::new([]);
    let busy = r#"io.stderr:write("busy\n")
        while not io.open("resumed") do end
        local till = os.clock() + 0.2
        while os.clock() < till do end
        return "finished""#;
    project.script(&[], busy);
    let dsh = project.spawn(&["try"]);
    dsh.wait_for_stderr("busy");
    dsh.signal(libc::SIGSTOP);
    project.write("resumed", "");
    std::thread::sleep(std::time::Duration::from_millis(5200));
    dsh.signal(libc::SIGCONT);
    assert_eq!(dsh.wait().answer(), "finished");
}
