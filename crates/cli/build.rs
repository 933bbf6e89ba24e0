//! Lists the data folders for embedding, so that the binary runs alone when copied elsewhere.

use std::path::Path;
use std::{env, fs, io};

/// The crates' Lua holds the annotations that `dsh plugin new` hands to an editor.
const FOLDERS: &[&str] = &[
    "lua-plugins",
    "presets",
    "profiles",
    "crates/host/types",
    "crates/runtime/types",
    "crates/runtime/lua",
];

fn main() -> io::Result<()> {
    let mut files = Vec::new();
    for folder in FOLDERS.iter().filter(|folder| Path::new("../..").join(folder).is_dir()) {
        println!("cargo::rerun-if-changed=../../{folder}");
        collect(folder, &mut files)?;
    }
    files.sort();
    let entries: String = files
        .iter()
        .map(|file| {
            format!(
                "({file:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/../../\", {file:?}))),\n"
            )
        })
        .collect();
    let out = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("embedded.rs"), format!("&[\n{entries}]"))
}

fn collect(folder: &str, files: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(Path::new("../..").join(folder))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') || name.ends_with('~') {
            continue;
        }
        if entry.path().is_dir() {
            collect(&format!("{folder}/{name}"), files)?;
        } else {
            files.push(format!("{folder}/{name}"));
        }
    }
    Ok(())
}
