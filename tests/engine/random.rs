//! Seeded storms of everything at once. The judges are the strict model and the log's own rules.

use std::sync::Mutex;

use fastrand::Rng;

use crate::support::*;

/// Has tools that succeed, fail and wait, and sends input and cancels from random hooks at random moments.
const STORM: &str = "math.randomseed(config.seed)
    probe.tool(ctx, 'quick', function() return math.random(1000) end)
    probe.tool(ctx, 'slow', function() task.sleep(math.random(3)) return 'slept' end, { concurrency_safe = true })
    probe.tool(ctx, 'fails', function() return nil, 'failed' end, { concurrency_safe = true })
    local prompts = 25
    local function meddle(agent)
      local roll = math.random(60)
      if agent.status ~= 'running' then return end
      if roll == 1 then agent:cancel({ keep_inbox = math.random(2) == 1 })
      elseif roll == 2 then agent:steer('steered')
      elseif roll == 3 then agent:inject('injected') end
    end
    for _, hook in ipairs({ 'system-prompt/assemble', 'agent/pre-step', 'agent/request', 'llm/stream',
        'tools/pre-execute', 'tools/execute', 'tools/post-execute' }) do
      ctx.on(hook, function(_, next)
        meddle(ctx.agents.current())
        if math.random(4) == 1 then task.sleep(0) end
        return next()
      end)
    end
    ctx.on('agent/request-error', function() return math.random(2) == 1 and { kind = 'retry' } or {} end, { order = -1000 })
    ctx.on('agent/chunk', meddle)
    ctx.on('agent/created', function(agent)
      local release = agent:hold()
      ctx.on('session/event', function() meddle(agent) end)
      ctx.spawn(function()
        for _ = 1, prompts do agent:idle() agent:followup('again') end
        release()
      end)
    end)";

fn random_reply(random: &mut Rng, serial: usize) -> Reply {
    let mut reply = Reply::default();
    if random.bool() {
        reply = reply.think(format!("thought {serial}"));
    }
    if random.bool() {
        reply = reply.say(format!("said {serial}"));
    }
    for _ in 0..random.choice([0, 0, 0, 1, 2, 5]).unwrap() {
        let name = random.choice(["quick", "slow", "slow", "fails", "no/such"]).unwrap();
        reply = reply.call(name, random.choice(["{}", "{}", r#"{"n":1}"#, "", r#"{"cut"#, "null"]).unwrap());
    }
    match random.u8(..16) {
        0 => reply.hang_up(),
        1 => reply.unfinished(),
        2 => reply.finish("length"),
        3 => status(500, "overloaded"),
        _ => reply,
    }
}

#[test]
fn no_mix_of_replies_input_and_cancels_breaks_a_session() {
    let mut endings = std::collections::BTreeSet::new();
    for seed in 0..6 {
        let random = Mutex::new(Rng::with_seed(seed));
        let project = Project::with(move |request| random_reply(&mut random.lock().unwrap(), request.index));
        let storm = project.probe("storm", &["agents", "tools"], STORM);
        project.settings(format!("storm: {{ seed: {seed} }}"));
        let output = project.headless("go");
        assert_lacks(&output.stderr, ".lua:");
        assert_lacks(&output.stderr, "LOOP_ERROR");
        let log = project.log();
        assert!(log.endings().len() >= 20, "seed {seed}: {:?}\n{}", log.endings(), output.stderr);
        endings.extend(log.endings().into_iter().map(String::from));

        std::fs::remove_file(storm).unwrap();
        project.settings("");
        project.model.push([say("calm")]);
        assert_eq!(project.resume("Still there?").answer(), "calm", "seed {seed}");
        project.log();
    }
    assert_eq!(Vec::from_iter(endings), ["aborted", "completed", "error", "max-tokens"]);
}
