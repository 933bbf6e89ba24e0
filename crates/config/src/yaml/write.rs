//! Writes YAML that [`super::parse`] reads back.

use serde_yaml::Value as Yaml;

use super::parse::has_false_space;

/// The parser takes a no-break space in unquoted text for a slip, and serde_yaml cannot be told to quote. It does
/// quote text that has a bell in it, so such text is given more bells than the document has, and then loses them.
pub(crate) fn write(mut value: Yaml) -> String {
    let text = |value: &Yaml| serde_yaml::to_string(value).expect("the value came from YAML or JSON");
    let plain = text(&value);
    if !plain.contains('\u{a0}') {
        return plain;
    }
    let count = plain.matches(r"\a").count() + 1;
    mark(&mut value, &"\x07".repeat(count));
    text(&value).replace(&format!("\"{}", r"\a".repeat(count)), "\"")
}

fn mark(value: &mut Yaml, bells: &str) {
    match value {
        Yaml::String(text) if has_false_space(text) => text.insert_str(0, bells),
        Yaml::Sequence(items) => items.iter_mut().for_each(|item| mark(item, bells)),
        Yaml::Tagged(tagged) => mark(&mut tagged.value, bells),
        Yaml::Mapping(map) => {
            for (mut key, mut value) in std::mem::take(map) {
                mark(&mut key, bells);
                mark(&mut value, bells);
                map.insert(key, value);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::json;

    use super::super::{from_json, parse};

    #[test]
    fn text_with_a_no_break_space_reads_back() {
        let value = json!({ "\u{a0}key": ["\u{a0}t", "Note:\u{a0}ceci", "-\u{a0}", "\x07\u{a0}", "\u{a0}\x07", "\"\\a"] });
        let written = super::write(from_json(&value));
        assert_eq!(parse(&written, Path::new("")).unwrap().to_json(&|_| None).unwrap(), value);
    }
}
