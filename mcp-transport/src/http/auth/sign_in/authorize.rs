//! The authorization endpoint: it checks a client's request, and asks for the user's consent.
//!
//! The provider knows only one client, this server, and may skip its own consent. So every sign-in
//! is asked for here, before the provider is involved (the specification's "confused deputy").

use std::time::Duration;

use http::{header::ORIGIN, request::Parts};
use serde::{Deserialize, Serialize};

use super::{
    AuthorizationServer,
    callback::Pending,
    cookies::Cookie,
    documents::is_document_url,
    failure::{Failure, Result, invalid_request},
    form::Form,
    now,
    page::{self, Consent},
    redirect::{self, Destination, response_url, see_other},
    seal::{Purpose, digest, random},
};
use crate::http::Response;

/// How long the user has for the consent page, and then again for the provider's pages.
pub(super) const PENDING_TIME: Duration = Duration::from_secs(10 * 60);
/// The request later travels in a cookie, which browsers limit to 4,096 bytes.
const MAX_SEALED_BYTES: usize = 3400;
/// Proxies refuse a `Cookie` header of about 8 KiB, so the oldest sign-ins go beyond this.
const MAX_COOKIE_BYTES: usize = 6000;
/// Of several cookies of one browser, only so many are tried.
const MAX_BROWSER_COOKIES: usize = 16;

pub(super) const OTHER_BROWSER: Failure = invalid_request(
    "This sign-in has expired, or began in another browser. Start it again from your application.",
);

/// An authorization request that has been checked.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    /// The digest of the client's id.
    pub client: String,
    pub redirect_uri: String,
    pub state: Option<String>,
    pub challenge: String,
    pub scopes: Vec<String>,
    pub expires_at: u64,
}

impl AuthorizationServer {
    pub(super) async fn authorize(&self, head: &Parts) -> Result<Response> {
        let form = Form::of_query(head)?;
        let id = form.get("client_id").ok_or(invalid_request("The request has no client_id."))?;
        let client = self.client(id).await?;
        let redirect_uri = match (form.get("redirect_uri"), &client.redirect_uris[..]) {
            (Some(uri), all) => all.iter().any(|it| redirect::matches(it, uri)).then_some(uri),
            (None, [only]) => Some(only.as_str()),
            (None, _) => None,
        };
        let checked = redirect_uri.and_then(|uri| Some((uri, Destination::of(uri)?)));
        let (redirect_uri, destination) = checked.ok_or(invalid_request(
            "The redirect_uri is not one that the client has registered.",
        ))?;

        let (cookie_id, browser) = match self.cookies.all(head, Cookie::Browser).first() {
            Some((id, value)) => (id.to_string(), value.to_string()),
            None => (random::<6>()?, random::<32>()?),
        };
        let sealed = self.check_request(&form, id, redirect_uri).and_then(|request| {
            let sealed = self.keys.seal(Purpose::Consent(&browser), &request)?;
            let too_long = invalid_request("The state is too long.");
            (sealed.len() <= MAX_SEALED_BYTES).then_some((request, sealed)).ok_or(too_long)
        });
        let (request, sealed) = match sealed {
            Ok(sealed) => sealed,
            Err(failure) => return Ok(self.refuse(&failure, &form, redirect_uri, &destination)),
        };
        let mut response = page::consent(&Consent {
            server: &self.name,
            client: &client.name,
            document: is_document_url(id).then_some(id),
            redirect_uri,
            destination: &destination,
            scopes: &request.scopes,
            provider: &self.provider.name,
            provider_scopes: &self.provider.connection().await?.scopes,
            action: &self.url_of("consent"),
            sealed: &sealed,
        });
        self.cookies.set(&mut response, Cookie::Browser, &cookie_id, &browser, PENDING_TIME);
        Ok(response)
    }

    fn check_request(&self, form: &Form, client_id: &str, redirect_uri: &str) -> Result<Request> {
        match form.get("response_type") {
            Some("code") => {}
            Some(_) => {
                let description = "The response_type must be code.";
                return Err(Failure::Refused("unsupported_response_type", description));
            }
            None => return Err(invalid_request("The request has no response_type.")),
        }
        let is_digest = |text: &&str| {
            text.len() == 43
                && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
        };
        let challenge = form.get("code_challenge").filter(is_digest);
        let challenge = challenge
            .filter(|_| form.get("code_challenge_method") == Some("S256"))
            .ok_or(invalid_request("The request needs PKCE with the method S256."))?;
        self.check_resources(form)?;
        Ok(Request {
            client: digest(client_id),
            redirect_uri: redirect_uri.to_owned(),
            state: form.get("state").map(String::from),
            challenge: challenge.to_owned(),
            scopes: self.scopes.for_consent(form.get("scope")),
            expires_at: now() + PENDING_TIME.as_secs(),
        })
    }

    /// Anybody can register any redirect URI, so following one unasked would make this server an
    /// open redirector (RFC 9700, section 4.11.2). Beyond loopback, the user gets a link instead.
    fn refuse(&self, failure: &Failure, form: &Form, uri: &str, to: &Destination) -> Response {
        let (status, code, description) = failure.report();
        let error = [("error", code), ("error_description", description)];
        let url = response_url(uri, form.get("state"), &self.issuer, &error);
        match to {
            Destination::Loopback(_) => see_other(&url),
            _ => page::error(status, description, Some((to.name(), &url))),
        }
    }

    /// Takes the user's answer to the consent page.
    pub(super) async fn consent(&self, head: &Parts, form: &Form) -> Result<Response> {
        // `SameSite` lets through the POST of another host on this domain, or another local port.
        let differs = |name, own: &str| head.headers.get(name).is_some_and(|value| value != own);
        let is_hidden = head.headers.get(ORIGIN).is_some_and(|origin| origin == "null");
        if differs("sec-fetch-site", "same-origin")
            || (differs("origin", &self.origin) && !is_hidden)
        {
            return Err(invalid_request("This answer does not come from the consent page."));
        }
        let sealed = form.get("request").unwrap_or_default();
        let browsers = self.cookies.all(head, Cookie::Browser);
        let mut browsers = browsers.iter().take(MAX_BROWSER_COOKIES);
        let request: Option<Request> =
            browsers.find_map(|(_, browser)| self.keys.open(Purpose::Consent(browser), sealed));
        let request = request.filter(|request| now() < request.expires_at).ok_or(OTHER_BROWSER)?;
        if form.get("answer") != Some("allow") {
            return Ok(self.deny(&request, "The user did not allow this."));
        }

        let (url, secrets) = self.provider.authorization_url().await?;
        let state = secrets.state.clone();
        let request = Request { expires_at: now() + PENDING_TIME.as_secs(), ..request };
        let pending = Pending { request, secrets, grant: random::<16>()? };
        let cookie = self.keys.seal(Purpose::Callback(&state), &pending)?;
        let mut response = see_other(url.as_str());
        let mut bytes = cookie.len();
        for (id, value) in self.cookies.all(head, Cookie::Consent).into_iter().rev() {
            bytes += id.len() + value.len();
            if bytes > MAX_COOKIE_BYTES {
                self.cookies.remove(&mut response, Cookie::Consent, id);
            }
        }
        self.cookies.set(&mut response, Cookie::Consent, &state, &cookie, PENDING_TIME);
        Ok(response)
    }

    /// Sends the browser back to a client whose redirect URI the user has seen.
    pub(super) fn answer(&self, request: &Request, outcome: &[(&str, &str)]) -> Response {
        let state = request.state.as_deref();
        see_other(&response_url(&request.redirect_uri, state, &self.issuer, outcome))
    }

    pub(super) fn deny(&self, request: &Request, description: &str) -> Response {
        self.answer(request, &[("error", "access_denied"), ("error_description", description)])
    }
}
