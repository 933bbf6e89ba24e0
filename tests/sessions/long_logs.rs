//! Reading a long log: every shortcut gives what a plain scan gives, and other tasks run meanwhile.

use super::*;

/// A log of about 6 MB at `path`, whose events are `note`s with a `mark` at each thousand.
const LONG_LOG: &str = r#"local log, task = require("dsh.log"), require("dsh.task")
  local probe = require("probe")
  local path = os.getenv("HOME") .. "/long/session.jsonl"
  local session = assert(log.create(path, { id = "long" }))
  for seq = 0, 2999 do
    assert(session:append(seq % 1000 == 0 and "mark" or "note", { text = ("x"):rep(seq * 37 % 4000) }))
  end
  local function span(filter)
    local first, last, count = nil, nil, 0
    for event in log.events(path, filter) do
      first, last, count = first or event.seq, event.seq, count + 1
    end
    return count, first, last
  end
  local function rewrite(change)
    local fs = require("dsh.fs")
    assert(fs.write(path, (change(assert(fs.read(path))))))
  end
"#;

fn notes_of(body: &str) -> Vec<String> {
    let project = Project::new([]);
    project.install_probe();
    project.script(&[], &format!("{LONG_LOG}{body}"));
    project.run(&["try"]).ok();
    project.notes()
}

#[test]
fn a_filter_finds_its_events_wherever_they_lie() {
    let notes = notes_of(
        r#"session:close()
        for _, ending in ipairs({ "", '{"type":"mark","seq":3000,"ti' }) do
          rewrite(function(text) return text .. ending end)
          for _, last in ipairs({ 0, 1, 700, 5000 }) do probe.note(span({ last = last })) end
          probe.note(span({ last = 2, types = { "mark" } }))
          probe.note(span({ last = 9, types = { "mark" }, from = 1 }))
          probe.note(span({ from = 2990 }))
        end"#,
    );
    let expected = [
        "0 nil nil",
        "1 2999 2999",
        "700 2300 2999",
        "3000 0 2999",
        "2 1000 2000",
        "2 1000 2000",
        "10 2990 2999",
    ];
    assert_eq!(notes, [expected, expected].concat());
}

#[test]
fn other_tasks_run_while_it_is_read_unless_the_reader_cannot_wait() {
    let notes = notes_of(
        r#"local turns = 0
        local other = task.spawn(function() while true do turns = turns + 1; task.sleep(0) end end)
        local function lets_others_run(body)
          local before = turns
          body()
          probe.note(turns > before)
        end
        lets_others_run(function() span({ types = { "absent" } }) end)
        session:listen(function() probe.note(span({ types = { "mark" }, last = 9 })) end)
        lets_others_run(function() session:append("mark") end)
        session:close()
        other:cancel()
        probe.note(assert(log.fork(path, path .. ".fork", { id = "fork" })).next_seq)
        probe.note(assert(log.open(path)).next_seq)"#,
    );
    assert_eq!(notes, ["true", "4 0 3000", "false", "3001", "3001"]);
}

#[test]
fn damage_near_the_end_is_named_by_its_line_in_the_whole_log() {
    let notes = notes_of(
        r#"rewrite(function(text) return text:gsub('"seq":2990,', '"seq":2990,,') end)
        probe.note(select(2, pcall(span, { last = 20 })))"#,
    );
    assert_has(&notes[0], "session.jsonl:2992: the session log is damaged");
}

#[test]
fn a_log_that_an_editor_saved_with_a_mark_and_crlf_reads_the_same() {
    let notes = notes_of(
        r#"session:close()
        rewrite(function(text) return "\u{feff}" .. text:gsub("\n", "\r\n") end)
        probe.note(require("dsh.logs").summarize(path).damage, assert(log.open(path)).next_seq, span({ last = 3 }))"#,
    );
    assert_eq!(notes, ["nil 3000 3 2997 2999"]);
}

#[test]
fn a_huge_file_that_is_no_log_is_refused_without_being_held_whole() {
    let project = Project::new([]);
    let path = project.write("disk.img", "");
    std::fs::File::options().write(true).open(&path).unwrap().set_len(1 << 40).unwrap();
    let output = project.run(&["session", "show", path.to_str().unwrap()]);
    assert_has(&output.stderr, "disk.img:1: the session log is damaged: the line is over 256 MB");
}
