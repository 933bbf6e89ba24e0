//! Streamable HTTP: sessions, the stateless revision and OAuth.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;

fn answer(request: &Request, result: Value) -> Reply {
    status(200, json!({ "jsonrpc": "2.0", "id": request.body["id"], "result": result }))
}

fn text(request: &Request, text: impl ToString) -> Reply {
    answer(
        request,
        json!({ "resultType": "complete", "content": [{ "type": "text", "text": text.to_string() }] }),
    )
}

/// A server of the older revisions, in its session numbered `session`.
fn older(request: &Request, session: usize, tools: &[&str]) -> Reply {
    let info = json!({ "name": "mock", "version": "1" });
    match request.body["method"].as_str() {
        None => status(405, ""),
        Some("server/discover") => status(400, "no session"),
        Some("initialize") => {
            let result = json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} }, "serverInfo": info });
            answer(request, result).header("mcp-session-id", session)
        }
        _ if request.header("mcp-session-id") != Some(&session.to_string()) => status(404, ""),
        Some("tools/list") => answer(request, page(tools)),
        Some("tools/call") if request.body["params"]["name"] == "cut" => status(200, "{").hang_up(),
        Some("tools/call") => text(request, format!("session {session}")),
        _ => status(202, ""),
    }
}

fn count(server: &Model, text: &str) -> usize {
    server.requests().iter().filter(|request| request.raw.contains(text)).count()
}

#[test]
fn a_forgotten_session_is_replaced_and_listed_again() {
    let session = AtomicUsize::new(1);
    let server = site(move |request| match session.load(SeqCst) {
        1 if request.body["method"] == "tools/call" => older(request, session.swap(2, SeqCst), &[]),
        1 => older(request, 1, &["work"]),
        _ => older(request, 2, &["work", "cut"]),
    });
    let mut live = Live::start(&[], |project| {
        project.patch(row("far", json!({ "url": server.url(), "headers": { "X-Key": "hush" } })));
    });
    assert_eq!([live.call("mcp__far__work"), live.call("mcp__far__work")], ["session 1", "session 2"]);
    wait_until("the new list is read", || live.call("mcp__far__cut").contains("may have run"));
    live.finish();
    assert_eq!(count(&server, r#""name":"cut""#), 1);
    assert!(server.requests().iter().all(|request| request.header("x-key") == Some("hush")));
    wait_until("the session is ended", || server.requests().iter().any(|request| request.method == "DELETE"));
}

#[test]
fn a_stream_that_ends_before_its_answer_costs_that_call_alone() {
    let server = site(|request| match request.body["params"]["name"].as_str() {
        Some("ended") => raw(": bye\n\n"),
        Some("broken") => raw("data: {").hang_up(),
        _ => older(request, 1, &["work", "ended", "broken"]),
    });
    let project = Project::new([]);
    project.patch(row("far", json!({ "url": server.url(), "toolCallTimeoutMs": 600000 })));
    project.model.push(["ended", "broken"].map(|tool| call(&format!("mcp__far__{tool}"), json!({}))));
    assert_eq!(project.attempt(&[], "mcp__far__work", json!({})).0, "session 1");
    for result in &project.model.last().results()[..2] {
        assert_has(result, "ended before the answer\nThe call may have run");
    }
}

#[test]
fn an_answer_past_a_limit_fails_its_call_at_once_as_a_body_and_as_an_event() {
    let server = site(|request| {
        let Some((form, fault)) =
            request.body["params"]["arguments"]["as"].as_str().and_then(|it| it.split_once(' '))
        else {
            return older(request, 1, &["work"]);
        };
        let result = if fault == "deep" { too_deep() } else { format!("{:?}", "x".repeat(17 << 20)) };
        let message = format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, request.body["id"]);
        if form == "body" { status(200, message) } else { raw("").event(message).stall() }
    });
    let project = Project::new([]);
    project.patch(row("far", json!({ "url": server.url(), "toolCallTimeoutMs": 600000 })));
    for (fault, cause) in [("deep", "recursion limit"), ("large", "over 16 MiB")] {
        for form in ["body", "event"] {
            assert_has(
                &project.attempt(&[], "mcp__far__work", json!({ "as": format!("{form} {fault}") })).0,
                cause,
            );
        }
    }
}

#[test]
fn a_redirect_is_followed_within_the_origin_only() {
    let other = site(|request| older(request, 1, &["work"]));
    let elsewhere = other.url();
    let server = site(move |request| match request.path.as_str() {
        "/mcp" => status(307, "").header("location", "/mcp/"),
        "/away?key=hush" => status(307, "").header("location", &elsewhere),
        _ => older(request, 1, &["work"]),
    });
    let project = Project::new([]);
    let at = |name, path| row(name, json!({ "url": format!("{}{path}", origin(&server)) }));
    project.patch(at("near", "/mcp") + &at("far", "/away?key=hush"));
    let (result, stderr) = project.attempt(&[], "mcp__near__work", json!({}));
    assert_eq!((result.as_str(), other.count()), ("session 1", 0));
    assert_has(&stderr, "307");
    assert_lacks(&stderr, "hush");
}

#[test]
fn five_redirects_are_followed_but_not_a_sixth_nor_one_that_drops_the_body() {
    let server = site(|request| match request.path[1..].parse::<u16>().unwrap() {
        0 => older(request, 1, &["work"]),
        302 => status(302, "").header("location", "/0"),
        left => status(308, "").header("location", format!("/{}", left - 1)),
    });
    let project = Project::new([]);
    let at = |name, path| row(name, json!({ "url": format!("{}/{path}", origin(&server)) }));
    project.patch(at("five", 5) + &at("six", 6) + &at("found", 302));
    let (result, stderr) = project.attempt(&[], "mcp__five__work", json!({}));
    assert_eq!(result, "session 1");
    for (name, code) in [("six", "308"), ("found", "302")] {
        assert!(stderr.lines().any(|line| line.contains(name) && line.contains(code)), "{stderr}");
    }
}

#[test]
fn a_stateless_server_gets_no_handshake_and_may_ask_the_user() {
    let server = site(|request| {
        let (params, listed) = (
            &request.body["params"],
            json!({ "resultType": "complete", "ttlMs": 0, "cacheScope": "private" }),
        );
        let fields = json!({ "age": { "type": "integer" }, "pet": { "type": "string", "default": "cat" } });
        let form =
            json!({ "message": "Who?", "requestedSchema": { "type": "object", "properties": fields } });
        let asks = json!({ "who": { "method": "elicitation/create", "params": form } });
        let found = json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} } });
        match request.header("mcp-method") {
            Some("server/discover") => answer(request, merged(listed, found)),
            Some("tools/list") => answer(request, merged(listed, page(&["work"]))),
            Some("tools/call") if params["requestState"] == "asked" => {
                text(request, &params["inputResponses"]["who"])
            }
            _ => answer(
                request,
                json!({ "resultType": "input_required", "inputRequests": asks, "requestState": "asked" }),
            ),
        }
    });
    let project = Project::new([]);
    project.patch(row("new", json!({ "url": server.url() })));
    assert_eq!(project.attempt(&[], "mcp__new__work", json!({})).0, r#"{"action":"cancel"}"#);

    let user = r#"ctx.on("question/request", function(request)
      if request.questions[1].options then return { { id = "action", selected = { "Accept" } } } end
      return { { id = "age", custom = "36" }, { id = "pet", custom = "-" } }
    end)"#;
    project.apply("user", &[], user);
    let accepted = r#"{"action":"accept","content":{"age":36,"pet":"cat"}}"#;
    assert_eq!(project.attempt(&[], "mcp__new__work", json!({})).0, accepted);
    assert_eq!((count(&server, "initialize"), server.last().header("mcp-name")), (0, Some("work")));
}

#[test]
fn a_server_cannot_ask_or_describe_without_limit() {
    let server = site(|request| {
        let params = &request.body["params"];
        let count = params["arguments"]["fields"].as_u64().unwrap_or_default();
        let fields = Value::from_iter((0..count).map(|n| (n.to_string(), json!({ "type": "string" }))));
        let form =
            json!({ "message": "Who?", "requestedSchema": { "type": "object", "properties": fields } });
        let (wordy, tool) = ("思".repeat(2000), page(&["work"])["tools"][0].take());
        let result = match request.header("mcp-method") {
            Some("server/discover") => {
                json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} }, "instructions": wordy })
            }
            Some("tools/list") => json!({ "tools": [merged(tool, json!({ "description": wordy }))] }),
            _ => {
                json!({ "resultType": "input_required", "inputRequests": { "who": { "method": "elicitation/create", "params": form } } })
            }
        };
        answer(
            request,
            merged(json!({ "resultType": "complete", "ttlMs": 0, "cacheScope": "private" }), result),
        )
    });
    let project = Project::new([]);
    project.patch(row("new", json!({ "url": server.url() })));
    for fields in [20, 21] {
        let (result, stderr) = project.attempt(&[], "mcp__new__work", json!({ "fields": fields }));
        assert_has(&result, "asked for input more than 10 times");
        assert_eq!(stderr.contains("its form has over 20 fields"), fields > 20);
    }
    assert_eq!(project.model.last().raw.matches('思').count(), 2 * (4000 / 3));
}

#[test]
fn a_sign_in_service_s_answer_has_a_limit() {
    let server = site(|request| match request.path.as_str() {
        "/about" => status(200, " ".repeat((1 << 20) + 1)),
        _ => protected(request),
    });
    let project = Project::new([]);
    project.patch(row("far", json!({ "url": format!("{}/mcp", origin(&server)) })));
    project.run(&["mcp", "login", "far"]).fails(&["over the limit of 1048576 bytes"]);
}

fn origin(server: &Model) -> String {
    server.url().split('/').take(3).collect::<Vec<_>>().join("/")
}

/// Its own issuer, whose first token serves for listing alone.
fn protected(request: &Request) -> Reply {
    let base = format!("http://{}", request.header("host").unwrap());
    let token = |access| status(200, json!({ "access_token": access, "refresh_token": "again" }));
    match (request.path.as_str(), request.header("authorization")) {
        ("/about", _) => {
            status(200, json!({ "resource": format!("{base}/mcp"), "authorization_servers": [base] }))
        }
        ("/.well-known/oauth-authorization-server", _) => status(
            200,
            json!({
                "issuer": base, "code_challenge_methods_supported": ["S256"],
                "authorization_endpoint": format!("{base}/authorize"), "token_endpoint": format!("{base}/token"),
                "registration_endpoint": format!("{base}/register"),
            }),
        ),
        ("/register", _) => status(201, json!({ "client_id": "me" })),
        ("/token", _) if request.raw.contains("refresh_token=again") => token("second"),
        ("/token", _) if request.raw.contains("code=yes") => token("first"),
        (_, Some("Bearer first")) if request.body["method"] != "tools/call" => older(request, 1, &["work"]),
        (_, Some("Bearer second")) => older(request, 1, &["work"]),
        _ => {
            status(401, "").header("www-authenticate", format!(r#"Bearer resource_metadata="{base}/about""#))
        }
    }
}

/// Runs `dsh mcp login`, as a browser that comes back with `query`.
fn log_in(project: &Project, query: &str) -> Output {
    let dsh = project.spawn(&["mcp", "login", "far"]);
    dsh.wait_until("the address is shown", || {
        dsh.stdout().contains("state=") && dsh.stdout().ends_with('\n')
    });
    let shown = dsh.stdout();
    let after = |start, end| shown.split(start).nth(1).unwrap().split(end).next().unwrap().to_string();
    let (port, state) = (after("redirect_uri=http%3A%2F%2F127.0.0.1%3A", '%'), after("state=", '\n'));
    let mut browser = std::net::TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
    write!(browser, "GET /callback?state={state}&{query} HTTP/1.1\r\n\r\n").unwrap();
    browser.read_to_end(&mut Vec::new()).unwrap();
    dsh.wait()
}

#[test]
fn a_sign_in_is_kept_renewed_and_taken_back() {
    let (server, project) = (site(protected), Project::new([]));
    project.patch(row("far", json!({ "url": format!("{}/mcp", origin(&server)) })));
    let attempt = || project.attempt(&[], "mcp__far__work", json!({}));
    assert_has(&attempt().1, "dsh mcp login far");

    log_in(&project, "error=access_denied").fails(&["access_denied"]);
    log_in(&project, "code=yes&iss=https://other.example").fails(&["did not come from"]);
    assert_eq!(count(&server, "grant_type="), 0);
    log_in(&project, "code=yes").ok();
    assert_has(&server.last().raw, "code_verifier=");
    for _ in 0..2 {
        assert_eq!(attempt(), ("session 1".into(), String::new()));
    }
    assert_eq!(count(&server, "grant_type=refresh_token"), 1);

    project.run(&["mcp", "logout", "far"]).ok();
    assert_has(&attempt().1, "dsh mcp login far");
}
