//! The rules for the access tokens of Entra ID and Cognito, which do not follow RFC 9068.

use mcp_core::{engine::check_scope, serde_json::Value};

use super::{
    Jwt,
    token::{Token, invalid},
};
use crate::http::{Rejection, auth::claims::strings};

#[derive(Clone)]
pub(super) enum Provider {
    Standard,
    EntraId,
    Cognito { client_ids: Vec<String> },
}

impl Jwt {
    /// Accepts the access tokens, of version 1 or 2, that one tenant of Microsoft Entra ID issues
    /// for the app registration `client_id`. The `issuer` has the tenant's id:
    ///
    /// ```
    /// use mcp_transport::http::{Auth, Jwt};
    ///
    /// let issuer = "https://login.microsoftonline.com/aaaabbbb-0000-cccc-1111-dddd2222eeee/v2.0";
    /// let auth = Auth::new().jwt(Jwt::entra_id(issuer, "00001111-aaaa-2222-bbbb-3333cccc4444")).scope("read");
    /// ```
    ///
    /// A user has the scopes in `scp`, and an application that acts for itself has its `roles` as
    /// scopes. Any other token is refused. The [`api_identifier`](Self::api_identifier) is
    /// `api://CLIENT_ID` unless you set another.
    pub fn entra_id(issuer: impl AsRef<str>, client_id: impl AsRef<str>) -> Self {
        // Tokens have their GUIDs in lower case.
        let client_id = client_id.as_ref().to_ascii_lowercase();
        let jwt = Self::new(issuer.as_ref().to_ascii_lowercase(), &client_id);
        Self { provider: Provider::EntraId, ..jwt.api_identifier(format!("api://{client_id}")) }
    }

    /// Accepts the access tokens that a user pool of Amazon Cognito issues to these app clients.
    ///
    /// ```
    /// use mcp_transport::http::{Auth, Jwt};
    ///
    /// let issuer = "https://cognito-idp.eu-west-1.amazonaws.com/eu-west-1_Example";
    /// let auth = Auth::new().jwt(Jwt::cognito(issuer, "https://mcp.example.com/mcp", ["1example23456789"]));
    /// ```
    ///
    /// A token needs `token_use: access` and one of the `client_ids`. It may lack `aud`, so use
    /// those app clients for this server alone. If it has `aud`, that must name the `audience`.
    pub fn cognito(
        issuer: impl Into<String>,
        audience: impl Into<String>,
        client_ids: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let client_ids = client_ids.into_iter().map(Into::into).collect();
        Self { provider: Provider::Cognito { client_ids }, ..Self::new(issuer, audience) }
    }

    /// Sets the name of this server at an issuer whose scopes look like `IDENTIFIER/read`: the
    /// Application ID URI at Entra ID, or the resource server's identifier at Cognito.
    ///
    /// Your code then requires `read`, while clients are told to ask for `IDENTIFIER/read`, if this
    /// is the server's first issuer. A token's scopes for anything else do not count. The identifier
    /// is also accepted in `aud`.
    pub fn api_identifier(self, identifier: impl Into<String>) -> Self {
        Self { api_identifier: Some(identifier.into()), ..self }
    }

    pub(super) fn scope_prefix(&self) -> Option<String> {
        let identifier = self.api_identifier.as_ref()?;
        Some(format!("{identifier}/"))
    }

    pub(super) fn check_provider(&self) -> Result<(), String> {
        if let Some(identifier) = self.api_identifier.as_ref().filter(|it| check_scope(it).is_err())
        {
            return Err(format!(
                "{identifier:?} is not an API's identifier such as \"api://notes\""
            ));
        }
        match &self.provider {
            // With `common` or `organizations`, every tenant in the world could call.
            Provider::EntraId if self.tenant().is_none() => Err(format!(
                "{:?} is not an issuer such as \"https://login.microsoftonline.com/TENANT_ID/v2.0\", with the GUID of one tenant",
                self.issuer
            )),
            Provider::EntraId if !is_guid(&self.audience) => {
                Err("`Jwt::entra_id` needs the application's client id, which is a GUID".to_owned())
            }
            Provider::Cognito { client_ids }
                if client_ids.is_empty() || client_ids.iter().any(|id| id.trim().is_empty()) =>
            {
                Err("`Jwt::cognito` needs the id of each app client that may call".to_owned())
            }
            _ => Ok(()),
        }
    }

    /// Returns the tenant's id in an issuer of Entra ID.
    fn tenant(&self) -> Option<&str> {
        self.issuer.strip_suffix("/v2.0")?.rsplit('/').next().filter(|tenant| is_guid(tenant))
    }

    /// Parses a token, and refuses it unless it claims to be an access token for this server.
    pub(super) fn read<'a>(&self, text: &'a str) -> Result<Token<'a>, Rejection> {
        let token = match (Token::read(text, &self.issuer), &self.provider, self.tenant()) {
            // The API's registration decides the token's version, whichever endpoint issues it.
            (Err(Rejection::Foreign(_)), Provider::EntraId, Some(tenant)) => {
                Token::read(text, &format!("https://sts.windows.net/{tenant}/"))?
            }
            (token, ..) => token?,
        };
        let claims = &token.claims;
        let mut is_for_us =
            self.api_identifier.iter().chain([&self.audience]).any(|it| token.is_for(it));
        match &self.provider {
            Provider::Standard => {}
            Provider::EntraId => {
                // An ID token has the same `aud`. And any application of the tenant gets a token
                // without roles for any API, by just asking.
                if token.scopes().chain(application_roles(claims)).next().is_none() {
                    return Err(invalid(
                        "The token has neither a user's scopes (`scp`) nor an application's `roles`.",
                    ));
                }
            }
            Provider::Cognito { client_ids } => {
                if claims["token_use"] != "access" {
                    return Err(invalid("The token is not an access token (`token_use`)."));
                }
                if !client_ids.iter().any(|id| claims["client_id"] == *id) {
                    return Err(invalid("The token was issued to another client (`client_id`)."));
                }
                is_for_us |= claims["aud"].is_null();
            }
        }
        if is_for_us {
            Ok(token)
        } else {
            Err(invalid("The token is for another audience (`aud`)."))
        }
    }

    /// Returns the caller's scopes, each both with and without the API's identifier.
    pub(super) fn scopes(&self, token: &Token) -> Vec<String> {
        let Some(prefix) = self.scope_prefix() else {
            return token.scopes().map(String::from).collect();
        };
        let names: Vec<&str> = match self.provider {
            // A token of Entra ID is for one API, and leaves its identifier out.
            Provider::EntraId => token.scopes().chain(application_roles(&token.claims)).collect(),
            _ => token.scopes().filter_map(|scope| scope.strip_prefix(&prefix)).collect(),
        };
        names.into_iter().flat_map(|name| [name.to_owned(), format!("{prefix}{name}")]).collect()
    }
}

/// Returns the `roles` of an application that acts for itself at Entra ID. A user's roles do not
/// count: ID tokens have them too, and they would give a client more than the user has agreed to.
fn application_roles(claims: &Value) -> impl Iterator<Item = &str> {
    let names_client = claims["azp"].is_string() || claims["appid"].is_string();
    // `idtyp` is an optional claim. A user's `sub` is never their object id.
    let is_application = match claims["idtyp"].as_str() {
        Some(kind) => kind == "app",
        None => claims["oid"].is_string() && claims["oid"] == claims["sub"],
    };
    let counts = names_client && is_application && claims["scp"].is_null();
    strings(&claims["roles"]).filter(move |_| counts)
}

fn is_guid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}
