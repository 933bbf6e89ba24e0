//! What a command can learn of other processes, and how long it lives.

use super::world::{SECRET, Setup, World};
use crate::shell::{child_is_alive, stubborn_child};
use crate::support::*;

pub fn keys_are_in_no_environment_and_the_harness_is_closed(setup: Setup) {
    let mut world = World::new(setup);
    for name in ["PROVIDER_PIN", "GITHUB_TOKEN", "db_password", "DSH_ANYTHING"] {
        world.set_env(name, SECRET);
    }
    world.set_env("WANTED_TOKEN", "passed on");
    world.config = json!({ "passEnv": ["WANTED_TOKEN"] });
    world.apply("provider", &["credentials"], r#"ctx.credentials.declare("PROVIDER_PIN")"#);
    world.start();
    let environ = format!("/proc/{}/environ", world.dsh().pid());
    let shell = world.sh(format!("env; cat {environ} /proc/$PPID/environ"));
    assert_has(&shell, "WANTED_TOKEN=passed on");
    world.fails(format!("kill -0 {}", world.dsh().pid()));
    for path in [environ.as_str(), "/proc/self/environ"] {
        assert_has(&world.call("read", json!({ "file_path": path })), "is unreadable");
    }
    for text in [world.model.last().body.to_string(), world.read(world.log_path())] {
        assert_lacks(&text, SECRET);
        assert_lacks(&text, API_KEY);
    }
}

pub fn narrowing_stops_what_had_more_and_says_so(setup: Setup) {
    let mut world = World::new(setup);
    world.start();
    world.succeeds(stubborn_child("setsid"));
    let waiter = "(until [ -e go ]; do sleep 0.01; done; touch ../outside/done) &";
    world.sh_with(json!({ "write": ["../outside"] }), waiter);
    world.call("switch", json!({ "mode": "workspace-write" }));
    world.write("go", "");
    wait_until("the call that was granted more has finished", || world.exists("../outside/done"));
    assert!(child_is_alive(&world));

    world.call("switch", json!({ "mode": "read-only" }));
    assert!(!child_is_alive(&world));
    world.fails("touch file");
    assert_has(
        &world.model.last().texts("user").join("\n"),
        "had more access were stopped: set -e; setsid bash",
    );
    world.dsh().wait_for_stderr("had more access were stopped");
}

pub fn nothing_survives_kill_9(setup: Setup) {
    let mut world = World::new(setup);
    world.start();
    world.succeeds(stubborn_child("setsid"));
    assert!(child_is_alive(&world));
    world.dsh().signal(libc::SIGKILL);
    wait_until("the child has gone", || !child_is_alive(&world));
}
