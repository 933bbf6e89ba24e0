//! `dsh login` and `dsh logout`: keys, local servers and a ChatGPT plan.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use dsh_auth::oauth;

use super::clouds::cloud;
use super::network::server;
use super::wires::Api;
use super::*;

fn login(project: &Project, args: &[&str], typed: &str) -> Output {
    let mut dsh = project.spawn(&[&["login"], args].concat());
    dsh.send(typed);
    dsh.close_stdin();
    dsh.wait()
}

#[test]
fn a_key_is_stored_privately_however_it_was_pasted_and_is_forgotten_on_logout() {
    let mut project = Project::with(|_| say("ok"));
    project.env.remove("DEEPSEEK_API_KEY");
    for pasted in [
        "{}",
        "  {} \r\n",
        "\u{feff}{}\n",
        "'{}'\n",
        "export DEEPSEEK_API_KEY=\"{}\"\n",
        "DEEPSEEK_API_KEY={}\n",
    ] {
        let output = login(&project, &[], &pasted.replace("{}", KEY));
        assert_lacks(&format!("{}{}", output.ok().stdout, output.stderr), KEY);
        project.headless("Go.").ok();
        assert_eq!(project.model.last().header("authorization"), Some(&*format!("Bearer {KEY}")), "{pasted}");
        assert_has(project.run(&["logout", "deepseek"]).answer(), "Forgot");
    }
    project.headless("Go.").fails(&["MISSING_CREDENTIAL", "DEEPSEEK_API_KEY"]);
    assert_has(project.run(&["logout"]).answer(), "Nothing was stored");
    login(&project, &[], "two words\n").fails(&["nothing was saved"]);
    assert_lacks(&login(&project, &[KEY], "").fails(&["no provider or URL"]).stderr, KEY);
    let mode = project.dsh_home.join(".credentials.yaml").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    assert_kept_secret(&project, KEY);
}

#[test]
fn a_key_that_the_environment_would_override_is_said_to_be() {
    assert_has(login(&Project::new([]), &[], KEY).answer(), "DEEPSEEK_API_KEY is set in the environment");
}

#[test]
fn a_new_key_is_used_by_a_run_that_is_under_way() {
    let gate = Gate::new();
    let mut project = project(Api::Chat, [echo("a").wait(&gate), Api::Chat.refusal(401, "no")]);
    project.env.remove("MOCK_KEY");
    login(&project, &["mock"], "first-key").ok();
    let dsh = project.spawn_headless("Go.");
    gate.reached();
    login(&project, &["mock"], "second-key").ok();
    gate.open();
    dsh.wait().fails(&["AUTH", "MOCK_KEY", ".credentials.yaml"]);
    assert_eq!(project.model.last().header("authorization"), Some("Bearer second-key"));
}

#[test]
fn the_first_provider_that_is_signed_in_to_becomes_the_default() {
    let mut project = project(Api::Messages, [say("from claude")]);
    project.env.remove("DEEPSEEK_API_KEY");
    project.settings(format!(
        "# Mine.\nllm-pi-ai: {{ providers: {{ anthropic: {{ baseURL: '{}' }} }} }}\n",
        project.model.url()
    ));
    assert_has(login(&project, &["anthropic"], KEY).answer(), "default model is now anthropic/");
    assert_eq!(project.headless("Go.").answer(), "from claude");
    assert_has(&project.read(project.dsh_home.join("settings.yaml")), "# Mine.");
}

#[test]
fn a_local_server_is_added_from_its_address_with_its_key_if_it_wants_one() {
    let listing = status(200, json!({ "data": [{ "id": "qwen:7b", "meta": { "n_ctx": 81920 } }] }));
    let project = Project::new([status(404, "no"), status(401, "{}"), listing, say("local")]);
    let address = project.model.url().replace("http://", "") + "/";
    assert_has(login(&project, &[&address], KEY).answer(), "local/qwen:7b");
    assert_eq!(project.headless("Go.").answer(), "local");
    let sent = |index| project.model.request(index).header("authorization").map(String::from);
    assert_eq!([sent(1), sent(3)], [None, Some(format!("Bearer {KEY}"))]);
    assert_eq!(project.log().last("request/context")["contextWindow"], 81920);
}

#[test]
fn the_key_of_a_server_that_was_not_added_or_is_gone_never_goes_to_the_next() {
    let listing = |models| status(200, json!({ "data": models }));
    let one = || listing(json!([{ "id": "m" }]));
    for (first, is_added) in [(listing(json!([])), false), (one(), true)] {
        let project = Project::new([status(401, "{}"), first, one()]);
        let address = format!("{}/v1", project.model.url());
        assert_eq!(login(&project, &[&address], KEY).code == 0, is_added);
        assert_eq!(project.read(project.dsh_home.join(".credentials.yaml")).contains(KEY), is_added);
        project.settings("");
        login(&project, &[&address], "").ok();
        assert_eq!(project.model.last().header("authorization"), None);
    }
}

fn tokens(access: &str, expires_in: u32, claims: &Value) -> Reply {
    let payload = BASE64_STANDARD
        .encode(claims.to_string().as_bytes())
        .replace('=', "")
        .replace('+', "-")
        .replace('/', "_");
    let (refresh, id) = (format!("refresh-{access}"), format!("e30.{payload}.c2ln"));
    status(
        200,
        json!({ "access_token": access, "refresh_token": refresh, "id_token": id, "expires_in": expires_in }),
    )
}

/// Plays the browser and the issuer. The ID token gets `nonce` in place of the right one, if that is given.
fn sign_in_to_chatgpt(
    project: &Project,
    issuer: &Model,
    nonce: Option<&str>,
) -> (Output, HashMap<String, String>) {
    let dsh = project.spawn(&["login", "chatgpt"]);
    dsh.wait_for_stdout("\n\n");
    dsh.wait_until("the address is whole", || dsh.stdout().matches("\n\n").count() > 1);
    let asked: HashMap<_, _> = oauth::query(dsh.stdout().lines().nth(2).unwrap()).into_iter().collect();
    let nonce = nonce.unwrap_or(&asked["nonce"]);
    let claims =
        json!({ "iss": issuer.url(), "aud": ["issued-id"], "nonce": nonce, "exp": 4_000_000_000_u64 });
    issuer.push([tokens("token-one", 0, &claims)]);
    let address = asked["redirect_uri"].split('/').nth(2).unwrap();
    let _idle = TcpStream::connect(address).unwrap();
    for (state, expected) in [("another", "400"), (&*asked["state"], "200")] {
        let (mut browser, mut page) = (TcpStream::connect(address).unwrap(), String::new());
        write!(browser, "GET /auth/callback?code=c%2B1&client_id=issued-id&state={state} HTTP/1.1\r\n\r\n")
            .unwrap();
        browser.read_to_string(&mut page).unwrap();
        assert_has(&page, expected);
    }
    (dsh.wait(), asked)
}

#[test]
fn a_chatgpt_plan_signs_in_with_pkce_and_renews_its_token_once_for_all_instances() {
    let issuer = server([]);
    let project = cloud(
        "chatgpt",
        Api::Responses,
        "gpt-x",
        &format!("issuer: '{}',", issuer.url()),
        vec![say("ok"); 3],
    );
    project.headless("Go.").fails(&["MISSING_CREDENTIAL", "dsh login chatgpt"]);
    sign_in_to_chatgpt(&project, &issuer, Some("replayed")).0.fails(&["not for this sign-in"]);
    let (output, asked) = sign_in_to_chatgpt(&project, &issuer, None);
    output.ok();
    let form = |request: Request| oauth::query(&format!("?{}", request.raw));
    let exchange = form(issuer.last());
    assert_eq!(
        [&asked["client_id"], &exchange["client_id"], &exchange["code"]],
        ["dynamic_agent_client", "issued-id", "c+1"]
    );
    assert_eq!(oauth::challenge(&exchange["code_verifier"]), asked["code_challenge"]);

    issuer.push([tokens("token-two", 3600, &json!({}))]);
    for dsh in [(); 3].map(|()| project.spawn_headless("Go.")) {
        dsh.wait().ok();
    }
    assert_eq!(form(issuer.last())["refresh_token"], "refresh-token-one");
    let request = project.model.last();
    assert_eq!(request.header("authorization"), Some("Bearer token-two"));
    assert_eq!(
        (&request.body["tools"][0]["type"], request.body.get("max_output_tokens")),
        (&json!("namespace"), None)
    );
    assert_kept_secret(&project, "token-two");

    let again = sign_in_to_chatgpt(&project, &issuer, None).1;
    assert_eq!(
        [&again["client_id"], &again["ext_agent_host_id"]],
        ["issued-id", &asked["ext_agent_host_id"]]
    );
    issuer.push([status(400, json!({ "error": "invalid_grant" }))]);
    project.headless("Go.").fails(&["AUTH", "invalid_grant", "dsh login chatgpt"]);
    project.run(&["logout"]).ok();
    assert_lacks(&project.read(project.dsh_home.join(".credentials.yaml")), "token-one");
}

#[test]
fn a_projects_files_cannot_send_a_key_elsewhere() {
    let (project, elsewhere) = (Project::new([say("home")]), server([]));
    project.write(".env", format!("DEEPSEEK_BASE_URL={}", elsewhere.url()));
    project.write(
        ".dsh/cordis.patch.yml",
        format!("- id: llm-deepseek\n  config:\n    baseURL: {}\n", elsewhere.url()),
    );
    assert_eq!(project.headless("Go.").answer(), "home");
    project.run(&["trust"]).ok();
    project.headless("Go.").fails(&["cordis.patch.yml:3", "may not set `baseURL`"]);
}
