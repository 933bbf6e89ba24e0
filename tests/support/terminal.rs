//! A `dsh` in a pseudo-terminal, and the screen that a terminal would show for it.

use std::fs::File;
use std::io::{Read, Write};
use std::num::NonZero;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread;

use rustix::fs::{Mode, OFlags};
use rustix::process::{self, Pid, Signal};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};

use super::{DSH, Project, eventually};

const FRAME_START: &[u8] = b"\x1b[?2026h";
const FRAME_END: &[u8] = b"\x1b[?2026l";

pub struct Terminal {
    child: Child,
    keys: File,
    /// The program's end, kept open so that its modes can be read after the exit.
    device: File,
    shown: Arc<Mutex<Shown>>,
}

struct Shown {
    parser: vt100::Parser,
    bytes: Vec<u8>,
}

impl Project {
    /// Starts the REPL in a window of 80 by 100, and waits for its prompt.
    #[track_caller]
    pub fn repl(&self, args: &[&str]) -> Terminal {
        let terminal = Terminal::spawn(self.command(DSH, args), 80, 100);
        terminal.wait_for("─\n›");
        terminal
    }
}

impl Terminal {
    pub fn spawn(mut command: Command, columns: u16, rows: u16) -> Self {
        let keys = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::grantpt(&keys).and_then(|()| pty::unlockpt(&keys)).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let device =
            File::from(rustix::fs::open(pty::ptsname(&keys, []).unwrap(), flags, Mode::empty()).unwrap());
        termios::tcsetwinsize(&device, size(columns, rows)).unwrap();
        let copy = || device.try_clone().unwrap();
        command.env("TERM", "xterm-256color").stdin(copy()).stdout(copy()).stderr(copy());
        let take_terminal =
            || Ok(process::setsid().and_then(|_| process::ioctl_tiocsctty(std::io::stdin()))?);
        // SAFETY: the closure makes two system calls, and allocates nothing.
        let child = unsafe { command.pre_exec(take_terminal) }.spawn().unwrap();

        let parser = vt100::Parser::new(NonZero::new(rows).unwrap(), NonZero::new(columns).unwrap(), 0);
        let shown = Arc::new(Mutex::new(Shown { parser, bytes: Vec::new() }));
        let keys = File::from(keys);
        let (output, screen) = (keys.try_clone().unwrap(), shown.clone());
        thread::spawn(move || show(output, &screen));
        Self { child, keys, device, shown }
    }

    pub fn press(&self, keys: &str) {
        (&self.keys).write_all(keys.as_bytes()).unwrap();
    }

    /// Types a line and presses Enter.
    pub fn send(&self, line: &str) {
        self.press(&format!("{line}\r"));
    }

    pub fn paste(&self, text: &str) {
        self.press(&format!("\x1b[200~{text}\x1b[201~"));
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        let mut shown = self.shown.lock().unwrap();
        shown.parser.set_size(NonZero::new(rows).unwrap(), NonZero::new(columns).unwrap());
        termios::tcsetwinsize(&self.device, size(columns, rows)).unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn screen(&self) -> vt100::Screen {
        self.shown.lock().unwrap().parser.screen().clone()
    }

    /// The rows of the window, without trailing blanks.
    pub fn text(&self) -> String {
        let rows: Vec<_> = self.screen().rows(0, u16::MAX).map(|row| row.trim_end().to_owned()).collect();
        rows.join("\n").trim_end().to_owned() + "\n"
    }

    /// All that the program has written, controls included.
    pub fn written(&self) -> String {
        String::from_utf8_lossy(&self.shown.lock().unwrap().bytes).into_owned()
    }

    /// The cell in which `text` starts, on a row of narrow characters.
    #[track_caller]
    pub fn cell(&self, text: &str) -> vt100::Cell {
        let screen = self.screen();
        let find = |(row, line): (usize, String)| Some((row, line[..line.find(text)?].chars().count()));
        let (row, column) =
            screen.rows(0, u16::MAX).enumerate().find_map(find).expect("the text is not shown");
        screen.cell(row as u16, column as u16).unwrap().clone()
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        self.wait_until(&format!("the screen has\n{text}"), |screen| screen.contains(text));
    }

    /// Waits until the input box holds exactly these rows.
    #[track_caller]
    pub fn wait_for_input(&self, rows: &str) {
        self.wait_for(&format!("─\n{}\n─", format!("› {rows}").trim_end()));
    }

    /// Waits until `text` is shown and no turn or command runs.
    #[track_caller]
    pub fn settle(&self, text: &str) {
        let idle = |screen: &str| !screen.contains("ctrl-c to stop") && !screen.contains("ctrl-c stops");
        self.wait_until(&format!("all is idle after\n{text}"), |screen| {
            screen.contains(text) && idle(screen)
        });
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, condition: impl Fn(&str) -> bool) {
        assert!(
            eventually(|| condition(&self.text())),
            "gave up waiting until {what}\n--- screen\n{}",
            self.text()
        );
    }

    /// Waits for the exit, checks that the terminal is as it was found, and gives the exit code.
    #[track_caller]
    pub fn wait(&mut self) -> i32 {
        assert!(
            eventually(|| self.child.try_wait().unwrap().is_some()),
            "no exit\n--- screen\n{}",
            self.text()
        );
        let cooked = LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG;
        assert!(
            termios::tcgetattr(&self.device).unwrap().local_modes.contains(cooked),
            "the terminal was left raw"
        );
        self.wait_until("pastes are plain again", |_| !self.screen().bracketed_paste());
        assert!(!self.screen().hide_cursor() && !self.written().contains("panicked at"), "{}", self.text());
        self.child.wait().unwrap().code().expect("killed by a signal")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

fn size(columns: u16, rows: u16) -> Winsize {
    Winsize { ws_col: columns, ws_row: rows, ws_xpixel: 0, ws_ypixel: 0 }
}

/// Shows whole frames only, as a terminal with synchronized output does.
fn show(mut output: File, shown: &Mutex<Shown>) {
    let (mut buffer, mut held) = ([0; 16 * 1024], Vec::new());
    while let Ok(length @ 1..) = output.read(&mut buffer) {
        held.extend(&buffer[..length]);
        let last = |mark: &[u8]| held.windows(mark.len()).rposition(|window| window == mark);
        let whole = last(FRAME_START).filter(|&start| Some(start) > last(FRAME_END)).unwrap_or(held.len());
        let mut shown = shown.lock().unwrap();
        shown.parser.process(&held[..whole]);
        shown.bytes.extend(held.drain(..whole));
    }
}
