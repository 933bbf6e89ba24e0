//! A running web app, and as much of a browser as the tests need.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use crate::support::*;

#[derive(Clone)]
pub struct App {
    pub host: String,
    pub token: String,
}

pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl App {
    pub fn start(project: &Project, flags: &[&str]) -> (Running, Self) {
        let dsh = project.spawn(&[&["web", "--no-open", "--port", "0"], flags].concat());
        dsh.wait_for_stdout("Ctrl-C");
        let app = Self::at(&dsh.stdout());
        (dsh, app)
    }

    /// The app whose link is in `text`.
    pub fn at(text: &str) -> Self {
        let (host, rest) = text.split_once("http://").unwrap().1.split_once("/?token=").unwrap();
        Self { host: host.into(), token: rest[..32].into() }
    }

    /// HTTP/1.0, so that no answer comes in chunks.
    pub fn connect(&self, line: &str, headers: &str, body: &str) -> TcpStream {
        let mut socket = TcpStream::connect(&self.host).unwrap();
        socket.set_read_timeout(Some(DEADLINE)).unwrap();
        let unless = |name: &str, value: &dyn ToString| match headers.contains(name) {
            true => String::new(),
            false => format!("{name}: {}\r\n", value.to_string()),
        };
        let (host, length) = (unless("Host", &self.host), unless("Content-Length", &body.len()));
        socket.write_all(format!("{line} HTTP/1.0\r\n{host}{length}{headers}\r\n{body}").as_bytes()).unwrap();
        socket
    }

    pub fn request(&self, line: &str, headers: &str, body: &str) -> Answer {
        let mut text = String::new();
        self.connect(line, headers, body).read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Answer { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    pub fn bearer(&self) -> String {
        format!("Authorization: Bearer {}\r\n", self.token)
    }

    /// Opens a stream, and takes its first frame.
    pub fn window(&self, query: &str) -> Window {
        let stream = BufReader::new(self.connect(&format!("GET /api/stream?{query}"), &self.bearer(), ""));
        let (regions, transcript, told) = Default::default();
        let mut window =
            Window { app: self.clone(), stream, frame: Value::Null, regions, transcript, told, seq: -1 };
        window.take_frame();
        window
    }
}

pub struct Window {
    app: App,
    stream: BufReader<TcpStream>,
    pub frame: Value,
    pub regions: BTreeMap<String, String>,
    pub transcript: String,
    /// Notes and drafts.
    pub told: String,
    pub seq: i64,
}

impl Window {
    pub fn session(&self) -> String {
        self.frame["session"].as_str().unwrap_or_else(|| panic!("{}", self.frame)).into()
    }

    /// Another window on the same session.
    pub fn view(&self, query: &str) -> Self {
        self.app.window(&format!("session={}&{query}", self.session()))
    }

    pub fn page(&self) -> String {
        self.regions.values().chain([&self.transcript, &self.told]).map(String::as_str).collect()
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, condition: impl Fn(&Self) -> bool) {
        let start = std::time::Instant::now();
        while !condition(self) {
            assert!(start.elapsed() < DEADLINE, "gave up waiting for {what} in:\n{}", self.page());
            self.take_frame();
        }
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        self.wait_until(text, |window| window.page().contains(text));
    }

    /// Waits until the transcript has `text` and no turn runs.
    #[track_caller]
    pub fn settle(&mut self, text: &str) {
        self.wait_until(text, |window| window.transcript.contains(text) && window.frame["running"] == false);
    }

    pub fn post(&self, action: &str, input: Value) -> Answer {
        self.begin(action, input).join().unwrap()
    }

    /// Posts an action that may wait for a dialog.
    pub fn begin(&self, action: &str, mut input: Value) -> std::thread::JoinHandle<Answer> {
        input["session"] = self.session().into();
        let (app, line) = (self.app.clone(), format!("POST /api/{action}"));
        std::thread::spawn(move || app.request(&line, &app.bearer(), &input.to_string()))
    }

    #[track_caller]
    pub fn act(&self, action: &str, input: Value) -> Value {
        let answer = self.post(action, input);
        assert_eq!(answer.status, 200, "{}", answer.body);
        serde_json::from_str(&answer.body).unwrap()
    }

    #[track_caller]
    pub fn send(&self, text: &str) -> Value {
        self.act("send", json!({ "text": text }))
    }

    /// Waits for a dialog that has `text`, and gives its id.
    #[track_caller]
    pub fn dialog(&mut self, text: &str) -> String {
        self.wait_until(text, |window| window.regions["dialogs"].contains(text));
        self.regions["dialogs"].split_once("id=\"dialog-").unwrap().1[..36].into()
    }

    fn take_frame(&mut self) {
        let mut line = String::new();
        while !line.starts_with("data: ") {
            line.clear();
            assert!(self.stream.read_line(&mut line).unwrap() > 0, "the stream ended after {}", self.frame);
        }
        self.frame = serde_json::from_str(&line[6..]).unwrap();
        let text = |value: &Value| value.as_str().unwrap_or("").replace("&#x2f;", "/");
        for (name, html) in self.frame["regions"].as_object().into_iter().flatten() {
            assert_lacks(&text(html), "cannot be shown");
            self.regions.insert(name.clone(), text(html));
        }
        let page = &self.frame["transcript"];
        if page["whole"] == true {
            self.transcript.clear();
        }
        self.transcript += &text(&page["html"]);
        self.seq = page["seq"].as_i64().unwrap_or(self.seq);
        for told in items(&self.frame["told"]) {
            self.told += &(text(&told["note"]) + &text(&told["draft"]));
        }
    }
}
