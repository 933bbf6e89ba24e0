//! Moving to another session takes a while if its log is long, and the keyboard works meanwhile.

use super::*;

/// A project with one stored session, whose id is given, and a plugin with this body.
fn with_a_past(inject: &[&str], slow: &str) -> (Project, String) {
    let project = Project::with(|request| say(format!("reply {}", request.index)));
    project.headless("the past").ok();
    project.probe("slow", inject, slow);
    let id = project.log().id().to_owned();
    (project, id)
}

fn wait_until_held(project: &Project) {
    wait_until("the move is held up", || project.count("waiting move") == 1);
}

#[test]
fn a_prompt_sent_meanwhile_goes_to_the_session_that_is_being_opened() {
    let slow = "ctx.on('frontend/resume', function() if ctx.cli.options().continue then probe.await('move') end end, { order = -1 })
        ctx.commands.register({ name = 'go', description = 'Moves.', moves = true, run = function(id, _, ui)
          probe.await('move')
          ui.switch(ctx.history.resume(id))
        end })";
    for flags in [&["-c"][..], &[]] {
        let (project, id) = with_a_past(&["cli", "commands", "history"], slow);
        let repl = project.repl(flags);
        if flags.is_empty() {
            repl.send(&format!("/go {id}"));
        }
        wait_until_held(&project);
        repl.send("typed ahead");
        repl.wait_for("ctrl-c stops typed ahead");
        project.release("move");
        repl.settle("reply 1");
        assert_has(&project.model.last().raw, "the past");
        assert_eq!(last_prompt(&project), "typed ahead");
    }
}

#[test]
fn a_move_that_is_stopped_leaves_the_old_session_working() {
    let slow = "ctx.on('agent/created', function(agent)
          local session = agent.session
          if session.turns > 0 then
            local function events(_, filter)
              if filter.last then probe.await('move') end
              return session:events(filter)
            end
            agent.session = setmetatable({ events = events }, { __index = function(_, key)
              local value = session[key]
              return type(value) == 'function' and function(_, ...) return value(session, ...) end or value
            end })
          end
        end)";
    let (project, id) = with_a_past(&[], slow);
    let repl = project.repl(&[]);
    repl.send(&format!("/resume {id}"));
    wait_until_held(&project);
    repl.wait_for("ctrl-c stops /resume");
    repl.press(CTRL_C);
    repl.settle("");
    repl.send("still here");
    repl.settle("reply 1");
    assert_lacks(&project.model.last().raw, "the past");
}
