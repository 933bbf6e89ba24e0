//! Making room in the window.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;

const WINDOW: usize = 8_000;

fn is_summary(request: &Request) -> bool {
    request.texts("user").last().is_some_and(|text| text.contains("write a summary"))
}

fn tokens(request: &Request) -> usize {
    request.raw.len() / 4
}

/// A model that counts tokens, and refuses a request of more than `limit`. It takes `steps` steps, each
/// with a result of `result_bytes`.
pub fn worker(
    limit: usize,
    steps: usize,
    result_bytes: usize,
    summary: impl Fn() -> Reply + Send + Sync + 'static,
) -> Project {
    let taken = AtomicUsize::new(0);
    let project = with_echo(Project::with(move |request| {
        if tokens(request) > limit {
            return status(
                400,
                json!({ "error": { "code": "context_length_exceeded", "message": "too long" } }),
            );
        }
        let reply = match is_summary(request) {
            true => summary(),
            false => match taken.fetch_add(1, SeqCst) {
                step if step < steps => echo(format!("<é{step:05}>"), result_bytes / 9).think("why"),
                _ => say("done"),
            },
        };
        reply.usage(json!({ "prompt_tokens": tokens(request), "completion_tokens": 10 }))
    }));
    set_window(&project, WINDOW);
    project
}

fn everything(request: &Request) -> String {
    request.raw.clone()
}

#[test]
fn a_long_turn_is_summarised_and_goes_on_with_its_request_context_and_new_messages() {
    let project = worker(WINDOW, 30, 2_000, || say("THE SUMMARY"));
    project.model.push([say("first done")]);
    project.apply(
        "rules",
        &["prompt", "agents"],
        r#"ctx.prompt.context({ name = "rules", text = function() return "USE TABS" end })
           local said
           ctx.on("session/event", function(_, event)
             if event.type == "request/side" and not said then said = ctx.agents.current():steer("AND HURRY") end
           end)"#,
    );
    project.headless("FIRST TASK").ok();
    assert_eq!(project.resume("SECOND TASK").answer(), "done");

    let log = project.log();
    assert!(log.all("compaction/summary").len() >= 2, "{:?}", log.types());
    assert_eq!(log.all("tool/call").len(), 30);
    let sent = everything(&project.model.last());
    for kept in ["USE TABS", "SECOND TASK", "AND HURRY", "THE SUMMARY", "00029"] {
        assert_has(&sent, kept);
    }
    assert_eq!(sent.matches("USE TABS").count(), 1);
    assert_eq!(sent.matches("THE SUMMARY").count(), 1);
    assert_lacks(&sent, "FIRST TASK");
    assert_lacks(&sent, "00003");
    assert!(project.model.requests().iter().all(|request| tokens(request) <= WINDOW));
    project.run(&["session", "verify"]).ok();
}

#[test]
fn a_compaction_points_at_history_and_does_not_copy_it() {
    let project = worker(WINDOW, 30, 2_000, || say("summary"));
    project.headless("go").ok();
    assert!(project.log().all("compaction/summary").len() >= 2);
    let log = project.read(project.log_path());
    assert_eq!(log.lines().filter(|line| line.contains(&"<é00003>".repeat(9))).count(), 1);
}

#[test]
fn the_summary_request_reuses_the_cached_prefix() {
    let project = worker(WINDOW, 14, 2_000, || say("summary"));
    project.headless("go").ok();
    let requests = project.model.requests();
    let at = requests.iter().position(is_summary).unwrap();
    let (_, history) = requests[at].messages().split_last().unwrap();
    assert!(history.len() > 10 && requests[at - 1].messages().starts_with(history));
    assert_eq!(requests[at].body["tools"], requests[at - 1].body["tools"]);
}

#[test]
fn old_results_are_pruned_with_no_summary_when_that_is_enough_and_stay_whole_in_the_log() {
    let project = worker(WINDOW, 2, 13_500, || panic!("no summary is needed"));
    assert_eq!(project.headless("go").answer(), "done");
    let results = project.model.last().results();
    assert_has(&results[0], "left out");
    assert!(results[0].len() < 3_000 && !results[0].contains('\u{fffd}'));
    assert_eq!(results[1].len(), 13_500);
    assert_has(&project.log().all("tool/result")[0].to_string(), &"<é00000>".repeat(1_500));
}

#[test]
fn one_result_larger_than_the_window_does_not_end_the_turn() {
    let project = worker(WINDOW, 1, 45_000, || say("summary"));
    assert_eq!(project.headless("go").answer(), "done");
    assert_has(&project.model.last().last_result(), "left out");
}

#[test]
fn a_window_smaller_than_declared_is_found_by_refusal() {
    let project = worker(3_000, 20, 1_000, || say("summary"));
    set_window(&project, 1_000_000);
    assert_eq!(project.headless("THE TASK").answer(), "done");
    assert_eq!(project.log().last("compaction/start")["reason"], "overflow");
    assert_has(&everything(&project.model.last()), "THE TASK");
}

#[test]
fn a_history_too_long_to_summarise_at_once_is_split_until_it_fits() {
    let project = worker(3_000, 0, 0, || say("summary"));
    let huge = format!("BEGINNING {} ENDING", "word ".repeat(6_000));
    project.headless(&huge).fails(&["CONTEXT_WINDOW_EXCEEDED", "Could not compact"]);
    assert_eq!(project.resume("next").answer(), "done");
    let accepted = project.model.requests().into_iter().filter(|it| is_summary(it) && tokens(it) <= 3_000);
    let seen: String = accepted.map(|request| everything(&request)).collect();
    assert_has(&seen, "BEGINNING");
    assert_has(&seen, "ENDING");
}

#[test]
fn a_fixed_prompt_over_the_threshold_stops_compaction_with_the_reason() {
    let project = worker(usize::MAX, 10, 100, || panic!("a summary cannot help"));
    project.apply("big", &["prompt"], r#"ctx.prompt.section({ name = "big", text = ("word "):rep(6000) })"#);
    let output = project.headless("go");
    assert_eq!(output.answer(), "done");
    assert_has(&output.stderr, "system prompt and tools alone");
    assert_has(&output.stderr, "there will be no more");
    assert_eq!(project.log().all("compaction/start").len(), 3);
}

#[test]
fn a_summary_that_fails_leaves_the_history_as_it_was() {
    let failures = [
        (say("  "), "no text"),
        (say("half a summ").finish("length"), "cut off"),
        (status(500, json!({ "error": { "message": "out of order" } })), "out of order"),
    ];
    for (failure, cause) in failures {
        let project = worker(usize::MAX, 14, 2_000, move || failure.clone());
        let output = project.headless("go");
        assert_eq!(output.answer(), "done");
        assert_has(&output.stderr, "Could not compact");
        assert_has(&output.stderr, cause);
        assert_lacks(&output.stderr, "Compacted");
        assert_eq!(Vec::from_iter(project.model.last().results().iter().map(String::len)), [1_998; 14]);
    }
}

#[test]
fn a_summary_that_thinking_cut_off_is_asked_for_again_without() {
    let project = Project::new([say("one ".repeat(500)), say("two ".repeat(500))]);
    project.model.push([think("at length").finish("length"), say("The gist."), say("three")]);
    project.commands(&["first", "second", "/compact", "third"]).ok();
    let thinking = |number| project.model.request(number).body["thinking"]["type"].clone();
    assert_eq!([thinking(2), thinking(3), thinking(4)], ["enabled", "disabled", "enabled"]);
    assert_has(&project.model.last().raw, "The gist.");
}

#[test]
fn a_cancelled_summary_leaves_the_history_as_it_was() {
    let gate = Gate::new();
    let held = gate.clone();
    let project = worker(usize::MAX, 14, 2_000, move || say("half").wait(&held));
    let dsh = project.spawn_headless("go");
    gate.reached();
    dsh.interrupt();
    dsh.wait().exits(130);
    gate.open();
    let log = project.log();
    assert!(log.last("compaction/end")["error"].is_string());
    assert!(log.events.iter().all(|event| !event["surfaceOp"].is_object()));
}

#[test]
fn compact_on_request_takes_a_focus_and_holds_after_a_resume() {
    let project = worker(WINDOW, 4, 2_000, || say("THE SUMMARY"));
    assert_has(project.commands(&["THE TASK", "/compact the parser"]).answer(), "Compacted");
    assert_has(project.model.last().texts("user").last().unwrap(), "the parser");
    project.resume("next").ok();
    let sent = everything(&project.model.last());
    assert_has(&sent, "THE SUMMARY");
    assert_lacks(&sent, "THE TASK");
}

#[test]
fn there_is_nothing_to_compact_in_a_new_session() {
    let project = Project::new([]);
    assert_has(&project.commands(&["/compact"]).exits(1).stdout, "no older messages");
}

#[test]
fn a_skill_that_the_user_called_outlasts_a_compaction_in_its_turn() {
    let project = worker(WINDOW, 30, 2_000, || say("THE SUMMARY"));
    project.write(".dsh/skills/deploy/SKILL.md", "---\ndescription: Deploys.\n---\nTHE STEPS");
    project.commands(&["/deploy"]).ok();
    let sent = everything(&project.model.last());
    assert_has(&sent, "THE SUMMARY");
    assert_has(&sent, "THE STEPS");
}

#[test]
fn the_settings_can_say_what_a_summary_covers() {
    let project = Project::with(|_| say("ok"));
    project.settings("compaction-basic: { instructions: Keep 100% of the to-dos. }");
    project.commands(&["one", "two", "/compact the tests"]).ok();
    let asked = project.model.last().texts("user").concat();
    assert_has(&asked, "words. Keep 100% of the to-dos.\nTake most care over this: the tests");
    assert_lacks(&asked, "errors met");
}

#[test]
fn the_answers_of_subagents_do_not_push_the_prompt_out_of_a_compaction() {
    let project = worker(WINDOW, 30, 2_000, || say("THE SUMMARY"));
    project.apply(
        "answers",
        &["agents"],
        r#"ctx.on("session/event", function(_, event)
             if event.type == "step/start" and event.data.step == 1 then
               for _ = 1, 20 do
                 ctx.agents.current():steer(("found "):rep(70), { kind = "subagent", outside = true })
               end
             end
           end)"#,
    );
    project.headless(&format!("THE TASK {}", "in detail ".repeat(100))).ok();
    let sent = everything(&project.model.last());
    assert_has(&sent, "THE SUMMARY");
    assert_has(&sent, "THE TASK");
}
