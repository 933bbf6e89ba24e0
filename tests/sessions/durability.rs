//! Sessions outlive crashes, torn writes, full disks, vanished plugins and their own release.

use std::os::unix::process::CommandExt;
use std::time::{Duration, Instant};

use super::*;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[track_caller]
fn assert_sound(project: &Project) {
    project.log();
    project.run(&["session", "verify", project.log_path().to_str().unwrap()]).ok();
}

/// Each run is killed once its log has grown by a random amount, and a random moment more.
/// `DSH_KILLS` and `DSH_SEED` make it longer, or different.
#[test]
fn a_run_killed_at_any_moment_resumes_with_all_that_it_had_finished() {
    let (first, mut summaries) = (setting("DSH_SEED", 0), 0);
    for seed in first..first + setting("DSH_KILLS", 8) {
        let mut random = fastrand::Rng::with_seed(seed);
        let reply = |request: &Request| match request.texts("user").last() {
            Some(text) if text.contains("write a summary") => say("summary"),
            _ if request.raw.contains("RESUMED") => say("done"),
            _ => {
                think("so").say("é").call("echo", json!({ "text": request.index.to_string(), "times": 900 }))
            }
        };
        let project = with_echo(Project::with(move |request| {
            reply(request).usage(json!({ "prompt_tokens": request.raw.len() / 4, "completion_tokens": 9 }))
        }));
        project.model.push([echo("a", 1).call("echo", json!({ "text": "b" }))]);
        set_window(&project, if seed % 2 == 0 { 1_000_000 } else { 1_500 });
        let size = || project.log_paths().first().map_or(0, |path| path.metadata().unwrap().len());
        let (dsh, wanted) = (project.spawn_headless("go"), random.u64(300..30_000));
        let start = Instant::now();
        while size() < wanted {
            assert!(start.elapsed() < DEADLINE && !dsh.ended(), "seed {seed}: {}", dsh.stderr());
            std::thread::sleep(Duration::from_micros(100));
        }
        std::thread::sleep(Duration::from_micros(random.u64(0..2_000)));
        dsh.signal(libc::SIGKILL);
        dsh.wait().exits(-libc::SIGKILL);

        let before = Log::read(&project.log_path());
        summaries += before.all("compaction/summary").len();
        let replies = before.all("assistant/message").len() + before.all("request/side-reply").len();
        assert!(replies + 1 >= project.model.count(), "seed {seed}: a finished reply was lost");
        set_window(&project, 1_000_000);
        assert_eq!(project.resume("RESUMED").answer(), "done", "seed {seed}");
        assert!(project.log().events.starts_with(&before.events), "seed {seed}");
        if seed % 2 == 0 {
            let sent = project.model.last().results();
            for (result, sent) in before.all("tool/result").into_iter().zip(&sent) {
                assert_eq!(text_of(&result["message"]["content"][0]["content"]), *sent, "seed {seed}");
            }
            assert!(sent.len() >= before.all("tool/result").len(), "seed {seed}");
            assert_has(&project.run(&["replay"]).stdout, "came out the same.");
        }
        assert_sound(&project);
    }
    assert!(summaries > 0, "no run got as far as a compaction");
}

/// One process resumes every cut through the `agents` service, since a process for each would take minutes.
#[test]
fn a_log_cut_at_every_byte_of_its_last_records_loses_only_the_torn_one() {
    let project = with_echo(Project::new([echo("é🦀", 1), say("dönë")]));
    project.headless("go").ok();
    let (path, whole) = (project.log_path(), project.read(project.log_path()));
    let from = whole[..whole.find(r#"{"type":"assistant/message""#).unwrap()].len();
    project.script(
        &["agents", "llm", "sessions"],
        r#"local fs, logs, log = require("dsh.fs"), require("dsh.logs"), require("dsh.log")
           ctx.llm.register({ id = "stub", stream = function(_, emit)
             emit({ type = "text-delta", text = "ok" }) emit({ type = "finish", reason = "stop" })
           end })
           local path, from, stride = words[1], tonumber(words[2]), tonumber(words[3])
           local whole, cuts = fs.read(path), 0
           for length = from, #whole do
             local cut = whole:sub(1, length)
             io.open(path, "w"):write(cut):close()
             local session = assert(log.open(path))
             if length % stride == 0 then
               local agent = ctx.agents.create({ session = session, options = { provider = "stub", model = "m" } })
               agent:followup("next") agent:idle()
               assert(session:last("turn/end").reason.kind == "completed", length)
               agent:dispose()
             else
               assert(session:append("test/note"))
               session:close()
             end
             assert(log.open(path)):close()
             local report = assert(logs.verify(path))
             assert(report.tornBytes == 0 and not report.openTurn, length)
             local kept = whole:sub(length + 1, length + 1) == "\n" and cut .. "\n" or cut:match("^.*\n")
             assert(fs.read(path):sub(1, #kept) == kept, length)
             cuts = cuts + 1
           end
           return cuts"#,
    );
    let stride = setting("DSH_CUT_STRIDE", 16).to_string();
    let output = project.run(&["try", path.to_str().unwrap(), &from.to_string(), &stride]);
    assert_eq!(output.answer(), (whole.len() - from + 1).to_string());
    project.log();
}

#[test]
fn damage_in_the_middle_is_reported_with_its_line_and_nothing_is_cut() {
    let project = Project::new([say("done")]);
    project.headless("go").ok();
    let damaged = project.read(project.log_path()).replacen(r#""turn/start","seq""#, r#""turn/start",,"#, 1);
    let line = damaged.lines().position(|line| line.contains("turn/start")).unwrap() + 1;
    project.write(project.log_path(), &damaged);
    project.headless_with(&["-c"], "more").fails(&["SESSION_DAMAGED", &format!("session.jsonl:{line}:")]);
    assert_eq!(project.read(project.log_path()), damaged);
}

#[test]
fn a_log_of_a_later_format_is_refused_with_the_remedy() {
    let project = Project::new([say("done")]);
    project.headless("go").ok();
    project.write(project.log_path(), project.read(project.log_path()).replacen(":1,", ":99,", 1));
    project.resume("more").fails(&["SESSION_TOO_NEW", "upgrade"]);
}

#[test]
fn a_full_disk_is_reported_at_once_and_the_session_goes_on_when_there_is_room() {
    let project = with_echo(Project::new([echo("x", 30_000), say("done")]));
    let mut command = project.command(DSH, &["headless", "go"]);
    let limit = libc::rlimit { rlim_cur: 20_000, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `setrlimit` is async-signal-safe, and reads only the value that the closure owns.
    unsafe {
        command.pre_exec(move || match libc::setrlimit(libc::RLIMIT_FSIZE, &limit) {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        });
    }
    Running::spawn(&mut command).wait().fails(&["SESSION_WRITE_FAILED", "saving the session has stopped"]);
    assert_eq!(project.model.count(), 1);
    assert_eq!(project.resume("again").answer(), "done");
    assert_has(&project.model.last().last_result(), "outcome is unknown");
    assert_sound(&project);
}

#[cfg(target_os = "linux")]
#[test]
fn a_running_session_saves_again_once_there_is_room() {
    let project = with_echo(Project::new([say("one"), echo("x", 30_000), say("two")]));
    let mut dsh = project.spawn(&[]);
    let pid = dsh.pid() as libc::pid_t;
    let allow = |bytes| {
        let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: `prlimit` only reads `limit`, and the id is that of our unreaped child.
        assert_eq!(unsafe { libc::prlimit(pid, libc::RLIMIT_FSIZE, &limit, std::ptr::null_mut()) }, 0);
    };
    dsh.send("first\n");
    dsh.wait_for_stdout("one");
    allow(20_000);
    dsh.send("second\n");
    dsh.wait_until("the failure is shown", || (dsh.stdout() + &dsh.stderr()).contains("saving the session"));
    allow(libc::RLIM_INFINITY);
    dsh.send("third\n");
    dsh.close_stdin();
    assert_has(&dsh.wait().stdout, "two");
    assert_eq!(project.log().endings().last(), Some(&"completed"));
    assert_sound(&project);
}

#[test]
fn the_events_of_a_plugin_that_is_gone_are_kept_and_skipped() {
    let project = Project::new([say("one"), say("two")]);
    let note =
        r#"ctx.on("agent/created", function(agent) agent.session:append("gone/note", { 1, "MINE" }) end)"#;
    let plugin = project.apply("gone", &[], note);
    project.headless("go").ok();
    std::fs::remove_file(plugin).unwrap();
    assert_eq!(project.resume("more").answer(), "two");
    assert_eq!(project.log().all("gone/note"), [&json!([1, "MINE"])]);
    assert_lacks(&project.model.last().raw, "MINE");
    assert_has(project.run(&["session", "show"]).answer(), "MINE");
}

#[test]
fn each_request_extends_the_last_byte_for_byte_across_turns_reloads_resumes_and_forks() {
    let read = || think("look").call("read", json!({ "file_path": "a.txt" }));
    let project = Project::new([read(), say("one"), say("two"), read(), say("three"), say("four")]);
    project.write("a.txt", "é\n");
    project.write("AGENTS.md", "Use tabs.");
    let reload = r#"ctx.on("session/flush", function() require("dsh.app").reload() end)"#;
    project.apply("reload", &[], reload);
    project.commands(&["first", "second"]).ok();
    project.commands_with(&["-c"], &["third", "/fork", "fourth"]).ok();
    // Keys are sorted, so the messages lie between a fixed start and a fixed end.
    let split = |request: &Request| {
        let (start, end) = request.raw.rsplit_once(r#"],"model":"#).unwrap();
        (start.to_owned(), end.to_owned())
    };
    let requests = Vec::from_iter(project.model.requests().iter().map(split));
    assert_eq!(requests.len(), 6);
    for pair in requests.windows(2) {
        assert!(pair[1].0.starts_with(&pair[0].0) && pair[1].1 == pair[0].1, "{pair:#?}");
    }
}

#[test]
fn random_input_cancels_errors_and_reloads_leave_only_well_formed_logs() {
    let project = Project::new([]);
    project.settings("llm-retry: { retryPolicy: { maxRetries: 1, backoff: { initialDelayMs: 1 } } }");
    project.script(&["agents", "llm", "tools", "compaction"], include_str!("chaos.lua"));
    let (first, count) = (setting("DSH_SEED", 0), setting("DSH_CHAOS", 12));
    let endings = ["completed", "aborted", "error", "max-tokens", "blocked"];
    let mut unreached = [&endings[..], &["ABORTED", "plugin/reloaded", "compaction/summary"]].concat();
    // Timers take part in where a seed leads, so the walk goes on until it has been everywhere.
    for round in 0.. {
        assert!(round < 10, "the walk never reached {unreached:?}");
        project.run(&["try", &(first + round * count).to_string(), &count.to_string()]).ok();
        for log in project.log_paths().iter().map(|path| Log::read(path)) {
            log.assert_well_formed();
            let seen = [log.endings(), log.outcomes(), log.types()].concat();
            unreached.retain(|wanted| !seen.contains(wanted));
        }
        if unreached.is_empty() {
            break;
        }
    }
    assert_eq!(project.run(&["session", "verify", "--json"]).ok().json().len(), project.log_paths().len());
}

#[test]
fn a_torn_record_is_not_counted_among_the_last_events() {
    let project = Project::new([]);
    let event = |seq| json!({ "type": "note", "seq": seq, "time": 0, "data": {} });
    let header = json!({ "version": 1, "id": "s" });
    project.write(
        "log",
        format!("{header}\n{}\n{}\n{}\n{{\"type\":\"note\",\"se", event(0), event(1), event(2)),
    );
    project.script(
        &[],
        "local next = require('dsh.log').events('log', { last = 2 }) return next().seq, next().seq",
    );
    assert_eq!(project.run(&["try"]).answer(), "1|2");
}

/// The kernel counts what the process has read, and the most memory that it has held.
#[cfg(target_os = "linux")]
#[test]
fn a_large_log_is_listed_by_its_head_and_resumed_without_being_held() {
    const MB: u64 = 1 << 20;
    let project = Project::with(|_| say("done"));
    project.apply(
        "gauge",
        &[],
        r#"ctx.on("app/exit", function()
             local counts = io.open("/proc/self/io"):read("a") .. io.open("/proc/self/status"):read("a")
             require("dsh.fs").write("gauge", counts:match("rchar: (%d+)") .. " " .. counts:match("VmHWM:%s*(%d+)") * 1024)
           end)"#,
    );
    let gauge = |args: &[&str]| -> Vec<u64> {
        project.run(args).ok();
        project.read("gauge").split(' ').map(|count| count.parse().unwrap()).collect()
    };
    project.headless("first").ok();
    let (list, resume) = (["session", "list"], ["headless", "-c", "again"]);
    let (read, held) = (gauge(&list)[0], gauge(&resume)[1]);

    // Each message replaces the one before it, as a summary does.
    let mut log = project.read(project.log_path());
    let mut visible = project.log().types().iter().position(|kind| *kind == "user/message").unwrap() as u64;
    let data = json!({ "content": [{ "type": "text", "text": "x".repeat(64 << 10) }] }).to_string();
    for seq in (log.lines().count() as u64 - 1..).take(512) {
        let replace = json!({ "op": "replace", "start": visible, "end": visible });
        log +=
            &format!(r#"{{"type":"user/message","seq":{seq},"time":0,"data":{data},"surfaceOp":{replace}}}"#);
        log += "\n";
        visible = seq;
    }
    project.write(project.log_path(), &log);
    assert!(log.len() as u64 > 32 * MB);
    assert!(gauge(&list)[0] < read + MB);
    assert!(gauge(&resume)[1] < held + 16 * MB);
    assert_has(&project.model.last().raw, "xxxx");
}
