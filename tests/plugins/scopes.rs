//! What belongs to one agent alone.

use crate::support::*;

/// Runs a second agent to idle while the first is between its steps.
const SECOND_AGENT: &str = "probe.tool(ctx, 'delegate', function()
  local child = ctx.agents.create({ parent = ctx.agents.current() })
  child:followup('child task')
  child:idle()
  child:dispose()
  return 'delegated'
end)";

#[test]
fn an_agents_registrations_shadow_globals_and_stay_its_own() {
    let who = || call("who", "{}");
    let project = Project::new([who().call("delegate", "{}"), who(), say("child done"), say("done")]);
    project.probe("delegate", &["tools", "agents"], SECOND_AGENT);
    project.probe(
        "who",
        &["tools"],
        "probe.tool(ctx, 'who', function() return 'global' end)
        ctx.on('agent/created', function(agent)
          if agent.parent then return end
          probe.tool(agent.ctx, 'who', function() return 'own' end)
          probe.tool(agent.ctx, 'private', function() end)
          agent.ctx.on('tools/result', function(call) probe.note(call.name) end)
        end)",
    );
    assert_eq!(project.headless("go").answer(), "done");
    let [parent, child, child_after, parent_after] = &project.model.requests()[..] else { panic!() };
    assert!(parent.tool_names().contains(&"private") && !child.tool_names().contains(&"private"));
    assert_eq!(child_after.results(), ["global"]);
    assert_eq!(parent_after.results(), ["own", "delegated"]);
    assert_eq!(project.notes(), ["who", "delegate"]);
}

#[test]
fn an_agents_effects_and_state_go_with_it() {
    let project = Project::new([call("delegate", "{}"), say("child done"), say("done")]);
    project.probe("delegate", &["tools", "agents"], SECOND_AGENT);
    project.probe(
        "tenant",
        &[],
        "ctx.on('agent/created', function(agent)
          local name = agent.parent and 'child' or 'parent'
          agent.ctx.keep('state', function() return { close = function() probe.note(name, 'closed') end } end)
          agent.ctx.effect(function() return function() probe.note(name, 'undone') end end)
        end)
        ctx.on('tools/result', function() probe.note('back') end)",
    );
    project.headless("go").ok();
    assert_eq!(project.notes(), ["child undone", "child closed", "back", "parent undone", "parent closed"]);
}

#[test]
fn a_restriction_hides_a_tool_from_the_prompt_and_from_execution() {
    let project = Project::new([call("write", json!({ "file_path": "a", "content": "a" })), say("done")]);
    project.apply(
        "reader",
        &["tools"],
        "ctx.on('agent/created', function(agent) agent.ctx.tools.restrict({ allow = { 'read', 'grep' } }) end)",
    );
    project.headless("go").ok();
    assert_eq!(project.model.last().tool_names(), ["grep", "read"]);
    assert_eq!(project.log().outcomes(), ["UNKNOWN_TOOL"]);
    assert!(!project.exists("a"));
}
