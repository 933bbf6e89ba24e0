//! A session log, read without the product's own code so that the two check each other.

use std::path::Path;

use super::{Value, items};

#[derive(Debug)]
pub struct Log {
    pub header: Value,
    pub events: Vec<Value>,
}

impl Log {
    /// Reads the whole lines of a log that may still be growing.
    #[track_caller]
    pub fn read(path: &Path) -> Self {
        let bytes = std::fs::read(path).unwrap();
        let lines = bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let mut records = lines.map(|line| {
            serde_json::from_slice(line)
                .unwrap_or_else(|error| panic!("{error} in the log line {}", String::from_utf8_lossy(line)))
        });
        Self { header: records.next().unwrap_or_default(), events: records.collect() }
    }

    pub fn id(&self) -> &str {
        self.header["id"].as_str().expect("the log's header has no id")
    }

    pub fn types(&self) -> Vec<&str> {
        self.events.iter().filter_map(|event| event["type"].as_str()).collect()
    }

    /// The `data` of each event of this type.
    pub fn all(&self, kind: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["type"] == kind).map(|event| &event["data"]).collect()
    }

    #[track_caller]
    pub fn last(&self, kind: &str) -> &Value {
        self.all(kind).pop().unwrap_or_else(|| panic!("no {kind} among {:?}", self.types()))
    }

    /// Why each turn ended: `completed`, `aborted` and so on.
    pub fn endings(&self) -> Vec<&str> {
        self.all("turn/end").into_iter().filter_map(|end| end["reason"]["kind"].as_str()).collect()
    }

    /// The error code of each tool result, or `ok`.
    pub fn outcomes(&self) -> Vec<&str> {
        self.all("tool/result")
            .into_iter()
            .map(|data| data["error"]["code"].as_str().unwrap_or("ok"))
            .collect()
    }

    /// Sequence numbers have no gaps, turns and steps nest and close, and each call has exactly one result,
    /// in the model's order and in its own step.
    #[track_caller]
    pub fn assert_well_formed(&self) {
        assert!(self.header["type"] == "session" && self.header["version"].is_u64(), "{}", self.header);
        let (mut depth, mut turn, mut step) = (0, 0, 0);
        let mut unanswered = std::collections::VecDeque::new();
        for (seq, event) in self.events.iter().enumerate() {
            let (kind, data) = (event["type"].as_str().unwrap_or_default(), &event["data"]);
            assert!(
                event["seq"] == seq && event["time"].is_number(),
                "expected seq {seq} and a time: {event}"
            );
            let (depth_before, depth_after) = match kind {
                // Compaction rewrites a result that has already answered its call.
                _ if event["surfaceOp"].is_object() => continue,
                "turn/start" => (0, 1),
                "step/start" => (1, 2),
                "assistant/chunk" | "assistant/message" | "tool/call" | "tool/result" => (2, 2),
                "step/end" => (2, 1),
                "turn/end" => (1, 0),
                _ => continue,
            };
            assert_eq!(depth, depth_before, "{event} is out of place in {:?}", self.types());
            depth = depth_after;
            match kind {
                "turn/start" => (turn, step) = (turn + 1, 0),
                "step/start" => step += 1,
                "assistant/message" => {
                    let blocks = items(&data["message"]["content"]).iter();
                    unanswered.extend(blocks.filter(|it| it["type"] == "tool-call").map(|call| &call["id"]));
                }
                "tool/result" => {
                    let id = &data["message"]["source"]["callId"];
                    assert_eq!(unanswered.pop_front(), Some(id), "{event} answers the wrong call");
                }
                "step/end" => assert!(unanswered.is_empty(), "{unanswered:?} have no result at {event}"),
                _ => {}
            }
            assert_eq!(data["turn"], turn, "{event} names the wrong turn");
            assert!(kind.starts_with("turn/") || data["step"] == step, "{event} names the wrong step");
        }
        assert_eq!(depth, 0, "the log ends inside a turn: {:?}", self.types());
    }
}
