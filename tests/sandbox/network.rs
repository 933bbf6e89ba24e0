//! Sockets. The "host services" are servers of the test's own.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{fs, thread};

use super::world::{Setup, World};
use crate::support::*;

const FROM_HOST: &str = "hello from the host\n";
const FROM_INSIDE: &str = "hello from inside\n";

fn greet<S: Write>(mut accept: impl FnMut() -> std::io::Result<S> + Send + 'static) {
    thread::spawn(move || {
        while let Ok(mut caller) = accept() {
            let _ = caller.write_all(FROM_HOST.as_bytes());
        }
    });
}

fn host_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    greet(move || Ok(listener.accept()?.0));
    port
}

fn host_socket(path: &Path) -> String {
    let listener = UnixListener::bind(path).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o777)).unwrap();
    greet(move || Ok(listener.accept()?.0));
    path.display().to_string()
}

/// Free on the host, and below the ports that the kernel hands out, so that it stays free.
fn free_port() -> u16 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let next = || (20_000 + (std::process::id() * 50 + NEXT.fetch_add(1, Ordering::Relaxed)) % 10_000) as u16;
    std::iter::repeat_with(next).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

fn with_peer(setup: Setup) -> World {
    let world = World::new(setup);
    world.build_peer();
    world
}

fn call_until_answered(address: impl std::fmt::Display) -> String {
    format!("until ./peer call {address} 2>/dev/null; do sleep 0.02; done")
}

pub fn host_servers_are_out_of_reach_until_granted(setup: Setup) {
    let mut world = with_peer(setup);
    let (port, agent) = (host_port(), host_socket(&world.outside.join("agent")));
    let name = world.root.display().to_string();
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    greet(move || Ok(listener.accept()?.0));
    world.start();
    for address in [port.to_string(), agent.clone(), format!("@{name}")] {
        world.fails(format!("./peer call {address}"));
    }
    world.fails(format!("./peer call {}", host_socket(&world.path("started-later"))));

    assert_eq!(world.sh_with(json!({ "network": true }), format!("./peer call {port}")), FROM_HOST);
    assert_lacks(&world.sh_with(json!({ "network": true }), format!("./peer call {agent}")), FROM_HOST);
    assert_eq!(world.sh_with(json!({ "sockets": [agent] }), format!("./peer call {agent}")), FROM_HOST);
    world.fails(format!("./peer call {port}"));
    world.fails(format!("./peer call {agent}"));
}

pub fn commands_share_a_loopback_that_the_browser_reaches(setup: Setup) {
    let mut world = with_peer(setup);
    world.start();
    let port = free_port();
    for address in ["socket".into(), "$TMPDIR/socket".into(), port.to_string()] {
        world.succeeds(format!("./peer serve {address} & echo $! > server"));
        assert_eq!(world.sh(call_until_answered(&address)), FROM_INSIDE);
    }
    assert_eq!(world.sh_with(json!({ "write": ["../outside"] }), call_until_answered(port)), FROM_INSIDE);

    let visit = || {
        let mut page = String::new();
        TcpStream::connect(("127.0.0.1", port))
            .and_then(|mut server| server.read_to_string(&mut page))
            .map(|_| page)
    };
    wait_until("the host reaches the server", || visit().is_ok_and(|page| page == FROM_INSIDE));
    world.succeeds("kill $(cat server)");
    wait_until("the host's port is free again", || TcpListener::bind(("127.0.0.1", port)).is_ok());
}

pub fn a_granted_port_is_reached_but_never_the_harness_s_own(setup: Setup) {
    let mut world = with_peer(setup);
    let (database, other, own) = (host_port(), host_port(), host_port());
    world.apply("web", &["sandbox"], &format!("ctx.sandbox.guard_port({own})"));
    world.start();
    let reaches =
        |port| world.sh_with(json!({ "ports": [database, own] }), format!("./peer call {port}")) == FROM_HOST;
    assert_eq!([database, other, own].map(reaches), [true, false, false]);
    world.fails(format!("./peer call {database}"));
}
