//! The scripted model is the judge in every other test, so it must be seen to refuse.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use crate::support::*;

fn post(model: &Model, messages: Value, parameters: Value) -> String {
    let tools = json!([{ "type": "function", "function": { "name": "look", "parameters": parameters } }]);
    let body = json!({ "model": "m", "stream": true, "messages": messages, "tools": tools }).to_string();
    let mut stream = TcpStream::connect(model.url().trim_start_matches("http://")).unwrap();
    write!(stream, "POST /chat/completions HTTP/1.1\r\ncontent-length: {}\r\n\r\n{body}", body.len())
        .unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

fn user(text: &str) -> Value {
    json!({ "role": "user", "content": text })
}

fn calling(name: &str, arguments: &str) -> Value {
    let call =
        json!({ "id": "call_1", "type": "function", "function": { "name": name, "arguments": arguments } });
    json!({ "role": "assistant", "content": "", "tool_calls": [call] })
}

fn result() -> Value {
    json!({ "role": "tool", "tool_call_id": "call_1", "content": "seen" })
}

fn object() -> Value {
    json!({ "type": "object" })
}

#[test]
fn refuses_histories_that_providers_refuse() {
    let look = || calling("look", "{}");
    let model = Model::with(|_| say("fine"));
    assert_has(&post(&model, json!([user("hi"), look(), result()]), object()), "fine");
    for (messages, reason) in [
        (json!([user("hi"), look(), user("and?")]), "no result"),
        (json!([user("hi"), result()]), "no open call"),
        (json!([user("hi"), look(), result(), result()]), "no open call"),
        (json!([user("hi"), look(), result(), look(), result()]), "used twice"),
        (json!([user("hi"), { "role": "assistant", "content": "" }, user("and?")]), "empty message"),
        (json!([{ "role": "user", "content": [{ "type": "text", "text": "" }] }]), "empty text block"),
        (json!([user("hi"), calling("look", "{\"a\":"), result()]), "no JSON object"),
        (json!([user("hi"), calling("look", "[]"), result()]), "no JSON object"),
        (json!([user("hi"), calling("a/b", "{}"), result()]), "illegal tool name"),
        (json!([user("hi"), calling("", "{}"), result()]), "illegal tool name"),
        (json!([]), "last message"),
    ] {
        assert_has(&post(&model, messages, object()), "HTTP/1.1 400");
        assert_has(&model.take_refusals().concat(), reason);
    }
}

#[test]
fn refuses_bad_schemas() {
    let model = Model::with(|_| say("fine"));
    for schema in [
        json!({}),
        json!({ "type": "object", "properties": [] }),
        json!({ "type": "object", "required": {} }),
        json!({ "type": "object", "properties": { "a": { "type": "text" } } }),
        json!({ "type": "object", "properties": { "a": { "type": "string", "required": true } } }),
        json!({ "type": "object", "properties": { "a": { "type": "array" } } }),
    ] {
        post(&model, json!([user("hi")]), schema);
        assert_has(&model.take_refusals().concat(), "bad schema");
    }
}

#[test]
fn wants_its_reasoning_back() {
    let model = Model::new([think("Let me see.").call("look", "{}"), say("fine")]);
    post(&model, json!([user("hi")]), object());
    let mut message = calling("look", "{}");
    post(&model, json!([user("hi"), message, result()]), object());
    assert_has(&model.take_refusals().concat(), "reasoning was not sent back");
    message["reasoning_content"] = json!("Let me see.");
    assert_has(&post(&model, json!([user("hi"), message, result()]), object()), "fine");
}

#[test]
#[should_panic(expected = "the script has no reply left")]
fn a_refusal_fails_the_test() {
    post(&Model::new([]), json!([user("hi")]), object());
}
