//! The server as an authorization server, with a mock provider and a scripted browser.

mod documents;
mod durability;
mod formats;
mod presets;
mod provider;
mod refusals;
mod tokens;
mod usual;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use mcp_core::{ServerBuilder, backend::MemoryStore, prelude::*};
use mcp_transport::{
    TokioRuntime,
    http::{Auth, Config, Endpoint, ProviderToken, SignIn},
};
use oauth2::url::form_urlencoded;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use self::provider::{ID, Provider, SECRET};
use super::client::{Answer, *};

/// Nothing connects to these. Requests for the first go to the site under test.
const PUBLIC: &str = "https://mcp.example";
const REDIRECT: &str = "https://client.example/back";
const VERIFIER: &str = "a-verifier-that-has-at-least-forty-three-characters";
const KEY: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";
const HOUR: u64 = 60 * 60;

type Query = HashMap<String, String>;

#[tool]
async fn whoami(caller: &Caller, claims: &Claims<Value>) -> String {
    format!("{} {}", caller.key().unwrap().rsplit('#').next().unwrap(), claims["email"])
}

#[tool]
async fn key(caller: &Caller) -> String {
    caller.key().unwrap().to_owned()
}

#[tool]
async fn upstream(token: &ProviderToken) -> Result<String> {
    token.get().await
}

#[tool(scope = "admin")]
async fn erase() -> &'static str {
    "erased"
}

const ADA: &str = r#"200 sub=ada "ada@example.com""#;

fn server() -> ServerBuilder {
    let server = Server::builder("wiki", "1").sealing_keys(KEY);
    server.tool::<whoami>().tool::<key>().tool::<upstream>().tool::<erase>()
}

fn query(url: &str) -> Query {
    form_urlencoded::parse(url.split_once('?').expect(url).1.as_bytes()).into_owned().collect()
}

fn encode(parameters: &Value) -> String {
    let pairs = parameters.as_object().unwrap().iter();
    let pairs = pairs.map(|(name, value)| (name, value.as_str().unwrap()));
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

/// A null in `changes` removes a member.
fn changed(mut object: Value, changes: &Value) -> Value {
    let members = object.as_object_mut().unwrap();
    members.extend(changes.as_object().cloned().unwrap_or_default());
    members.retain(|_, value| !value.is_null());
    object
}

fn challenge_of(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))
}

/// Moves the clock, which then runs on, so that real sockets still work.
async fn skip(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}

fn memory() -> MemoryStore {
    MemoryStore::new(TokioRuntime::current())
}

fn location(answer: &Answer) -> String {
    assert_eq!(answer.status, 303);
    answer.header("location").unwrap().to_owned()
}

/// A server, its provider, a client and a browser.
#[derive(Clone)]
struct Scene {
    site: Site,
    provider: Arc<Provider>,
    /// The path of the public URL.
    prefix: &'static str,
    client_id: String,
    cookies: BTreeMap<String, String>,
}

impl Provider {
    fn sign_in(&self) -> SignIn {
        SignIn::openid(&self.url, ID, SECRET).sealing_keys(KEY)
    }
}

impl Scene {
    /// Lets in `example.com`.
    async fn usual() -> Self {
        Self::with(|provider| provider.sign_in().allow_domain("example.com")).await
    }

    async fn with(settings: impl FnOnce(&Provider) -> SignIn) -> Self {
        let provider = Provider::start().await;
        let auth = settings(&provider).sealing_keys(KEY).store(memory()).at(PUBLIC);
        Self::serving(auth, &provider).await
    }

    async fn serving(auth: Auth, provider: &Arc<Provider>) -> Self {
        Self::at(Site::start(server(), Config::new().auth(auth)).await, provider, "").await
    }

    async fn at(site: Site, provider: &Arc<Provider>, prefix: &'static str) -> Self {
        let (provider, client_id) = (provider.clone(), String::new());
        let scene = Self { site, provider, prefix, client_id, cookies: BTreeMap::new() };
        scene.as_client(json!({})).await
    }

    /// The same client and browser at another replica, or after a restart.
    async fn moved_to(&self, config: Config) -> Self {
        Self { site: Site::start(server(), config).await, ..self.clone() }
    }

    async fn as_client(&self, changes: Value) -> Self {
        let (status, client) = self.register(changes).await;
        assert_eq!(status, 201, "{client}");
        Self { client_id: client["client_id"].as_str().unwrap().to_owned(), ..self.clone() }
    }

    fn post(&self, endpoint: &str, form: &Value) -> Draft {
        let request = self.site.request("POST", &format!("{}/oauth/{endpoint}", self.prefix));
        request.header("content-type", "application/x-www-form-urlencoded").body(encode(form))
    }

    async fn register(&self, changes: Value) -> (u16, Value) {
        let metadata = json!({ "client_name": "Editor", "redirect_uris": [REDIRECT] });
        let request = self.post("register", &json!({})).header("content-type", "application/json");
        json_of(request.body(changed(metadata, &changes).to_string())).await
    }

    /// Sends a request with the browser's cookies, and keeps those of the answer.
    async fn browse(&mut self, request: Draft) -> Answer {
        let cookies = Vec::from_iter(self.cookies.iter().map(|(name, it)| format!("{name}={it}")));
        let answer = request.header("cookie", cookies.join("; ")).await;
        for cookie in answer.all_headers("set-cookie") {
            match cookie.split(';').next().unwrap().split_once('=').unwrap() {
                (name, "") => self.cookies.remove(name),
                (name, value) => self.cookies.insert(name.to_owned(), value.to_owned()),
            };
        }
        answer
    }

    async fn open(&mut self, url: &str) -> Answer {
        let path = url.match_indices('/').nth(2).map(|(start, _)| &url[start..]).unwrap();
        self.browse(self.site.request("GET", path)).await
    }

    fn authorize_url(&self, changes: Value) -> String {
        let request = json!({
            "response_type": "code",
            "client_id": self.client_id,
            "redirect_uri": REDIRECT,
            "state": "a b&c",
            "code_challenge": challenge_of(VERIFIER),
            "code_challenge_method": "S256",
        });
        format!("{PUBLIC}{}/oauth/authorize?{}", self.prefix, encode(&changed(request, &changes)))
    }

    async fn authorize(&mut self, changes: Value) -> Answer {
        self.open(&self.authorize_url(changes)).await
    }

    /// The POST of a button on the consent page.
    fn button(&self, page: &str, answer: &str) -> Draft {
        let (_, rest) = page.split_once(r#"name="request" value=""#).expect(page);
        self.post("consent", &json!({ "request": rest.split('"').next(), "answer": answer }))
    }

    /// Allows the request, signs in at the provider, and returns the URL of the callback.
    async fn allow(&mut self, page: &str) -> String {
        let to_provider = location(&self.browse(self.button(page, "allow")).await);
        self.provider.approve(&to_provider)
    }

    async fn up_to_callback(&mut self, changes: Value) -> String {
        let page = self.authorize(changes).await.text().await;
        self.allow(&page).await
    }

    /// Returns the parameters with which the browser comes back to the client.
    async fn response(&mut self, changes: Value) -> Query {
        let callback = self.up_to_callback(changes).await;
        query(&location(&self.open(&callback).await))
    }

    async fn code(&mut self) -> String {
        self.response(json!({})).await.remove("code").unwrap()
    }

    async fn token(&self, form: Value, changes: Value) -> (u16, Value) {
        let form = changed(json!({ "client_id": self.client_id }), &form);
        json_of(self.post("token", &changed(form, &changes))).await
    }

    async fn redeem(&self, code: &str, changes: Value) -> (u16, Value) {
        let form =
            json!({ "grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER });
        self.token(form, changes).await
    }

    async fn sign_in_with(&mut self, changes: Value) -> Value {
        let response = self.response(changes).await;
        let code = response.get("code").unwrap_or_else(|| panic!("{response:?}"));
        granted(self.redeem(code, json!({})).await)
    }

    async fn sign_in(&mut self) -> Value {
        self.sign_in_with(json!({})).await
    }

    async fn is_let_in(&mut self) -> bool {
        let response = self.response(json!({})).await;
        assert!(
            response.contains_key("code")
                != response.get("error").is_some_and(|it| it == "access_denied")
        );
        response.contains_key("code")
    }

    async fn refresh(&self, tokens: &Value) -> (u16, Value) {
        self.refresh_with(tokens, json!({})).await
    }

    async fn refresh_with(&self, tokens: &Value, changes: Value) -> (u16, Value) {
        let form =
            json!({ "grant_type": "refresh_token", "refresh_token": tokens["refresh_token"] });
        self.token(form, changes).await
    }

    async fn revoke(&self, token: &Value) -> u16 {
        self.post("revoke", &json!({ "client_id": self.client_id, "token": token })).await.status
    }

    fn request_for(&self, tokens: &Value, tool: &str) -> Draft {
        let bearer = format!("Bearer {}", tokens["access_token"].as_str().unwrap());
        let request = self.site.post(&call(tool, json!({}))).path(&format!("{}/mcp", self.prefix));
        request.header("authorization", bearer)
    }

    async fn call(&self, tokens: &Value, tool: &str) -> String {
        self.request_for(tokens, tool).summary().await
    }

    async fn status(&self, tokens: &Value) -> u16 {
        self.request_for(tokens, "whoami").await.status
    }
}

async fn json_of(request: Draft) -> (u16, Value) {
    let mut answer = request.await;
    let text = answer.text().await;
    (answer.status, serde_json::from_str(&text).expect(&text))
}

#[track_caller]
fn granted((status, tokens): (u16, Value)) -> Value {
    assert_eq!(status, 200, "{tokens}");
    tokens
}

fn error((status, body): (u16, Value)) -> String {
    format!("{status} {}", body["error"].as_str().unwrap_or("no error"))
}
