//! The README and `docs/`: their examples run, and their links lead somewhere.

mod examples;
mod links;

use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser};

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// Each page's path in the checkout, and its text.
fn pages() -> Vec<(String, String)> {
    let docs = checkout().join("docs").read_dir().unwrap();
    let docs = docs.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    let paths = docs.filter(|path| path.ends_with(".md")).chain(["README.md".into()]);
    paths.map(|path| (path.clone(), std::fs::read_to_string(checkout().join(path)).unwrap())).collect()
}

fn parse(text: &str) -> impl Iterator<Item = Event<'_>> {
    Parser::new_ext(text, Options::ENABLE_TABLES)
}
