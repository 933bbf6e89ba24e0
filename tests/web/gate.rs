//! Who may ask, and what the server says to everyone else.

use super::App;
use crate::support::*;

const ROUTES: [&str; 6] = [
    "GET /",
    "GET /static/main.js",
    "GET /images/00.png",
    "GET /api/stream",
    "POST /api/send",
    "GET /nothing",
];

#[test]
fn every_route_needs_the_token_and_the_right_host_and_origin() {
    let project = Project::new([]);
    let (_dsh, app) = App::start(&project, &["--trusted-host", "desk.test"]);
    assert!(app.host.starts_with("127.0.0.1:"));
    assert_ne!(app.token, App::start(&project, &[]).1.token);
    let bearer = app.bearer();
    for route in ROUTES {
        for (headers, status) in [
            (String::new(), 401),
            ("Authorization: Bearer \r\n".into(), 401),
            (format!("Authorization: Bearer {}\r\n", "0".repeat(32)), 401),
            (format!("{bearer}Host: other.test\r\n"), 403),
            (format!("{bearer}Host: localhost.other.test\r\n"), 403),
            (format!("{bearer}Origin: http://other.test\r\n"), 403),
            (format!("{bearer}Origin: http://127.0.0.1:1\r\n"), 403),
            (format!("{bearer}Origin: null\r\n"), 403),
        ] {
            assert_eq!(app.request(route, &headers, "").status, status, "{route} with {headers}");
        }
    }
    for host in [&app.host, "localhost:8000", "desk.test"] {
        let page = app.request("GET /", &format!("{bearer}Host: {host}\r\nOrigin: http://{host}\r\n"), "");
        assert_eq!(page.status, 200);
        assert_has(
            &page.head,
            "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:;",
        );
    }
}

#[test]
fn the_cookie_opens_the_empty_page_and_nothing_private() {
    let project = Project::new([]);
    let (_dsh, app) = App::start(&project, &[]);
    let head = app.request(&format!("GET /?token={}", app.token), "", "").head;
    assert_has(&head, "HttpOnly; SameSite=Strict");
    assert_lacks(&head, &app.token);
    let cookie = head.split_once("set-cookie: ").unwrap().1.split_once(';').unwrap().0;
    let header = format!("Cookie: other=1; {cookie}\r\n");
    let statuses = ROUTES.map(|route| app.request(route, &header, "").status);
    assert_eq!(statuses, [200, 200, 404, 401, 401, 404]);
    assert_eq!(app.request("GET /static/../web-app.lua", &header, "").status, 404);
}

#[test]
fn the_browser_is_started_with_a_ticket_that_works_once() {
    let mut project = Project::new([]);
    let browser = project.program("browser", "#!/bin/sh\necho \"$1\" > opened.part; mv opened.part opened\n");
    project.set_env("BROWSER", browser);
    let dsh = project.spawn(&["web", "--port", "0"]);
    dsh.wait_until("the browser starts", || project.exists("opened") && dsh.stdout().contains("Ctrl-C"));
    let (app, opened) = (App::at(&dsh.stdout()), project.read("opened"));
    assert_lacks(&opened, &app.token);
    let line = format!("GET {}", opened.trim().split_once(&app.host).unwrap().1);
    assert_has(&app.request(&line, "", "").head, &format!("location: /?token={}", app.token));
    assert_eq!(app.request(&line, "", "").status, 401);
}

#[test]
fn bad_requests_are_refused_with_their_cause() {
    let project = Project::new([]);
    let (_dsh, app) = App::start(&project, &[]);
    let huge = app.request("POST /api/send", &format!("{}Content-Length: 40000000\r\n", app.bearer()), "");
    assert_eq!((huge.status, huge.body.as_str()), (413, "A request may hold 32 MiB at most."));
    assert_has(&app.request("POST /api/send", &app.bearer(), "[1").body, "must be a JSON object");
    let window = app.window("");
    assert_has(&window.post("send", json!({ "text": 7 })).body, "`text` must be text");
    assert_has(&window.post("send", json!({ "text": "/modle" })).body, "Did you mean /model?");
    assert_has(&app.window("session=../../x").frame["failure"].to_string(), "there is no session");
    assert_has(&app.window("new=absent").frame["failure"].to_string(), "there is no folder");
}

#[test]
fn a_taken_port_and_a_bad_address_are_named() {
    let project = Project::new([]);
    let (_dsh, app) = App::start(&project, &[]);
    let port = app.host.split_once(':').unwrap().1;
    project.run(&["web", "--no-open", "--port", port]).fails(&["cannot listen", port]);
    project.run(&["web", "--port", "70000"]).fails(&["up to 65535"]);
    project
        .run(&["web", "--no-open", "--port", "0", "--host", "0.0.0.0"])
        .fails(&["name the address of one"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_grant_of_its_port_does_not_let_a_command_reach_the_app() {
    let project = Project::new([]);
    let (_dsh, app) = App::start(&project, &[]);
    let control = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut window = app.window("");
    for (port, reached) in
        [(control.local_addr().unwrap().port(), true), (app.host[10..].parse().unwrap(), false)]
    {
        window.send(&format!("/approvals allow port:{port}"));
        let command = format!("exec 3<>/dev/tcp/127.0.0.1/{port} && echo $((6 * 7))-reached");
        project.model.push([call("bash", shell(&command, "")), say(format!("tried {port}"))]);
        window.send("try");
        window.settle(&format!("tried {port}"));
        assert_eq!(project.model.last().last_result().contains("42-reached"), reached);
    }
}
