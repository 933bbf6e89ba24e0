//! `dsh.acp`: holds messages of the Agent Client Protocol to the types of its official crate.

use agent_client_protocol_schema::v1 as acp;
use dsh_runtime::{Failure, json};
use mlua::{Lua, Table, Value};
use serde::Serialize;
use serde::de::DeserializeOwned;

type Conform = fn(&[u8]) -> serde_json::Result<Vec<u8>>;

/// Each method with its params and its result. Every type that is named adds to the size of the binary.
#[rustfmt::skip]
const METHODS: &[(&str, Conform, Option<Conform>)] = &[
    ("initialize", through::<acp::InitializeRequest>, Some(through::<acp::InitializeResponse>)),
    ("authenticate", through::<acp::AuthenticateRequest>, None),
    ("session/new", through::<acp::NewSessionRequest>, Some(through::<acp::NewSessionResponse>)),
    ("session/load", through::<acp::LoadSessionRequest>, Some(through::<acp::LoadSessionResponse>)),
    ("session/resume", through::<acp::ResumeSessionRequest>, Some(through::<acp::ResumeSessionResponse>)),
    ("session/list", through::<acp::ListSessionsRequest>, Some(through::<acp::ListSessionsResponse>)),
    ("session/close", through::<acp::CloseSessionRequest>, None),
    ("session/delete", through::<acp::DeleteSessionRequest>, None),
    ("session/set_mode", through::<acp::SetSessionModeRequest>, None),
    ("session/set_config_option", through::<acp::SetSessionConfigOptionRequest>, Some(through::<acp::SetSessionConfigOptionResponse>)),
    ("session/prompt", through::<acp::PromptRequest>, Some(through::<acp::PromptResponse>)),
    ("session/cancel", through::<acp::CancelNotification>, None),
    ("session/update", through::<acp::SessionNotification>, None),
    ("session/request_permission", through::<acp::RequestPermissionRequest>, Some(through::<acp::RequestPermissionResponse>)),
];

pub fn register(lua: &Lua) -> mlua::Result<Table> {
    let module = lua.create_table()?;
    module.set("version", json::to_lua(lua, &agent_client_protocol_schema::ProtocolVersion::V1)?)?;
    module.set("conform", lua.create_function(conform)?)?;
    Ok(module)
}

fn conform(
    lua: &Lua,
    (method, part, value): (String, String, Value),
) -> mlua::Result<Result<Value, Failure>> {
    let known = METHODS.iter().find(|(name, ..)| *name == method);
    let through = match &*part {
        "params" => known.map(|(_, params, _)| *params),
        "result" => known.and_then(|(.., result)| *result),
        _ => return Err(mlua::Error::runtime("acp.conform takes the part \"params\" or \"result\"")),
    };
    let Some(through) = through else { return Ok(Ok(value)) };
    Ok(match through(&json::encode(&value)?) {
        Ok(conformed) => Ok(json::decode(lua, &conformed, json::Nulls::Drop)?),
        Err(error) => {
            // The position would point into text that the peer never saw.
            let text = error.to_string();
            let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
            Err(Failure::new("INVALID_PARAMS", format!("in the {part} of {method}, {cause}")))
        }
    })
}

fn through<T: DeserializeOwned + Serialize>(text: &[u8]) -> serde_json::Result<Vec<u8>> {
    serde_json::to_vec(&serde_json::from_slice::<T>(text)?)
}
