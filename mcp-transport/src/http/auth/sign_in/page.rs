//! The pages that a user sees: consent and errors. They have no script, and load nothing.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{
    HeaderValue, StatusCode,
    header::{CONTENT_SECURITY_POLICY, X_FRAME_OPTIONS},
};
use reqwest::Url;
use sha2::{Digest, Sha256};

use super::redirect::Destination;
use crate::http::{Body, Response, respond};

/// A browser hashes the style with Unix line breaks, whatever a checkout has made of them.
static STYLE: LazyLock<String> = LazyLock::new(|| include_str!("page.css").replace('\r', ""));

/// There is no `form-action`. Chromium applies it to every redirect after the form is sent, and
/// those lead through hosts that only the provider knows.
static POLICY: LazyLock<HeaderValue> = LazyLock::new(|| {
    let style = BASE64_STANDARD.encode(Sha256::digest(&*STYLE));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{style}'; base-uri 'none'; frame-ancestors 'none'"
    );
    policy.try_into().unwrap_or(HeaderValue::from_static("default-src 'none'"))
});

/// What the consent page shows. All of it is text.
pub(super) struct Consent<'a> {
    pub server: &'a str,
    pub client: &'a str,
    /// The URL of the client's metadata document, if it has one.
    pub document: Option<&'a str>,
    pub redirect_uri: &'a str,
    pub destination: &'a Destination,
    pub scopes: &'a [String],
    pub provider: &'a str,
    pub provider_scopes: &'a [String],
    pub action: &'a str,
    pub sealed: &'a str,
}

fn escape(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace('"', "&quot;").replace('\'', "&#39;")
}

fn list(scopes: &[String]) -> String {
    let items: String = scopes.iter().map(|it| format!("<li>{}</li>", escape(it))).collect();
    if items.is_empty() { items } else { format!("<ul>{items}</ul>") }
}

pub(super) fn consent(consent: &Consent) -> Response {
    let client =
        if consent.client.trim().is_empty() { "an unnamed application" } else { consent.client };
    let [client, server, provider] = [client, consent.server, consent.provider].map(escape);
    let [destination, uri] = [consent.destination.name(), consent.redirect_uri].map(escape);
    let [action, sealed] = [consent.action, consent.sealed].map(escape);
    let (scopes, provider_scopes) = (list(consent.scopes), list(consent.provider_scopes));
    let publisher = match consent.document.and_then(|url| Url::parse(url).ok()) {
        Some(url) => format!("Its name comes from <b>{}</b>.", escape(url.authority())),
        None => "It chose its own name, which nobody has checked.".to_owned(),
    };
    let warning = match consent.destination {
        Destination::Website(_) => "and you trust that website",
        Destination::Loopback(_) | Destination::Application(_) => {
            "since any program on this device could use that name"
        }
    };
    let kind = match consent.destination {
        Destination::Website(_) => "The website",
        Destination::Loopback(_) => "A program on this device, at",
        Destination::Application(_) => "The application that opens",
    };
    let body = format!(
        r#"<h1>Allow <bdi>{client}</bdi> to use {server}?</h1>
<p>The application will act in your name. {publisher}</p>
<dl>
<dt>Access goes to</dt><dd>{kind} <b>{destination}</b><code>{uri}</code></dd>
<dt>It can use</dt><dd><b>{server}</b>{scopes}</dd>
<dt>You sign in at</dt><dd><b>{provider}</b>{provider_scopes}</dd>
</dl>
<p class="warning">Allow this only if you have just started it yourself, {warning}.</p>
<form method="post" action="{action}">
<input type="hidden" name="request" value="{sealed}">
<button name="answer" value="deny">Deny</button>
<button name="answer" value="allow" class="primary">Allow</button>
</form>"#
    );
    page(StatusCode::OK, &format!("Sign in to {server}"), &body)
}

/// `back` is the name of the client's destination, and the URL that tells it of the error.
pub(super) fn error(status: StatusCode, description: &str, back: Option<(&str, &str)>) -> Response {
    let link = back.map(|(name, url)| {
        let [name, url] = [name, url].map(escape);
        format!(r#"<p>If you trust it, you can <a href="{url}">return to {name}</a>.</p>"#)
    });
    let (description, link) = (escape(description), link.unwrap_or_default());
    page(status, "Cannot sign in", &format!("<h1>Cannot sign in</h1>\n<p>{description}</p>{link}"))
}

fn page(status: StatusCode, title: &str, body: &str) -> Response {
    let style = &*STYLE;
    let html = format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
<main>
{body}
</main>
</html>
"#
    );
    let mut response = respond::with_body(status, "text/html; charset=utf-8", Body::bytes(html));
    response.headers_mut().append(CONTENT_SECURITY_POLICY, POLICY.clone());
    respond::add_header(&mut response, X_FRAME_OPTIONS, "DENY");
    response
}
