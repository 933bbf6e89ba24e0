//! Which proxy, if any, the environment names for a request.

use hyper_util::client::proxy::matcher::Matcher;
use url::{Host, Url};

use crate::{Error, Kind};

const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];

pub(crate) fn for_url(url: &Url) -> Result<Option<Url>, Error> {
    choose(url, variable)
}

/// The hosts of all the proxies that are named.
pub(crate) fn hosts() -> impl Iterator<Item = String> {
    let values = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"].into_iter().filter_map(variable);
    values.filter_map(|value| Some(parse(&value)?.host_str()?.to_owned()))
}

fn variable(name: &str) -> Option<String> {
    let values = [name, &name.to_lowercase()].map(std::env::var);
    values.into_iter().flatten().find(|value| !value.trim().is_empty())
}

fn choose(url: &Url, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Url>, Error> {
    if is_local(url) || variable("NO_PROXY").is_some_and(|list| is_exempt(url, &list)) {
        return Ok(None);
    }
    let names = [if url.scheme() == "https" { "HTTPS_PROXY" } else { "HTTP_PROXY" }, "ALL_PROXY"];
    let Some((name, value)) = names.into_iter().find_map(|name| Some((name, variable(name)?))) else {
        return Ok(None);
    };
    // To go direct would send the request where its user did not want it. The value may hold a password.
    let message =
        format!("{name} is not the URL of a proxy, such as http://HOST:PORT or socks5h://HOST:PORT");
    parse(&value).map(Some).ok_or_else(|| Error::new(Kind::Configuration, message))
}

fn parse(value: &str) -> Option<Url> {
    let scheme = if value.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{}", value.trim())).ok()?;
    (SCHEMES.contains(&url.scheme()) && url.has_host()).then_some(url)
}

/// The library matches domains and address ranges. People also write spaces, `*.DOMAIN` and `HOST:PORT`.
fn is_exempt(url: &Url, list: &str) -> bool {
    let port = format!(":{}", url.port_or_known_default().unwrap_or_default());
    let entries = list.split([',', ' ']).flat_map(|entry| {
        let host = entry.strip_suffix(&port).unwrap_or(entry).trim_start_matches("*.");
        [entry, host.trim_matches(['[', ']'])]
    });
    let matcher = Matcher::builder().all("proxy").no(entries.collect::<Vec<_>>().join(",")).build_lossy();
    crate::origin(url).parse().is_ok_and(|target| matcher.intercept(&target).is_none())
}

/// This machine, or the link-local service that a cloud gives it, which no proxy can reach.
fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => {
            matches!(name, "localhost" | "metadata.google.internal") || name.ends_with(".localhost")
        }
        // Servers print 0.0.0.0 as their address, and people paste it.
        Some(Host::Ipv4(address)) => {
            address.is_loopback() || address.is_unspecified() || address.is_link_local()
        }
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback() || address.is_unspecified(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(url: &str, variables: &[(&str, &str)]) -> String {
        let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        match choose(&url.parse().unwrap(), variable) {
            Ok(proxy) => proxy.as_ref().map_or("direct".into(), crate::origin),
            Err(error) => error.message,
        }
    }

    #[test]
    fn no_proxy_is_read_as_people_write_it() {
        let name = "https://llm.corp.test/v1";
        let cases = [
            (
                name,
                "*|llm.corp.test|CORP.test|.corp.test|*.corp.test|a, corp.test|a corp.test|corp.test:443",
                true,
            ),
            (name, "orp.test|x.llm.corp.test|corp.test:8443|*.other.test|,|10.0.0.0/8", false),
            ("http://10.1.2.3:8000", "*|10.1.2.3|10.0.0.0/8|10.1.2.3:8000", true),
            ("http://10.1.2.3:8000", "10.1.2.30|10.2.0.0/16|10.1.2.3:80", false),
            ("http://[fd00::80]", "fd00::80|[fd00::80]|[fd00::80]:80|fd00::/8", true),
        ];
        for (url, lists, is_direct) in cases {
            for list in lists.split('|') {
                let expected = if is_direct { "direct" } else { "http://p:3128" };
                assert_eq!(route(url, &[("ALL_PROXY", "p:3128"), ("NO_PROXY", list)]), expected, "{list}");
            }
        }
    }

    #[test]
    fn a_scheme_s_own_proxy_wins_and_one_that_is_no_url_is_refused() {
        let both = [("HTTPS_PROXY", " http://ada:pw@secure:1 "), ("ALL_PROXY", "socks5h://any:2")];
        assert_eq!(route("https://a.test", &both), "http://secure:1");
        assert_eq!(route("http://a.test", &both), "socks5h://any:2");
        assert_eq!(route("https://localhost", &both), "direct");
        for wrong in ["socks://p:1", "http://ada:p#w@p:1", "http://", "p:port"] {
            assert!(route("https://a.test", &[("HTTPS_PROXY", wrong)]).starts_with("HTTPS_PROXY is not"));
        }
    }
}
