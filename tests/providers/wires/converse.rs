//! Bedrock's Converse, in AWS's binary framing.

use super::*;

pub fn read(request: &Request) -> History {
    let (body, segments) = (&request.body, request.path.split('/').collect::<Vec<_>>());
    require!(matches!(segments[..], ["", "model", _, "converse-stream"]), "no route for {}", request.path);
    only_keys(body, "messages system inferenceConfig toolConfig additionalModelRequestFields")?;
    let tools = items(&body["toolConfig"]["tools"]);
    require!(
        tools.iter().all(|tool| tool["toolSpec"]["inputSchema"]["json"]["type"] == "object"),
        "a bad tool"
    );
    check_turns(items(&body["messages"]))?;
    let mut history = Vec::new();
    for turn in items(&body["messages"]) {
        for block in items(&turn["content"]) {
            let fields = block.as_object().filter(|fields| fields.len() == 1);
            let (kind, value) =
                fields.and_then(|fields| fields.iter().next()).ok_or("a block is not one union member")?;
            match kind.as_str() {
                "text" if turn["role"] == "user" => history.push(Item::User(string(value))),
                "text" => history.push(Item::Text(string(value))),
                "reasoningContent" if value["redactedContent"].is_string() => {
                    history.push(Item::Reasoning(string(&value["redactedContent"])));
                }
                "reasoningContent" => {
                    let reasoning = &value["reasoningText"];
                    history.push(Api::Converse.verify(&reasoning["text"], &reasoning["signature"])?);
                }
                "toolUse" => {
                    require!(!tools.is_empty(), "toolUse without toolConfig");
                    history.push(call_item(&value["toolUseId"], &value["name"], value["input"].clone()));
                }
                "toolResult" => {
                    history.push(Item::Result {
                        id: string(&value["toolUseId"]),
                        text: text_of(&value["content"]),
                    });
                    history.extend(items(&value["content"]).iter().filter_map(image));
                }
                "cachePoint" => {}
                _ => history.push(image(block).ok_or_else(|| format!("an unknown block: {block}"))?),
            }
        }
    }
    Ok(history)
}

fn image(block: &Value) -> Option<Item> {
    let image = block.get("image")?;
    Some(Item::Image(format!("image/{}", string(&image["format"])), string(&image["source"]["bytes"])))
}

pub fn render(reply: &Reply) -> Vec<Part> {
    let event = |name, payload| frame("event", name, &payload);
    let (mut parts, mut index) = (vec![event("messageStart", json!({ "role": "assistant" }))], 0);
    for part in &reply.parts {
        let deltas = match part {
            Part::Text(text) => halves(text).map(|half| json!({ "text": half })).to_vec(),
            Part::Reasoning(text) => {
                let [head, tail] = halves(text).map(|half| json!({ "text": half }));
                let signature = json!({ "signature": Api::Converse.sign(text) });
                [head, tail, signature].map(|piece| json!({ "reasoningContent": piece })).to_vec()
            }
            Part::Call { id, name, arguments } => {
                let start = json!({ "toolUse": { "toolUseId": id, "name": name } });
                parts.push(event("contentBlockStart", json!({ "contentBlockIndex": index, "start": start })));
                halves(arguments).map(|half| json!({ "toolUse": { "input": half } })).to_vec()
            }
            other => {
                parts.push(other.clone());
                continue;
            }
        };
        parts.extend(
            deltas.iter().map(|delta| {
                event("contentBlockDelta", json!({ "contentBlockIndex": index, "delta": delta }))
            }),
        );
        parts.push(event("contentBlockStop", json!({ "contentBlockIndex": index })));
        index += 1;
    }
    if !reply.unfinished {
        let reason =
            reply.finish.as_deref().unwrap_or(if has_calls(reply) { "tool_use" } else { "end_turn" });
        let usage =
            json!({ "inputTokens": 60, "cacheReadInputTokens": 40, "outputTokens": 10, "totalTokens": 110 });
        parts.push(event("messageStop", json!({ "stopReason": reason })));
        parts.push(event("metadata", json!({ "usage": usage, "metrics": { "latencyMs": 1 } })));
    }
    parts
}

/// `kind` is `event` or `exception`.
pub fn frame(kind: &str, name: &str, payload: &Value) -> Part {
    let mut headers = Vec::new();
    for (header, value) in [(format!(":{kind}-type"), name), (":message-type".into(), kind)] {
        let (header_length, value_length) = ([header.len() as u8], (value.len() as u16).to_be_bytes());
        headers.extend([&header_length, header.as_bytes(), &[7], &value_length, value.as_bytes()].concat());
    }
    let payload = payload.to_string();
    let lengths = [16 + headers.len() + payload.len(), headers.len()];
    let prelude = with_checksum(lengths.map(|length| (length as u32).to_be_bytes()).concat());
    Part::Raw(with_checksum([prelude, headers, payload.into()].concat()))
}

fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
    bytes
}
