//! The pooled clients, each made on first use. Reading the trust roots takes longer than all the
//! rest of start-up, so only a request that needs TLS pays for it.

use std::env;
use std::path::Path;
use std::time::Duration;

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Certificate, Client, ClientBuilder, redirect};
use tokio::sync::OnceCell;
use url::{Host, Url};

use crate::{Error, Kind};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// What a client is for. Each purpose has connections of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    General,
    /// For a library that sends its own requests: follows the redirects that keep the origin and the body.
    Session,
    /// Resolves no name to a private address.
    Public,
}

/// The client for `url`: direct to loopback, otherwise through the proxy that the environment
/// names. It follows no redirects.
pub async fn client_for(url: &Url) -> Result<&'static Client, Error> {
    client_with(url, Purpose::General).await
}

pub async fn client_with(url: &Url, purpose: Purpose) -> Result<&'static Client, Error> {
    static CLIENTS: [[OnceCell<Client>; 4]; 3] = [const { [const { OnceCell::const_new() }; 4] }; 3];
    let direct = is_local(url);
    let tls = url.scheme() == "https" || proxy_for(url).is_some_and(|proxy| proxy.starts_with("https:"));
    let create = || async move {
        if !tls {
            return build(builder(direct, purpose).tls_certs_only([]));
        }
        let task = tokio::task::spawn_blocking(move || {
            build(builder(direct, purpose).tls_certs_merge(extra_roots()?))
        });
        task.await.map_err(|error| Error::new(Kind::Transport, error.to_string()))?
    };
    CLIENTS[purpose as usize][2 * usize::from(direct) + usize::from(tls)].get_or_try_init(create).await
}

fn builder(direct: bool, purpose: Purpose) -> ClientBuilder {
    // This fails only when a provider is already installed.
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds in a fraction of the time"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder()
        .user_agent(concat!("dsh-rs/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT);
    let builder = match purpose {
        Purpose::General => builder,
        Purpose::Session => builder.redirect(redirect::Policy::custom(within_origin)),
        Purpose::Public => builder.dns_resolver(crate::public::Resolver),
    };
    if direct { builder.no_proxy() } else { builder }
}

fn within_origin(attempt: redirect::Attempt) -> redirect::Action {
    let stays = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    let keeps_body = matches!(attempt.status().as_u16(), 307 | 308);
    if stays && keeps_body && attempt.previous().len() <= 5 { attempt.follow() } else { attempt.stop() }
}

fn build(builder: ClientBuilder) -> Result<Client, Error> {
    builder.build().map_err(|error| {
        let cause = crate::error::root_cause(&error);
        Error::new(Kind::Configuration, format!("cannot set up HTTP: {cause}"))
    })
}

/// The platform verifier reads `SSL_CERT_FILE` in place of the system's roots on Linux, and not at
/// all elsewhere. Someone who names a private authority means it in addition to them.
fn extra_roots() -> Result<Vec<Certificate>, Error> {
    let Some(file) = env::var_os("SSL_CERT_FILE").filter(|file| !file.is_empty()) else {
        return Ok(Vec::new());
    };
    let file = Path::new(&file);
    let named = rustls_native_certs::load_certs_from_paths(Some(file), None);
    if named.certs.is_empty() {
        let why = named.errors.first().map_or("it holds no PEM certificate".into(), ToString::to_string);
        let message = format!("cannot use SSL_CERT_FILE ({}): {why}", file.display());
        return Err(Error::new(Kind::Certificate, message));
    }
    let system = openssl_probe::candidate_cert_dirs()
        .flat_map(|folder| rustls_native_certs::load_certs_from_paths(None, Some(folder)).certs);
    // One root that the verifier cannot parse would otherwise fail every request.
    let usable =
        |der: &rustls::pki_types::CertificateDer| rustls::RootCertStore::empty().add(der.clone()).is_ok();
    let roots = named.certs.into_iter().chain(system).filter(usable);
    Ok(roots.filter_map(|der| Certificate::from_der(&der).ok()).collect())
}

/// The scheme, host and port of the proxy that a request for `url` goes through.
pub(crate) fn proxy_for(url: &Url) -> Option<String> {
    let target = (!is_local(url)).then(|| url.as_str().parse().ok())??;
    let proxy = Matcher::from_system().intercept(&target)?;
    Url::parse(&proxy.uri().to_string()).ok().as_ref().map(crate::origin)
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
