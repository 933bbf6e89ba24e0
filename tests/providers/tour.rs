//! `dsh tour`.

use crate::support::*;

#[test]
fn the_tour_mends_a_test_in_a_scratch_project_with_no_key() {
    let mut project = Project::new([say("A real model")]);
    project.env.remove("DEEPSEEK_API_KEY");
    std::fs::create_dir(project.root.join("tmp")).unwrap();
    project.set_env("TMPDIR", project.root.join("tmp"));
    project.settings("tour: { wordDelayMs: 0 }\nagent-default-model: { provider: deepseek-official }");
    let output = project.run(&["--profile", "tour"]);
    assert_has(&output.ok().stdout, "The model is a script");
    let log = project.log();
    assert_eq!((log.endings(), log.outcomes()), (vec!["completed"], vec!["ok"; 5]));
    assert_has(&log.last("tool/result").to_string(), "4 tests passed");
    let scratch = std::path::Path::new(log.header["cwd"].as_str().unwrap());
    assert!(scratch.starts_with(project.root.join("tmp")) && !scratch.exists(), "{scratch:?}");
    assert_eq!(project.git(&["status", "--porcelain"]), "");

    project.set_env("DEEPSEEK_API_KEY", API_KEY);
    assert_eq!(project.resume("Who are you?").answer(), "A real model");
}

#[test]
fn the_tour_does_not_offer_to_continue_in_a_project_that_is_gone() {
    let project = Project::new([]);
    project.settings("tour: { wordDelayMs: 0 }");
    let mut repl = project.repl(&["--profile", "tour"]);
    repl.settle("The test passes");
    repl.send("/exit");
    assert_eq!(repl.wait(), 0);
    assert_lacks(&repl.written(), "--resume");
}

#[test]
fn a_tour_that_was_stopped_answers_that_it_is_over() {
    let project = Project::new([]);
    project.settings("tour: { wordDelayMs: 600000 }");
    let repl = project.repl(&["--profile", "tour"]);
    repl.wait_until("the model has begun", |screen| {
        screen.contains("Thinking") || screen.contains("Replying")
    });
    repl.press("\x03");
    repl.settle("Stopped.");
    project.settings("tour: { wordDelayMs: 0 }");
    repl.wait_for("reloaded tour");
    repl.send("go on");
    repl.settle("I am a script, and have no more lines.");
}
