//! How tasks share the thread and take turns.

use super::{notes_of_a_run, project};

#[track_caller]
fn notes_of(body: &str) -> Vec<String> {
    let project = project();
    project.probe("tasks", &[], body);
    notes_of_a_run(&project)
}

#[test]
fn a_loop_that_breathes_lets_others_run_unless_it_cannot_wait() {
    let notes = notes_of(
        "local function work(ms)
          local ran, deadline = false, task.now() + ms
          task.spawn(function() ran = true end)
          repeat task.breathe() until ran or task.now() > deadline
          probe.note(ran)
        end
        work(1500)
        string.gsub('a', '.', function() work(10) end)",
    );
    assert_eq!(notes, ["true", "false"]);
}

#[test]
fn a_lock_has_one_holder_and_is_released_however_that_ends() {
    let notes = notes_of(
        "local lock, taken = task.lock(), task.signal()
        local function holder(name, body)
          return task.spawn(function()
            pcall(function()
              local _ <close> = lock:take()
              probe.note(name .. ' in')
              local _ <close> = task.defer(function() probe.note(name .. ' out') end)
              body()
            end)
          end)
        end
        local cancelled = holder('cancelled', function() taken:fire() task.signal():wait() end)
        taken:wait()
        local impatient = holder('impatient', print)
        local failing = holder('failing', function() task.sleep(1) error('no') end)
        task.sleep(1)
        impatient:cancel()
        impatient:join()
        cancelled:cancel()
        failing:join()
        probe.note(lock.held)",
    );
    assert_eq!(notes, ["cancelled in", "cancelled out", "failing in", "failing out", "nil"]);
}
