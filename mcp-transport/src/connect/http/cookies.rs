//! The cookies of one connection, with which a load balancer keeps a session on one replica.

use std::sync::Mutex;

use http::HeaderValue;
use reqwest::Url;

use crate::util::lock;

/// The minimums that RFC 6265, section 6.1, asks a client to support for a domain.
const MAX_COOKIES: usize = 50;
const MAX_COOKIE_BYTES: usize = 4096;

/// A cookie jar. That of reqwest has no size limit, logs the values that it stores, and sends none
/// of them if the user has set a `Cookie` header.
pub(super) struct Cookies {
    fixed: Option<HeaderValue>,
    store: Mutex<cookie_store::CookieStore>,
}

impl Cookies {
    /// `fixed` is the `Cookie` header that the user has set.
    pub fn new(fixed: Option<HeaderValue>) -> Self {
        Self { fixed, store: Mutex::default() }
    }
}

impl reqwest::cookie::CookieStore for Cookies {
    fn set_cookies(&self, headers: &mut dyn Iterator<Item = &HeaderValue>, url: &Url) {
        let mut store = lock(&self.store);
        for header in headers.filter(|header| header.len() <= MAX_COOKIE_BYTES) {
            let mut changed = store.clone();
            if changed.parse(&String::from_utf8_lossy(header.as_bytes()), url).is_ok()
                && changed.iter_any().count() <= MAX_COOKIES
            {
                *store = changed;
            }
        }
    }

    fn cookies(&self, url: &Url) -> Option<HeaderValue> {
        let store = lock(&self.store);
        let stored: Vec<_> = store.get_request_values(url).collect();
        if stored.is_empty() {
            return self.fixed.clone();
        }
        let fixed = self.fixed.as_ref().map(|fixed| String::from_utf8_lossy(fixed.as_bytes()));
        // A cookie that the server has set again takes the place of the user's.
        let is_kept =
            |pair: &&str| stored.iter().all(|(name, _)| pair.split('=').next() != Some(name));
        let fixed = fixed.iter().flat_map(|fixed| fixed.split(';')).map(str::trim).filter(is_kept);
        let stored = stored.iter().map(|(name, value)| format!("{name}={value}"));
        let pairs: Vec<_> = fixed.map(String::from).chain(stored).collect();
        let mut header = HeaderValue::from_bytes(pairs.join("; ").as_bytes()).ok()?;
        header.set_sensitive(true);
        Some(header)
    }
}
