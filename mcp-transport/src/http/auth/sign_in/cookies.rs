//! The cookies that tie a sign-in to one browser.
//!
//! Each name ends in a random part, so that sign-ins in several tabs do not overwrite each other.

use std::time::Duration;

use http::{
    HeaderValue,
    header::{COOKIE, SET_COOKIE},
    request::Parts,
};

use crate::http::Response;

#[derive(Clone, Copy)]
pub(super) enum Cookie {
    /// A random value, without which the consent page's form does not open.
    Browser,
    /// A sign-in that the user has allowed. It is set only then, and named after its `state`.
    Consent,
}

pub(super) struct Cookies {
    /// False on plain HTTP, which only loopback has. Not every browser takes `Secure` there.
    pub is_secure: bool,
}

impl Cookies {
    /// `__Host-` keeps other hosts of the same domain from setting the cookie.
    fn prefix(&self, kind: Cookie) -> String {
        let host = if self.is_secure { "__Host-" } else { "" };
        match kind {
            Cookie::Browser => format!("{host}mcp-browser-"),
            Cookie::Consent => format!("{host}mcp-consent-"),
        }
    }

    /// Returns the end of the name and the value of each such cookie. Browsers send the oldest first.
    pub fn all<'a>(&self, head: &'a Parts, kind: Cookie) -> Vec<(&'a str, &'a str)> {
        let prefix = self.prefix(kind);
        // Another application's cookie in the same header may be any bytes.
        let headers = head.headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes);
        let pairs = headers.flat_map(|header| header.split(|byte| *byte == b';'));
        let read = |pair: &'a [u8]| {
            str::from_utf8(pair.trim_ascii()).ok()?.strip_prefix(&prefix)?.split_once('=')
        };
        pairs.filter_map(read).collect()
    }

    /// `Lax` lets the cookie come along from the provider's page, but not with a foreign POST.
    pub fn set(
        &self,
        response: &mut Response,
        kind: Cookie,
        id: &str,
        value: &str,
        life: Duration,
    ) {
        let (prefix, seconds) = (self.prefix(kind), life.as_secs());
        let secure = if self.is_secure { "; Secure" } else { "" };
        let cookie = format!(
            "{prefix}{id}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax{secure}"
        );
        if let Ok(cookie) = HeaderValue::try_from(cookie) {
            response.headers_mut().append(SET_COOKIE, cookie);
        }
    }

    pub fn remove(&self, response: &mut Response, kind: Cookie, id: &str) {
        self.set(response, kind, id, "", Duration::ZERO);
    }
}
