//! Failures, worded for the person who has to mend them. No message holds a path, query or header.

use std::error::Error as StdError;
use std::{fmt, io, iter};

use rustls::CertificateError;
use url::Url;

use crate::origin;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    InvalidRequest,
    Configuration,
    Certificate,
    Redirect,
    PrivateAddress,
    Timeout,
    Transport,
    TooLarge,
    /// The body is something other than an event stream.
    NotAStream,
}

impl Kind {
    pub fn code(self) -> &'static str {
        match self {
            Self::InvalidRequest => "INVALID_REQUEST",
            Self::Configuration => "INVALID_CONFIG",
            Self::Certificate => "CERTIFICATE",
            Self::Redirect => "REDIRECT",
            Self::PrivateAddress => "PRIVATE_ADDRESS",
            Self::Timeout => "TIMEOUT",
            Self::Transport => "TRANSPORT",
            Self::TooLarge => "TOO_LARGE",
            Self::NotAStream => "NOT_A_STREAM",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn from_reqwest(url: &Url, error: &reqwest::Error) -> Self {
        if let Some(own) = causes(error).find_map(|cause| cause.downcast_ref::<Self>()) {
            return own.clone();
        }
        let (server, cause) = (origin(url), root_cause(error));
        let route = crate::proxy::for_url(url).ok().flatten().map_or(String::new(), |proxy| {
            let proxy = origin(&proxy);
            format!(
                " through the proxy {proxy} (from HTTPS_PROXY, HTTP_PROXY or ALL_PROXY; NO_PROXY exempts a host)")
        });
        let tls = causes(error).find_map(|cause| cause.downcast_ref::<rustls::Error>());
        if let Some(rustls::Error::InvalidCertificate(why)) = tls {
            let fix = match why {
                CertificateError::NotValidForNameContext { .. } => "use the name that it is for",
                CertificateError::ExpiredContext { .. } => "renew it, or set this machine's clock",
                _ => "if a private authority signed it, name that authority's PEM file in SSL_CERT_FILE",
            };
            let message = format!("the certificate of {server}{route} is not trusted ({why}); {fix}");
            return Self::new(Kind::Certificate, message);
        }
        if let Some(rustls::Error::InvalidMessage(_)) = tls {
            let message =
                format!("{server}{route} does not speak TLS; its URL may need http:// in place of https://");
            return Self::new(Kind::InvalidRequest, message);
        }
        let kind = if error.is_timeout() { Kind::Timeout } else { Kind::Transport };
        if error.is_connect() {
            Self::new(kind, format!("cannot connect to {server}{route}: {cause}"))
        } else {
            Self::new(kind, format!("the connection to {server}{route} broke: {cause}"))
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl StdError for Error {}

pub(crate) fn root_cause(error: &reqwest::Error) -> String {
    // The outermost error prints the whole URL.
    causes(error).skip(1).last().map_or("unknown cause".into(), ToString::to_string)
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    iter::successors(Some(error as &(dyn StdError + 'static)), |&error| {
        if let Some(rustls::Error::Other(wrapper)) = error.downcast_ref() {
            return Some(&*wrapper.0 as &(dyn StdError + 'static));
        }
        // `io::Error::source` skips the error that it wraps.
        match error.downcast_ref::<io::Error>() {
            Some(io) => io.get_ref().map(|inner| inner as &(dyn StdError + 'static)),
            None => error.source(),
        }
    })
}
