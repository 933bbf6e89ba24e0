//! Gemini. A reply's reasoning is signed on the first call that follows it.

use super::*;

pub fn read(request: &Request) -> History {
    let body = &request.body;
    require!(request.path.ends_with(":streamGenerateContent?alt=sse"), "no route for {}", request.path);
    only_keys(body, "contents systemInstruction tools generationConfig")?;
    let (mut history, mut open) = (Vec::new(), Vec::new());
    for turn in items(&body["contents"]) {
        let (parts, model) = (items(&turn["parts"]), turn["role"] == "model");
        require!(!parts.is_empty() && (model || turn["role"] == "user"), "a bad turn: {turn}");
        let answered: Vec<_> = parts.iter().map(|part| &part["functionResponse"]["name"]).collect();
        require!(open.is_empty() || answered == open, "{open:?} are answered by {answered:?}");
        open.clear();
        for part in parts {
            if let Some(call) = part.get("functionCall") {
                let signature = string(&part["thoughtSignature"]);
                if open.is_empty() && signature != "skip_thought_signature_validator" {
                    history.extend(unseal(&signature)?);
                }
                open.push(&call["name"]);
                history.push(call_item(&call["id"], &call["name"], call["args"].clone()));
            } else if let Some(result) = part.get("functionResponse") {
                let text = string(result["response"].get("output").unwrap_or(&result["response"]["error"]));
                history.push(Item::Result { id: string(&result["id"]), text });
            } else if let Some(image) = part.get("inlineData") {
                history.push(Item::Image(string(&image["mimeType"]), string(&image["data"])));
            } else if part["thought"] != true {
                history.push(if model { Item::Text } else { Item::User }(string(&part["text"])));
            }
        }
    }
    Ok(history)
}

/// A signature holds its reasoning, as Gemini's does: a check, then the text in twice its hexadecimal.
fn seal(reasoning: &str) -> String {
    Api::Gemini.sign(reasoning) + &reasoning.bytes().map(|byte| format!("{byte:04x}")).collect::<String>()
}

fn unseal(signature: &str) -> Result<Option<Item>, String> {
    let byte = |at| u8::from_str_radix(signature.get(at..at + 4)?, 16).ok();
    let reasoning =
        String::from_utf8((16..signature.len()).step_by(4).filter_map(byte).collect()).unwrap_or_default();
    require!(seal(&reasoning) == signature, "a missing or false thought signature");
    Ok((!reasoning.is_empty()).then_some(Item::Reasoning(reasoning)))
}

pub fn render(reply: &Reply) -> Vec<Part> {
    let event = |data: Value| Part::Raw(format!("data: {data}\r\n\r\n").into());
    let content =
        |part: Value| event(json!({ "candidates": [{ "content": { "role": "model", "parts": [part] } }] }));
    let (mut parts, mut unsigned) = (Vec::new(), Some(String::new()));
    for part in &reply.parts {
        match part {
            Part::Text(text) => parts.extend(halves(text).map(|half| content(json!({ "text": half })))),
            Part::Reasoning(text) => {
                unsigned = unsigned.map(|earlier| earlier + text);
                parts.extend(halves(text).map(|half| content(json!({ "text": half, "thought": true }))));
            }
            Part::Call { id, name, arguments } => {
                let arguments = serde_json::from_str(arguments).unwrap_or(json!({}));
                let mut call = json!({ "functionCall": { "id": id, "name": name, "args": arguments } });
                if let Some(reasoning) = unsigned.take() {
                    call["thoughtSignature"] = seal(&reasoning).into();
                }
                parts.push(content(call));
            }
            other => parts.push(other.clone()),
        }
    }
    if !reply.unfinished {
        let usage = json!({ "promptTokenCount": 100, "cachedContentTokenCount": 40, "candidatesTokenCount": 7, "thoughtsTokenCount": 3 });
        let candidate = json!({ "finishReason": reply.finish.as_deref().unwrap_or("STOP") });
        parts.push(event(json!({ "candidates": [candidate], "usageMetadata": usage })));
    }
    parts
}
