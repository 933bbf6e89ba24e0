//! The Chat Completions wire, as strict as the strictest providers that speak it.

use std::collections::HashSet;

use super::{Part, Reply, Request, Value, Wire, items, json, text_of};

pub struct ChatCompletions;

macro_rules! require {
    ($condition:expr, $($reason:tt)+) => {
        if !$condition {
            return Err(format!($($reason)+));
        }
    };
}

impl Wire for ChatCompletions {
    fn check(&self, request: &Request, sent: &[Reply]) -> Result<(), String> {
        let Request { method, path, body, .. } = request;
        if method == "GET" && path.ends_with("/models") {
            return Ok(());
        }
        require!(method == "POST" && path.contains("/chat/completions"), "no route for {method} {path}");
        require!(body.is_object(), "the body is not a JSON object: {}", request.raw);
        require!(body["model"].as_str().is_some_and(|model| !model.is_empty()), "no model is named");
        require!(body["stream"] == true, "the request does not ask for a stream");
        check_messages(request.messages())?;
        let Some(tools) = body.get("tools") else { return Ok(()) };
        check_tools(items(tools))?;
        request.messages().iter().try_for_each(|message| check_reasoning(message, sent))
    }

    fn render(&self, reply: &Reply) -> Vec<Part> {
        let event = |mut data: Value| {
            (data["id"], data["object"]) = ("chatcmpl-1".into(), "chat.completion.chunk".into());
            Part::Raw(format!("data: {data}\n\n").into_bytes())
        };
        let mut role = Some("assistant");
        let mut delta = |mut delta: Value| {
            if let Some(role) = role.take() {
                delta["role"] = role.into();
            }
            event(json!({ "choices": [{ "index": 0, "delta": delta }] }))
        };
        let (mut parts, mut calls) = (Vec::new(), 0);
        for part in &reply.parts {
            match part {
                Part::Text(text) => parts.push(delta(json!({ "content": text }))),
                Part::Reasoning(text) => parts.push(delta(json!({ "reasoning_content": text }))),
                Part::Call { id, name, arguments } => {
                    let (head, tail) = arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2));
                    let function = json!({ "name": name, "arguments": head });
                    let opening =
                        json!({ "index": calls, "id": id, "type": "function", "function": function });
                    let rest = json!({ "index": calls, "function": { "arguments": tail } });
                    parts.extend([opening, rest].map(|call| delta(json!({ "tool_calls": [call] }))));
                    calls += 1;
                }
                other => parts.push(other.clone()),
            }
        }
        if !reply.unfinished {
            let reason = reply.finish.as_deref().unwrap_or(if calls > 0 { "tool_calls" } else { "stop" });
            let usage = json!({ "prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110 });
            parts.extend([
                event(json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] })),
                event(json!({ "choices": [], "usage": reply.usage.as_ref().unwrap_or(&usage) })),
                Part::Raw(b"data: [DONE]\n\n".to_vec()),
            ]);
        }
        parts
    }
}

/// Views of a Chat Completions request.
impl Request {
    pub fn messages(&self) -> &[Value] {
        items(&self.body["messages"])
    }

    /// The text of each message that has this role.
    pub fn texts(&self, role: &str) -> Vec<String> {
        let messages = self.messages().iter().filter(|message| message["role"] == role);
        messages.map(|message| text_of(&message["content"])).collect()
    }

    /// Each paragraph in the user's role. An adapter joins the messages of a run, so this is how to find one.
    pub fn said(&self) -> Vec<String> {
        self.texts("user").iter().flat_map(|text| text.split("\n\n")).map(String::from).collect()
    }

    pub fn system(&self) -> String {
        self.texts("system").join("\n")
    }

    /// The text of every tool result so far, in order.
    pub fn results(&self) -> Vec<String> {
        self.texts("tool")
    }

    #[track_caller]
    pub fn last_result(&self) -> String {
        self.results().pop().expect("the request holds no tool result")
    }

    pub fn tool_names(&self) -> Vec<&str> {
        items(&self.body["tools"]).iter().filter_map(|tool| tool["function"]["name"].as_str()).collect()
    }

    /// The `{name, description, parameters}` of an offered tool.
    #[track_caller]
    pub fn tool(&self, name: &str) -> &Value {
        let tool = items(&self.body["tools"]).iter().find(|tool| tool["function"]["name"] == name);
        &tool.unwrap_or_else(|| panic!("no tool {name} among {:?}", self.tool_names()))["function"]
    }
}

fn check_messages(messages: &[Value]) -> Result<(), String> {
    let mut seen = HashSet::new();
    let mut unanswered: Vec<&Value> = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let (role, content) = (message["role"].as_str().unwrap_or_default(), &message["content"]);
        let calls = items(&message["tool_calls"]);
        require!(
            role == "tool" || unanswered.is_empty(),
            "calls {unanswered:?} have no result before {message}"
        );
        require!(content.is_string() || content.is_array() || !calls.is_empty(), "no content in {message}");
        let blank = |block: &Value| block["text"].as_str().is_some_and(|text| text.trim().is_empty());
        require!(!items(content).iter().any(blank), "an empty text block in {message}");
        let empty = items(content).is_empty() && text_of(content).trim().is_empty();
        require!(!empty || !calls.is_empty(), "an empty message: {message}");
        match role {
            "system" => require!(index == 0, "a system message that is not first: {message}"),
            "user" => {}
            "assistant" => {
                require!(message.get("tool_calls").is_none() || !calls.is_empty(), "no calls in {message}");
                for call in calls {
                    check_call(call)?;
                    require!(seen.insert(&call["id"]), "the call id {} is used twice", call["id"]);
                    unanswered.push(&call["id"]);
                }
            }
            "tool" => {
                let open = unanswered.iter().position(|id| **id == message["tool_call_id"]);
                unanswered.remove(open.ok_or_else(|| format!("a result with no open call: {message}"))?);
            }
            _ => return Err(format!("an unknown role in {message}")),
        }
    }
    require!(unanswered.is_empty(), "calls {unanswered:?} have no result");
    let asks = messages.last().is_some_and(|last| last["role"] == "user" || last["role"] == "tool");
    require!(asks, "the last message is neither the user's nor a tool result");
    Ok(())
}

fn check_call(call: &Value) -> Result<(), String> {
    require!(call["id"].as_str().is_some_and(|id| !id.is_empty()), "a call with no id: {call}");
    require!(call["type"] == "function", "a call whose type is not `function`: {call}");
    check_name(&call["function"]["name"])?;
    let arguments = serde_json::from_str::<Value>(call["function"]["arguments"].as_str().unwrap_or_default());
    require!(arguments.is_ok_and(|value| value.is_object()), "arguments that are no JSON object: {call}");
    Ok(())
}

fn check_name(name: &Value) -> Result<(), String> {
    let text = name.as_str().unwrap_or_default();
    let legal = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    require!(legal && (1..=64).contains(&text.len()), "an illegal tool name: {name}");
    Ok(())
}

fn check_tools(tools: &[Value]) -> Result<(), String> {
    require!(!tools.is_empty(), "`tools` is present but holds no tool");
    let mut seen = HashSet::new();
    for tool in tools {
        let (name, parameters) = (&tool["function"]["name"], &tool["function"]["parameters"]);
        require!(tool["type"] == "function", "a tool whose type is not `function`: {tool}");
        check_name(name)?;
        require!(seen.insert(name), "the tool {name} is offered twice");
        require!(parameters["type"] == "object", "a bad schema for {name}: its type is not `object`");
        check_schema(parameters).map_err(|reason| format!("a bad schema for {name}: {reason}"))?;
    }
    Ok(())
}

/// Looks for the slips that a trip through Lua invites, above all `{}` for `[]` and the reverse.
fn check_schema(schema: &Value) -> Result<(), String> {
    const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];
    let is_type = |name: &Value| TYPES.iter().any(|known| name == known);
    let keywords = schema.as_object().ok_or_else(|| format!("{schema} is not a schema"))?;
    require!(schema["type"] != "array" || keywords.contains_key("items"), "an array with no `items`");
    for (keyword, value) in keywords {
        let valid = match keyword.as_str() {
            "type" => is_type(value) || value.as_array().is_some_and(|names| names.iter().all(is_type)),
            "required" => value.as_array().is_some_and(|names| names.iter().all(Value::is_string)),
            "enum" => !items(value).is_empty(),
            "description" => value.is_string(),
            "properties" => {
                value.as_object().into_iter().flat_map(|map| map.values()).try_for_each(check_schema)?;
                value.is_object()
            }
            "anyOf" | "oneOf" | "allOf" => {
                items(value).iter().try_for_each(check_schema)?;
                !items(value).is_empty()
            }
            "items" | "additionalProperties" if !value.is_boolean() => check_schema(value).map(|()| true)?,
            _ => true,
        };
        require!(valid, "`{keyword}` cannot be {value}");
    }
    Ok(())
}

/// A message that repeats one of our replies must bring that reply's reasoning back, unchanged.
fn check_reasoning(message: &Value, sent: &[Reply]) -> Result<(), String> {
    if message["role"] != "assistant" {
        return Ok(());
    }
    let (content, first_call) = (text_of(&message["content"]), message["tool_calls"][0]["id"].as_str());
    let mut expected = Vec::new();
    for reply in sent {
        let (mut text, mut reasoning, mut call) = (String::new(), String::new(), None);
        for part in &reply.parts {
            match part {
                Part::Text(piece) => text += piece,
                Part::Reasoning(piece) => reasoning += piece,
                Part::Call { id, .. } => call = call.or(id.as_deref()),
                _ => {}
            }
        }
        if text == content && call == first_call {
            expected.push(reasoning);
        }
    }
    let returned = text_of(&message["reasoning_content"]);
    require!(expected.is_empty() || expected.contains(&returned), "reasoning was not sent back in {message}");
    Ok(())
}
