//! Makes text from models, tools and files safe to show: a terminal obeys nothing that comes out of here.

use std::fmt::Write;

/// Removes control sequences and characters, but for newlines and tabs. A carriage return ends a line.
pub fn clean(bytes: &[u8]) -> String {
    Cleaner::default().push(bytes)
}

/// Spells out, as `\r` or `\u{202e}`, every character that would act or hide instead of showing.
/// For text that must be seen exactly, such as a command that awaits approval.
pub fn escape(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let blank = character.is_whitespace() && !character.is_ascii();
        let invisible = matches!(character, '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}');
        if blank || invisible || acts(character) {
            let _ = write!(shown, "{}", character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Whether a terminal would do something with this character, reordering text included.
pub(crate) fn acts(character: char) -> bool {
    (character.is_control() && !matches!(character, '\n' | '\t'))
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// [`clean`] for a stream, whose chunks may end inside a sequence or a character.
#[derive(Default)]
pub struct Cleaner {
    parser: vte::Parser,
    kept: Kept,
}

impl Cleaner {
    pub fn push(&mut self, bytes: &[u8]) -> String {
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            let text = line.strip_suffix(b"\n");
            self.parser.advance(&mut self.kept, text.unwrap_or(line));
            if text.is_some() {
                // Cancel what is open, or one unfinished sequence could hide the rest of the text.
                self.parser.advance(&mut self.kept, b"\x18\n");
            }
        }
        std::mem::take(&mut self.kept.text)
    }
}

#[derive(Default)]
struct Kept {
    text: String,
    after_return: bool,
}

impl vte::Perform for Kept {
    fn print(&mut self, character: char) {
        if !acts(character) {
            self.text.push(character);
            self.after_return = false;
        }
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\t' => self.print('\t'),
            b'\r' | b'\n' => {
                if !self.after_return {
                    self.text.push('\n');
                }
                self.after_return = byte == b'\r';
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_go_however_the_text_is_cut() {
        let text =
            "a\x1b[?1049hb\x1b]0;title\x07c\r\né\rd\x1b[8m\u{202e}\u{9b}\x08\te\x1b]52;open\nf".as_bytes();
        for cut in 0..text.len() {
            let mut cleaner = Cleaner::default();
            assert_eq!(
                cleaner.push(&text[..cut]) + &cleaner.push(&text[cut..]),
                "abc\né\nd\te\nf",
                "at {cut}"
            );
        }
    }

    #[test]
    fn nothing_that_acts_survives_random_bytes() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let bytes: Vec<u8> = (0..64).map(|_| random.u8(..)).collect();
            assert!(!clean(&bytes).contains(acts), "{bytes:?}");
            assert!(!escape(&String::from_utf8_lossy(&bytes)).contains(acts), "{bytes:?}");
        }
    }

    #[test]
    fn escaping_shows_what_would_hide() {
        assert_eq!(escape("rm x\recho\u{a0}\x1b[K\u{200b}é\n"), "rm x\\recho\\u{a0}\\u{1b}[K\\u{200b}é\n");
    }
}
