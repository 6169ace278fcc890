//! An authorization server, with a scripted MCP server at the same origin.

use std::{
    collections::HashMap,
    future::{pending, ready},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::{
    body::Body,
    http::{HeaderMap, Method, Uri},
    response::Response,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use mcp_core::{Caller, Runtime, async_trait, client::Client, prelude::*};
use mcp_transport::{
    TokioRuntime,
    connect::{Http, OAuth},
    http::{Auth, Config, Credentials, Endpoint, Rejection, Verifier},
};
use reqwest::Url;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::proofs::Proofs;
pub use crate::client::reach::*;
use crate::client::scripted::{Seen, usual};

pub const ISSUER_METADATA: &str = "/.well-known/oauth-authorization-server";
pub const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource/mcp";

#[derive(Clone)]
pub struct Mock {
    pub origin: String,
    /// Each request's parameters, with its path as `method`, its `authorization`, and the `key` and
    /// the `nonce` of its DPoP proof.
    pub seen: Seen,
    state: Arc<Mutex<Script>>,
}

#[derive(Default)]
pub struct Script {
    pub issuer: Value,
    pub resource: Value,
    pub challenge: String,
    /// Members that replace those of the answer at a path. `null` removes one.
    pub changes: HashMap<&'static str, Value>,
    /// A status and a body, or a `Location`, in place of the answer at a path.
    pub answers: HashMap<&'static str, (u16, String)>,
    /// The scopes of each code and each token that is good.
    pub access: HashMap<String, String>,
    pub refresh: HashMap<String, String>,
    pub proofs: Proofs,
    codes: HashMap<String, String>,
    issued: usize,
}

impl Mock {
    pub async fn start() -> Self {
        let (listener, origin) = listener().await;
        let script = Script {
            issuer: json!({
                "issuer": origin,
                "authorization_endpoint": format!("{origin}/authorize"),
                "token_endpoint": format!("{origin}/token"),
                "registration_endpoint": format!("{origin}/register"),
                "code_challenge_methods_supported": ["S256"],
                "token_endpoint_auth_methods_supported": ["none", "client_secret_basic"],
                "authorization_response_iss_parameter_supported": true,
            }),
            resource: json!({ "resource": format!("{origin}/mcp"), "authorization_servers": [origin] }),
            challenge: "Bearer".to_owned(),
            ..Script::default()
        };
        let mock = Self { origin, seen: Seen::default(), state: Arc::new(script.into()) };
        let own = mock.clone();
        let handle = move |method, uri: Uri, headers, body| {
            let mut response = own.respond(method, &uri, headers, body);
            let proofs = &own.script().proofs;
            if let Some(nonce) = proofs.offers.get(uri.path()).or(proofs.nonces.get(uri.path())) {
                response.headers_mut().insert("dpop-nonce", nonce.parse().unwrap());
            }
            ready(response)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        mock
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.state.lock().unwrap()
    }

    pub fn change(&self, path: &'static str, members: Value) {
        self.script().changes.insert(path, members);
    }

    pub fn answer(&self, path: &'static str, status: u16, body: impl ToString) {
        self.script().answers.insert(path, (status, body.to_string()));
    }

    pub fn server(&self, oauth: OAuth) -> Http {
        Http::new(format!("{}/mcp", self.origin)).oauth(oauth)
    }

    pub async fn connect(&self, oauth: OAuth) -> Client {
        soon(plain().revision(OLD).connect(self.server(oauth))).await.unwrap()
    }

    /// Why a client does not connect.
    pub async fn refusal(&self, oauth: OAuth) -> String {
        refusal(self.server(oauth)).await
    }

    /// One parameter of each request to `path`.
    pub fn sent(&self, path: &str, name: &str) -> Vec<String> {
        let value = |request: &Value| request[name].as_str().unwrap_or("-").to_owned();
        self.seen.of(path).iter().map(value).collect()
    }

    pub fn grants(&self) -> Vec<String> {
        self.sent("/token", "grant_type")
    }

    /// The origin of a real server that takes this one's tokens, and needs the scope `read`.
    pub async fn guard(&self) -> String {
        #[tool]
        async fn read() -> &'static str {
            "done"
        }
        #[tool(scope = "write")]
        async fn write() -> &'static str {
            "done"
        }
        let server = Server::builder("guarded", "1").tool::<read>().tool::<write>();
        self.protect(server.build().unwrap()).await
    }

    pub async fn protect(&self, server: Server) -> String {
        let auth = Auth::new().verifier(self.clone()).authorization_server(&self.origin);
        let endpoint = Endpoint::new(server, Config::new().auth(auth.scope("read"))).unwrap();
        let (listener, origin) = listener().await;
        tokio::spawn(endpoint.serve(listener, pending()));
        origin
    }

    fn respond(&self, method: Method, uri: &Uri, headers: HeaderMap, body: String) -> Response {
        let (path, mut script) = (uri.path(), self.script());
        let form = Url::parse(&format!("x:?{}", uri.query().unwrap_or(&body))).unwrap();
        let message = body.parse().unwrap_or_else(|_| Value::from_iter(form.query_pairs()));
        let mut request = message.clone();
        request["method"] = path.into();
        for name in ["authorization", "x-key"] {
            request[name] = headers.get(name).map(|value| value.to_str().unwrap()).into();
        }
        if let Some(proof) = headers.get("dpop") {
            let (proof, url) = (proof.to_str().unwrap(), format!("{}{path}", self.origin));
            let authorization = request["authorization"].as_str().unwrap_or_default();
            let verified = script.proofs.verify(proof, method.as_str(), &url, authorization);
            let Some((key, nonce)) = verified else { return proof_error("invalid_dpop_proof") };
            request["key"] = key.into();
            request["nonce"] = nonce;
        }
        self.seen.add(request.clone());
        if let Some((status, body)) = script.answers.get(path) {
            let header = if (300..400).contains(status) { ("location", &**body) } else { JSON };
            return response(*status, header, body.clone());
        }
        let text = |name: &str| request[name].as_str().unwrap_or_default().to_owned();
        let key = request["key"].as_str();
        let nonce = script.proofs.nonces.get(path);
        if key.is_some() && nonce.is_some_and(|nonce| *nonce != text("nonce")) {
            return proof_error("use_dpop_nonce");
        }
        let scheme = if key.is_some() { "DPoP" } else { "Bearer" };
        let token = text("authorization").replace(&format!("{scheme} "), "");
        let key_of = |token: &str| script.proofs.bound.get(token).map(String::as_str);
        let mut answer = match path.trim_end_matches('/') {
            "/mcp" if !script.access.contains_key(&token) || key_of(&token) != key => {
                let is_step_up = script.challenge.contains("insufficient_scope");
                let status = if is_step_up { 403 } else { 401 };
                return response(status, ("www-authenticate", &script.challenge), "");
            }
            "/token" if key_of(&text("refresh_token")).is_some_and(|bound| Some(bound) != key) => {
                return response(400, JSON, r#"{"error":"invalid_grant"}"#);
            }
            "/mcp" => {
                let status = if body.is_empty() { 405 } else { 202 };
                return usual(&message)
                    .map_or(response(status, JSON, ""), |reply| response(200, JSON, reply));
            }
            ISSUER_METADATA => script.issuer.clone(),
            RESOURCE_METADATA | "/named" => script.resource.clone(),
            "/register" => json!({ "client_id": format!("client-{}", self.seen.count(path)) }),
            "/revoke" => {
                script.access.remove(&text("token"));
                script.refresh.remove(&text("token"));
                return response(200, JSON, "");
            }
            "/authorize" => {
                script.codes.insert(text("code_challenge"), text("scope"));
                json!({ "code": "the-code", "state": text("state"), "iss": self.origin })
            }
            "/token" => {
                let challenge =
                    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(text("code_verifier")));
                let scopes = match &*text("grant_type") {
                    "authorization_code" => script.codes.remove(&challenge),
                    "refresh_token" => script.refresh.remove(&text("refresh_token")),
                    _ => Some(text("scope")),
                };
                let Some(scopes) = scopes else {
                    return response(400, JSON, r#"{"error":"invalid_grant"}"#);
                };
                script.issued += 1;
                let [access, refresh] =
                    ["access", "refresh"].map(|it| format!("{it}-{}", script.issued));
                script.access.insert(access.clone(), scopes.clone());
                script.refresh.insert(refresh.clone(), scopes);
                if let Some(key) = key {
                    let tokens = [&access, &refresh].map(|token| (token.clone(), key.to_owned()));
                    script.proofs.bound.extend(tokens);
                }
                json!({ "access_token": access, "refresh_token": refresh, "token_type": scheme.to_lowercase(), "expires_in": 3600 })
            }
            _ => return response(404, JSON, ""),
        };
        let members = answer.as_object_mut().unwrap();
        members.extend(
            script.changes.get(path).and_then(Value::as_object).cloned().unwrap_or_default(),
        );
        members.retain(|_, value| !value.is_null());
        if path == "/authorize" {
            let pairs = members.iter().map(|(name, value)| (name, value.as_str().unwrap()));
            let back = Url::parse_with_params(&text("redirect_uri"), pairs).unwrap();
            return response(302, ("location", back.as_str()), "");
        }
        response(200, JSON, answer.to_string())
    }
}

#[async_trait]
impl Verifier for Mock {
    async fn verify(&self, credentials: &Credentials) -> Result<Caller, Rejection> {
        let token = credentials.token();
        let scopes = self.script().access.get(token).cloned();
        let scopes = scopes.ok_or(Rejection::Invalid("It has expired.".into()))?;
        let expiry = TokioRuntime::current().now() + Duration::from_secs(3600);
        Ok(Caller::new("ada").with_scopes(scopes.split_whitespace()).with_expiry(expiry))
    }
}

const JSON: (&str, &str) = ("content-type", "application/json");

fn response(status: u16, header: (&str, &str), body: impl Into<Body>) -> Response {
    Response::builder()
        .status(status)
        .header(header.0, header.1.as_bytes())
        .body(body.into())
        .unwrap()
}

/// Has the error in the header, as a server does, and in the body, as an issuer does.
fn proof_error(error: &str) -> Response {
    let challenge = format!("DPoP error=\"{error}\"");
    response(401, ("www-authenticate", &challenge), json!({ "error": error }).to_string())
}

/// A GET that follows no redirect.
pub async fn get(url: &str) -> reqwest::Response {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    let client = client.redirect(reqwest::redirect::Policy::none()).build().unwrap();
    client.get(url).send().await.unwrap()
}

/// Where the login page sends the browser.
pub async fn answer_of(page: &str) -> String {
    get(page).await.headers()["location"].to_str().unwrap().to_owned()
}

pub async fn browse(page: String) -> Result<()> {
    assert_eq!(get(&answer_of(&page).await).await.status(), 200);
    Ok(())
}

/// One who agrees at once.
pub fn user() -> OAuth {
    OAuth::user("Tester").on_login(browse)
}

pub async fn refusal(server: Http) -> String {
    soon(plain().connect(server)).await.unwrap_err().to_string()
}

pub async fn call(client: &Client, tool: &str) -> String {
    said(client.call_tool(tool, ())).await
}

/// Moves the clock. It cannot stay paused, since it would jump whenever a socket is waited for.
pub async fn skip(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}
