//! A bad save changes nothing, says where it is bad, and is mended by the next good one.

use super::{save_word, start_with_word, word_plugin};
use crate::support::*;

#[test]
fn the_last_good_version_serves_through_every_kind_of_bad_save() {
    let mut live = start_with_word("'good'");
    for (source, message) in [
        ("\n\nreturn {{", "word.lua:3"),
        ("\nerror('at load')", "word.lua:2: at load"),
        ("return { apply = function()\n\n\nerror('in apply') end }", "word.lua:4: in apply"),
        ("return { config = { port = { type = 'integer', required = true } }, apply = print }", "port"),
        ("return { inject = { 'tols' }, apply = print }", "tols"),
        ("return require('no.such')", "no.such"),
    ] {
        live.project.plugin("word", source);
        live.dsh().wait_for_stderr(message);
        assert_eq!(live.call("word"), "good", "after {source}");
    }
    live.change("changed word", |project| save_word(project, "'mended'"));
    assert_eq!(live.call("word"), "mended");
    live.finish();
}

#[test]
fn a_row_serves_a_preset_until_the_preset_s_own_version_of_it_does() {
    let patch = |project: &Project, rows: &str| {
        project.write(project.dsh_home.join(".agent-presets/mine/cordis.patch.yml"), rows)
    };
    let mut live = Live::start(&["--preset", "mine"], |project| {
        let body = "if config.slow then probe.await('apply') end
            assert(not config.broken, 'gave up')
            probe.tool(ctx, 'word', function() return config.word or 'outer' end)
            ctx.on('tools/result', function() probe.note('seen by', config.word or 'outer') end)";
        project.probe("word", &["tools"], body);
        project.write(
            project.dsh_home.join(".agent-presets/mine/preset.yml"),
            "name: Mine\ndescription: A test.\n",
        );
        patch(project, "[]");
    });
    live.change("waiting apply", |project| {
        patch(project, "- { id: word, config: { slow: true, broken: true } }")
    });
    assert_eq!(live.call("word"), "outer");
    live.project.release("apply");
    live.dsh().wait_for_stderr("gave up");
    assert_eq!(live.call("word"), "outer");
    live.change("added word", |project| patch(project, "- { id: word, config: { word: inner } }"));
    assert_eq!(live.call("word"), "inner");
    assert_eq!(["seen by outer", "seen by inner"].map(|note| live.project.count(note)), [2, 1]);
    live.finish();
}

#[test]
fn nothing_of_a_failed_apply_is_ever_seen() {
    let mut live = start_with_word("'good'");
    live.change("waiting half-way", |project| {
        project.probe(
            "word",
            &["tools"],
            "probe.tool(ctx, 'word', function() return 'half' end)
            probe.tool(ctx, 'extra', function() end)
            ctx.on('tools/result', function() probe.note('leaked') end)
            ctx.every(1, function() probe.note('leaked') end)
            ctx.spawn(function() probe.note('leaked') end)
            ctx.keep('new', function() return { close = function() probe.note('closed') end } end)
            ctx.effect(function() return function() probe.note('undone') end end)
            probe.await('half-way')
            error('gave up')",
        )
    });
    assert_eq!(live.call("word"), "good");
    live.change("closed", |project| project.release("half-way"));
    assert_eq!(live.call("word"), "good");
    assert_eq!(live.project.notes(), ["waiting half-way", "undone", "closed"]);
    assert!(live.project.model.requests().iter().all(|request| !request.tool_names().contains(&"extra")));
    assert_has(&live.finish(), "gave up");
}

#[test]
fn a_save_during_a_slow_apply_is_not_lost() {
    let mut live = start_with_word("'first'");
    live.change("waiting slow", |project| project.probe("word", &[], "probe.await('slow')"));
    live.project.probe(
        "word",
        &["tools"],
        "probe.tool(ctx, 'word', function() return 'last' end) ctx.spawn(function() probe.note('live') end)",
    );
    live.change("live", |project| project.release("slow"));
    assert_eq!(live.call("word"), "last");
    live.finish();
}

#[test]
fn a_new_plugin_that_is_born_broken_loads_once_its_module_is_mended() {
    let mut live = Live::start(&[], |_| {});
    let helper = live.project.dsh_home.join("lib/helper.lua");
    live.project.plugin("word", format!("local helper = require('helper') {}", word_plugin("helper")));
    live.dsh().wait_for_stderr("helper");
    live.project.write(&helper, "\nreturn return");
    live.dsh().wait_for_stderr("helper.lua:2");
    live.change("added word", |project| project.write(&helper, "return 'mended'"));
    assert_eq!(live.call("word"), "mended");
    live.finish();
}

#[test]
fn a_broken_module_leaves_its_last_good_version_even_for_a_late_require() {
    let helper = |project: &Project, text: &str| project.write(project.dsh_home.join("lib/helper.lua"), text);
    let mut live = Live::start(&[], |project| {
        helper(project, "return 'good'");
        save_word(project, "(require('helper'))");
    });
    assert_eq!(live.call("word"), "good");
    helper(&live.project, "\nreturn return");
    live.dsh().wait_for_stderr("helper.lua:2");
    assert_eq!(live.call("word"), "good");
    live.change("changed word", |project| helper(project, "return 'mended'"));
    assert_eq!(live.call("word"), "mended");
    live.finish();
}

#[test]
fn a_deny_rule_holds_while_its_config_is_broken() {
    let mut live = Live::start(&[], |project| {
        save_word(project, "'allowed'");
        project.plugin(
            "rules",
            "return { inject = { 'tools' }, config = { deny = { type = 'string' } }, apply = function(ctx, config)
              ctx.tools.guard(function(call) return call.name == config.deny and 'ruled out' or nil end)
            end }",
        );
        project.patch("- id: rules\n  config:\n    deny: word\n");
    });
    for (yaml, message) in [
        ("- id: rules\n  config:\n    deny: word: x\n", "cordis.patch.yml:3"),
        ("- id: rules\n  config:\n    denny: word\n", "denny"),
        ("- id: rulez\n  config:\n    deny: word\n", "rulez"),
    ] {
        live.project.patch(yaml);
        live.dsh().wait_for_stderr(message);
        assert_has(&live.call("word"), "ruled out");
    }
    live.change("changed rules", |project| project.patch("- { id: rules, config: { deny: other } }"));
    assert_eq!(live.call("word"), "allowed");
    live.finish();
}

#[test]
fn a_slow_save_in_place_is_not_read_half_written() {
    use std::io::Write;
    let mut live = Live::start(&[], |project| {
        save_word(project, "config.word or 'unset'");
        project.patch("- { id: word, config: { word: old } }");
    });
    live.change("changed word", |project| save_word(project, "config.word or 'dropped'"));
    live.call("word");
    // An empty patch is valid, so reading it between the truncation and the write would drop every rule in it.
    let mut file = std::fs::File::create(live.project.dsh_home.join("cordis.patch.yml")).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(400));
    assert_eq!(live.call("word"), "old");
    live.change("changed word", move |_| file.write_all(b"- { id: word, config: { word: new } }").unwrap());
    assert_eq!(live.call("word"), "new");
    live.finish();
}

#[test]
fn a_consumer_that_a_new_provider_breaks_is_named_and_recovers_with_it() {
    let mut live = Live::start(&[], |project| {
        project.apply("provider", &[], "ctx.provide('words', { get = function() return 'good' end })");
        project.probe(
            "consumer",
            &["words", "tools"],
            "ctx.words.get() probe.tool(ctx, 'word', function() return ctx.words.get() end)",
        );
    });
    live.project.apply("provider", &[], "ctx.provide('words', {})");
    live.dsh().wait_for_stderr("consumer.lua:1");
    live.change("changed consumer", |project| {
        project.apply("provider", &[], "ctx.provide('words', { get = function() return 'mended' end })")
    });
    assert_eq!(live.call("word"), "mended");
    live.finish();
}
