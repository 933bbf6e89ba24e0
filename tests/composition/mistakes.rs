//! Each mistake in a hand-written file gets one message, with its place and its fix.

use super::{PLUGIN, Setup};
use crate::support::*;

#[track_caller]
fn check(file: &str, cases: &[(&str, &[&str])]) {
    let setup = Setup::new();
    for (content, words) in cases {
        setup.in_home(file, content);
        let output = setup.dsh(&["--dump-config"]);
        output.fails(words).fails(&[file]);
        assert_eq!((output.stdout.as_str(), output.stderr.lines().count()), ("", 1), "{}", output.stderr);
    }
}

#[test]
fn in_a_patch() {
    check(
        "cordis.patch.yml",
        &[
            ("- id: loop\n  config: {a: 1\n- id: bash\n", &[":3: invalid YAML"]),
            ("- id: loop\n\tdisabled: true\n", &["invalid YAML", "tab"]),
            ("\n- id: lopo\n", &[":2: unknown row \"lopo\"; did you mean \"loop\"?"]),
            ("- id: greet\n  name: ./greet.lua\n", &["unknown row", "- insert:"]),
            ("- id: loop\n  confg: {}\n", &[":2: unknown key \"confg\"; did you mean \"config\"?"]),
            ("- id: loop\n  name: tool-bsh\n", &[":2: unknown plugin", "did you mean \"tool-bash\"?"]),
            ("- id: loop\n  name: ./gone.lua\n", &[":2: there is no plugin at", "dsh-home/gone.lua"]),
            (
                "- id: loop\n  config:\n    a: !!js process.env.A\n",
                &[":3: !!js is not supported", "!env NAME"],
            ),
            ("- id: loop\n  config:\n    a: !env $A\n", &[":3: write !env NAME"]),
            ("- id: loop\n  config:\n    a: [!env UNSET]\n", &[":3: the variable UNSET must be set"]),
            ("- id: loop\n  config:\n    a: !env [LANG, 1]\n", &[":3: the variable LANG must be a number"]),
            ("- id: loop\n  config:\n    a: 1\n    a: 2\n", &[":4: the key \"a\" is already set on line 3"]),
            ("- id: loop\n  config:\n    a:1\n", &[":2: config must be a map", "space after the colon"]),
            ("- id: loop\n  disabled: maybe\n", &[":2: disabled must be true or false"]),
            ("id: loop\n", &[":1: a patch must be a list"]),
            ("- name: loop\n", &[":1: an entry needs \"id:\""]),
            ("- insert:\n  id: greet\n  name: ./greet.lua\n", &[":1: insert has no rows"]),
            ("- insert:\n  - {id: loop, name: loop}\n", &[":2: the row \"loop\" already exists"]),
            ("- id: loop\n  insert: []\n", &["is not a group"]),
            ("- id: loop\n---\n- id: bash\n", &[":3: a second YAML document"]),
            ("-\0 \0i\0d\0", &["save it as UTF-8"]),
        ],
    );
}

#[test]
fn in_the_settings() {
    check(
        "settings.yaml",
        &[
            ("loop: {}\nshel: {a: 1}\n", &[":2: unknown settings section \"shel\"; did you mean \"shell\"?"]),
            ("loop:\n  a:\u{a0}1\n  b: 2\n", &["no-break space"]),
            ("loop:\n\u{a0}\u{a0}a: 1\n", &[":2: invalid YAML; a no-break space"]),
            ("```yaml\nloop: {}\n```\n", &[":1: ", "remove the Markdown fence"]),
            ("loop: 3\n", &[":1: the section \"loop\" must be a map"]),
            ("- loop\n", &[":1: the settings must be a map"]),
            ("loop:\n  a: \"open\n", &["invalid YAML"]),
        ],
    );
}

#[test]
fn in_a_profile() {
    check(
        "profiles/repl/profile.yml",
        &[
            ("bundles:\n- bsae\n", &[":2: unknown bundle \"bsae\"; did you mean \"base\"?"]),
            ("bundle: []\n", &[":1: unknown key \"bundle\"; did you mean \"bundles\"?"]),
            ("dependencies:\n  a: {source: x, pin: ../..}\n", &[":2: a package's name and pin"]),
        ],
    );
}

#[test]
fn a_profile_with_no_bundle_is_named() {
    let setup = Setup::new();
    setup.in_home("profiles/mine/profile.yml", "# Nothing yet.\n");
    setup.dsh(&["--profile", "mine"]).fails(&["profiles/mine/profile.yml lists no bundle"]);
}

#[test]
fn in_the_env_file() {
    check(
        ".env",
        &[
            ("A=1\nDEEPSEEK_BASE_URL=x\n", &[":2: a .env file may not set DEEPSEEK_BASE_URL"]),
            ("https_proxy=x\n", &["may not set https_proxy"]),
            ("A: 1\n", &[":1: expected NAME=value"]),
            ("A=\"open\n", &[":1: the value of A must end with its closing quote"]),
        ],
    );
}

#[test]
fn a_file_with_the_other_ending_is_not_passed_over() {
    check("settings.yml", &[("loop: {}", &["has the wrong ending", "settings.yaml"])]);
    check("cordis.patch.yaml", &[("[]", &["has the wrong ending", "cordis.patch.yml"])]);
}

#[test]
fn a_drop_in_may_not_take_another_rows_id() {
    check("plugins/bash.lua", &[(PLUGIN, &["the row \"bash\" already exists and runs tool-bash"])]);
}

#[test]
fn a_disabled_row_may_lack_its_plugin() {
    let setup = Setup::new();
    setup.patch("- insert: [{name: ./gone.lua, disabled: true}]");
    assert_has(&setup.dump(&[]), "# file: not found");
}

#[test]
fn a_broken_link_is_not_taken_for_a_missing_file() {
    let setup = Setup::new();
    std::os::unix::fs::symlink("moved.yaml", setup.dsh_home.join("settings.yaml")).unwrap();
    setup.dsh(&["--dump-config"]).fails(&["settings.yaml: is a link to a file that does not exist"]);
}
