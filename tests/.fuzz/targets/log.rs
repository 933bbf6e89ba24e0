//! Any bytes as a session log. One that is refused stays untouched. One that opens keeps every event, is closed
//! and paired afterwards, and reads the same through every shortcut of the reader.
#![no_main]

mod scratch;

use std::path::Path;

use dsh_session::{Block, Filter, Reader, Session, summarize, verify};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = scratch::write("session.jsonl", bytes);
    let (before, verified) = (events(&path, |_| ()), verify(&path).is_ok());
    summarize(&path);
    let Ok(mut session) = Session::open(&path) else {
        assert!(!verified, "a verified log does not open");
        return assert_eq!(std::fs::read(&path).unwrap(), bytes, "a refused log was changed");
    };
    assert!(!session.state().in_turn() && session.state().open_calls().is_empty());
    check_pairs(&mut session);
    drop(session);

    let after = events(&path, |_| ()).expect("a repaired log reads");
    assert!(after.starts_with(&before.expect("a log that opens reads")), "an event was lost");
    assert!(!verified || verify(&path).is_ok());
    let repaired = std::fs::read(&path).unwrap();
    Session::open(&path).expect("a repaired log opens");
    assert_eq!(std::fs::read(&path).unwrap(), repaired, "a second repair changed the log");

    let Some((kind, _)) = after.get(bytes.len() % after.len().max(1)) else { return };
    let mut wanted: Vec<_> = after.iter().filter(|(other, _)| other == kind).cloned().collect();
    let last_two = events(&path, |reader| {
        reader.only(Filter { from: 0, types: Some(vec![kind.clone()]) });
        reader.skip_to_last(2).unwrap();
    });
    assert_eq!(last_two.unwrap(), wanted.split_off(wanted.len().saturating_sub(2)));
});

/// Each event's type and data.
fn events(path: &Path, prepare: impl Fn(&mut Reader)) -> dsh_session::Result<Vec<(String, String)>> {
    let mut reader = Reader::open(path)?;
    prepare(&mut reader);
    let next =
        || reader.next_with(|event, _| Ok((event.kind.to_string(), event.data.to_string()))).transpose();
    std::iter::from_fn(next).collect()
}

/// What a strict provider asks: the results of a message's calls follow it, and no others do.
fn check_pairs(session: &mut Session) {
    let mut open = Vec::new();
    for entry in session.state().history().entries() {
        let results = entry.message.content.iter().any(|block| matches!(block, Block::ToolResult { .. }));
        assert!(results || open.is_empty(), "a message stands between a call and its result");
        for block in &entry.message.content {
            match block {
                Block::ToolCall { id, .. } => open.push(id),
                Block::ToolResult { tool_call_id, .. } => {
                    open.remove(open.iter().position(|id| *id == tool_call_id).expect("a result has a call"));
                }
                _ => {}
            }
        }
    }
    assert!(open.is_empty(), "a call has no result");
}
