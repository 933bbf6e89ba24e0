//! Which saves take effect, however an editor makes them, and how little they disturb.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::{save_word, start_with_word, word_plugin};
use crate::support::*;

fn in_place(path: &Path, text: &str) {
    fs::write(path, text).unwrap();
}

fn by_rename(path: &Path, text: &str) {
    let draft = path.with_extension("lua.tmp");
    fs::write(&draft, text).unwrap();
    fs::rename(draft, path).unwrap();
}

/// As Vim does by default.
fn after_a_backup(path: &Path, text: &str) {
    let backup = path.with_extension("lua~");
    fs::rename(path, &backup).unwrap();
    fs::write(path, text).unwrap();
    fs::remove_file(backup).unwrap();
}

/// As `cp -p` and `rsync --inplace` do, so that size and time give nothing away.
fn keeping_the_time(path: &Path, text: &str) {
    let modified = fs::metadata(path).unwrap().modified().unwrap();
    fs::write(path, text).unwrap();
    fs::File::open(path).unwrap().set_modified(modified).unwrap();
}

/// Saves `path` twice in each way, since a watch that follows the old file would see only the first.
#[track_caller]
fn assert_every_save_counts(live: &mut Live, path: &Path) {
    for (way, save) in [in_place, by_rename, after_a_backup, keeping_the_time].into_iter().enumerate() {
        for round in 0..2 {
            let word = format!("way {way} round {round}");
            let source = format!("require('probe').note('{word}') {}", word_plugin(&format!("'{word}'")));
            live.change(&word, |_| save(path, &source));
            live.dsh()
                .wait_until("the tool is back", || live.project.notes().last().unwrap().ends_with(" word"));
            assert_eq!(live.call("word"), word);
        }
    }
}

#[test]
fn every_way_of_saving_takes_effect() {
    let mut live = start_with_word("'first'");
    let path = live.project.dsh_home.join("plugins/word.lua");
    assert_every_save_counts(&mut live, &path);
    live.finish();
}

#[test]
fn saves_through_a_symlink_take_effect_and_so_does_moving_the_link() {
    let mut live = Live::start(&[], |project| {
        symlink(
            project.write("../dotfiles/word.lua", word_plugin("'first'")),
            project.dsh_home.join("plugins/word.lua"),
        )
        .unwrap();
    });
    let path = live.project.root.join("dotfiles/word.lua");
    assert_every_save_counts(&mut live, &path);

    let other = live.project.write("../other/word.lua", word_plugin("'moved'"));
    live.change("changed word", |project| {
        symlink(&other, project.root.join("link")).unwrap();
        fs::rename(project.root.join("link"), project.dsh_home.join("plugins/word.lua")).unwrap();
    });
    assert_eq!(live.call("word"), "moved");
    assert_every_save_counts(&mut live, &other);
    live.finish();
}

#[test]
fn drop_ins_come_and_go() {
    let mut live = Live::start(&[], |_| {});
    live.change("added word", |project| save_word(project, "'new'"));
    assert_eq!(live.call("word"), "new");
    live.next_request().tool("word");

    live.change("removed word", |project| {
        fs::remove_file(project.dsh_home.join("plugins/word.lua")).unwrap()
    });
    assert_has(&live.call("word"), "no tool");
    assert!(!live.next_request().tool_names().contains(&"word"));
    assert_eq!(live.finish(), "");
}

#[test]
fn the_first_drop_in_counts_though_its_folder_is_new() {
    let gate = Gate::new();
    let project = Project::new([call("word", "{}").wait(&gate), say("done")]);
    project.install_probe();
    let dsh = project.spawn_headless("go");
    gate.reached();
    project.probe(
        "word",
        &["tools"],
        "probe.tool(ctx, 'word', function() return 'new' end) ctx.spawn(function() probe.note('live') end)",
    );
    dsh.wait_for_note(&project, "live");
    gate.open();
    dsh.wait().ok();
    assert_eq!(project.model.last().results(), ["new"]);
}

#[test]
fn an_editors_litter_is_not_loaded() {
    let mut live = start_with_word("'first'");
    let plugins = live.project.dsh_home.join("plugins");
    for name in [".word.lua.swp", "word.lua~", "#word.lua#", "4913", "._word.lua"] {
        live.project.write(plugins.join(name), "not Lua");
    }
    symlink("someone@somewhere.1234", plugins.join(".#word.lua")).unwrap();
    live.change("changed word", |_| by_rename(&plugins.join("word.lua"), &word_plugin("'second'")));
    assert_eq!(live.call("word"), "second");
    assert_eq!(live.finish(), "");
}

#[test]
fn a_module_takes_effect_however_deeply_or_lately_it_was_required() {
    let library = |project: &Project, name: &str, text: &str| {
        project.write(project.dsh_home.join(format!("lib/{name}.lua")), text)
    };
    let mut live = Live::start(&[], |project| {
        library(project, "outer", "return 'outer ' .. require('deep.inner')");
        library(project, "deep/inner", "return 'one'");
        save_word(project, "(require('outer'))");
    });
    assert_eq!(live.call("word"), "outer one");
    live.change("changed word", |project| library(project, "deep/inner", "return 'two'"));
    assert_eq!(live.call("word"), "outer two");
    live.finish();
}

#[test]
fn each_layer_takes_effect() {
    let set = |word: &str| format!("- {{ id: word, config: {{ word: {word} }} }}");
    let mut live = Live::start(&["--patch", "../extra.yml"], |project| {
        project.write("../extra.yml", "");
        save_word(project, "config.word");
    });
    let home = live.project.dsh_home.clone();
    for (path, text, word) in [
        (home.join("profiles/headless/cordis.patch.yml"), set("profile"), "profile"),
        (home.join("cordis.patch.yml"), set("home"), "home"),
        ("../extra.yml".into(), set("flag"), "flag"),
        (home.join("settings.yaml"), "word: { word: settings }".into(), "settings"),
    ] {
        live.change("changed word", |project| project.write(path, text));
        assert_eq!(live.call("word"), word);
    }
    live.change("changed word", |_| fs::remove_file(home.join("settings.yaml")).unwrap());
    assert_eq!(live.call("word"), "flag");
    live.finish();
}

#[test]
fn a_bundle_added_to_the_profile_takes_effect() {
    let profile = |project: &Project, bundles: &str| {
        project.write(project.dsh_home.join("profiles/headless/profile.yml"), format!("bundles: [{bundles}]"))
    };
    let mut live = Live::start(&[], |project| drop(profile(project, "base, headless")));
    let bundle = live.project.dsh_home.join("profiles/headless/mine");
    live.project.write(bundle.join("bundle.yml"), "name: mine\nversion: 1.0.0\n");
    live.project.write(bundle.join("cordis.patch.yml"), "- insert: [{ id: word, name: ./word.lua }]");
    live.project.write(bundle.join("word.lua"), word_plugin("'bundled'"));
    live.change("added word", |project| profile(project, "base, headless, ./mine"));
    assert_eq!(live.call("word"), "bundled");
    live.change("changed word", |project| project.write(bundle.join("word.lua"), word_plugin("'edited'")));
    assert_eq!(live.call("word"), "edited");
    live.change("removed word", |project| profile(project, "base, headless"));
    live.finish();
}

#[test]
fn a_plugins_folder_that_is_replaced_whole_is_still_watched() {
    let mut live = Live::start(&["--patch", "../extra.yml"], |project| {
        project.write("../mine/word.lua", word_plugin("'first'"));
        project.write("../extra.yml", "- insert: [{ id: word, name: ./mine/word.lua }]");
    });
    live.call("word");
    live.project.write("../next/word.lua", word_plugin("'second'"));
    live.change("changed word", |project| {
        fs::rename(project.path("../mine"), project.path("../previous")).unwrap();
        fs::rename(project.path("../next"), project.path("../mine")).unwrap();
    });
    assert_eq!(live.call("word"), "second");
    live.change("changed word", |project| project.write("../mine/word.lua", word_plugin("'third'")));
    assert_eq!(live.call("word"), "third");
    live.finish();
}

#[test]
fn a_change_of_model_in_settings_reaches_the_next_request() {
    let mut live = start_with_word("'first'");
    live.change("changed agent-default-model", |project| {
        project.settings("agent-default-model: { provider: deepseek-official, model: deepseek-v4-pro }")
    });
    live.call("word");
    assert_eq!(live.next_request().body["model"], "deepseek-v4-pro");
    live.finish();
}

#[test]
fn only_what_changed_and_what_depends_on_it_is_applied_again() {
    let provider = |project: &Project, word: &str| {
        project.probe("provider", &[], &format!("ctx.provide('words', {{ word = '{word}' }})"))
    };
    let mut live = Live::start(&[], |project| {
        provider(project, "one");
        project.probe(
            "consumer",
            &["words", "tools"],
            "local word = ctx.words.word probe.tool(ctx, 'word', function() return word end)",
        );
        project.probe("bystander", &["tools"], "probe.note('bystander applied')");
    });
    // Saving the same bytes, or a patch that changes no row, is no change.
    let bystander = live.project.dsh_home.join("plugins/bystander.lua");
    by_rename(&bystander, &live.project.read(&bystander));
    live.project.patch("# nothing yet\n");
    live.change("changed consumer", |project| provider(project, "two"));
    assert_eq!(live.call("word"), "two");
    live.finish();
    assert_eq!(live.project.notes(), ["bystander applied", "changed provider", "changed consumer"]);
}

#[test]
fn a_consumer_goes_with_its_service_and_returns_with_it() {
    let mut live = Live::start(&[], |project| {
        project.apply("provider", &[], "ctx.provide('words', {})");
        project.probe(
            "consumer",
            &["words", "tools"],
            "probe.tool(ctx, 'word', function() return 'here' end)
            ctx.spawn(function() probe.note('up') end)
            ctx.effect(function() return function() probe.note('down') end end)",
        );
    });
    live.change("down", |project| project.patch("- { id: provider, disabled: true }"));
    assert_has(&live.call("word"), "no tool");
    live.change("up", |project| project.patch(""));
    assert_eq!(live.call("word"), "here");
    assert_has(&live.finish(), "consumer");
}

#[test]
fn a_save_that_begins_during_a_reload_loses_nothing() {
    let slow_editor = "ctx.on('app/before-reload', function()
      for _, name in ipairs({ '/plugins/word.lua', '/cordis.patch.yml', '/settings.yaml' }) do
        local path = require('dsh.app').home .. name
        assert(os.rename(path, path .. '~'))
        task.spawn(function() task.sleep(1) assert(os.rename(path .. '~', path)) end)
      end
    end)";
    let mut live = Live::start(&[], |project| {
        save_word(project, "'kept'");
        project.patch("- { id: tool-todo, disabled: true }");
        project.settings("agent-loop: { maxParallelToolCalls: 2 }");
        project.probe("editor", &[], slow_editor);
    });
    live.change("added other", |project| project.apply("other", &[], ""));
    assert_eq!(live.call("word"), "kept");
    assert_eq!(live.project.notes(), ["added other"]);
    live.finish();
}
