//! Whatever happens to a stream on its way, the reply is the right one or the turn fails cleanly.
//! `DSH_SEED` picks other cases.

use std::sync::Mutex;

use fastrand::Rng;

use super::wires::Api;
use super::*;

for_every_format!(a_mangled_stream_gives_the_right_reply_or_a_clean_failure);

const CASES: usize = 60;
const CLEAN: [&str; 5] = ["TRANSPORT", "INVALID_RESPONSE", "EMPTY_RESPONSE", "SERVER", "NOT_A_STREAM"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Harm {
    None,
    Cut,
    FlippedBit,
    LostEvent,
    MovedEvent,
    GarbledValue,
}

const HARMS: [Harm; 6] =
    [Harm::None, Harm::Cut, Harm::FlippedBit, Harm::LostEvent, Harm::MovedEvent, Harm::GarbledValue];

fn a_mangled_stream_gives_the_right_reply_or_a_clean_failure(api: Api) {
    let seed = std::env::var("DSH_SEED").map_or(11, |seed| seed.parse().unwrap());
    let state = Mutex::new((Rng::with_seed(seed), 0));
    let server = site(move |request| {
        let (random, case) = &mut *state.lock().unwrap();
        if !request.raw.contains(&format!("Case {case}.")) {
            return body(api, events(api, &say("Done.")).concat(), random);
        }
        *case += 1;
        let whole =
            think("Hm, 思.").say("día 👩‍👧").call_with_id(&format!("c{case}"), "echo", r#"{"word":"é"}"#);
        body(api, mangle(api, events(api, &whole), HARMS[(*case - 1) % HARMS.len()], random), random)
    });
    let project = project(api, []);
    declare(&project, &provider("mock", api, &server, "retryPolicy: { maxRetries: 0 },"), "");
    project.patch("- { id: repeat-guard, disabled: true }");
    let prompts = Vec::from_iter((0..CASES).map(|case| format!("Case {case}.")));
    assert_lacks(&project.commands(&Vec::from_iter(prompts.iter().map(String::as_str))).stderr, "traceback");

    let log = project.log();
    let turns = Vec::from_iter(log.events.split(|event| event["type"] == "turn/start").skip(1));
    assert_eq!(turns.len(), CASES);
    for (case, (turn, harm)) in turns.into_iter().zip(HARMS.into_iter().cycle()).enumerate() {
        let first = |kind| turn.iter().find(|event| event["type"] == kind).map(|event| &event["data"]);
        let (end, reply) = (&first("turn/end").unwrap()["reason"], first("assistant/message"));
        let about = format!("seed {seed}, case {case}, {harm:?}: {end}");
        let Some(reply) = reply else {
            assert!(harm != Harm::None && CLEAN.iter().any(|code| end["error"]["code"] == *code), "{about}");
            continue;
        };
        assert_eq!(end["kind"], "completed", "{about}");
        // Only AWS's frames have checksums, and no format numbers its events.
        if matches!((harm, api), (Harm::None | Harm::Cut, _) | (Harm::FlippedBit, Api::Converse)) {
            let blocks = items(&reply["message"]["content"]).iter();
            let said = Vec::from_iter(blocks.map(|block| block.get("arguments").unwrap_or(&block["text"])));
            assert_eq!(said, ["Hm, 思.", "día 👩‍👧", r#"{"word":"é"}"#], "{about}");
        }
    }
}

fn events(api: Api, reply: &Reply) -> Vec<Vec<u8>> {
    let bytes = |part| if let Part::Raw(bytes) = part { bytes } else { unreachable!() };
    api.render(reply).into_iter().map(bytes).collect()
}

/// Each piece is a chunk of the response, and so a read of its own.
fn body(api: Api, bytes: Vec<u8>, random: &mut Rng) -> Reply {
    let (mut reply, mut rest) = (raw(""), &bytes[..]);
    while !rest.is_empty() {
        let most = random.choice([3, 40, 900]).unwrap().min(rest.len());
        reply = reply.raw(rest.split_off(..random.usize(1..=most)).unwrap());
    }
    match api {
        Api::Converse => reply.header("content-type", "application/vnd.amazon.eventstream"),
        _ => reply,
    }
}

fn mangle(api: Api, mut events: Vec<Vec<u8>>, harm: Harm, random: &mut Rng) -> Vec<u8> {
    let chosen = random.usize(..events.len());
    match harm {
        Harm::LostEvent => drop(events.remove(chosen)),
        Harm::MovedEvent => events.insert(random.usize(..events.len()), events[chosen].clone()),
        Harm::GarbledValue => events[chosen] = garble_event(api, &events[chosen], random),
        _ => {}
    }
    let mut bytes = events.concat();
    let place = random.usize(..bytes.len());
    match harm {
        Harm::Cut => bytes.truncate(place),
        Harm::FlippedBit => bytes[place] ^= 1 << random.u8(..8),
        _ => {}
    }
    bytes
}

fn garble_event(api: Api, event: &[u8], random: &mut Rng) -> Vec<u8> {
    let is_frame = api == Api::Converse;
    let start = match is_frame {
        true => 12 + usize::from(event[7]),
        false => event.windows(5).position(|bytes| bytes == b"data:").unwrap() + 5,
    };
    let data = &event[start..event.len() - if is_frame { 4 } else { 0 }];
    let mut value = serde_json::from_slice(data).unwrap_or_default();
    garble(&mut value, random);
    let mut event = [&event[..start], value.to_string().as_bytes(), b"\n\n"].concat();
    if is_frame {
        let length = event.len() as u32 + 4;
        event[..4].copy_from_slice(&length.to_be_bytes());
        let checksum = crc32fast::hash(&event[..8]);
        event[8..12].copy_from_slice(&checksum.to_be_bytes());
        event.extend(crc32fast::hash(&event).to_be_bytes());
    }
    event
}

/// Puts a value of any type in place of one somewhere inside `value`.
fn garble(value: &mut Value, random: &mut Rng) {
    let children: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(members) => members.values_mut().collect(),
        _ => Vec::new(),
    };
    let others = [json!(null), json!(-7), json!(0.5), json!("x"), json!([]), json!({}), json!(true)];
    match random.choice(children) {
        Some(child) if random.u8(..6) > 0 => garble(child, random),
        _ => *value = random.choice(others).unwrap(),
    }
}
