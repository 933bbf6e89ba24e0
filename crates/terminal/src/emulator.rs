//! The other side of a terminal: turns a program's output into the text that a person would see.

use std::collections::VecDeque;
use std::fmt::Write;
use std::num::NonZero;

use vt100::capture::{
    BasicFormattedCaptureRange, BasicFormattedCaptureState, RowContents, basic_formatted_to_plain,
};
use vt100::{Callbacks, Parser, Screen};

const MAX_HISTORY_BYTES: usize = 2 << 20;
/// A longer line is broken, so that history can drop its start.
const MAX_LINE_BYTES: usize = 4096;
/// The parser keeps a control string until it ends, so one that goes on for longer is ended for it.
const MAX_CONTROL_STRING_BYTES: usize = 1 << 20;
const CANCEL: u8 = 0x18;
const ESCAPE: u8 = 0x1b;

pub struct Emulator {
    parser: Parser<Observer>,
    /// Bytes since the last escape, which ends any control string.
    since_escape: usize,
    /// The main screen at the last `take`, and the number of its first line.
    taken: (usize, Vec<String>),
}

/// A shell's notice (OSC 133) that it has shown its prompt or begun a command.
#[derive(Default)]
pub struct Mark {
    /// How many there have been.
    pub count: u64,
    pub at_prompt: bool,
    /// That of the last command.
    pub status: Option<i32>,
}

#[derive(Default)]
struct Observer {
    /// Lines that have scrolled off the top. As text, they take a thirtieth of what the screen's cells do.
    history: VecDeque<String>,
    history_bytes: usize,
    max_lines: usize,
    dropped: usize,
    /// The last line to scroll off, which may go on in the top row.
    open_line: String,
    scrolled: BasicFormattedCaptureState,
    answers: String,
    mark: Mark,
}

impl Emulator {
    pub fn new(rows: NonZero<u16>, columns: NonZero<u16>, max_lines: usize) -> Self {
        let observer = Observer { max_lines, ..Observer::default() };
        Self {
            parser: Parser::new_with_callbacks(rows, columns, 0, observer),
            since_escape: 0,
            taken: (0, vec![]),
        }
    }

    /// Takes in output, and gives the answers to any questions in it.
    pub fn feed(&mut self, bytes: &[u8]) -> String {
        // The parser can drop what follows the end of a split character, unless that end comes alone.
        let (ending, rest) = bytes.split_at(bytes.iter().take_while(|byte| **byte & 0xC0 == 0x80).count());
        self.parser.process(ending);
        self.parser.process(rest);
        let last_escape = bytes.iter().rposition(|byte| *byte == ESCAPE);
        self.since_escape = last_escape.map_or(self.since_escape + bytes.len(), |at| bytes.len() - at);
        // Not in the middle of a character.
        if self.since_escape > MAX_CONTROL_STRING_BYTES && bytes.last().is_some_and(u8::is_ascii)
            || self.since_escape > 2 * MAX_CONTROL_STRING_BYTES
        {
            self.since_escape = 0;
            self.parser.process(&[CANCEL]);
        }
        std::mem::take(&mut self.parser.callbacks_mut().answers)
    }

    pub fn screen(&self) -> &Screen {
        self.parser.screen()
    }

    pub fn mark(&self) -> &Mark {
        &self.parser.callbacks().mark
    }

    /// The history, then the screen. Lines that only wrapped are whole again.
    pub fn lines(&self) -> Vec<String> {
        self.parser.callbacks().history.iter().cloned().chain(self.shown()).collect()
    }

    /// The lines from the first that is new or changed since the last take, and how many such lines history
    /// has already dropped. A full-screen program's screen comes whole.
    pub fn take(&mut self) -> (Vec<String>, usize) {
        let (shown, observer) = (self.shown(), self.parser.callbacks());
        if self.screen().alternate_screen() {
            return (shown, 0);
        }
        let (first, old) = std::mem::replace(&mut self.taken, (observer.line_count(), shown.clone()));
        let lost = observer.dropped.saturating_sub(first);
        let lines =
            observer.history.iter().skip(first.saturating_sub(observer.dropped)).cloned().chain(shown);
        let mut old = old.into_iter().skip(lost);
        (lines.skip_while(|line| old.next().as_ref() == Some(line)).collect(), lost)
    }

    fn shown(&self) -> Vec<String> {
        let (screen, observer) = (self.screen(), self.parser.callbacks());
        let mut text = String::new();
        if screen.alternate_screen() {
            screen.rows(0, screen.size().1.get()).for_each(|row| text.extend([&row, "\n"]));
        } else {
            let mut state = observer.scrolled.clone();
            text.clone_from(&observer.open_line);
            let _ = screen
                .write_contents_formatted_basic(&mut text, BasicFormattedCaptureRange::Full(&mut state));
            text = basic_formatted_to_plain(&text).collect();
        }
        text.trim_end().lines().map(|line| line.trim_end().into()).collect()
    }
}

impl Observer {
    fn line_count(&self) -> usize {
        self.dropped + self.history.len()
    }

    fn end_line(&mut self) {
        let line = self.open_line.trim_end().to_owned();
        self.open_line.clear();
        self.history_bytes += line.len();
        self.history.push_back(line);
        while self.history.len() > self.max_lines || self.history_bytes > MAX_HISTORY_BYTES {
            self.history_bytes -= self.history.pop_front().map_or(0, |line| line.len());
            self.dropped += 1;
        }
    }
}

impl Callbacks for Observer {
    fn on_scroll(&mut self, row: RowContents<'_>, alternate_screen: bool) {
        if alternate_screen {
            return;
        }
        let mut formatted = String::new();
        let _ = row.write_formatted_basic(&mut formatted, &mut self.scrolled);
        if formatted.starts_with('\n') || self.open_line.len() >= MAX_LINE_BYTES {
            self.end_line();
        }
        self.open_line.extend(basic_formatted_to_plain(formatted.trim_start_matches('\n')));
    }

    /// Line editors hang until they hear where the cursor is, or what the terminal is.
    fn unhandled_csi(
        &mut self,
        screen: &mut Screen,
        first: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        end: char,
    ) {
        let (row, column) = screen.cursor_position();
        let _ = match (first, params, end) {
            (None, [[6]], 'n') => write!(self.answers, "\x1b[{};{}R", row + 1, column + 1),
            (None, [[5]], 'n') => write!(self.answers, "\x1b[0n"),
            (None, [] | [[0]], 'c') => write!(self.answers, "\x1b[?1;2c"),
            _ => Ok(()),
        };
    }

    fn unhandled_osc(&mut self, _: &mut Screen, params: &[&[u8]]) {
        if let [b"133", kind, rest @ ..] = params {
            let status = rest.first().and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
            self.mark = Mark { count: self.mark.count + 1, at_prompt: *kind != b"C", status };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn small(max_lines: usize) -> Emulator {
        Emulator::new(NonZero::new(4).unwrap(), NonZero::new(10).unwrap(), max_lines)
    }

    #[test]
    fn takes_add_up_to_the_text_however_it_wraps_and_is_cut() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut emulator, mut written, mut taken) = (small(1000), vec![], vec![]);
            for number in 0..40 {
                let letters = (0..random.usize(0..60)).map(|_| random.choice(['a', 'é', ' ']).unwrap());
                let line = format!("{number}{}.", letters.collect::<String>());
                for piece in format!("\x1b[31m{line}\x1b[m\r\n").as_bytes().chunks(random.usize(1..30)) {
                    emulator.feed(piece);
                }
                written.push(line);
                if random.u8(..4) == 0 {
                    taken.extend(emulator.take().0);
                }
            }
            taken.extend(emulator.take().0);
            assert_eq!((&taken, &emulator.lines()), (&written, &written), "seed {seed}");
        }
    }

    #[test]
    fn a_flood_keeps_its_end_and_counts_the_rest() {
        let mut emulator = small(5);
        (0..100).for_each(|number| drop(emulator.feed(format!("{number}\r\n").as_bytes())));
        let (lines, lost) = emulator.take();
        assert_eq!((lines.len() + lost, lines.last().unwrap().as_str()), (100, "99"));
        emulator.feed(&[b'x'; 100_000]);
        assert!(emulator.lines().concat().len() < 7 * MAX_LINE_BYTES);
    }

    #[test]
    fn a_control_string_that_never_ends_does_not_swallow_the_screen() {
        let mut emulator = small(5);
        emulator.feed(b"\x1b]0;");
        emulator.feed(&vec![b'x'; MAX_CONTROL_STRING_BYTES]);
        assert_eq!(emulator.feed(b"back\x1b[6n"), "\x1b[1;5R");
        assert_eq!(emulator.lines(), ["back"]);
    }
}
