//! Every fenced block of Lua or YAML is put where its page says and run. No block is passed over: one that is
//! not in [`SPECIAL`] is taken for what it looks like.

use std::os::unix::fs::PermissionsExt;
use std::panic::catch_unwind;

use pulldown_cmark::{CodeBlockKind, Event, Tag};

use super::{checkout, pages, parse};
use crate::support::*;

/// Its examples are comments in the source, and show a call without its surroundings.
const GENERATED: &str = "docs/api.md";

type Check = fn(&str);

/// A text that only one example has, and how to run that example.
const SPECIAL: &[(&str, Check)] = &[
    (r#"return "Hello, " .."#, |lua| greets(lua, "Hello, Ada!")),
    ("config.greeting ..", |lua| greets(lua, "Hello, Ada!")),
    ("---@type dsh.Tests", tests_of_greet),
    ("ctx.rewind.plan(agent, 3)", |lua| fragment(lua, "assert(rewound.agent ~= agent)")),
    ("local status =", |lua| fragment(lua, "assert(status.stdout:find('notes.md'))")),
    ("*.md", |lua| fragment(lua, "assert(require('dsh.json').encode(found):find('notes.md'))")),
    ("%.snap$", |lua| {
        fragment(lua, "assert(not next(ctx.waterfall('fs/write-intent', { path = 'a.snap' })))")
    }),
    ("ctx.web.panel", web_plugin),
    ("# bundle.yml", bundle),
    ("profiles/mine/profile.yml", profile),
    ("# reader/preset.yml", |yaml| preset("preset.yml", yaml)),
    ("# reader/cordis.patch.yml", |yaml| preset("cordis.patch.yml", yaml)),
    ("refs:", credentials),
    ("replies:", script),
];

#[test]
fn every_example_runs() {
    let mut examples = Vec::new();
    for (page, text) in pages().into_iter().filter(|(page, _)| page != GENERATED) {
        examples.extend(blocks(&text).into_iter().map(|(language, code)| (page.clone(), language, code)));
    }
    for (marker, _) in SPECIAL {
        let count = examples.iter().filter(|(.., code)| code.contains(marker)).count();
        assert_eq!(count, 1, "examples that have {marker:?}");
    }
    examples.retain(|(_, language, code)| catch_unwind(|| runner(language, code)(code)).is_err());
    let failed: Vec<_> = examples.iter().map(|(page, _, code)| format!("{page}:\n{code}")).collect();
    assert!(failed.is_empty(), "these examples failed, as told above:\n{}", failed.join("\n"));
}

fn blocks(text: &str) -> Vec<(String, String)> {
    let (mut events, mut blocks) = (parse(text), Vec::new());
    while let Some(event) = events.next() {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) = event
            && matches!(&*language, "lua" | "yaml" | "yml")
        {
            let code = events.by_ref().map_while(|event| match event {
                Event::Text(text) => Some(text.to_string()),
                _ => None,
            });
            blocks.push((language.to_string(), code.collect()));
        }
    }
    blocks
}

fn runner(language: &str, code: &str) -> fn(&str) {
    match SPECIAL.iter().find(|(marker, _)| code.contains(marker)) {
        Some((_, special)) => *special,
        None if language != "lua" => configuration,
        None if code.contains("apply = ") => plugin,
        None => |lua| fragment(lua, ""),
    }
}

fn example(name: &str) -> Vec<u8> {
    std::fs::read(checkout().join("docs/examples").join(name)).unwrap()
}

/// Every row starts and every provider's declaration is read, but no address in an example is called.
#[track_caller]
fn starts(project: &Project, flags: &[&str]) {
    assert_eq!(project.run(&[flags, &["models"]].concat()).ok().stderr, "");
}

/// A patch or the settings.
fn configuration(yaml: &str) {
    let project = Project::new([]);
    project.write(project.dsh_home.join("greet.lua"), example("greet.lua"));
    project.write(project.dsh_home.join("my-loop.lua"), example("agent-loop.lua"));
    project.write(project.home.join(".claude/settings.json"), "{}");
    match serde_yaml::from_str::<serde_yaml::Value>(yaml).unwrap().is_sequence() {
        true => project.patch(yaml),
        false => project.settings(yaml),
    };
    starts(&project, &[]);
}

fn plugin(lua: &str) {
    let project = Project::with(|_| say("Done."));
    project.plugin(if lua.contains("agents.drive") { "agent-loop" } else { "example" }, lua);
    if lua.contains("ctx.repl") {
        let repl = project.repl(&[]);
        repl.press("Go.\r");
        repl.settle("Done.");
        return assert_lacks(&repl.text(), "example");
    }
    let output = project.headless("Go.");
    assert_eq!((output.answer(), &*output.stderr), ("Done.", ""));
}

fn web_plugin(lua: &str) {
    let project = Project::new([]);
    project.plugin("example", lua);
    starts(&project, &["--profile", "web"]);
}

/// Lines from inside a plugin, and then `check`, as a command after three turns.
fn fragment(lua: &str, check: &str) {
    let mut project = Project::with(|_| say("Done."));
    project.write("notes.md", "notes\n");
    let server = project.write(project.home.join("bin/editor-tools"), "#!/bin/sh\nexec cat >/dev/null\n");
    std::fs::set_permissions(&server, PermissionsExt::from_mode(0o755)).unwrap();
    project
        .set_env("PATH", format!("{}:{}", server.parent().unwrap().display(), project.env["PATH"].display()));
    let command = format!(
        "ctx.commands.register({{ name = 'example', description = 'Runs it', run = function(_, agent)
           local call = {{ agent = agent }}\n{lua}\n{check}\nreturn 'It ran.' end }})"
    );
    project.apply("example", &["commands", "rewind", "sandbox", "shell", "tools"], &command);
    assert_has(&project.commands(&["One.", "Two.", "Three.", "/example"]).ok().stdout, "It ran.");
}

fn greets(lua: &str, greeting: &str) {
    let project = Project::new([call("greet", json!({ "name": "Ada" })), say("Done.")]);
    project.plugin("greet", lua);
    project.headless("Greet Ada.").ok();
    assert_eq!(project.model.last().last_result(), greeting);
}

fn tests_of_greet(lua: &str) {
    let project = Project::new([]);
    project.write("greet.lua", example("greet.lua"));
    project.write("greet_test.lua", lua);
    project.run(&["plugin", "test", "greet.lua"]).ok();
}

fn bundle(yaml: &str) {
    let project = Project::new([]);
    project.run(&["plugin", "new", "greet", "--bundle"]).ok();
    project.write("greet/bundle.yml", yaml);
    project.run(&["plugin", "pack", "greet"]).ok();
    assert!(project.exists("greet-0.1.0.tar.gz"));
}

fn profile(yaml: &str) {
    let project = Project::new([]);
    let folder = project.dsh_home.join("profiles/mine");
    project.write(folder.join("profile.yml"), yaml);
    project.write(folder.join("my-bundle/bundle.yml"), "{ name: my-bundle, version: 0.1.0 }");
    starts(&project, &["--profile", "mine"]);
}

fn preset(file: &str, yaml: &str) {
    let project = Project::new([say("Done.")]);
    let folder = project.dsh_home.join(".agent-presets/reader");
    project.write(folder.join("preset.yml"), "name: Reader");
    project.write(folder.join(file), yaml);
    project.headless_with(&["--preset", "reader"], "Go.").ok();
    let has_bash = project.model.last().tool_names().contains(&"bash");
    assert_eq!(has_bash, file == "preset.yml");
}

fn credentials(yaml: &str) {
    let mut project = Project::new([]);
    project.env.remove("DEEPSEEK_API_KEY");
    let file = project.write(project.dsh_home.join(".credentials.yaml"), yaml);
    std::fs::set_permissions(file, PermissionsExt::from_mode(0o600)).unwrap();
    project.script(&["credentials"], "return (ctx.credentials.get('DEEPSEEK_API_KEY'))");
    assert_eq!(project.run(&["try"]).answer(), "sk-...");
}

fn script(yaml: &str) {
    let project = Project::new([]);
    project.plugin("greet", example("greet.lua"));
    project.write("script.yaml", yaml);
    project.patch("- insert: [{ name: llm-scripted, config: { file: script.yaml } }]");
    assert_eq!(project.headless("Greet Ada.").answer(), "It works.");
}
