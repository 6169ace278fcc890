//! `notes` as an authorization server, with a provider on loopback.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex, mpsc},
};

use rustix::process::Signal;
use url::form_urlencoded;

use super::{issuer::SigningKey, *};
use crate::{
    host::HANG,
    web::{Client, Response, listen, tool},
};

/// A verifier and its challenge.
const PKCE: [&str; 2] = [
    "a-verifier-that-has-at-least-forty-three-characters",
    "_udrTd4IPbLFQ3KXybj6AB-FCgL9eRGxv4PC9Gqn3AE",
];

fn parameters(encoded: &str) -> HashMap<String, String> {
    let query = encoded.rsplit('?').next().unwrap();
    form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

/// A provider whose codes are a nonce and an address, and whose refresh tokens are an address.
struct Provider {
    url: String,
    /// If this is set, the next refresh gets no answer, and its connection is sent here.
    stall: Arc<Mutex<Option<mpsc::Sender<TcpStream>>>>,
}

impl Provider {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let provider = Self { url: url.clone(), stall: Arc::default() };
        let (key, stall) = (SigningKey::new(), provider.stall.clone());
        thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let form = parameters(&body_of(&stream));
                if let Some(stalled) =
                    form.get("refresh_token").and_then(|_| stall.lock().unwrap().take())
                {
                    stalled.send(stream).unwrap();
                    continue;
                }
                let body = match form.get("code").or(form.get("refresh_token")) {
                    Some(grant) => {
                        let (nonce, email) = grant.split_once(':').unwrap_or(("", grant));
                        let claims = json!({ "iss": url, "aud": "notes", "sub": email, "nonce": nonce, "email": email, "email_verified": true });
                        json!({ "access_token": "upstream", "refresh_token": email, "id_token": key.sign(claims) })
                    }
                    None => {
                        json!({ "issuer": url, "authorization_endpoint": url, "token_endpoint": url, "jwks_uri": url, "keys": [key.public()] })
                    }
                };
                write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{body}").unwrap();
            }
        });
        provider
    }

    fn notes(&self, folder: &Path, allowed: &str) -> Command {
        let mut command = notes_in(folder);
        command.args(["--http", "127.0.0.1:0"]).envs([
            ("PUBLIC_URL", "https://notes.example"),
            ("SIGN_IN_ISSUER", &self.url),
            ("SIGN_IN_CLIENT_ID", "notes"),
            ("SIGN_IN_CLIENT_SECRET", "provider-secret"),
            ("SIGN_IN_ALLOW", allowed),
        ]);
        command
    }
}

fn body_of(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let head = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let length = head.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).max();
    std::io::read_to_string(reader.take(length.unwrap_or(0))).unwrap()
}

fn send_form(address: SocketAddr, endpoint: &str, cookie: &str, form: &str) -> Client {
    let mut client = Client::connect(address);
    let headers = ["Content-Type: application/x-www-form-urlencoded", &format!("Cookie: {cookie}")];
    client.send(&format!("POST /oauth/{endpoint}"), &headers, form);
    client
}

fn cookie_of(response: &Response) -> &str {
    response.header("set-cookie").unwrap().split(';').next().unwrap()
}

/// Returns the tokens with the client's id, or `None` if the user is turned away.
fn sign_in(address: SocketAddr, email: &str) -> Option<Value> {
    let ask = |target: &str, headers: &[&str], body: &str| {
        Client::connect(address).ask(target, headers, body)
    };
    let client = ask("POST /oauth/register", &[], r#"{"redirect_uris":["cursor://back"]}"#).json();
    let (id, [verifier, challenge]) = (client["client_id"].as_str().unwrap(), PKCE);
    let request = format!(
        "response_type=code&client_id={id}&code_challenge={challenge}&code_challenge_method=S256"
    );
    let page = ask(&format!("GET /oauth/authorize?{request}"), &[], "");
    let sealed = page.body.split(r#"name="request" value=""#).nth(1).expect(&page.body);
    let form = format!("answer=allow&request={}", sealed.split('"').next().unwrap());
    let allowed = send_form(address, "consent", cookie_of(&page), &form).receive();
    let asked = parameters(allowed.header("location").unwrap());
    let callback =
        format!("GET /oauth/callback?state={}&code={}:{email}", asked["state"], asked["nonce"]);
    let back = ask(&callback, &[&format!("Cookie: {}", cookie_of(&allowed))], "");
    let code = parameters(back.header("location").unwrap()).remove("code")?;
    let form = format!(
        "grant_type=authorization_code&client_id={id}&code={code}&code_verifier={verifier}"
    );
    let mut tokens = send_form(address, "token", "", &form).receive().json();
    tokens["client_id"] = id.into();
    Some(tokens)
}

fn begin_refresh(address: SocketAddr, tokens: &Value) -> Client {
    let [id, token] = ["client_id", "refresh_token"].map(|name| tokens[name].as_str().unwrap());
    send_form(
        address,
        "token",
        "",
        &format!("grant_type=refresh_token&client_id={id}&refresh_token={token}"),
    )
}

fn refresh(address: SocketAddr, tokens: &Value) -> Option<Value> {
    let response = begin_refresh(address, tokens).receive();
    assert!(matches!(response.status, 200 | 400), "{}", response.body);
    let mut new = (response.status == 200).then(|| response.json())?;
    new["client_id"] = tokens["client_id"].clone();
    Some(new)
}

fn use_tool(address: SocketAddr, tokens: &Value, name: &str, arguments: Value) -> Response {
    let bearer = format!("Authorization: Bearer {}", tokens["access_token"].as_str().unwrap());
    Client::connect(address).post(&[&bearer], &tool(name, arguments))
}

#[test]
fn those_who_are_named_sign_in_and_have_their_own_notes() {
    let (provider, folder) = (Provider::start(), folder());
    let (_anyone, address) = listen(&mut provider.notes(&folder, "*"));
    assert!(sign_in(address, "eve@home.example").is_some());
    let mut command = provider.notes(&folder, "@work.example, bob@home.example");
    let (notes, address) = listen(&mut command);
    assert_eq!(sign_in(address, "eve@home.example"), None);
    let [ada, bob] =
        ["ada@work.example", "bob@home.example"].map(|it| sign_in(address, it).unwrap());
    use_tool(address, &ada, "create", json!({ "title": "Plan", "body": "" }));
    assert!(use_tool(address, &ada, "search", json!({})).text().contains("Plan"));
    assert_eq!(use_tool(address, &bob, "search", json!({})).text(), r#"{"notes":[]}"#);

    notes.signal(Signal::TERM);
    let log = notes.stderr.rest().join("\n");
    assert!(
        log.contains("a user has signed in") && log.contains("no rule lets a user in"),
        "{log}"
    );
    let (_notes, address) = listen(&mut command);
    assert!(use_tool(address, &ada, "search", json!({})).text().contains("Plan"));
}

#[test]
fn each_variable_is_needed() {
    let (provider, folder) = (Provider::start(), folder());
    let fails = |command: &mut Command, cause: &str| {
        let output = command.output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && error.contains(cause), "{error}");
    };
    for name in SIGN_IN {
        fails(provider.notes(&folder, "*").env_remove(name), &format!("needs {name} too"));
    }
    fails(&mut provider.notes(&folder, ","), "does not say who may enter");
    fails(&mut provider.notes(&folder, "example.com"), "is not an address");
    fails(&mut provider.notes(&folder, "*,ada@work.example"), "is not an address");
}

#[test]
fn a_kill_during_a_refresh_loses_nothing_and_revives_nothing() {
    let provider = Provider::start();
    let mut command = provider.notes(&folder(), "*");
    let kill = |mut notes: Host| {
        notes.signal(Signal::KILL);
        assert_eq!(notes.exit_code(), None);
    };
    let (notes, address) = listen(&mut command);
    let first = sign_in(address, "ada@work.example").unwrap();
    let (stall, stalled) = mpsc::channel();
    *provider.stall.lock().unwrap() = Some(stall);
    let _unanswered = begin_refresh(address, &first);
    let _at_the_provider = stalled.recv_timeout(HANG).unwrap();
    kill(notes);

    // The token is not spent yet. This refresh waits for the dead process's lease to run out.
    let (notes, address) = listen(&mut command);
    let second = refresh(address, &first).unwrap();
    let mut answered = begin_refresh(address, &second);
    answered.wait_for_bytes();
    kill(notes);

    // The rotation was on disk before the first byte of its answer.
    let third = answered.receive().json();
    let (_notes, address) = listen(&mut command);
    assert_eq!(use_tool(address, &third, "search", json!({})).status, 200);
    assert_eq!(refresh(address, &second), None);
    assert_eq!(use_tool(address, &third, "search", json!({})).status, 401);
}
