//! Sends the user to the login page, and checks the authorization response.

use std::{future::pending, time::Duration};

use futures_lite::future::or;
use mcp_core::Error;
use oauth2::{AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, Scope, basic::BasicClient};
use reqwest::Url;
use tokio::{task::spawn_blocking, time::timeout};

use super::{
    Callback, LoginPage, OAuth, Result, discovery::Issuer, failed, loopback::Loopback,
    reach::UrlGuard, record::Scopes, token::quoted,
};
use crate::issuer::secure_url;

pub(super) const LOGIN_TIMEOUT: Duration = Duration::from_secs(5 * 60);
pub(super) const OFFLINE: &str = "offline_access";
const ANY_PORT: &str = "http://127.0.0.1:0/callback";

/// An authorization code flow that is ready to begin.
pub(super) struct CodeFlow<'a> {
    issuer: &'a Issuer,
    endpoint: Url,
    redirect: Redirect<'a>,
}

/// Who receives the redirect: our loopback listener, or the application.
enum Redirect<'a> {
    Loopback(Loopback, Option<&'a Callback<()>>),
    Own(&'a str, &'a Callback<String>),
}

impl<'a> CodeFlow<'a> {
    /// Checks the issuer, and sets up the redirect. `earlier` is the redirect URI of an existing
    /// registration, which is tried first so that the registration stays valid.
    pub async fn prepare(
        settings: &'a OAuth,
        guard: &UrlGuard,
        issuer: &'a Issuer,
        earlier: Option<&str>,
    ) -> Result<Self> {
        settings.check_pkce(issuer)?;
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
        let redirect = match &settings.page {
            LoginPage::Browser => Redirect::Loopback(listen.await?, None),
            LoginPage::OnLogin(show) => Redirect::Loopback(listen.await?, Some(show)),
            LoginPage::OwnRedirect(visit) => {
                let uri = settings.redirect_uri.as_deref().unwrap_or_default();
                secure_url(uri).map_err(|cause| failed(format!("the redirect URI: {cause}")))?;
                Redirect::Own(uri, visit)
            }
        };
        Ok(Self { issuer, endpoint, redirect })
    }

    pub fn redirect_uri(&self) -> &str {
        match &self.redirect {
            Redirect::Loopback(loopback, _) => &loopback.uri,
            Redirect::Own(uri, _) => uri,
        }
    }

    /// Has the user log in. Returns the authorization code, and the PKCE verifier that redeems it.
    pub async fn ask(
        &self,
        client_id: &str,
        resource: Option<&str>,
        scopes: &Scopes,
    ) -> Result<(String, String)> {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let client = BasicClient::new(ClientId::new(client_id.to_owned()))
            .set_auth_uri(AuthUrl::from_url(self.endpoint.clone()));
        let mut request = client
            .authorize_url(CsrfToken::new_random)
            .set_pkce_challenge(challenge)
            .add_scopes(scopes.iter().cloned().map(Scope::new))
            .add_extra_param("redirect_uri", self.redirect_uri());
        if let Some(resource) = resource {
            request = request.add_extra_param("resource", resource);
        }
        // OpenID Connect ignores `offline_access` without `prompt=consent`. Entra ID does not, and
        // that prompt stops a user for whom only an administrator may consent.
        let is_entra_id = self.issuer.has("cloud_instance_name");
        if scopes.contains(OFFLINE) && !is_entra_id {
            request = request.add_extra_param("prompt", "consent");
        }
        let (page, state) = request.url();
        let answer = timeout(LOGIN_TIMEOUT, self.visit(page.into(), state.secret())).await;
        let timed_out = |_| failed(format!("the login was not finished within {LOGIN_TIMEOUT:?}"));
        Ok((self.code(&answer.map_err(timed_out)??, state.secret())?, verifier.into_secret()))
    }

    async fn visit(&self, page: String, state: &str) -> Result<Url> {
        let stopped = |error: Error| failed(format!("the login did not take place: {error}"));
        match &self.redirect {
            Redirect::Own(_, visit) => Url::parse(visit(page).await.map_err(stopped)?.trim())
                .map_err(|_| failed("what came back from the login is not a URL")),
            // These run concurrently, since showing the page may last until the redirect is served.
            Redirect::Loopback(loopback, show) => {
                let showing = async {
                    let shown = match show {
                        Some(show) => show(page).await,
                        None => open_browser(page).await,
                    };
                    shown.map_err(stopped)?;
                    pending().await
                };
                or(loopback.answer(state), showing).await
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
        // RFC 9207. Until this check passes, not even an error in the response may be shown.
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
