//! A running `dsh`, and what it left behind. Every wait has a deadline, and nothing outlives the test.

use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use super::{Value, assert_has, assert_lacks, eventually};

pub struct Running {
    child: Child,
    stdout: Capture,
    stderr: Capture,
}

impl Running {
    /// Starts `command` with an open, silent pipe as its standard input.
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let stdout = Capture::new(child.stdout.take().unwrap());
        let stderr = Capture::new(child.stderr.take().unwrap());
        Self { child, stdout, stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn send(&mut self, input: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().expect("standard input is closed").write_all(input.as_ref()).unwrap();
    }

    pub fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    pub fn signal(&self, signal: libc::c_int) {
        // SAFETY: `kill` touches no memory, and the id is still our child's, since only `wait` reaps it.
        assert_eq!(unsafe { libc::kill(self.pid() as libc::pid_t, signal) }, 0);
    }

    pub fn interrupt(&self) {
        self.signal(libc::SIGINT);
    }

    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    #[track_caller]
    pub fn wait_for_stdout(&self, text: &str) {
        self.wait_until(&format!("stdout has {text:?}"), || self.stdout().contains(text));
    }

    #[track_caller]
    pub fn wait_for_stderr(&self, text: &str) {
        self.wait_until(&format!("stderr has {text:?}"), || self.stderr().contains(text));
    }

    /// Waits until `condition` holds. Fails at once, showing the output, if the process ends first.
    #[track_caller]
    pub fn wait_until(&self, what: &str, mut condition: impl FnMut() -> bool) {
        let mut holds = false;
        eventually(|| {
            let ended = self.ended();
            holds = condition();
            holds || ended
        });
        assert!(holds, "gave up waiting until {what}\n{}", self.report());
    }

    /// Waits for the exit, leaving standard input as it is.
    #[track_caller]
    pub fn wait(mut self) -> Output {
        let exited = eventually(|| self.ended() && self.child.try_wait().unwrap().is_some());
        assert!(exited, "the process did not end, or left a child that holds its output\n{}", self.report());
        let status = self.child.wait().unwrap();
        let code = status.code().unwrap_or_else(|| -status.signal().unwrap());
        let output = Output { code, stdout: self.stdout(), stderr: self.stderr() };
        assert_lacks(&output.stderr, "panicked at");
        output
    }

    /// Whether the process has closed its output, as it does when it exits.
    pub fn ended(&self) -> bool {
        self.stdout.reader.is_finished() && self.stderr.reader.is_finished()
    }

    fn report(&self) -> String {
        format!("--- stdout\n{}\n--- stderr\n{}", self.stdout(), self.stderr())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            // SAFETY: `killpg` touches no memory, and the group is the one that our unreaped child leads.
            unsafe { libc::killpg(self.pid() as libc::pid_t, libc::SIGKILL) };
            let _ = self.child.wait();
        }
    }
}

#[derive(Debug)]
#[must_use = "check the exit with `ok`, `answer` or `fails`"]
pub struct Output {
    /// The exit code, or minus the number of the signal that killed the process.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, code, "wrong exit\n--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(&self) -> &Self {
        self.exits(0)
    }

    /// Checks for success, and gives stdout without its final newline.
    #[track_caller]
    pub fn answer(&self) -> &str {
        self.ok().stdout.trim_end_matches('\n')
    }

    /// Checks for exit code 1 and a message that has each of `words`.
    #[track_caller]
    pub fn fails(&self, words: &[&str]) -> &Self {
        self.exits(1).complains(words)
    }

    /// Checks for success and a message that has each of `words`.
    #[track_caller]
    pub fn warns(&self, words: &[&str]) -> &Self {
        self.ok().complains(words)
    }

    #[track_caller]
    fn complains(&self, words: &[&str]) -> &Self {
        for word in words {
            assert_has(&self.stderr, word);
        }
        self
    }

    /// Stdout as JSON Lines.
    #[track_caller]
    pub fn json(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in: {line}"));
        self.stdout.lines().map(parse).collect()
    }
}

struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn new(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = bytes.clone();
        let reader = thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                sink.lock().unwrap().extend_from_slice(&buffer[..length]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}
