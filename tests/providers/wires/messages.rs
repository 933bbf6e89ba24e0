//! Anthropic's Messages.

use super::*;

pub fn read(request: &Request) -> History {
    let (body, vertex) = (&request.body, request.path.ends_with(":streamRawPredict"));
    require!(vertex || request.path.ends_with("/v1/messages"), "no route for {}", request.path);
    only_keys(
        body,
        "model anthropic_version max_tokens messages system tools stream thinking output_config temperature stop_sequences",
    )?;
    require!(
        body["model"].is_string() != vertex && body["anthropic_version"].is_string() == vertex,
        "the wrong platform"
    );
    require!(request.header("anthropic-version").is_some(), "no anthropic-version");
    require!(
        body["max_tokens"].as_u64() > body["thinking"]["budget_tokens"].as_u64(),
        "max_tokens is missing or low"
    );
    require!(request.raw.matches("\"cache_control\"").count() <= 4, "more than four cache marks");
    let beta =
        request.header("anthropic-beta").is_some_and(|beta| beta.contains("thinking-binding-controls"));
    require!(beta || body["thinking"]["block_binding"].is_null(), "block_binding without its beta");
    require!(items(&body["tools"]).iter().all(|tool| tool["input_schema"]["type"] == "object"), "a bad tool");
    check_turns(items(&body["messages"]))?;
    let mut history = Vec::new();
    for turn in items(&body["messages"]) {
        for block in items(&turn["content"]) {
            match block["type"].as_str().unwrap_or_default() {
                "text" if turn["role"] == "user" => history.push(Item::User(string(&block["text"]))),
                "text" => history.push(Item::Text(string(&block["text"]))),
                "thinking" => history.push(Api::Messages.verify(&block["thinking"], &block["signature"])?),
                "redacted_thinking" => history.push(Item::Reasoning(string(&block["data"]))),
                "tool_use" => history.push(call_item(&block["id"], &block["name"], block["input"].clone())),
                "tool_result" => {
                    let has_image = items(&block["content"]).iter().any(|part| part["type"] == "image");
                    require!(!has_image || block["is_error"] != true, "an error that is not all text");
                    history.push(Item::Result {
                        id: string(&block["tool_use_id"]),
                        text: text_of(&block["content"]),
                    });
                    history.extend(items(&block["content"]).iter().filter_map(image));
                }
                _ => history.push(image(block).ok_or_else(|| format!("an unknown block: {block}"))?),
            }
        }
    }
    Ok(history)
}

fn image(block: &Value) -> Option<Item> {
    let source = block.get("source").filter(|source| source["type"] == "base64")?;
    Some(Item::Image(string(&source["media_type"]), string(&source["data"])))
}

pub fn render(reply: &Reply) -> Vec<Part> {
    let usage = json!({ "input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 1 });
    let message = json!({ "id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage });
    let (mut parts, mut index) = (vec![named(json!({ "type": "message_start", "message": message }))], 0);
    for part in &reply.parts {
        let pieces =
            |kind, key: &str, text| halves(text).map(|half| json!({ "type": kind, key: half })).to_vec();
        let (block, deltas) = match part {
            Part::Text(text) => (json!({ "type": "text", "text": "" }), pieces("text_delta", "text", text)),
            Part::Reasoning(text) => {
                let mut deltas = pieces("thinking_delta", "thinking", text);
                deltas.push(json!({ "type": "signature_delta", "signature": Api::Messages.sign(text) }));
                (json!({ "type": "thinking", "thinking": "", "signature": "" }), deltas)
            }
            Part::Call { id, name, arguments } => (
                json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
                pieces("input_json_delta", "partial_json", arguments),
            ),
            other => {
                parts.push(other.clone());
                continue;
            }
        };
        parts.push(named(json!({ "type": "content_block_start", "index": index, "content_block": block })));
        parts.extend(
            deltas
                .iter()
                .map(|delta| named(json!({ "type": "content_block_delta", "index": index, "delta": delta }))),
        );
        parts.push(named(json!({ "type": "content_block_stop", "index": index })));
        index += 1;
    }
    if !reply.unfinished {
        let reason =
            reply.finish.as_deref().unwrap_or(if has_calls(reply) { "tool_use" } else { "end_turn" });
        parts.push(named(json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": { "output_tokens": 10 } })));
        parts.push(named(json!({ "type": "message_stop" })));
    }
    parts
}
