//! Continuing sessions, `dsh session`, and the slash commands.

use std::os::unix::fs::PermissionsExt;

use super::*;

fn agreeable() -> Project {
    with_echo(Project::with(|request| say(format!("reply {}", request.index))))
}

/// Runs a task in a new session, and gives its id.
#[track_caller]
fn begin(project: &Project, task: &str) -> String {
    project.headless_with(&["--json"], task).ok().json()[0]["sessionId"].as_str().unwrap().into()
}

#[track_caller]
fn session(project: &Project, words: &[&str]) -> Vec<Value> {
    project.run(&[&["session", "--json"], words].concat()).ok().json()
}

fn column<'a>(rows: &'a [Value], key: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row[key].as_str().unwrap()).collect()
}

/// The prompts of the last request, without the context that plugins add.
fn prompts(project: &Project) -> Vec<String> {
    project.model.last().texts("user").into_iter().filter(|text| text.starts_with("task")).collect()
}

#[test]
fn continue_takes_the_session_last_used_in_this_folder() {
    let mut project = agreeable();
    project.headless_with(&["-c"], "task").fails(&["no session in"]);
    let first = begin(&project, "task a");
    begin(&project, "task b");
    project.headless_with(&["--resume", &first[..30]], "task a2").ok();
    // These two folders have one name in the store.
    let here = project.workspace.clone();
    project.workspace = format!("{}-workspace", project.root.display()).into();
    std::fs::create_dir(&project.workspace).unwrap();
    let elsewhere = project.headless("task elsewhere");
    std::fs::remove_dir_all(std::mem::replace(&mut project.workspace, here)).unwrap();
    elsewhere.ok();

    project.commands_with(&["-c"], &["task a3"]).ok();
    assert_eq!(prompts(&project), ["task a", "task a2", "task a3"]);
    assert_eq!(column(&session(&project, &["list"]), "title"), ["task a", "task b"]);
    assert_eq!(session(&project, &["list", "--all"]).len(), 3);
}

#[test]
fn a_session_that_cannot_be_resumed_sends_nothing() {
    let project = agreeable();
    let id = begin(&project, "task a");
    begin(&project, "task b");
    project.headless_with(&["--resume", "nope"], "task").fails(&["no session \"nope\""]);
    project.headless_with(&["--resume", &id[..2]], "task").fails(&["2 sessions start with"]);
    project.headless_with(&["-c", "--resume", &id], "task").fails(&["only one of"]);
    project.run(&["headless", "task", "--resume"]).fails(&["give the id"]);
    project.run(&["--resume", "nope", "task"]).fails(&["no session \"nope\""]);
    assert_eq!((project.model.count(), project.log_paths().len()), (2, 2));
}

#[test]
fn a_second_writer_is_refused_or_offered_a_fork_and_the_lock_dies_with_the_first() {
    let (project, gate) = (agreeable(), Gate::new());
    let id = begin(&project, "task a");
    project.model.push([say("").wait(&gate)]);
    let first = project.spawn(&["headless", "-c", "task held"]);
    gate.reached();
    project.headless_with(&["-c"], "task b").fails(&["SESSION_IN_USE"]);
    project.run(&["session", "delete", &id]).fails(&["SESSION_IN_USE"]);
    project.script(
        &["history"],
        r#"local asked
           local ui = { interactive = true, pick = function(menu) return menu.options[1].value end }
           function ui.confirm(question) asked = question.title return true end
           local agent = ctx.history.resume(true, ui)
           agent:followup("task c") agent:idle()
           return asked, agent.session.header.parentSession"#,
    );
    assert_has(project.run(&["try"]).answer(), &format!("fork of it?|{id}"));
    assert_eq!(prompts(&project), ["task a", "task c"]);

    first.signal(libc::SIGKILL);
    first.wait().exits(-libc::SIGKILL);
    gate.open();
    project.headless_with(&["--resume", &id], "task d").ok();
    assert_eq!(prompts(&project), ["task a", "task held", "task d"]);
    assert_eq!(session(&project, &["verify"]).len(), 2);
}

#[test]
fn at_a_terminal_a_session_is_picked_and_one_in_use_is_offered_as_a_fork() {
    let project = agreeable();
    begin(&project, "task about apples");
    begin(&project, "task about pears");
    let first = Terminal::spawn(project.command(DSH, &["--resume"]), 100, 40);
    first.wait_for("task about pears");
    first.press("apples");
    first.wait_until("the menu narrows", |screen| !screen.contains("pears"));
    first.press("\r");
    first.settle("reply 0");
    first.send("task two");
    first.settle("reply 2");

    let second = Terminal::spawn(project.command(DSH, &["-c", "task three"]), 100, 40);
    second.wait_for("Go on in a fork of it?");
    second.press("\r");
    second.settle("reply 3");
    assert_eq!(prompts(&project), ["task about apples", "task two", "task three"]);
    assert_eq!(session(&project, &["list"]).iter().filter(|it| it["parentSession"].is_string()).count(), 1);
}

#[test]
fn a_title_is_the_start_of_the_first_prompt_until_one_is_given() {
    let project = agreeable();
    let mut dsh = project.spawn(&["headless", "-"]);
    dsh.send(format!("  Mend\n\t\"the\"\u{1b} {}", "é🦀\\".repeat(100_000)));
    dsh.close_stdin();
    dsh.wait().ok();
    let title = format!("Mend \"the\" {}é🦀…", "é🦀\\".repeat(22));
    assert_eq!(column(&session(&project, &["list"]), "title"), [title]);
    assert_eq!(project.model.count(), 1);

    project.commands_with(&["-c"], &["/title Parser work", "task", "/fork"]).ok();
    assert_eq!(column(&session(&project, &["list"]), "title"), ["Parser work"; 2]);
}

#[test]
fn the_model_writes_the_title_when_that_row_is_enabled() {
    let project = Project::new([say("done"), say("Parser\nwork"), say("done")]);
    project.patch("- { id: session-title-llm, disabled: false }");
    project.commands(&["task a", "task b"]).ok();
    assert_eq!(column(&session(&project, &["list"]), "title"), ["Parser work"]);
    assert_eq!(project.model.request(1).texts("user"), ["task a"]);
    project.run(&["replay"]).ok();
}

#[test]
fn show_filters_records_and_gives_the_exact_request_of_a_step() {
    let project = agreeable();
    project.model.push([echo("pong", 1)]);
    begin(&project, "task a");
    project.resume("task b").ok();
    assert_eq!(session(&project, &["show"]), project.log().events);
    assert_eq!(
        column(&session(&project, &["show", "--source", "tool"]), "type"),
        ["tool/call", "tool/result"]
    );
    assert_eq!(
        column(&session(&project, &["show", "--turn", "2", "--type", "step"]), "type"),
        ["step/start", "step/end"]
    );
    let text = project.run(&["session", "show", "--source", "user", "--turn", "1"]);
    assert!(text.answer().ends_with("user    user/message         task a"), "{text:?}");

    let (request, sent) = (&session(&project, &["show", "--request", "1.2"])[0], project.model.request(1));
    assert_eq!(request["system"], sent.system());
    assert_eq!(request["tools"][0]["parameters"], sent.body["tools"][0]["function"]["parameters"]);
    assert_eq!(items(&request["messages"]).len(), sent.messages().len() - 1);
    assert_eq!(request["digest"], project.log().all("request/sent")[1]["digest"]);
    assert_has(project.commands_with(&["-c"], &["/trace 1.2"]).answer(), "[result of call_1]\npong");
    assert_has(project.commands_with(&["-c"], &["/trace"]).answer(), "request/sent");
    project.run(&["session", "show", "--request", "9.1"]).fails(&["no step \"9.1\""]);
    project.run(&["session", "show", "--request", "0"]).fails(&["not a request"]);
}

#[test]
fn search_finds_text_as_it_was_written_and_never_the_logs_own_syntax() {
    let project = agreeable();
    project.model.push([echo("ab", 2), say("Ärger in C:\\temp, \"quoted\" a.*b")]);
    let id = begin(&project, "task about Parsers");
    begin(&project, "task about more parsers");
    let kinds =
        |phrase| column(&project.run(&["session", "search", "--json", phrase]).json(), "kind").join(" ");
    assert_eq!(kinds("PARSERS"), "prompt prompt");
    assert_eq!(kinds("abab"), "result");
    for phrase in ["ärger", "C:\\temp", "\"quoted\"", "a.*b"] {
        assert_eq!(kinds(phrase), "reply", "{phrase}");
    }
    for phrase in ["surfaceOp", "\"role\"", "t.sk"] {
        assert_eq!(kinds(phrase), "", "{phrase}");
    }
    assert_has(project.commands(&["/search abab"]).answer(), &id);
    assert_eq!(
        session(&project, &["search", "parsers", "--limit", "1"])[0]["snippet"],
        "task about more parsers"
    );
    project.run(&["session", "search"]).fails(&["give a phrase"]);
}

#[test]
fn a_fork_takes_the_turns_asked_for_and_leaves_the_original_alone() {
    let project = agreeable();
    let id = begin(&project, "task a");
    project.resume("task b").ok();
    let (path, original) = (project.log_path(), project.read(project.log_path()));
    let fork = project.run(&["session", "fork", &id, "--turn", "1"]);
    project.headless_with(&["--resume", fork.answer()], "task c").ok();
    assert_eq!(prompts(&project), ["task a", "task c"]);
    assert_eq!(project.read(path), original);
    project.commands_with(&["--resume", &id], &["/fork", "task d", &format!("/resume {id}"), "task e"]).ok();
    assert_eq!(prompts(&project), ["task a", "task b", "task e"]);
    project.run(&["session", "fork", &id, "--turn", "7"]).fails(&["no turn \"7\""]);
}

#[test]
fn an_export_keeps_text_as_text_and_replaces_no_file() {
    let project = agreeable();
    let hostile = "**bold** <script>a()</script> [link](javascript:a()) ![pic](https://example.com/a.png)";
    project.model.push([echo("```\n</pre><b>", 1), say(hostile)]);
    begin(&project, "task <i>{body}</i> 100%");
    assert_has(project.run(&["session", "export"]).answer(), "````\n```\n</pre><b>\n````");

    project.run(&["session", "export", "-o", "out.html"]).ok();
    let page = project.read("out.html");
    assert_has(&page, "<strong>bold</strong> &lt;script&gt;");
    assert_has(&page, "<title>task &lt;i&gt;{body}&lt;/i&gt; 100%</title>");
    for live in ["<script", "<b>", "<i>", "<img", "javascript:"] {
        assert_lacks(&page, live);
    }
    project.write("notes.md", "mine");
    assert_has(&project.commands_with(&["-c"], &["/export notes.md"]).exits(1).stdout, "notes.md exists");
    assert_eq!(project.read("notes.md"), "mine");
}

#[test]
fn a_long_export_is_the_same_by_every_way_and_a_failed_one_leaves_no_file() {
    let project = agreeable();
    let replies = ["é", "b", "c"].map(|letter| letter.repeat(70_000));
    project.model.push(replies.iter().map(say));
    project.commands(&["one", "two", "/title Long", "three"]).ok();
    let printed = project.run(&["session", "export"]).ok().stdout.clone();
    assert_eq!(project.run(&["session", "export", "-o", "-"]).ok().stdout, printed);
    assert!(printed.starts_with("# Long\n\nSession "));
    for (prompt, reply) in ["one", "two", "three"].iter().zip(&replies) {
        assert_has(&printed, &format!("\n\n## Prompt\n\n> {prompt}\n\n"));
        assert_has(&printed, &format!("\n\n{reply}\n"));
    }
    assert_lacks(&printed, "\n\n\n");
    assert!(printed.ends_with("c\n"));
    assert_eq!(project.run(&["session", "export", "--json"]).ok().json()[0]["text"], printed);
    project.run(&["session", "export", "-o", "whole.md"]).ok();
    assert_eq!(project.read("whole.md"), printed);

    project.write(
        project.log_path(),
        project.read(project.log_path()).replace(r#""text":"ccc"#, r#""text":ccc"#),
    );
    project.run(&["session", "export", "-o", "cut.md"]).fails(&["damaged"]);
    assert!(!project.exists("cut.md"));
}

#[test]
fn an_export_that_is_interrupted_leaves_no_file() {
    let project = agreeable();
    begin(&project, "task");
    let stall = "local history = ctx.history
        local export = history.export
        function history.export(path, format, take)
          export(path, format, take)
          probe.await('export')
        end";
    project.probe("stall", &["history"], stall);
    let dsh = project.spawn(&["session", "export", "-o", "out/cut.md"]);
    dsh.wait_for_note(&project, "waiting export");
    dsh.interrupt();
    dsh.wait().exits(130);
    assert_eq!(project.path("out").read_dir().unwrap().count(), 0);
}

#[test]
fn delete_needs_a_whole_id_and_takes_subagents_but_not_forks() {
    let project = agreeable();
    project.script(
        &["agents"],
        r#"local root = ctx.agents.create()
           for _, agent in ipairs({ root, ctx.agents.create({ parent = root }) }) do
             agent:followup("task") agent:idle()
           end
           return root.id"#,
    );
    let id = project.run(&["try"]).answer().to_owned();
    assert_eq!(column(&session(&project, &["list"]), "id"), [&id]);
    let fork = project.run(&["session", "fork"]);
    project.run(&["session", "delete", &id[..30]]).fails(&["whole id"]);
    project.run(&["session", "delete", ".."]).fails(&["no session"]);
    assert_eq!(session(&project, &["delete", &id]).len(), 2);
    assert_eq!(column(&session(&project, &["list", "--all"]), "id"), [fork.answer()]);
}

#[test]
fn verify_names_the_line_of_a_request_whose_past_was_altered() {
    let project = agreeable();
    begin(&project, "task a");
    assert_eq!(session(&project, &["verify"])[0]["requests"], 1);
    let sent = project.log().types().iter().position(|kind| *kind == "request/sent").unwrap();
    project.write(project.log_path(), project.read(project.log_path()).replace("task a", "task b"));
    assert_has(&project.run(&["session", "verify"]).exits(1).stdout, &format!("session.jsonl:{}:", sent + 2));
}

#[test]
fn logs_are_private_to_the_user() {
    let project = agreeable();
    project.commands(&["task", "/title secret"]).ok();
    let log = project.log_path();
    for path in log.ancestors().take(4).chain([&*log.with_file_name("title")]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn a_folder_of_sessions_that_cannot_be_read_is_not_called_empty() {
    let project = Project::new([]);
    let root = project.dsh_home.join("sessions");
    std::fs::create_dir_all(&project.dsh_home).unwrap();
    // A link to itself is refused even to root.
    std::os::unix::fs::symlink(&root, &root).unwrap();
    project.run(&["session", "list"]).fails(&["cannot list", "sessions"]);
    project.run(&["session", "list", "--all"]).fails(&["cannot list", "sessions"]);
}
