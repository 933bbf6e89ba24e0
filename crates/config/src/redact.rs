//! Recognises secrets written straight into a config, so that a dump is safe to paste into a bug report.

use crate::yaml::{self, Node, Value};

const HIDDEN: &str = "<redacted>";

const SECRET_ENDINGS: &[&str] = &[
    "key",
    "apikeys",
    "secret",
    "secrets",
    "token",
    "password",
    "passwd",
    "pwd",
    "passphrase",
    "authorization",
    "bearer",
    "cookie",
    "credential",
    "credentials",
    "headers",
    "signature",
];
const SECRET_WORDS: &[&str] = &["auth", "pass", "pat", "sig", "dsn"];
const TOKEN_PREFIXES: &[&str] = &[
    "sk-",
    "sk_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "hf_",
    "AIza",
    "AKIA",
    "eyJ",
];

pub(crate) fn hide_secrets(node: &mut Node) {
    hide(node, false);
}

fn hide(node: &mut Node, secret: bool) {
    match &mut node.value {
        Value::Plain(text) if yaml::resolve(text).is_boolean() => {}
        Value::Plain(text) | Value::Text(text) if !text.is_empty() => {
            *text = if secret { HIDDEN.into() } else { scrub(text) };
        }
        Value::Env(_, Some(fallback)) => hide(fallback, secret),
        Value::List(items) => {
            let mut follows_flag = false;
            for item in items {
                hide(item, secret || follows_flag);
                follows_flag = item.as_text().is_some_and(is_secret_flag);
            }
        }
        Value::Map(map) => map.iter_mut().for_each(|(key, node)| hide(node, secret || is_secret(key, node))),
        _ => {}
    }
}

/// Whether everything under `key` is to be hidden.
fn is_secret(key: &str, node: &Node) -> bool {
    match key {
        // A key binding, or the name of a way to authenticate.
        "key" | "auth" => node.as_text().is_some_and(|text| text.len() > 16),
        _ => is_secret_name(key),
    }
}

/// Whether the argument after this one is a secret, as with `--api-key`.
fn is_secret_flag(argument: &str) -> bool {
    argument.starts_with('-') && !argument.contains('=') && is_secret_name(argument)
}

/// Hides the secrets inside a text: a URL's user, `token=...`, `--token ...`, and well-known forms of key.
fn scrub(text: &str) -> String {
    let mut hide_next = false;
    let mut scrubbed = String::new();
    for piece in text.split_inclusive([' ', '\n', '&', '?', ';', '"', '\'']) {
        let word = piece.trim_end_matches([' ', '\n', '&', '?', ';', '"', '\'']);
        let is_scheme = ["Bearer", "Basic"].contains(&word);
        scrubbed +=
            &if hide_next && !is_scheme && !word.is_empty() { HIDDEN.into() } else { scrub_word(word) };
        scrubbed += &piece[word.len()..];
        if !word.is_empty() {
            let is_header =
                word.strip_suffix(':').is_some_and(|name| name.contains('-') && is_secret_name(name));
            let opens_quote =
                word.strip_suffix('=').is_some_and(is_secret_name) && piece.ends_with(['"', '\'']);
            hide_next = word == "Bearer"
                || word == "Authorization:"
                || (hide_next && is_scheme)
                || is_header
                || opens_quote
                || is_secret_flag(word);
        }
    }
    scrubbed
}

fn scrub_word(word: &str) -> String {
    if let Some((name, value)) = word.split_once('=')
        && is_secret_name(name)
        && !value.is_empty()
    {
        return format!("{name}={HIDDEN}");
    }
    if let Some((scheme, rest)) = word.split_once("://")
        && let Some(at) = rest.split('/').next().and_then(|authority| authority.rfind('@'))
    {
        return format!("{scheme}://{HIDDEN}{}", &rest[at..]);
    }
    let is_token =
        |part: &str| part.len() >= 16 && TOKEN_PREFIXES.iter().any(|prefix| part.starts_with(prefix));
    word.split_inclusive(['/', '=', ':'])
        .map(|piece| {
            let part = piece.trim_end_matches(['/', '=', ':']);
            if is_token(part) { piece.replacen(part, HIDDEN, 1) } else { piece.into() }
        })
        .collect()
}

/// Only the end of a name counts: `apiKeyEnv` names a variable and `maxTokens` a number.
fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let last_word = name.rsplit(['-', '_', '.']).next().unwrap_or_default();
    let joined = name.replace(['-', '_'], "");
    SECRET_WORDS.contains(&last_word) || SECRET_ENDINGS.iter().any(|ending| joined.ends_with(ending))
}
