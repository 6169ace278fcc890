//! An authorization server on loopback, in the shape of each provider that `docs/providers.md` has.

use std::{
    collections::HashMap,
    future::ready,
    sync::{Arc, Mutex},
};

use axum::{
    http::{StatusCode, Uri},
    response::{IntoResponse, Redirect, Response},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use reqwest::Url;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

use self::Shape::*;
use super::{
    issuer::{RSA, changed, claims, header},
    provider_tokens::{APP, TENANT},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    Google,
    GitHub,
    /// With the version of its access tokens.
    EntraId(u8),
    Auth0,
    Okta,
    Keycloak,
    Cognito,
}

pub struct Provider {
    shape: Shape,
    origin: String,
    pub issuer: String,
    /// The MCP server's URL.
    pub audience: String,
    /// The scopes of each PKCE challenge.
    codes: Mutex<HashMap<String, String>>,
    /// The introspection response of each token that is good.
    pub tokens: Mutex<HashMap<String, Value>>,
}

impl Provider {
    pub async fn start(shape: Shape, audience: String) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let issuer = match shape {
            Google => origin.clone(),
            GitHub => format!("{origin}/login/oauth"),
            EntraId(_) => format!("{origin}/{TENANT}/v2.0"),
            Auth0 => format!("{origin}/"),
            Okta => format!("{origin}/oauth2/default"),
            Keycloak => format!("{origin}/realms/acme"),
            Cognito => format!("{origin}/eu-west-1_Example"),
        };
        let (codes, tokens) = Default::default();
        let provider = Arc::new(Self { shape, origin, issuer, audience, codes, tokens });
        let own = provider.clone();
        let handle = move |uri: Uri, body: String| ready(own.respond(&uri, &body));
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        provider
    }

    fn metadata(&self) -> Value {
        let at = |path| format!("{}/{path}", self.origin);
        let all = json!({
            "issuer": self.issuer, "jwks_uri": at("keys"),
            "authorization_endpoint": at("authorize"), "token_endpoint": at("token"),
            "registration_endpoint": at("register"), "revocation_endpoint": at("revoke"),
            "code_challenge_methods_supported": ["plain", "S256"],
            "scopes_supported": ["openid", "offline_access"],
        });
        let changes = match self.shape {
            Google | GitHub => json!({ "registration_endpoint": null }),
            EntraId(_) => json!({
                "registration_endpoint": null, "revocation_endpoint": null,
                "code_challenge_methods_supported": null, "cloud_instance_name": "microsoftonline.com",
            }),
            Cognito => json!({
                "registration_endpoint": null, "code_challenge_methods_supported": null,
                "scopes_supported": ["openid"],
            }),
            Auth0 => json!({}),
            Okta | Keycloak => json!({ "introspection_endpoint": at("introspect") }),
        };
        changed(all, changes)
    }

    /// Returns the claims of an access token for these requested scopes, or `None` to refuse them.
    fn access_claims(&self, scope: &str, is_machine: bool) -> Option<Value> {
        let scopes = || scope.split(' ').filter(|scope| *scope != "offline_access");
        let audience = &self.audience;
        let changes = match self.shape {
            Google | GitHub => json!({}),
            EntraId(version) => {
                let prefix = format!("api://{APP}/");
                let names: Option<Vec<_>> = scopes().map(|it| it.strip_prefix(&prefix)).collect();
                let rights = match &*names? {
                    [".default"] => json!({ "oid": "ada", "roles": ["read", "write"] }),
                    _ if is_machine => return None,
                    names => json!({ "oid": "object", "scp": names.join(" ") }),
                };
                let v1 = format!("https://sts.windows.net/{TENANT}/");
                changed(
                    rights,
                    match version {
                        1 => {
                            json!({ "tid": TENANT, "iss": v1, "aud": format!("api://{APP}"), "appid": "host" })
                        }
                        _ => json!({ "tid": TENANT, "aud": APP, "azp": "host" }),
                    },
                )
            }
            Auth0 => {
                json!({ "aud": [audience, format!("{}userinfo", self.issuer)], "scope": scope })
            }
            Okta => json!({ "scp": Vec::from_iter(scopes()), "cid": "host", "uid": "00u1" }),
            Keycloak => json!({ "aud": [audience, "account"], "typ": "Bearer", "scope": scope }),
            Cognito if !scope.split(' ').all(|scope| scope.starts_with(audience)) => return None,
            Cognito => {
                json!({ "aud": null, "client_id": "host", "token_use": "access", "scope": scope })
            }
        };
        Some(changed(claims(json!({ "iss": self.issuer, "aud": audience })), changes))
    }

    fn issue(&self, scope: &str, is_machine: bool) -> Option<Value> {
        let claims = self.access_claims(scope, is_machine)?;
        let mut tokens = self.tokens.lock().unwrap();
        let access = match self.shape {
            Google => "ya29.opaque".to_owned(),
            GitHub => "gho_opaque".to_owned(),
            _ => RSA.sign(header("RS256", "rsa"), &claims),
        };
        let described = changed(claims, json!({ "active": true, "token_type": "Bearer" }));
        let of_refresh = match self.shape {
            Keycloak => json!({ "typ": "Refresh", "token_type": "Refresh" }),
            _ => json!({ "aud": null }),
        };
        tokens.insert("refresh".to_owned(), changed(described.clone(), of_refresh));
        tokens.insert(access.clone(), described);
        Some(json!({ "access_token": access, "refresh_token": "refresh", "token_type": "Bearer" }))
    }

    fn respond(&self, uri: &Uri, body: &str) -> Response {
        let form = Value::from_iter(form_urlencoded::parse(uri.query().unwrap_or(body).as_bytes()));
        let text = |name: &str| form[name].as_str().unwrap_or_default();
        let refuse = |error: &str| (StatusCode::BAD_REQUEST, json!({ "error": error }).to_string());
        let is_entra_id = matches!(self.shape, EntraId(_));
        let own_path = self.issuer[self.origin.len()..].trim_end_matches('/');
        let answer = match uri.path() {
            path if path == format!("{own_path}/.well-known/openid-configuration")
                && self.shape != GitHub =>
            {
                self.metadata()
            }
            "/keys" => json!({ "keys": [RSA.jwk("rsa")] }),
            "/register" if self.shape == Okta => return refuse("invalid_token").into_response(),
            "/register" => json!({ "client_id": "host" }),
            "/authorize" => {
                self.codes
                    .lock()
                    .unwrap()
                    .insert(text("code_challenge").into(), text("scope").into());
                let outcome = match (text("resource"), text("prompt")) {
                    (resource, _) if is_entra_id && !resource.is_empty() => {
                        ("error", "invalid_target")
                    }
                    (_, "consent") if is_entra_id => ("error", "consent_required"),
                    _ => ("code", "code"),
                };
                let back = Url::parse_with_params(
                    text("redirect_uri"),
                    [outcome, ("state", text("state"))],
                );
                return Redirect::to(back.unwrap().as_str()).into_response();
            }
            "/token" if is_entra_id && !text("resource").is_empty() => {
                return refuse("invalid_target").into_response();
            }
            "/token" => {
                let challenge =
                    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(text("code_verifier")));
                let tokens = match text("grant_type") {
                    "client_credentials" => self.issue(text("scope"), true),
                    _ => self.issue(&self.codes.lock().unwrap()[&challenge], false),
                };
                let Some(tokens) = tokens else { return refuse("invalid_scope").into_response() };
                tokens
            }
            "/revoke" if self.shape == Cognito && text("token") != "refresh" => {
                return refuse("unsupported_token_type").into_response();
            }
            "/revoke" => {
                self.tokens.lock().unwrap().clear();
                json!({})
            }
            "/introspect" => {
                let described = self.tokens.lock().unwrap().get(text("token")).cloned();
                described.unwrap_or(json!({ "active": false }))
            }
            _ if self.shape == Cognito => return StatusCode::BAD_REQUEST.into_response(),
            _ => return StatusCode::NOT_FOUND.into_response(),
        };
        answer.to_string().into_response()
    }
}
