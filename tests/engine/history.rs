//! What is sent again with each request: complete, acceptable, and byte for byte the same.

use super::{dialogue, project};
use crate::support::*;

#[test]
fn reasoning_goes_back_unchanged_after_a_resume_too() {
    let project = project(
        [think(" Step\none ").think("é").call("ping", "{}"), think("two").say("done"), say("again")],
        "",
    );
    project.headless("go").ok();
    project.resume("more").ok();
    let request = project.model.last();
    let reasoning: Vec<_> =
        request.messages().iter().filter_map(|it| it["reasoning_content"].as_str()).collect();
    assert_eq!(reasoning, [" Step\none é", "two"]);
}

#[test]
fn failed_turns_leave_a_session_that_goes_on() {
    let broken = [
        Reply::default(),
        think("only thought").finish("length"),
        say("half").unfinished(),
        raw("<html>"),
        status(400, "no"),
    ];
    let project = project([], "ctx.on('agent/request-error', function() end, { order = -1000 })");
    for (index, reply) in broken.into_iter().enumerate() {
        project.model.push([reply]);
        let output = if index == 0 { project.headless("go") } else { project.resume("go") };
        assert_eq!(output.exits(1).stderr.lines().count(), 1, "{}", output.stderr);
    }
    project.model.push([say("at last")]);
    assert_eq!(project.resume("go").answer(), "at last");
    assert_eq!(dialogue(&project, 5), ["user: go"; 6]);
    project.log();
}

/// Checks that each request is the one before it with messages added, so that prompt caches hit.
#[track_caller]
fn assert_append_only(requests: &[Request]) {
    for [earlier, later] in requests.array_windows() {
        let (before, after) = (earlier.raw.as_bytes(), later.raw.as_bytes());
        let head = before.iter().zip(after).take_while(|(a, b)| a == b).count();
        assert!(
            before[head] == b']' && after.ends_with(&before[head..]),
            "request {} departs from the one before at:\n{}",
            later.index,
            String::from_utf8_lossy(&after[head.saturating_sub(80)..after.len().min(head + 200)]),
        );
    }
}

#[test]
fn requests_only_grow_across_turns_reloads_and_resumes() {
    let tools = "for _, name in ipairs({ 'zeta', 'alpha', 'mid' }) do
      local parameters = {}
      for key in ('n b c d e f g h'):gmatch('%a') do parameters[key] = { type = 'integer', description = key } end
      probe.tool(ctx, name, function(args) return { z = 1, y = 2, x = 3, w = { 4 }, n = args.n } end, { parameters = parameters })
    end";
    let mut live = Live::start(&[], |project| drop(project.probe("tools-of-mine", &["tools"], tools)));
    live.call("alpha");
    live.change("changed tools-of-mine", |project| {
        project.probe("tools-of-mine", &["tools"], &format!("{tools} -- again"))
    });
    live.call("zeta");
    live.finish();
    let project = &live.project;
    project.model.push([think("hm").call("mid", r#"{ "h": 1,  "b": 2 }"#), say("two"), say("three")]);
    project.resume("second").ok();
    project.resume("third").ok();

    assert_append_only(&project.model.requests());
    assert!(project.model.last().tool_names().is_sorted());
    assert!(project.log().all("request/header").iter().all(|header| header["reason"] != "change"));
}
