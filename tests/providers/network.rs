//! Proxies, private certificate authorities and redirects, and `dsh.http` as plugins use it.

use std::io::{BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rustls::pki_types::PrivateKeyDer;

use super::wires::Api;
use super::*;

/// Plays its replies to any request at all.
pub fn server(replies: impl IntoIterator<Item = Reply>) -> Model {
    let server = Model::speaking(Plain);
    server.push(replies);
    server
}

/// A model that says "secure".
fn tls_model(count: usize) -> (String, String) {
    tls_server(count, |_| {
        let chunk = json!({ "choices": [{ "delta": { "content": "secure" }, "finish_reason": "stop" }] });
        ("200 OK", format!("data: {chunk}\n\n"))
    })
}

/// Answers `count` connections over TLS with a status and a body. Gives its URL and its authority's certificate.
#[expect(deprecated, reason = "the product's own choice of cryptography")]
fn tls_server(count: usize, answer: fn(&Request) -> (&'static str, String)) -> (String, String) {
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "Test authority");
    let authority =
        rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap()).unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let leaf =
        rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    let config = Arc::new(config.with_single_cert(vec![leaf.der().clone()], key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten().take(count) {
            let mut stream =
                rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), socket);
            if let Ok(request) = read_request(&mut BufReader::new(&mut stream), 0) {
                let (status, body) = answer(&request);
                let headers = format!(
                    "connection: close\r\ncontent-type: application/json\r\ncontent-length: {}",
                    body.len()
                );
                write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").ok();
            }
        }
    });
    (url, authority.pem())
}

#[test]
fn a_private_authority_is_trusted_once_it_is_named() {
    let (mut project, (url, authority)) = (Project::new([]), tls_model(6));
    project.set_env("DEEPSEEK_BASE_URL", &url);
    project.headless("Go.").fails(&["CERTIFICATE", &url, "SSL_CERT_FILE"]);
    project.set_env("SSL_CERT_FILE", project.write("other.pem", tls_model(0).1));
    project.headless("Go.").fails(&["CERTIFICATE", &url, "SSL_CERT_FILE"]);
    project.set_env("SSL_CERT_FILE", project.path("ca.pem"));
    project.headless("Go.").fails(&["CERTIFICATE", "ca.pem"]);
    project.write("ca.pem", authority.replace('\n', "\r\n"));
    assert_eq!(project.headless("Go.").answer(), "secure");
    if cfg!(target_os = "linux") {
        project.set_env("SSL_CERT_FILE", project.path("other.pem"));
        project.set_env("SSL_CERT_DIR", project.write("roots/ca.pem", authority).parent().unwrap());
        assert_eq!(project.headless("Go.").answer(), "secure");
    }
    project.set_env("SSL_CERT_FILE", project.path("ca.pem"));
    project.set_env("DEEPSEEK_BASE_URL", url.replace("127.0.0.1", "localhost"));
    project.headless("Go.").fails(&["CERTIFICATE", "use the name that it is for"]);
}

#[test]
fn an_mcp_server_is_trusted_on_the_same_terms() {
    let (url, authority) = tls_server(usize::MAX, |request| {
        let result = match request.body["method"].as_str() {
            Some("initialize") => json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} },
                                          "serverInfo": { "name": "mock", "version": "1" } }),
            Some("tools/list") => {
                json!({ "tools": [{ "name": "look", "inputSchema": { "type": "object" } }] })
            }
            _ => return ("202 Accepted", String::new()),
        };
        ("200 OK", json!({ "jsonrpc": "2.0", "id": request.body["id"], "result": result }).to_string())
    });
    let mut project = Project::new([say("one"), say("two")]);
    let config = json!({ "serverName": "safe", "url": url, "protocol": "handshake" });
    project.patch(format!("- insert: [{{ name: mcp-client, config: {config} }}]"));
    project.set_env("SSL_CERT_FILE", project.write("ca.pem", tls_model(0).1));
    assert_has(&project.headless("Go.").stderr, "SSL_CERT_FILE");
    project.write("ca.pem", authority);
    project.headless("Go.").ok();
    assert!(project.model.last().tool_names().contains(&"mcp__safe__look"));
}

#[test]
fn plain_http_reads_no_certificates_and_loopback_passes_the_proxy_by() {
    let (mut project, proxy) = (Project::new([say("direct")]), server([]));
    project.set_env("SSL_CERT_FILE", "missing.pem");
    for name in ["HTTP_PROXY", "http_proxy", "ALL_PROXY"] {
        project.set_env(name, proxy.url());
    }
    assert_eq!(project.headless("Go.").answer(), "direct");
}

#[test]
fn another_host_is_reached_through_the_proxy_whose_refusal_names_it() {
    let (mut project, tunnel) = (Project::new([say("relayed")]), server([status(407, "")]));
    project.settings("llm-retry: { retryPolicy: { maxRetries: 0 } }");
    project.set_env("HTTP_PROXY", project.model.url().replace("//", "//ada:hunter2@"));
    project.set_env("HTTPS_PROXY", tunnel.url().replace("//", "//ada:hunter2@"));
    project.set_env("SSL_CERT_FILE", project.write("ca.pem", tls_model(0).1));
    project.set_env("DEEPSEEK_BASE_URL", "http://model.invalid");
    assert_eq!(project.headless("Go.").answer(), "relayed");
    let request = project.model.last();
    assert_eq!(request.path, "http://model.invalid/chat/completions");
    assert_eq!(request.header("proxy-authorization"), Some("Basic YWRhOmh1bnRlcjI="));

    project.set_env("DEEPSEEK_BASE_URL", "https://model.invalid");
    assert_lacks(&project.headless("Go.").fails(&["proxy", &tunnel.url()]).stderr, "hunter2");
    assert_eq!((&*tunnel.last().method, tunnel.last().header("authorization")), ("CONNECT", None));
}

#[test]
fn a_host_in_no_proxy_does_not_use_the_proxy_that_others_do() {
    let (mut project, proxy) = (Project::new([]), server([status(200, "relayed")]));
    project.script(&[], r#"return assert(require("dsh.http").request({ url = words[1] })):text()"#);
    project.set_env("HTTP_PROXY", "");
    project.set_env("http_proxy", proxy.url());
    // A label of over 63 letters is refused by the resolver without a query.
    let unnamed = format!("http://{}.corp.invalid", "a".repeat(64));
    project.set_env("no_proxy", "other.invalid, *.corp.invalid");
    assert_lacks(&project.run(&["try", &unnamed]).fails(&["cannot connect"]).stderr, "proxy");
    assert_eq!(project.run(&["try", "http://model.invalid"]).answer(), "relayed");
    assert_eq!(proxy.count(), 1);

    project.set_env("http_proxy", "ftp://ada:hunter2@proxy.invalid");
    let output = project.run(&["try", "http://model.invalid"]);
    assert_lacks(&output.fails(&["HTTP_PROXY is not the URL of a proxy"]).stderr, "hunter2");
}

#[test]
fn a_name_and_password_in_the_url_are_sent_unless_there_is_a_key() {
    let mut project = Project::new([say("one"), say("two")]);
    let url = project.model.url().replace("//", "//ada:hunter2@");
    project.settings(format!("llm-pi-ai: {{ providers: {{ ollama: {{ baseURL: '{url}' }} }} }}"));
    project.headless_with(&["--model", "ollama/m"], "Go.").ok();
    assert_eq!(project.model.last().header("authorization"), Some("Basic YWRhOmh1bnRlcjI="));
    project.set_env("LLM_OLLAMA_API_KEY", KEY);
    project.headless_with(&["--model", "ollama/m"], "Go.").ok();
    assert_eq!(project.model.last().header("authorization"), Some(&*format!("Bearer {KEY}")));
}

#[test]
fn a_redirect_within_the_origin_keeps_the_request() {
    let project =
        project(Api::Chat, [status(308, "").header("location", "/v2/chat/completions"), say("moved")]);
    assert_eq!(project.headless("Go.").answer(), "moved");
    let (first, second) = (project.model.request(0), project.model.request(1));
    assert_eq!(
        (&first.headers, &first.raw, "/v2/chat/completions"),
        (&second.headers, &second.raw, &*second.path)
    );
}

#[test]
fn a_plugin_can_fetch_within_limits_and_its_headers_stay_with_their_origin() {
    let elsewhere = server([status(201, "héllo").header("x-a", 1).header("x-a", 2)]);
    let away = || status(302, "").header("location", elsewhere.url() + "/there");
    let again = vec![status(302, "").header("location", "/"); 6];
    let first = server([away(), away(), status(200, "12345"), raw("x").stall()].into_iter().chain(again));
    let project = Project::new([]);
    project.script(
        &[],
        r#"local http, url = require("dsh.http"), words[1]
           local followed = assert(http.request({ url = url, headers = { ["X-Secret"] = "s", accept = "text/x" } }))
           local function code(_, err) return err.code end
           return followed.status, followed:text(), followed.headers["x-a"], http.request({ url = url, redirects = 0 }).status,
             code(http.request({ url = url, form = { a = "b c&d" } }):text({ limit = 4 })),
             code(http.request({ url = url }):text({ timeout_ms = 20 })), code(http.request({ url = url })),
             code(http.request({ url = "file:///x" })), code(http.request({ url = url, headers = { a = "b\r\nc: d" } })),
             http.escape("a b/é+")"#,
    );
    let expected =
        "201|héllo|1, 2|302|TOO_LARGE|TIMEOUT|REDIRECT|INVALID_REQUEST|INVALID_REQUEST|a%20b%2F%C3%A9%2B";
    assert_eq!(project.run(&["try", &first.url()]).answer(), expected);
    assert_eq!(
        ["x-secret", "accept"].map(|name| elsewhere.last().header(name).map(String::from)),
        [None, Some("text/x".into())]
    );
    assert_eq!((&*first.request(2).method, &*first.request(2).raw), ("POST", "a=b+c%26d"));
}

#[test]
fn a_socks_proxy_is_used_too() {
    let (mut project, proxy) = (Project::new([say("relayed")]), TcpListener::bind("127.0.0.1:0").unwrap());
    project.set_env("ALL_PROXY", format!("socks5h://{}", proxy.local_addr().unwrap()));
    project.set_env("DEEPSEEK_BASE_URL", "http://model.invalid");
    let model = project.model.url().replace("http://", "");
    std::thread::spawn(move || {
        let (client, model) = (proxy.accept()?.0, std::net::TcpStream::connect(model)?);
        // The greeting and the request to connect, each agreed to.
        for (length, answer) in
            [(3, &[5, 0][..]), (7 + "model.invalid".len(), &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])]
        {
            (&client).read_exact(&mut vec![0; length])?;
            (&client).write_all(answer)?;
        }
        std::thread::scope(|scope| {
            scope.spawn(|| std::io::copy(&mut &client, &mut &model));
            std::io::copy(&mut &model, &mut &client)
        })
    });
    assert_eq!(project.headless("Go.").answer(), "relayed");
}
