//! Every kind of file that users write, saved as people save it, in folders with accents and spaces in their names.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

/// Brings its config and a credential into the request.
const WITNESS: &str = r#"return { inject = { "prompt", "credentials" }, config = { word = { type = "string" } },
  apply = function(ctx, config)
    ctx.prompt.section({ name = "witness", text = ("<%s> <%s>"):format(config.word, ctx.credentials.get("WORD")) })
  end }"#;

const PLUGIN: &str = r#"-- A comment.
return { inject = { "prompt" }, apply = function(ctx)
  ctx.prompt.section({ name = "mine", text = [[café
noir]] })
end }
"#;

const HOOKS: &str = r#"{ "hooks": {
  "UserPromptSubmit": [{ "hooks": [{ "type": "command", "command": "echo café" }] }] } }
"#;

/// A path, below `$DSH_HOME` unless it starts with `./`; a clean text; and what the model is then sent.
const FILES: &[(&str, &str, &str)] = &[
    ("cordis.patch.yml", "- id: witness\n  config:\n    word: café\n", "<café> <nil>"),
    ("settings.yaml", "witness:\n  word: café\n", "<café> <nil>"),
    (".credentials.yaml", "version: 1\nrefs:\n  WORD: plain\n", "<nil> <plain>"),
    (".env", "OTHER=1\nWORD=plain\n", "<nil> <plain>"),
    ("plugins/mine.lua", PLUGIN, "café\nnoir"),
    ("./AGENTS.md", "café\nnoir\n", "café\nnoir"),
    ("./.dsh/skills/brew/SKILL.md", "---\ndescription: café noir\n---\nBrew.\n", "brew: café noir\n"),
    ("hooks.json", HOOKS, "café"),
];

fn ways_to_save(clean: &str) -> [String; 4] {
    let windows = clean.replace('\n', "\r\n");
    [format!("\u{feff}{windows}"), windows, clean.trim_end().into(), format!("{clean}\n  \n\n")]
}

fn project() -> Project {
    let mut project = Project::with(|_| say("Done."));
    let (workspace, dsh_home) = (project.root.join("mon été"), project.root.join("Zoë Ünal"));
    std::fs::rename(&project.workspace, &workspace).unwrap();
    project.set_env("DSH_HOME", &dsh_home);
    (project.workspace, project.dsh_home) = (workspace, dsh_home);
    project.plugin("witness", WITNESS);
    project
}

fn save(project: &Project, path: &str, text: &str) {
    let path = if path.starts_with("./") { project.path(path) } else { project.dsh_home.join(path) };
    std::fs::set_permissions(project.write(path, text), PermissionsExt::from_mode(0o600)).unwrap();
}

#[track_caller]
fn sent(project: &Project, flags: &[&str]) -> String {
    assert_eq!(project.run(&[flags, &["Go."]].concat()).ok().stderr, "");
    let request = project.model.last();
    request.system() + &request.texts("user").concat()
}

#[test]
fn a_file_has_the_same_effect_however_it_was_saved() {
    for (path, clean, effect) in FILES {
        let project = project();
        save(&project, path, clean);
        let expected = sent(&project, &["headless"]);
        assert_has(&expected, effect);
        for saved in ways_to_save(clean) {
            save(&project, path, &saved);
            assert_eq!(sent(&project, &["headless"]), expected, "{path}: {saved:?}");
        }
    }
}

#[test]
fn manifests_have_the_same_effect_however_they_were_saved() {
    let project = project();
    let manifests = [
        ("profiles/mine/profile.yml", "bundles:\n  - base\n  - headless\n  - ./le café\n"),
        ("profiles/mine/le café/bundle.yml", "name: cafe\nversion: 0.1.0\n"),
        ("profiles/mine/le café/cordis.patch.yml", "- insert:\n    - name: ./crème.lua\n"),
        (".agent-presets/mine/preset.yml", "name: Mine\ndescription: café\n"),
        (".agent-presets/mine/cordis.patch.yml", "- id: witness\n  config:\n    word: preset\n"),
    ];
    save(&project, "profiles/mine/le café/crème.lua", PLUGIN);
    for way in 0..ways_to_save("").len() {
        for (path, clean) in manifests {
            save(&project, path, &ways_to_save(clean)[way]);
        }
        let request = sent(&project, &["--profile", "mine", "--preset", "mine"]);
        assert_has(&request, "café\nnoir");
        assert_has(&request, "<preset>");
    }
}

#[test]
fn a_projects_servers_are_the_same_however_their_file_was_saved() {
    let project = project();
    for saved in ways_to_save("{ \"mcpServers\": {\n  \"box\": { \"command\": \"le café\" } } }\n") {
        save(&project, "./.mcp.json", &saved);
        project.run(&["trust", "--yes"]).ok();
        assert_has(project.run(&["mcp", "list"]).answer(), "le café");
    }
}

#[test]
fn a_file_of_comments_alone_is_like_no_file() {
    let project = project();
    let expected = sent(&project, &["headless"]);
    for path in
        ["cordis.patch.yml", "settings.yaml", ".credentials.yaml", ".env", "profiles/headless/profile.yml"]
    {
        save(&project, path, "\u{feff}# Nothing yet.\r\n");
        assert_eq!(sent(&project, &["headless"]), expected, "{path}");
    }
}
