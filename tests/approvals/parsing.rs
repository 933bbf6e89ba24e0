//! The parts that rules judge are the commands that bash runs.

use crate::support::*;

#[test]
fn bash_runs_no_command_that_the_parser_did_not_list() {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "p", "q", "r", "p", "q", "r", " ", " ", " ", " ", " ", "\t", "\n", ";", "&&", "||", "|", "&", "(", ")",
        "{ ", "; }", "'", "\"", "\\", "#", " #", "'p;q'", "\"q r\"", "2>&1", ">/dev/null", "<", ">", "*", "!", "é",
        "$p", "{p,q}", "-p", ",", "\r", "<<", "|&", "''",
    ];
    let mut random = fastrand::Rng::with_seed(4);
    let mut script = || (0..random.usize(1..10)).map(|_| *random.choice(PIECES).unwrap()).collect::<String>();
    let scripts: Vec<_> = (0..2500).map(|_| script()).collect();
    let project = Project::new([]);
    project.write("scripts.json", json!(scripts).to_string());
    let parse = r#"local json, parsed = require("dsh.json"), {}
      for index, script in ipairs(json.decode(require("dsh.fs").read("scripts.json"))) do
        parsed[index] = require("dsh.bash").commands(script) or false
      end
      return json.encode(parsed)"#;
    project.script(&[], parse);
    let parsed = project.run(&["try"]).json().remove(0);

    // No program can be found, so every command ends in the handler, which reports its words on stream 3.
    let prelude = r#"exec 3>&1 >/dev/null 2>&1; PATH=/nowhere; IFS=$'\1'
      command_not_found_handle() { printf '%s\0' "$*" >&3; }; eval "$1"; wait"#;
    let mut compared = 0;
    for (script, commands) in scripts.iter().zip(items(&parsed)).filter(|(_, commands)| **commands != false) {
        let join = |words| items(words).iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\x01");
        let listed: Vec<_> = items(commands).iter().map(join).collect();
        let ran = project.command("bash", &["-c", prelude, "bash", script]).output().unwrap().stdout;
        for words in String::from_utf8(ran).unwrap().split_terminator('\0') {
            assert!(
                listed.iter().any(|command| command == words),
                "{script:?} ran {words:?}, not {listed:?}"
            );
            compared += 1;
        }
    }
    assert!(compared > 200, "only {compared} commands ran");
}

#[test]
fn deep_or_huge_scripts_are_refused_and_long_plain_ones_are_read() {
    let project = Project::new([]);
    let body = r#"local commands = require("dsh.bash").commands
      return commands(("( "):rep(2000)), commands(("! "):rep(4000) .. "p"), commands(("if "):rep(2500)),
        commands(("p"):rep(9000)), #commands(("( "):rep(16) .. "p" .. (" )"):rep(16)),
        #commands(("p&&"):rep(300) .. "p"), #(commands(("p;"):rep(4000)) or {}) % 4000"#;
    project.script(&[], body);
    assert_eq!(project.run(&["try"]).answer(), "nil|nil|nil|nil|1|301|0");
}
