//! A recorded session as a regression test for plugins.

use super::compaction::worker;
use super::*;

/// Replays the only session, and checks that the model and the log are left alone.
#[track_caller]
fn replay(project: &Project, flags: &[&str]) -> Output {
    let (log, requests) = (project.read(project.log_path()), project.model.count());
    let output = project.run(&[&["replay"], flags].concat());
    assert_eq!((project.read(project.log_path()), project.model.count()), (log, requests));
    output
}

#[track_caller]
fn assert_same(project: &Project, requests: usize) {
    let output = replay(project, &["--json"]);
    assert_eq!((&output.ok().json()[0]["requests"], &*output.stderr), (&json!(requests), ""));
}

fn echoed() -> Project {
    let project = with_echo(Project::new([echo("ping", 1), say("done")]));
    project.headless("go").ok();
    project
}

#[test]
fn a_session_replays_with_no_effect_after_the_world_has_changed() {
    let mut project = Project::new([
        think("hm").say("Reading.").call("read", json!({ "file_path": "sub/a.txt" })).call("nonesuch", "{"),
        call("bash", json!({ "command": "date +%N > made", "description": "Make a file" }))
            .call("write", json!({ "file_path": "b.txt", "content": "b" }))
            .call("read", "{}"),
        call("bash", json!({ "command": "seq 50000", "description": "Count" })),
        say("first"),
        say("second"),
    ]);
    project.write("AGENTS.md", "Use tabs.");
    project.write("sub/AGENTS.md", "Use spaces here.");
    project.write("sub/a.txt", "a");
    project.write(".dsh/skills/tidy.md", "---\nname: tidy\ndescription: Tidies.\n---\nTidy up.");
    project.headless_with(&["--model", "deepseek-official/other"], "go").ok();
    project.write("AGENTS.md", "Use more tabs.");
    project.resume("again").ok();

    let log = project.log_path();
    std::fs::remove_dir_all(&project.workspace).unwrap();
    project.workspace = project.home.clone();
    project.env.remove("DEEPSEEK_API_KEY");
    project.write("AGENTS.md", "Something else.");
    let output = replay(&project, &[log.to_str().unwrap()]);
    assert_eq!((output.answer(), &*output.stderr), ("5 requests came out the same.", ""));
    assert!(!project.root.join("workspace").exists());
}

#[test]
fn a_session_that_went_on_after_its_project_moved_replays() {
    let mut project = Project::new([say("here"), say("there"), say("still there")]);
    project.headless("go").ok();
    let moved = project.root.join("moved");
    std::fs::rename(&project.workspace, &moved).unwrap();
    project.workspace = moved;
    project.resume("again").ok();
    project.resume("once more").ok();
    assert_eq!(project.log().all("session/workspace"), [&json!({ "cwd": project.workspace })]);
    assert_eq!(replay(&project, &[project.log().id()]).answer(), "3 requests came out the same.");
}

#[test]
fn a_changed_prompt_is_shown_as_a_diff() {
    let project = echoed();
    project.write("p.yml", "- { id: system-prompt, config: { persona: You are a pirate. } }");
    let output = replay(&project, &["--patch", "p.yml"]);
    assert_has(&output.exits(1).stdout, "request of step 1.1 differs");
    assert_has(&output.stdout, "\n-You are a coding agent.");
    assert_has(&output.stdout, "\n+You are a pirate.");
}

#[test]
fn each_way_that_a_plugin_can_change_a_request_is_caught() {
    let changes = [
        (r#"ctx.tools.guard(function() return "NOT TODAY" end)"#, "+Error: denied: NOT TODAY"),
        (r#"ctx.on("tools/post-execute", function() return { content = "REDACTED" } end)"#, "+REDACTED"),
        (r#"ctx.on("tools/result", function(call) call.agent:inject("NOTICE") end)"#, "+NOTICE"),
        (r#"ctx.prompt.context({ name = "new", text = function() return "FRESH" end })"#, "+FRESH"),
        (
            r#"ctx.on("agent/request", function(it, next) it.temperature = 1 return next(it) end)"#,
            "temperature",
        ),
        (r#"ctx.tools.restrict({ deny = { "echo" } })"#, "-== tool echo"),
        (r#"ctx.on("agent/turn-stopping", function(it) it.agent:steer("MORE") end)"#, "1.3 is made today"),
        (r#"ctx.on("tools/result", function(call) call:conclude_turn() end)"#, "1.2 was in the recording"),
        (
            r#"ctx.on("agent/pre-step", function(it, next)
                 for _, message in ipairs(it.messages) do message.content[1].text = "OTHER" end
                 return next()
               end)"#,
            "-go\n+OTHER",
        ),
    ];
    let project = echoed();
    assert_same(&project, 2);
    for (change, shown) in changes {
        project.apply("change", &["tools", "prompt"], change);
        assert_has(&replay(&project, &[]).exits(1).stdout, shown);
    }
}

#[test]
fn what_a_plugin_did_is_done_once_more_and_missed_when_it_is_gone() {
    let plugins = [
        (r#"ctx.on("tools/result", function(call) call.agent:inject("NOTICE") end)"#, "-NOTICE"),
        (r#"ctx.tools.guard(function() return "NO" end)"#, "today it would run"),
    ];
    for (plugin, shown) in plugins {
        let project = with_echo(Project::new([echo("ping", 1), say("done")]));
        let file = project.apply("mine", &["tools"], plugin);
        project.headless("go").ok();
        assert_same(&project, 2);
        std::fs::remove_file(file).unwrap();
        assert_has(&replay(&project, &[]).exits(1).stdout, shown);
    }
}

/// Records a session under a listener that gives `rewrite` of each result's `text`.
fn rewritten(rewrite: &str) -> Project {
    let project = with_echo(Project::new([echo("SEC", 2), say("done")]));
    listen(&project, rewrite);
    project.headless("go").ok();
    assert_same(&project, 2);
    project
}

fn listen(project: &Project, rewrite: &str) -> std::path::PathBuf {
    let listener = format!(
        r#"ctx.on("tools/post-execute", function(it)
             local text = it.result.content[1].text
             return {{ content = ({rewrite}) }}
           end)"#
    );
    project.apply("mine", &[], &listener)
}

#[test]
fn a_listener_that_added_to_a_result_is_run_on_the_original() {
    let project = rewritten("'<' .. text .. '>'");
    listen(&project, "('<%s>'):format(text)");
    assert_same(&project, 2);
    let file = listen(&project, "text .. '!'");
    assert_has(&replay(&project, &[]).exits(1).stdout, "-<SECSEC>\n+SECSEC!");
    std::fs::remove_file(file).unwrap();
    assert_has(&replay(&project, &[]).exits(1).stdout, "-<SECSEC>\n+SECSEC\n");
}

#[test]
fn a_change_to_a_listener_that_redacted_a_result_never_passes_for_the_same() {
    let project = rewritten("text:gsub('SECSEC', config.mask or '***')");
    assert_lacks(&project.read(project.log_path()), "SECSEC");
    let unchecked = || {
        let output = replay(&project, &[]);
        assert_has(&output.exits(1).stdout, "step 1.1 cannot be checked");
        assert_has(&output.stdout, "mine has changed");
    };
    project.settings("mine: { mask: gone }");
    unchecked();
    project.settings("");
    let file = listen(&project, "text:gsub('SEC', '*')");
    unchecked();
    std::fs::remove_file(file).unwrap();
    unchecked();
}

#[test]
fn a_tool_that_is_added_or_removed_moves_no_other() {
    let project = Project::new([say("done")]);
    let offer = |names: &str| {
        let body = format!(
            "for _, name in ipairs({{ {names} }}) do
               ctx.tools.register({{ name = name, description = name, execute = print }})
             end"
        );
        project.apply("mine", &["tools"], &body)
    };
    offer("'aa', 'mcp__a__b'");
    project.headless("go").ok();
    for (names, change) in [("'aa', 'ab'", "+== tool ab"), ("", "-== tool aa")] {
        offer(names);
        let output = replay(&project, &[]);
        let changes =
            output.stdout.lines().filter(|line| line.get(1..8) == Some("== tool") && !line.starts_with(' '));
        assert_eq!(changes.collect::<Vec<_>>(), [change]);
    }
}

#[test]
fn outside_inputs_come_from_the_log() {
    let project = Project::new([call("mcp__a__b", "{}"), call("clock", "{}"), say("one"), say("two")]);
    project.apply(
        "outside",
        &["tools", "prompt", "agents"],
        r#"local json, now = require("dsh.json"), require("dsh.hash").uuid
           ctx.prompt.context({ name = "time", text = now })
           ctx.tools.register({ name = "clock", description = "Tells the time.", parameters = {},
             execute = function(_, call) call.agent:inject(now()) return now() end })
           ctx.on("tools/post-execute", function(it) return { content = it.result.content[1].text .. "!" } end)
           ctx.on("agent/created", function(agent)
             if ctx.get("replay") then return end
             agent.ctx.tools.register({ name = "mcp__a__b", description = now(), execute = now,
               schema = json.ordered({ type = "object", title = "b" }, { "type", "title" }) })
             local said
             agent.ctx.on("agent/chunk", function(_, chunk)
               if chunk.text == "one" and not said then said = agent:steer("and also") end
             end)
           end)"#,
    );
    assert_eq!(project.headless("go").answer(), "two");
    assert_same(&project, 4);
}

#[test]
fn a_listener_has_no_effect_in_a_replay() {
    let project = echoed();
    project.apply(
        "noisy",
        &[],
        r#"ctx.on("tools/result", function()
             require("dsh.fs").write("a", "")
             io.open("b", "w"):close()
             os.execute("touch c")
             require("dsh.process").run({ argv = { "touch", "d" } })
             require("dsh.http").request({ url = os.getenv("DEEPSEEK_BASE_URL") })
           end)"#,
    );
    assert_same(&project, 2);
    assert_eq!(project.git(&["status", "--short"]), "");
}

#[test]
fn the_recorded_profile_and_preset_are_used() {
    let project = with_echo(Project::new([say("done")]));
    let section = |id| format!("- insert: [{{ id: {id}, name: prompt-section, config: {{ text: {id} }} }}]");
    project.write(project.dsh_home.join("profiles/mine/profile.yml"), "bundles: [base, headless]");
    project.write(project.dsh_home.join("profiles/mine/cordis.patch.yml"), section("of-the-profile"));
    project.write(project.dsh_home.join(".agent-presets/odd/preset.yml"), "name: Odd\ndescription: Odd.");
    project.write(project.dsh_home.join(".agent-presets/odd/cordis.patch.yml"), section("of-the-preset"));
    project.run(&["mine", "--preset", "odd", "go"]).ok();
    assert_same(&project, 1);
    assert_has(&replay(&project, &["--preset", "standard"]).exits(1).stdout, "-of-the-preset");
}

#[test]
fn commands_subagents_and_goals_are_replayed() {
    let delegate = json!({ "description": "Look", "prompt": "Look around.", "run_in_background": false });
    let project = Project::new([
        call("subagent", delegate).call("tool_search", json!({ "query": "goal" })),
        say("the child's answer"),
        call("todo_write", json!({ "todos": [{ "content": "a", "status": "pending" }] })),
        say("one"),
        say("two"),
        say("round one"),
        call("update_goal", json!({ "goal_id": "any", "revision": 1, "action": "complete" })),
        say("round two"),
    ]);
    project.write(".dsh/skills/tidy.md", "---\nname: tidy\ndescription: Tidies.\n---\nTidy up.");
    project.patch("- { id: goals, config: { maxGoalRounds: 2 } }");
    let lines =
        ["go", "!echo hi", "/model deepseek-official/other", "/permissions read-only", "/tidy", "/goal Win"];
    project.commands(&lines).ok();
    assert_eq!(project.model.count(), 8);
    let output = project.run(&["replay"]);
    assert_eq!((output.answer(), &*output.stderr), ("7 requests came out the same.", ""));
}

#[test]
fn a_session_that_crashed_after_any_record_replays() {
    let project = echoed();
    let (path, whole) = (project.log_path(), project.read(project.log_path()));
    for (end, _) in whole.match_indices('\n').filter(|(end, _)| whole[..*end].contains("turn/start")) {
        project.write(&path, &whole[..=end]);
        project.model.push([say("resumed")]);
        project.resume("more").ok();
        replay(&project, &[]).ok();
    }
}

#[test]
fn compactions_of_every_kind_are_replayed() {
    for (limit, window) in [(8_000, 8_000), (3_000, 1_000_000)] {
        let project = worker(limit, 16, 2_000, || say("summary"));
        set_window(&project, window);
        project.commands(&["go", "/compact the tests", "more"]).ok();
        assert!(project.log().all("compaction/summary").len() > 1);
        assert_same(&project, project.model.count());
    }
}

#[test]
fn retries_errors_and_cancels_are_replayed() {
    let gate = Gate::new();
    let project = with_echo(Project::new([
        status(500, "{}"),
        echo("a", 1),
        status(401, "{}"),
        say("half of").wait(&gate),
        say("done"),
    ]));
    project.settings("llm-retry: { retryPolicy: { backoff: { initialDelayMs: 1 } } }");
    project.headless("one").fails(&["AUTH"]);
    let stop = r#"ctx.on("agent/chunk", function(agent) agent:cancel() end)"#;
    let file = project.apply("stop", &[], stop);
    project.resume("two").exits(1);
    gate.open();
    std::fs::remove_file(file).unwrap();
    project.resume("three").ok();
    assert_eq!(project.model.last().texts("assistant").last().unwrap(), "half of");
    assert_same(&project, 4);
}

#[test]
fn a_turn_that_a_cap_or_a_hook_ended_replays_the_same() {
    let look = || call("glob", json!({ "pattern": "*" }));
    let costly = look().usage(json!({ "prompt_tokens": 10, "completion_tokens": 500_000 }));
    let project = Project::new([costly, say("next")]);
    assert_has(&project.commands(&["/goal --max-cost 0.25 more", "and now?"]).stdout, "next");
    assert_same(&project, 2);

    for event in ["PreToolUse", "PostToolUse"] {
        let project = Project::new([look(), say("next")]);
        let halt = crate::hooks::hooks(&[(event, "", r#"echo '{"continue":false,"stopReason":"enough"}'"#)]);
        project.write(project.dsh_home.join("hooks.json"), halt);
        assert_has(&project.commands(&["go", "and now?"]).stdout, "next");
        assert_same(&project, 2);
    }
}

#[test]
fn a_background_subagent_s_own_log_replays() {
    let project =
        Project::with(|request| match (&*crate::subagents::prompt(request), request.results().len()) {
            ("go", 0) => crate::subagents::in_background("help"),
            _ => say("done"),
        });
    project.headless("go").ok();
    let child = project.log_paths().into_iter().find(|path| Log::read(path).header["delegationDepth"] == 1);
    assert_has(
        project.run(&["replay", child.unwrap().to_str().unwrap()]).answer(),
        "1 request came out the same",
    );
}
