//! A program that is endless, greedy or cancelled ends, and the session goes on.

use super::*;

/// Each program must fail with its code, and leave the next one able to run.
#[track_caller]
fn check_stopped(settings: &str, cases: &[(&str, &str)]) {
    let project = Project::new([]);
    project.settings(format!("code-mode: {settings}"));
    project.probe(
        "mine",
        &["tools"],
        r#"probe.tool(ctx, "nap", function() require("dsh.task").sleep(5) end)"#,
    );
    let (programs, codes): (Vec<_>, Vec<_>) = cases.iter().copied().chain([("return 1", "ok")]).unzip();
    results(&project, &programs);
    assert_eq!(project.log().outcomes(), codes);
}

#[test]
fn an_endless_program_ends_as_a_tool_error() {
    let endless = [
        "while (true) {}",
        "for (;;) try { for (;;) {} } catch {} finally { continue }",
        "for (;;) await null",
        "const again = () => Promise.resolve().then(again, again); again(); await new Promise(() => {})",
        "/(a+)+$/.test('a'.repeat(60) + '!')",
    ];
    check_stopped("{ computeMs: 1000 }", &endless.map(|code| (code, "CODE_TIMEOUT")));
    check_stopped("{ maxWallMs: 50 }", &[("for (;;) await tools.nap().catch(() => {})", "CODE_TIMEOUT")]);
    check_stopped("{ maxCalls: 5 }", &[("for (;;) tools.nap()", "CODE_CALLS")]);
}

#[test]
fn a_greedy_program_ends_as_a_tool_error() {
    #[rustfmt::skip]
    check_stopped("{ maxMemoryMB: 4, maxOutputBytes: 1000 }", &[
        ("const all = []; for (;;) all.push({})", "CODE_MEMORY"),
        ("const all = []; for (;;) try { all.push('x'.repeat(1e5) + all.length) } catch {}", "CODE_MEMORY"),
        ("new ArrayBuffer(2 ** 30)", "CODE_MEMORY"),
        ("const text = 'x'.repeat(3e5); for (;;) tools.nap({ text })", "CODE_MEMORY"),
        ("for (;;) console.log()", "CODE_OUTPUT"),
        ("return 'x'.repeat(1001)", "CODE_OUTPUT"),
        ("throw 'x'.repeat(1001)", "CODE_OUTPUT"),
        ("const loop: any = {}; loop.loop = loop; return loop", "CODE_ERROR"),
    ]);
}

#[test]
fn deep_nesting_and_recursion_do_not_end_the_process() {
    let unclosed = ["(", "[", "`${", "({a:", "x=>", "let a:A<"].map(|opening| opening.repeat(4000));
    let mut cases: Vec<_> = unclosed.iter().map(|code| (code.as_str(), "CODE_SYNTAX")).collect();
    let (deep, large) = (format!("throw {}1", "!".repeat(50_000)), " ".repeat(300_000));
    cases.extend([
        (&*deep, "CODE_ERROR"),
        (&large, "CODE_TOO_LARGE"),
        ("const f = () => [f()]; f()", "CODE_ERROR"),
    ]);
    check_stopped("{}", &cases);
}

#[test]
fn waiting_for_a_tool_is_not_computing() {
    let project = Project::new([]);
    project.settings("code-mode: { computeMs: 1500 }");
    check(&project, &[("return (await tools.bash({ command: 'sleep 2' })).status", "0")]);
}

#[test]
fn cancelling_stops_the_program_and_its_running_call_and_starts_no_other() {
    let code = "tools.hold(); tools.write({ file_path: 'late.txt', content: '' }); for (;;) {}";
    let project = Project::new([program(code)]);
    project.probe("mine", &["tools"], r#"probe.tool(ctx, "hold", function() probe.await("hold") end)"#);
    let dsh = project.spawn(&["headless", "--preset", "code", "go"]);
    dsh.wait_for_note(&project, "waiting hold");
    dsh.interrupt();
    dsh.wait().exits(130);

    let log = project.log();
    assert_eq!((log.endings(), log.outcomes()), (vec!["aborted"], vec!["ABORTED"]));
    assert_eq!(log.all("tool/code-dispatch-start").len(), 1);
    assert_eq!(log.last("tool/code-dispatch")["error"]["code"], "ABORTED");
    assert!(!project.exists("late.txt"));
}
