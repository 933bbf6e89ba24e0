//! Approvals and trust as a user at a terminal meets them.

use crate::support::*;

const GREET: &str = r#"return { inject = { "tools" }, apply = function(ctx)
  ctx.tools.register({ name = "greet", description = "Greets.", execute = function() return "hello" end })
end }
"#;

#[test]
fn the_user_refuses_with_a_reason_then_allows_for_good_and_lists_the_rule() {
    let add = || call("bash", shell("git remote add origin ../origin", "write:.git/config"));
    let project = Project::new([add(), say("As you wish."), add(), say("Added.")]);
    let repl = project.repl(&["go"]);
    repl.wait_for("3. Always allow in this project: `git remote add …`");
    repl.wait_for("│ git remote add origin ../origin\n");
    repl.send("5");
    repl.wait_for("Why not?");
    repl.send("not that one");
    repl.settle("As you wish.");
    assert_has(&project.model.last().last_result(), "not that one");
    assert_eq!(project.git(&["remote"]), "");

    repl.send("go on after all");
    repl.wait_for("4. No");
    repl.send("3");
    repl.settle("Added.");
    assert_eq!(project.git(&["remote"]), "origin");
    repl.send("/approvals");
    repl.wait_for("project  `git remote add …`, with writing");
    repl.send("/permissions read-only");
    repl.wait_for("Permissions: read-only");
    println!("{}", repl.text());
}

#[test]
fn trust_is_offered_before_the_first_prompt_and_a_models_edit_after_its_turn() {
    let edit = json!({ "file_path": ".dsh/plugins/greet.lua", "old_string": "hello", "new_string": "howdy" });
    let greet = || call("greet", "{}");
    let read = call("read", json!({ "file_path": ".dsh/plugins/greet.lua" }));
    let project = Project::new([read, call("edit", edit), greet(), say("Edited."), greet(), say("Again.")]);
    project.write(".dsh/plugins/greet.lua", GREET);
    let repl = project.repl(&["go"]);
    repl.wait_for("Trust this project?");
    repl.wait_for("name = \"greet\"");
    assert_eq!(project.model.count(), 0);
    repl.send("y");

    repl.wait_for("Load what the model may have changed?");
    repl.wait_for("howdy");
    assert_eq!(project.model.last().last_result(), "hello");
    repl.send("y");
    repl.wait_for("reloaded greet");
    repl.send("greet again");
    repl.settle("Again.");
    assert_eq!(project.model.last().last_result(), "howdy");
    println!("{}", repl.text());
}

#[test]
fn a_declined_project_stays_out_until_the_user_comes_back_to_it() {
    let project = Project::new([say("Without."), say("With.")]);
    project.write(".dsh/plugins/greet.lua", GREET);
    let mut command = Terminal::spawn(project.command(DSH, &["trust"]), 100, 50);
    command.wait_for("[y/N]");
    command.send("");
    assert_eq!(command.wait(), 1);

    let repl = project.repl(&["go"]);
    repl.wait_for("Trust this project?");
    repl.send("n");
    repl.settle("Without.");
    assert!(!project.model.last().tool_names().contains(&"greet"));
    repl.send("/trust");
    repl.wait_for("Yes\n");
    repl.press("\r");
    repl.wait_for("Accepted .dsh/plugins/greet.lua.");
    repl.send("go");
    repl.settle("With.");
    assert!(project.model.last().tool_names().contains(&"greet"));
    println!("{}", repl.text());
}
