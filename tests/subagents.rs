//! In-process subagents.

use std::sync::Barrier;

use crate::support::*;

/// What the agent behind a request was last told, other than by a tool.
pub fn prompt(request: &Request) -> String {
    request.texts("user").pop().unwrap()
}

pub fn delegate(tool: &str, prompt: &str) -> Reply {
    call(tool, json!({ "description": "help", "prompt": prompt }))
}

pub fn in_background(prompt: &str) -> Reply {
    call("subagent", json!({ "description": "help", "prompt": prompt, "run_in_background": true }))
}

fn logs(project: &Project) -> Vec<Log> {
    let logs: Vec<_> = project.log_paths().iter().map(|path| Log::read(path)).collect();
    logs.iter().for_each(Log::assert_well_formed);
    logs
}

#[test]
fn a_fresh_child_sees_only_its_prompt_and_has_a_linked_log() {
    let project = Project::new([delegate("subagent", "count the files"), say("There are 3."), say("done")]);
    assert_eq!(project.headless("a secret of the parent").answer(), "done");

    assert_eq!(prompt(&project.model.request(1)), "count the files");
    assert_lacks(&project.model.request(1).body.to_string(), "a secret of the parent");
    assert_eq!(project.model.last().last_result(), "There are 3.");
    let logs = logs(&project);
    let (children, parents): (Vec<_>, Vec<_>) =
        logs.iter().partition(|log| log.header["delegationDepth"] == 1);
    assert_eq!(children[0].header["parentSession"], parents[0].id());
    assert_eq!(parents[0].last("subagent/descriptor")["id"], children[0].id());
}

#[test]
fn a_fork_starts_with_the_finished_turns() {
    let project =
        Project::new([say("noted"), delegate("subagent_fork", "what word?"), say("Zebra."), say("done")]);
    project.headless("the word is zebra").answer();
    project.resume("ask a fork").answer();

    let (parent, fork) = (project.model.request(1), project.model.request(2));
    assert_has(&fork.body.to_string(), "the word is zebra");
    assert_lacks(&fork.body.to_string(), "ask a fork");
    assert_eq!(fork.system(), parent.system());
    assert_eq!(project.model.last().last_result(), "Zebra.");
}

#[test]
fn children_of_one_reply_run_side_by_side() {
    let both = Barrier::new(2);
    let project = Project::with(move |request| match &*prompt(request) {
        "go" if request.results().is_empty() => {
            delegate("subagent", "left").call("subagent", json!({ "description": "help", "prompt": "right" }))
        }
        "go" => say(request.results().join("+")),
        side => {
            both.wait();
            say(side)
        }
    });
    assert_eq!(project.headless("go").answer(), "left+right");
}

#[test]
fn a_background_child_wakes_its_parent_and_takes_a_later_message() {
    let parent_rested = Gate::new();
    let gate = parent_rested.clone();
    let project = Project::with(move |request| match (&*prompt(request), request.results().len()) {
        ("go", 0) => in_background("first job"),
        ("go", _) => say("waiting"),
        ("first job", _) => say("").wait(&gate).say("first answer"),
        ("second job", _) => say(format!("second answer after {}", request.texts("assistant").join(""))),
        (notice, 1) => {
            let id = notice.split('"').nth(1).unwrap();
            call("send_message", json!({ "subagent_id": id, "message": "second job" }))
        }
        (notice, _) if notice.contains("second answer") => say(notice.lines().nth(1).unwrap()),
        _ => say("waiting"),
    });
    let dsh = project.spawn(&["headless", "--json", "go"]);
    dsh.wait_for_stdout("turn_end");
    parent_rested.open();
    assert_eq!(dsh.wait().ok().json().pop().unwrap()["text"], "second answer after first answer");
}

#[test]
fn a_child_can_be_listed_and_interrupted() {
    let streaming = Gate::new();
    let gate = streaming.clone();
    let project = Project::with(move |request| match (&*prompt(request), &request.results()[..]) {
        ("slow", _) => say("thinking").wait(&gate),
        (_, []) => in_background("slow"),
        (_, [_]) => {
            gate.reached();
            call("list_agents", json!({}))
        }
        (_, [_, listed]) => call("interrupt_agent", json!({ "agent_id": listed.split(' ').next() })),
        (_, results) => say(format!("{} / {}", results[1].split_once(' ').unwrap().1, results[2])),
    });
    assert_eq!(project.headless("go").answer(), "[running] help / Stopped.");
    assert!(logs(&project).iter().any(|log| log.endings() == ["aborted"]));
    streaming.open();
}

#[test]
fn children_stop_with_their_parent() {
    let streaming = Gate::new();
    let project = Project::new([delegate("subagent", "slow"), say("thinking").wait(&streaming)]);
    let dsh = project.spawn_headless("go");
    streaming.reached();
    dsh.interrupt();
    dsh.wait().exits(130);
    let logs = logs(&project);
    assert_eq!(logs.iter().flat_map(Log::endings).collect::<Vec<_>>(), ["aborted", "aborted"]);
}

#[test]
fn a_failed_child_is_a_tool_error() {
    let refusal = status(400, json!({ "error": { "message": "no such luck" } }));
    let project = Project::new([delegate("subagent", "try"), refusal, say("done")]);
    assert_eq!(project.headless("go").answer(), "done");
    assert_has(&project.model.last().last_result(), "no such luck");
}

#[test]
fn depth_and_number_are_limited() {
    let project = Project::with(|request| match request.tool_names().contains(&"subagent") {
        true if request.results().is_empty() => delegate("subagent", "deeper"),
        true => say(format!("{}<", request.last_result())),
        false => say("bottom"),
    });
    assert_eq!(project.headless("go").answer(), "bottom<<<");

    project.settings("subagents: { maxRunning: 1 }");
    assert_has(project.headless("go").answer(), "1 subagents are already at work");
}

#[test]
fn a_row_gives_its_children_a_model_and_a_tool_filter_that_their_own_children_keep() {
    let project = Project::new([
        delegate("reviewer", "look"),
        delegate("subagent", "write"),
        say("c"),
        say("b"),
        say("a"),
    ]);
    project.patch(
        "- insert:
    - id: reviewer
      name: tool-subagent
      config:
        toolName: reviewer
        persona: You review.
        agentOptions: { model: deepseek-v4-pro }
        toolFilter: { deny: [write, edit] }",
    );
    project.headless("go").answer();

    assert!(project.model.request(0).tool_names().contains(&"write"));
    assert!(project.model.request(1).system().starts_with("You review."));
    for descendant in [project.model.request(1), project.model.request(2)] {
        assert_eq!(descendant.body["model"], "deepseek-v4-pro");
        assert!(descendant.tool_names().contains(&"read") && !descendant.tool_names().contains(&"write"));
    }
}

#[test]
fn a_child_has_no_more_rights_than_its_parent() {
    let write = call("write", json!({ "file_path": "new.txt", "content": "x" }));
    let project = Project::new([delegate("subagent", "write it"), write, say("could not"), say("done")]);
    project.headless_with(&["--permission-mode", "read-only"], "go").answer();
    assert_has(&project.model.request(2).last_result(), "read-only");
    assert!(!project.exists("new.txt"));
}

#[test]
fn a_resumed_session_lists_its_earlier_children() {
    let project = Project::new([delegate("subagent", "count"), say("3"), say("done")]);
    project.headless("go").ok();
    let output = project.commands_with(&["-c"], &["/agents"]);
    assert_eq!(output.ok().stdout.matches("[idle] help").count(), 1);
}
