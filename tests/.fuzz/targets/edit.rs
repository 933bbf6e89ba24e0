//! Any edit of any file, given as old text, new text and the file's bytes, parted by form feeds. The file then
//! shows what `str::replace` makes of what it showed, and keeps its encoding and its line ends.
#![no_main]

// The public way to these goes through the disk and the sandbox, which is a hundred times slower.
#[allow(dead_code)]
#[path = "../../../crates/workspace/src/edit.rs"]
mod edit;
#[allow(dead_code)]
#[path = "../../../crates/workspace/src/text.rs"]
mod text;

use std::path::Path;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(3, |&byte| byte == b'\x0c');
    let mut string = || parts.next().map(|part| String::from_utf8_lossy(part).into_owned());
    let (Some(old), Some(new), Some(file)) = (string(), string(), parts.next()) else { return };
    for all in [false, true] {
        check(file, edit::Replacement { old: old.clone(), new: new.clone(), all });
    }
});

fn check(file: &[u8], edit: edit::Replacement) {
    let (old, new, literal_ends) = (&edit.old, &edit.new, edit.old.contains("\r\n"));
    let outcome = edit::replace(Path::new("file"), file, &edit);
    let Some(shown) = text::show(file, literal_ends) else { return assert!(outcome.is_err()) };
    let places = shown.char_indices().filter(|(at, _)| shown[*at..].starts_with(old)).count();
    let (edited, count) = match outcome {
        Ok(done) => done,
        Err(Error("INVALID_ARGS")) => return assert!(old.is_empty() || old == new),
        Err(Error("FS_EDIT_NOT_FOUND")) => return assert_eq!(places, 0),
        Err(Error("FS_AMBIGUOUS_EDIT")) => return assert!(places > 1 && !edit.all),
        Err(Error("FS_ENCODING")) => return assert!(shown.contains(char::REPLACEMENT_CHARACTER)),
        Err(Error(code)) => panic!("{code}"),
    };
    assert!(edit.all || places == 1);
    assert_eq!(count, shown.matches(old).count());

    // A mark at the start, stray bytes that join up and a lone CR before a new LF all read differently afterwards.
    let expected = shown.replace(old, new);
    let (before, after) = (text::Text::decode(file), text::Text::decode(&edited));
    if expected.starts_with(['\u{feff}', '\u{fffd}'])
        || !before.is_valid() && shown.matches('\u{fffd}').count() > 1
    {
        return;
    }
    let as_shown = text::Shown::new(&after.body, literal_ends).text;
    if literal_ends || !expected.contains("\r\n") {
        assert_eq!(as_shown, expected);
    }
    assert_eq!(before.encode(Vec::new()), after.encode(Vec::new()), "the encoding changed");
    if !literal_ends && !new.contains('\r') && !expected.contains('\r') && expected.contains('\n') {
        assert!(after.is_crlf() || !before.is_crlf(), "a CRLF file gained an LF");
        assert!(before.body.contains(&b'\r') || !after.body.contains(&b'\r'), "an LF file gained a CR");
    }
}

// What the two modules need of their crate.
const MAX_EDIT_BYTES: u64 = 256 << 20;
type Result<T> = std::result::Result<T, Error>;
struct Error(&'static str);

impl Error {
    fn new(code: &'static str, _message: impl Into<String>) -> Self {
        Self(code)
    }
}

mod read {
    pub fn binary(_: &std::path::Path) -> crate::Error {
        crate::Error("FS_BINARY")
    }
}
