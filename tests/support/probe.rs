//! The test's side of `probe.lua`, and a turn that the test drives one call at a time.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};

use super::{ChatCompletions, Model, Output, Project, Reply, Request, Running, call, json, say};

impl Project {
    /// Like `apply`, with `probe` and `task` in scope.
    pub fn probe(&self, name: &str, inject: &[&str], body: &str) -> PathBuf {
        self.install_probe();
        self.apply(
            name,
            inject,
            &format!(r#"local probe, task = require("probe"), require("dsh.task") {body}"#),
        )
    }

    /// Makes `require("probe")` work.
    pub fn install_probe(&self) {
        let library = self.dsh_home.join("lib/probe.lua");
        if !library.exists() {
            self.write(library, include_str!("probe.lua"));
        }
    }

    pub fn notes(&self) -> Vec<String> {
        let text = std::fs::read_to_string(self.home.join("notes")).unwrap_or_default();
        text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')).map(String::from).collect()
    }

    pub fn count(&self, note: &str) -> usize {
        self.notes().iter().filter(|line| *line == note).count()
    }

    pub fn release(&self, name: &str) {
        self.write(self.home.join(format!("release-{name}")), "");
    }
}

impl Running {
    #[track_caller]
    pub fn wait_for_note(&self, project: &Project, note: &str) {
        self.wait_until(&format!("a plugin notes {note:?}"), || project.count(note) > 0);
    }
}

/// A headless run whose model waits for the test before each reply, so that files can change in between.
pub struct Live {
    dsh: Option<Running>,
    replies: Sender<Reply>,
    sent: usize,
    pub project: Project,
}

impl Live {
    /// `prepare` writes the files that are there at start-up.
    #[track_caller]
    pub fn start(flags: &[&str], prepare: impl FnOnce(&Project)) -> Self {
        let (replies, queue) = channel();
        let queue = Mutex::new(queue);
        // A test may end with the model still waiting, which is no fault.
        let script = move |_: &Request| Some(queue.lock().unwrap().recv().unwrap_or_else(|_| say("unheard")));
        let project = Project::with_model(Model::serve(ChatCompletions, script));
        let observer = r#"ctx.on("plugin/reloaded", function(event) probe.note(event.change, event.id) end)"#;
        project.probe("observer", &[], observer);
        prepare(&project);
        let dsh = project.spawn(&[&["--profile", "headless"], flags, &["go"]].concat());
        let live = Self { dsh: Some(dsh), replies, sent: 0, project };
        live.next_request();
        live
    }

    pub fn dsh(&self) -> &Running {
        self.dsh.as_ref().expect("the run has ended")
    }

    /// Answers the open request, without waiting for the next.
    pub fn reply(&mut self, reply: Reply) {
        self.sent += 1;
        self.replies.send(reply).unwrap();
    }

    #[track_caller]
    pub fn next_request(&self) -> Request {
        self.dsh().wait_until("the next request arrives", || self.project.model.count() > self.sent);
        self.project.model.request(self.sent)
    }

    /// Has the model call `tool`, and gives the result. Each call differs, so that none counts as a repeat.
    #[track_caller]
    pub fn call(&mut self, tool: &str) -> String {
        self.reply(call(tool, json!({ "n": self.sent })));
        self.next_request().last_result()
    }

    /// Makes a change, and waits for one more of `note`, such as "changed greet".
    #[track_caller]
    pub fn change<T>(&self, note: &str, change: impl FnOnce(&Project) -> T) {
        let before = self.project.count(note);
        change(&self.project);
        self.dsh().wait_until(&format!("a plugin notes {note:?}"), || self.project.count(note) > before);
    }

    /// Waits for the exit.
    #[track_caller]
    pub fn wait(&mut self) -> Output {
        self.dsh.take().expect("the run has ended").wait()
    }

    /// Lets the model answer, checks that the one turn completed, and gives stderr.
    #[track_caller]
    pub fn finish(&mut self) -> String {
        self.reply(say("done"));
        let output = self.wait();
        assert_eq!(output.answer(), "done");
        assert_eq!(self.project.log().endings(), ["completed"]);
        output.stderr
    }
}

impl Project {
    /// Adds the subcommand `dsh try WORD...`, which runs `body` and prints what it returns, joined by `|`.
    pub fn script(&self, inject: &[&str], body: &str) -> PathBuf {
        let command = format!(
            r#"ctx.cli.command({{ name = "try", description = "", run = function(words)
                 local values = table.pack((function() {body} end)())
                 for index = 1, values.n do values[index] = tostring(values[index]) end
                 require("dsh.app").stdout(table.concat(values, "|") .. "\n")
               end }})"#
        );
        self.apply("try", &[&["cli"], inject].concat(), &command)
    }
}
