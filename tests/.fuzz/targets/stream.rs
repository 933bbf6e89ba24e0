//! Any run of chunks as a reply. The message holds what the chunks said, its calls have ids of their own, and the
//! fewer chunks that are logged make the same message. Each three bytes are one chunk.
#![no_main]

mod scratch;

use std::collections::HashSet;

use dsh_engine::{Chunk, Engine, Finish};
use dsh_session::{Block, Filter, Reader, Session, kind, verify};
use serde_json::{from_value, json, value::to_raw_value};

const WORDS: [&str; 8] = ["", "a", "b", " ", "{\"é\":", "1}", "\n\0", "二"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let chunks: Vec<Chunk> = bytes.as_chunks().0.iter().map(chunk).collect();
    let (blocks, logged) = assemble(&chunks);
    assert_eq!(blocks, assemble(&logged).0, "the logged chunks make another message");

    let finish = chunks.iter().rev().find_map(|chunk| match chunk {
        Chunk::Finish { reason } => Some(*reason),
        _ => None,
    });
    let (mut text, mut reasoning, mut calls) = said(&chunks);
    calls.retain(|_| finish != Some(Finish::MaxTokens));
    let Some(blocks) = blocks else {
        return assert!(finish.is_none() || text.trim().is_empty() && calls.is_empty(), "a reply was lost");
    };
    assert!(finish.is_some(), "a stream without an end counted as a reply");
    let mut ids = HashSet::new();
    for block in blocks.into_iter().rev() {
        match block {
            Block::Text { text: end, .. } => text = text.strip_suffix(&end).unwrap().into(),
            Block::Reasoning { text: end, .. } => reasoning = reasoning.strip_suffix(&end).unwrap().into(),
            Block::ToolCall { id, name, arguments, .. } => {
                assert!(!id.is_empty() && ids.insert(id));
                assert_eq!(calls.pop().map(|call| (call.1, call.2)), Some((name, arguments)));
            }
            other => panic!("no chunk makes {other:?}"),
        }
    }
    assert!(text.is_empty() && reasoning.is_empty() && calls.is_empty());
});

fn chunk(&[kind, a, b]: &[u8; 3]) -> Chunk {
    let word = |byte: u8| WORDS[usize::from(byte) % WORDS.len()].to_owned();
    let index = i64::from(kind >> 6) - 1;
    match kind % 8 {
        0 => Chunk::TextDelta { text: word(a) },
        1 => Chunk::ReasoningDelta { text: word(a) },
        2..=4 => Chunk::ToolCallDelta { index, id: word(a), name: word(a >> 3), arguments: word(b) },
        5 => Chunk::BlockEnd {
            state: (a & 1 > 0).then(|| json!(b)),
            block: (a & 2 > 0).then(|| "reasoning".into()),
            index: (a & 4 > 0).then_some(index),
        },
        6 => Chunk::Usage { usage: from_value(json!({ "inputTokens": a, "outputTokens": b })).unwrap() },
        _ => {
            Chunk::Finish { reason: [Finish::Stop, Finish::ToolCalls, Finish::MaxTokens][usize::from(a % 3)] }
        }
    }
}

/// All the text, all the reasoning, and each call's index, name and arguments.
fn said(chunks: &[Chunk]) -> (String, String, Vec<(i64, String, String)>) {
    let (mut text, mut reasoning, mut calls) =
        (String::new(), String::new(), Vec::<(_, String, String)>::new());
    for chunk in chunks {
        match chunk {
            Chunk::TextDelta { text: more } => text += more,
            Chunk::ReasoningDelta { text: more } => reasoning += more,
            Chunk::ToolCallDelta { index, name, arguments, .. } => {
                match calls.iter_mut().find(|call| call.0 == *index) {
                    Some(call) if call.1.is_empty() => {
                        *call = (*index, name.clone(), call.2.clone() + arguments)
                    }
                    Some(call) => call.2 += arguments,
                    None => calls.push((*index, name.clone(), arguments.clone())),
                }
            }
            _ => {}
        }
    }
    (text, reasoning, calls)
}

/// Streams the chunks in a new session, and returns the message, if there is one, and the chunks in the log.
fn assemble(chunks: &[Chunk]) -> (Option<Vec<Block>>, Vec<Chunk>) {
    let path = scratch::FOLDER.join("session.jsonl");
    std::fs::remove_file(&path).ok();
    let mut engine = Engine::new(Session::create(&path, from_value(json!({ "id": "s" })).unwrap()).unwrap());
    let prompt = from_value(json!({ "content": [{ "type": "text", "text": "go" }] })).unwrap();
    engine.begin_turn().and_then(|_| engine.begin_step(vec![prompt])).unwrap();
    let seq = engine.send(br#"{"config":{}}"#, &to_raw_value(&json!({})).unwrap()).unwrap().seq;
    chunks.iter().for_each(|chunk| engine.push(seq, chunk.clone()).unwrap());
    let committed = engine.commit(seq).unwrap().ok();
    engine.end_turn(&json!({ "kind": "completed" })).unwrap();
    assert!(!verify(&path).unwrap().open_turn);

    #[derive(serde::Deserialize)]
    struct Data {
        chunk: Chunk,
    }
    let mut reader = Reader::open(&path).unwrap();
    reader.only(Filter { from: 0, types: Some(vec![kind::CHUNK.into()]) });
    let next =
        || reader.next_with(|event, _| Ok(serde_json::from_str::<Data>(event.data.get()).unwrap().chunk));
    let logged = std::iter::repeat_with(next).map_while(Result::unwrap).collect();
    (committed.map(|committed| committed.message.content), logged)
}
