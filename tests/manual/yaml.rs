//! Runs the examples that are YAML.

use std::os::unix::fs::PermissionsExt;

use super::read;
use crate::support::*;

/// A patch or the settings.
pub fn configuration(yaml: &str) {
    let project = Project::new([]);
    project.write(project.dsh_home.join("greet.lua"), read("docs/examples/greet.lua"));
    project.write(project.dsh_home.join("my-loop.lua"), read("docs/examples/agent-loop.lua"));
    project.write(project.home.join(".claude/settings.json"), "{}");
    match serde_yaml::from_str::<serde_yaml::Value>(yaml).unwrap().is_sequence() {
        true => project.patch(yaml),
        false => project.settings(yaml),
    };
    starts(&project, &[]);
}

pub fn bundle(yaml: &str) {
    let project = Project::new([]);
    project.run(&["plugin", "new", "greet", "--bundle"]).ok();
    project.write("greet/bundle.yml", yaml);
    project.run(&["plugin", "pack", "greet"]).ok();
    assert!(project.exists("greet-0.1.0.tar.gz"));
}

pub fn profile(yaml: &str) {
    let project = Project::new([]);
    let folder = project.dsh_home.join("profiles/mine");
    project.write(folder.join("profile.yml"), yaml);
    project.write(folder.join("my-bundle/bundle.yml"), "{ name: my-bundle, version: 0.1.0 }");
    starts(&project, &["--profile", "mine"]);
}

pub fn preset(file: &str, yaml: &str) {
    let project = Project::new([say("Done.")]);
    let folder = project.dsh_home.join(".agent-presets/reader");
    project.write(folder.join("preset.yml"), "name: Reader");
    project.write(folder.join(file), yaml);
    project.headless_with(&["--preset", "reader"], "Go.").ok();
    let only_reads = project.model.last().tool_names() == ["glob", "grep", "read"];
    assert_eq!(only_reads, file == "cordis.patch.yml");
}

pub fn credentials(yaml: &str) {
    let mut project = Project::new([]);
    project.env.remove("DEEPSEEK_API_KEY");
    let file = project.write(project.dsh_home.join(".credentials.yaml"), yaml);
    std::fs::set_permissions(file, PermissionsExt::from_mode(0o600)).unwrap();
    project.script(&["credentials"], "return (ctx.credentials.get('DEEPSEEK_API_KEY'))");
    assert_eq!(project.run(&["try"]).answer(), "sk-...");
}

pub fn script(yaml: &str) {
    let project = Project::new([]);
    project.plugin("greet", read("docs/examples/greet.lua"));
    project.write("script.yaml", yaml);
    project.patch("- insert: [{ name: llm-scripted, config: { file: script.yaml } }]");
    assert_eq!(project.headless("Greet Ada.").answer(), "It works.");
}

/// Every row starts and every provider's declaration is read, but no address in an example is called.
#[track_caller]
pub fn starts(project: &Project, flags: &[&str]) {
    assert_eq!(project.run(&[flags, &["models"]].concat()).ok().stderr, "");
}
