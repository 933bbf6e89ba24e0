//! The plan, questions to the user, and plan mode.

use crate::support::*;

#[test]
fn the_todo_list_is_logged_and_shown() {
    let todos =
        json!([{ "content": "Read", "status": "completed" }, { "content": "Fix", "status": "in_progress" }]);
    let project = Project::new([call("todo_write", json!({ "todos": todos })), say("done")]);
    let output = project.commands(&["plan it", "/todos"]);

    assert_eq!(project.model.last().last_result(), "0 pending, 1 in progress, 1 completed");
    assert_eq!(project.log().last("todo/write")["todos"], todos);
    assert_has(&output.ok().stdout, "[x] Read\n[~] Fix");
}

#[test]
fn a_question_is_offered_only_when_somebody_can_answer() {
    let project = Project::new([say("done")]);
    project.headless("go").answer();
    assert!(!project.model.last().tool_names().contains(&"ask_user_question"));

    let questions =
        json!({ "questions": [{ "id": "db", "question": "Which?", "options": [{ "label": "SQLite" }] }] });
    project.model.push([call("ask_user_question", questions), say("done")]);
    let user = r#"ctx.provide("ui", { interactive = true })
        ctx.on("question/request", function(request)
          return { { id = request.questions[1].id, selected = { request.questions[1].options[1].label } } }
        end)"#;
    project.apply("user", &[], user);
    project.headless("go").answer();
    assert_eq!(project.model.last().last_result(), r#"{"answers":[{"id":"db","selected":["SQLite"]}]}"#);
}
