//! Any texts as layers of patches, parted by form feeds. An error names its file. The dump of the result composes
//! to the same rows, and Windows line ends and a byte-order mark change nothing.
#![no_main]

mod scratch;

use std::collections::HashSet;
use std::sync::Once;

use dsh_config::{Composer, Files, Options};
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let layered = composer(text);
    let composed = match rows(&layered) {
        Ok(rows) => rows,
        Err(error) => return assert!(error.to_string().contains("layer-"), "no file is named: {error}"),
    };
    let ids: HashSet<_> = composed.iter().map(|row| &row["id"]).collect();
    assert_eq!(ids.len(), composed.len());

    let dump = layered.dump(None).unwrap();
    let indented: String = dump.split_inclusive('\n').flat_map(|line| ["    ", line]).collect();
    let again = rows(&composer(&format!("- insert:\n{indented}")));
    let again = again.unwrap_or_else(|error| panic!("{error}, in the dump:\n{dump}"));
    // A dump hides secrets.
    assert!(again == composed || dump.contains(HIDDEN), "{composed:?}\nbecame\n{again:?}\nthrough\n{dump}");

    if !text.contains('\r') {
        let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(rows(&composer(&from_windows)).unwrap(), composed);
    }
});

const HIDDEN: &str = "<redacted>";

fn rows(composer: &Composer) -> dsh_config::Result<Vec<Value>> {
    let rows = composer.compose(None)?.rows.into_iter().map(|row| {
        json!({ "id": row.id, "file": row.file, "config": row.config, "disabled": row.disabled,
                "inject": row.inject, "isolate": row.isolate })
    });
    Ok(rows.collect())
}

fn composer(layers: &str) -> Composer {
    static PREPARED: Once = Once::new();
    PREPARED.call_once(|| {
        scratch::write("profiles/fuzz/profile.yml", "bundles: [base]");
        scratch::write("lua-plugins/base/bundle.yml", "{name: base, version: 1.0.0}");
        for plugin in ["lua-plugins/base/a.lua", "lua-plugins/base/b.lua", "c.lua"] {
            scratch::write(plugin, "");
        }
    });
    let write = |(index, text)| scratch::write(&format!("layer-{index}.yml"), text);
    Composer::new(Options {
        files: Files::new(&[], Some(scratch::FOLDER.clone())),
        home: scratch::FOLDER.join("home"),
        profile: "fuzz".into(),
        // An empty file is waited for, in case an editor is saving it.
        patches: layers
            .split('\x0c')
            .filter(|text| !text.is_empty())
            .take(4)
            .enumerate()
            .map(write)
            .collect(),
        ..Options::default()
    })
}
