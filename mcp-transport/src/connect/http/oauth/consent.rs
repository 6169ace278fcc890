//! Sends the user to the login page, and checks what comes back.

use std::{future::pending, time::Duration};

use mcp_core::Error;
use oauth2::{AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, Scope, basic::BasicClient};
use reqwest::Url;
use tokio::{task::spawn_blocking, time::timeout};

use super::{
    Callback, OAuth, Page, Result, discovery::Issuer, failed, loopback::Loopback, reach::Guard,
    record::Scopes, token::quoted,
};
use crate::{issuer::secure_url, util::unless};

pub(super) const TIME_TO_LOG_IN: Duration = Duration::from_secs(5 * 60);
pub(super) const OFFLINE: &str = "offline_access";
const ANY_PORT: &str = "http://127.0.0.1:0/callback";

/// A login that is ready to begin.
pub(super) struct Consent<'a> {
    issuer: &'a Issuer,
    endpoint: Url,
    way: Way<'a>,
}

enum Way<'a> {
    Listen(Loopback, Option<&'a Callback<()>>),
    Own(&'a str, &'a Callback<String>),
}

impl<'a> Consent<'a> {
    /// `earlier` is the redirect URI of a registration, which is tried first so that it stays good.
    pub async fn prepare(
        settings: &'a OAuth,
        guard: &Guard,
        issuer: &'a Issuer,
        earlier: Option<&str>,
    ) -> Result<Self> {
        if issuer.lists("code_challenge_methods_supported", "S256") != Some(true) {
            let name = &issuer.name;
            return Err(failed(format!("the issuer {name:?} does not offer PKCE with S256")));
        }
        let (endpoint, _) = guard.check(issuer.endpoint("authorization_endpoint")?).await?;
        let listen = async {
            if let Some(uri) = &settings.redirect_uri {
                return Loopback::bind(uri).await;
            }
            match Loopback::bind(earlier.unwrap_or(ANY_PORT)).await {
                Ok(loopback) => Ok(loopback),
                Err(_) => Loopback::bind(ANY_PORT).await,
            }
        };
        let way = match &settings.page {
            Page::Browser => Way::Listen(listen.await?, None),
            Page::Shown(show) => Way::Listen(listen.await?, Some(show)),
            Page::Visited(visit) => {
                let uri = settings.redirect_uri.as_deref().unwrap_or_default();
                secure_url(uri).map_err(|cause| failed(format!("the redirect URI: {cause}")))?;
                Way::Own(uri, visit)
            }
        };
        Ok(Self { issuer, endpoint, way })
    }

    pub fn redirect_uri(&self) -> &str {
        match &self.way {
            Way::Listen(loopback, _) => &loopback.uri,
            Way::Own(uri, _) => uri,
        }
    }

    /// The code, and the PKCE verifier that redeems it.
    pub async fn ask(
        &self,
        client_id: &str,
        resource: &str,
        scopes: &Scopes,
    ) -> Result<(String, String)> {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let client = BasicClient::new(ClientId::new(client_id.to_owned()))
            .set_auth_uri(AuthUrl::from_url(self.endpoint.clone()));
        let mut request = client
            .authorize_url(CsrfToken::new_random)
            .set_pkce_challenge(challenge)
            .add_scopes(scopes.iter().cloned().map(Scope::new))
            .add_extra_param("redirect_uri", self.redirect_uri())
            .add_extra_param("resource", resource);
        // Without it OpenID Connect ignores that scope.
        if scopes.contains(OFFLINE) {
            request = request.add_extra_param("prompt", "consent");
        }
        let (page, state) = request.url();
        let answer = timeout(TIME_TO_LOG_IN, self.visit(page.into(), state.secret())).await;
        let late = |_| failed(format!("the login was not finished within {TIME_TO_LOG_IN:?}"));
        Ok((self.code(&answer.map_err(late)??, state.secret())?, verifier.into_secret()))
    }

    async fn visit(&self, page: String, state: &str) -> Result<Url> {
        let stopped = |error: Error| failed(format!("the login did not take place: {error}"));
        match &self.way {
            Way::Own(_, visit) => Url::parse(visit(page).await.map_err(stopped)?.trim())
                .map_err(|_| failed("what came back from the login is not a URL")),
            // Side by side, since showing the page may last until the answer has been taken.
            Way::Listen(loopback, show) => {
                let showing = async {
                    match show {
                        Some(show) => show(page).await?,
                        None => open_browser(page).await?,
                    }
                    pending().await
                };
                let outcome = unless(loopback.answer(state), showing).await;
                outcome.unwrap_or_else(|shown: Result<Url, Error>| shown.map_err(stopped))
            }
        }
    }

    fn code(&self, answer: &Url, state: &str) -> Result<String> {
        let parameter = |wanted: &str| {
            let mut values = answer.query_pairs().filter(|(name, _)| name == wanted);
            match (values.next(), values.next()) {
                (first, None) => Ok(first.map(|(_, value)| value.into_owned())),
                _ => Err(failed(format!("the login's answer has `{wanted}` twice"))),
            }
        };
        if parameter("state")?.as_deref() != Some(state) {
            return Err(failed("the answer is that of another login (`state`)"));
        }
        // RFC 9207. Before this passes, not even an error in the answer may be shown.
        let name = &self.issuer.name;
        let is_from_issuer = match parameter("iss")? {
            Some(named) => named == *name,
            None => !self.issuer.supports("authorization_response_iss_parameter_supported"),
        };
        if !is_from_issuer {
            return Err(failed(format!("the login's answer does not name {name:?} as its `iss`")));
        }
        if let Some(error) = parameter("error")? {
            let words = Vec::from_iter([error].into_iter().chain(parameter("error_description")?));
            return Err(failed(format!("the login was refused: {}", quoted(&words.join(": ")))));
        }
        parameter("code")?.ok_or_else(|| failed("the login's answer has no `code`"))
    }
}

async fn open_browser(page: String) -> Result<(), Error> {
    let opened = spawn_blocking(move || webbrowser::open(&page)).await?;
    opened.map_err(|error| Error::new(format!("{error}; `on_login` can show the page instead")))
}
