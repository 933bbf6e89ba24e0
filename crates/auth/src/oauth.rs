//! The parts of an OAuth sign-in that a script cannot do: secrets, PKCE and the loopback redirect.

use std::collections::BTreeMap;
use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use dsh_http::url::form_urlencoded;
use ring::digest::{SHA256, digest};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

const REQUEST_LIMIT: u64 = 64 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

pub type Query = BTreeMap<String, String>;

/// 256 random bits as URL-safe text.
pub fn random() -> io::Result<String> {
    let bytes = ring::rand::generate::<[u8; 32]>(&ring::rand::SystemRandom::new());
    Ok(URL_SAFE_NO_PAD
        .encode(bytes.map_err(|_| io::Error::other("the system gives no random bytes"))?.expose()))
}

/// PKCE's `S256` challenge.
pub fn challenge(verifier: &str) -> String {
    URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()))
}

/// A JWT's payload. Its signature is not checked.
pub fn payload(token: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()
}

/// The decoded query of a URL or request target.
pub fn query(url: &str) -> Query {
    let query = url.trim().split_once('?').map_or("", |(_, rest)| rest.split('#').next().unwrap_or_default());
    form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

/// Listens on `port` of loopback, or on any free one if that is taken.
pub fn listen(port: u16) -> io::Result<std::net::TcpListener> {
    let bind = |port| std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let listener = bind(port).or_else(|_| bind(0))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Waits for the browser's request that carries `state`, and turns all others away.
pub async fn redirect(listener: std::net::TcpListener, state: &str) -> io::Result<Query> {
    let (listener, mut visits) = (TcpListener::from_std(listener)?, JoinSet::new());
    loop {
        // Browsers open connections that they never use, so none may hold up the next.
        tokio::select! {
            accepted = listener.accept() => {
                visits.spawn(tokio::time::timeout(REQUEST_TIMEOUT, answer(accepted?.0, state.to_owned())));
            }
            Some(visit) = visits.join_next() => {
                if let Ok(Ok(Ok(Some(query)))) = visit {
                    return Ok(query);
                }
            }
        }
    }
}

async fn answer(mut stream: TcpStream, state: String) -> io::Result<Option<Query>> {
    let mut lines = BufReader::new((&mut stream).take(REQUEST_LIMIT)).lines();
    let query = query(lines.next_line().await?.unwrap_or_default().split(' ').nth(1).unwrap_or_default());
    while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
    let ours = query.get("state") == Some(&state);
    let (status, text) = match ours {
        true => ("200 OK", "You can close this page and go back to dsh."),
        false => ("400 Bad Request", "This is not the sign-in that dsh is waiting for."),
    };
    let head = format!("HTTP/1.1 {status}\r\ncontent-type: text/plain\r\nconnection: close");
    stream.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{text}", text.len()).as_bytes()).await?;
    Ok(ours.then_some(query))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_challenge_is_that_of_rfc_7636() {
        let verifier = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
        assert_eq!(super::challenge(verifier), "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM");
    }
}
