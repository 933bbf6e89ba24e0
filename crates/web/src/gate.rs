//! Decides who may ask.
//!
//! A browser sends a cookie to every port of its host, so also to a server that the model has started. Hence
//! the cookie is a secret of its own, and opens only a `GET` outside `/api/`. The rest needs the token.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Mutex, PoisonError};

use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, COOKIE, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{Method, StatusCode};
use subtle::ConstantTimeEq;

const WRONG_HOST: &str = "dsh does not answer to this host name. If it is yours, add it with --trusted-host.";
const WRONG_ORIGIN: &str = "dsh takes no request from another site's page.";
const NO_TOKEN: &str = "Open the link that `dsh web` or /web printed. It is new at each start.";

pub enum Verdict {
    Admit { cookie: Option<String> },
    Redirect(String),
    Refuse(StatusCode, &'static str),
}

pub struct Gate {
    token: String,
    /// `NAME=SECRET`. The name has the port, so that two instances keep a cookie each.
    cookie: String,
    hosts: Vec<String>,
    ticket: Mutex<Option<String>>,
}

impl Gate {
    pub fn new(address: SocketAddr, host: &str, trusted: &[String]) -> io::Result<Self> {
        let own = ["localhost", "127.0.0.1", "[::1]", host, &address.to_string()].map(String::from);
        Ok(Self {
            token: secret()?,
            cookie: format!("dsh-{}={}", address.port(), secret()?),
            hosts: own.iter().chain(trusted).filter_map(|host| name_of(host)).collect(),
            ticket: Mutex::new(None),
        })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    pub fn issue_ticket(&self) -> io::Result<String> {
        Ok(self.ticket.lock().unwrap_or_else(PoisonError::into_inner).insert(secret()?).clone())
    }

    /// Takes the secrets out of `query`.
    pub fn judge(&self, request: &Request, query: &mut BTreeMap<String, String>) -> Verdict {
        let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or(""));
        let host = header(HOST).unwrap_or("");
        // Any port will do, for a tunnel: it is a name that a rebinding attack needs.
        if !name_of(host).is_some_and(|name| self.hosts.contains(&name)) {
            return Verdict::Refuse(StatusCode::FORBIDDEN, WRONG_HOST);
        }
        let is_own = |origin: &str| origin.split_once("://").is_some_and(|(_, rest)| rest == host);
        if !header(ORIGIN).is_none_or(is_own) {
            return Verdict::Refuse(StatusCode::FORBIDDEN, WRONG_ORIGIN);
        }
        if query.remove("ticket").is_some_and(|ticket| self.redeem(&ticket)) {
            let mut rest = form_urlencoded::Serializer::new(String::new());
            return Verdict::Redirect(format!(
                "/?token={}&{}",
                self.token,
                rest.extend_pairs(&*query).finish()
            ));
        }
        let is_page = request.method() == Method::GET && !request.uri().path().starts_with("/api/");
        let (linked, bearer) = (query.remove("token"), header(AUTHORIZATION));
        let token = bearer.and_then(|value| value.strip_prefix("Bearer ")).or(linked.as_deref());
        let cookies = request.headers().get_all(COOKIE).iter().filter_map(|line| line.to_str().ok());
        let mut cookies = cookies.flat_map(|line| line.split(';'));
        if token.is_some_and(|token| same(token, &self.token)) {
            let cookie = is_page.then(|| format!("{}; Path=/; HttpOnly; SameSite=Strict", self.cookie));
            Verdict::Admit { cookie }
        } else if is_page && cookies.any(|cookie| same(cookie.trim(), &self.cookie)) {
            Verdict::Admit { cookie: None }
        } else {
            Verdict::Refuse(StatusCode::UNAUTHORIZED, NO_TOKEN)
        }
    }

    fn redeem(&self, given: &str) -> bool {
        let mut ticket = self.ticket.lock().unwrap_or_else(PoisonError::into_inner);
        ticket.take_if(|ticket| same(given, ticket)).is_some()
    }
}

fn name_of(host: &str) -> Option<String> {
    Some(host.parse::<Authority>().ok()?.host().to_ascii_lowercase())
}

fn same(given: &str, secret: &str) -> bool {
    given.as_bytes().ct_eq(secret.as_bytes()).into()
}

fn secret() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}
