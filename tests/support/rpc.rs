//! A JSON-RPC client of a running `dsh`. Any line on stdout that is not a message fails the test.

use super::{Project, Running, Value, json};

pub struct Rpc {
    pub dsh: Running,
    sent: u64,
    /// How many messages `next` has passed.
    seen: usize,
}

impl Rpc {
    pub fn start(project: &Project, args: &[&str]) -> Self {
        Self::of(project.spawn(args))
    }

    pub fn of(dsh: Running) -> Self {
        Self { dsh, sent: 0, seen: 0 }
    }

    /// Everything that has come so far.
    pub fn messages(&self) -> Vec<Value> {
        let stdout = self.dsh.stdout();
        let whole = stdout.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let parse = |line| serde_json::from_str(line).ok().filter(|it: &Value| it["jsonrpc"] == "2.0");
        whole.map(|line| parse(line).unwrap_or_else(|| panic!("not a message: {line}"))).collect()
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.dsh.send(format!("{message}\n"));
    }

    /// Sends a request, and gives its id.
    pub fn begin(&mut self, method: &str, params: Value) -> Value {
        self.sent += 1;
        self.send(json!({ "id": self.sent, "method": method, "params": params }));
        self.sent.into()
    }

    #[track_caller]
    pub fn response(&self, id: &Value) -> Value {
        self.find(0, &format!("{id} is answered"), |it| it["id"] == *id && it["method"].is_null()).1
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        let response = self.response(&id);
        assert!(response["result"].is_object(), "{method} gave {response}\n{}", self.dsh.stderr());
        response["result"].clone()
    }

    /// Checks that a request fails with this code, and a message that has `words`.
    #[track_caller]
    pub fn refused(&mut self, method: &str, params: Value, code: i64, words: &str) {
        let id = self.begin(method, params);
        let error = &self.response(&id)["error"];
        assert_eq!(error["code"], code, "{method} gave {error}");
        super::assert_has(error["message"].as_str().unwrap(), words);
    }

    /// The first message that matches, after the last one that this gave.
    #[track_caller]
    pub fn next(&mut self, what: &str, matches: impl Fn(&Value) -> bool) -> Value {
        let (index, message) = self.find(self.seen, what, matches);
        self.seen = index + 1;
        message
    }

    /// Waits for the next request of this method, answers it, and gives its params.
    #[track_caller]
    pub fn answer(&mut self, method: &str, result: Value) -> Value {
        let request = self.next(method, |it| it["method"] == method);
        self.send(json!({ "id": request["id"], "result": result }));
        request["params"].clone()
    }

    /// The params of each message of this method so far.
    pub fn all(&self, method: &str) -> Vec<Value> {
        self.messages().iter().filter(|it| it["method"] == method).map(|it| it["params"].clone()).collect()
    }

    #[track_caller]
    fn find(&self, from: usize, what: &str, matches: impl Fn(&Value) -> bool) -> (usize, Value) {
        let mut found = None;
        self.dsh.wait_until(what, || {
            found = self.messages().into_iter().enumerate().skip(from).find(|(_, it)| matches(it));
            found.is_some()
        });
        found.unwrap()
    }
}
