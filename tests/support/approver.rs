//! A user who answers approvals from a list, through the waterfall that front ends use.

use super::{Project, Value, json};

const APPROVER: &str = r#"
  local fs, json = require("dsh.fs"), require("dsh.json")
  local path = os.getenv("HOME") .. "/answers"
  ctx.on("approval/request", function(request)
    probe.note("asked", json.encode({ reason = request.reason, detail = request.detail, choices = request.choices }))
    local answers = json.decode(fs.read(path))
    local answer = table.remove(answers, 1) or "rejected"
    fs.write(path, json.encode(answers))
    return answer == "wait" and probe.await("approval") or answer
  end)"#;

impl Project {
    /// The answers to the coming approvals, across runs: an outcome, `{outcome, reason}`, or `"wait"` for none.
    /// Any beyond these are rejected.
    pub fn will_answer(&self, answers: Value) {
        self.write(self.home.join("answers"), answers.to_string());
        self.probe("approver", &[], APPROVER);
    }

    /// Every request so far, as `{reason, detail, choices}`.
    pub fn asked(&self) -> Vec<Value> {
        let notes = self.notes();
        let requests = notes.iter().filter_map(|note| note.strip_prefix("asked "));
        requests.map(|request| serde_json::from_str(request).unwrap()).collect()
    }

    /// Has the model make one call and then stop, in a new session. Gives the result and stderr.
    #[track_caller]
    pub fn attempt(&self, flags: &[&str], tool: &str, args: Value) -> (String, String) {
        self.model.push([super::call(tool, args), super::say("done")]);
        let output = self.headless_with(flags, "go");
        assert_eq!(output.answer(), "done");
        (self.model.last().last_result(), output.stderr)
    }
}

/// The arguments of a `bash` call that asks for `permissions`, if there are any.
pub fn shell(command: &str, permissions: &str) -> Value {
    asking(json!({ "command": command, "description": "A test's command" }), permissions)
}

pub fn asking(mut args: Value, permissions: &str) -> Value {
    if !permissions.is_empty() {
        args["sandbox_permissions"] = permissions.into();
        args["justification"] = "The task needs it.".into();
    }
    args
}
