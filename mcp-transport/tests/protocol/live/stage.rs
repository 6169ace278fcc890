//! A server on one revision and transport, and a peer that answers its questions.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use mcp_core::{Caller, IntoService, Limits, Revision};
use mcp_transport::{Driver, http::Config};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{
    http::{Way, client::Site},
    support::{Peer, outcome, revisions},
};

#[derive(Debug, Clone, Copy)]
pub struct Stage {
    pub way: Way,
    pub revision: Revision,
}

/// Every revision on every transport. A test that fails has printed where it was.
pub fn stages() -> impl Iterator<Item = Stage> {
    since(Revision::V2024_11_05)
}

pub fn since(first: Revision) -> impl Iterator<Item = Stage> {
    let all = revisions().flat_map(|revision| Way::ALL.map(|way| Stage { way, revision }));
    all.filter(move |stage| stage.revision >= first).inspect(|stage| println!("{stage:?}"))
}

pub fn stateless() -> impl Iterator<Item = Stage> {
    since(Revision::V2026_07_28)
}

impl Stage {
    pub fn is_stateless(self) -> bool {
        self.revision.is_stateless()
    }

    /// A peer that can answer every question, and has the tasks extension.
    pub async fn start(self, server: impl IntoService) -> Peer {
        self.host(server, |_| {}).peer().await
    }

    pub fn host(self, server: impl IntoService, set: impl FnOnce(&mut Limits)) -> Host {
        let (service, mut limits) = (server.into_service().unwrap(), Limits::default());
        set(&mut limits);
        Host {
            stage: self,
            driver: Driver::new(service.clone()).unwrap().limits(limits),
            site: Site::mounted(service, Config::new().limits(limits)),
            stop: watch::channel(false).0,
            name: "peer",
            capabilities: json!({
                "elicitation": { "form": {}, "url": {} },
                "sampling": { "tools": {} },
                "roots": {},
                "extensions": { "io.modelcontextprotocol/tasks": {} },
            }),
        }
    }
}

/// A running server, and what its next peer will be like.
#[derive(Clone)]
pub struct Host {
    pub site: Site,
    stage: Stage,
    driver: Driver,
    stop: watch::Sender<bool>,
    capabilities: Value,
    name: &'static str,
}

impl Host {
    pub fn caller(&self, key: &str) -> Self {
        let driver = self.driver.clone().caller(Caller::new(key));
        Self { driver, site: self.site.with("x-user", key), ..self.clone() }
    }

    pub fn capabilities(&self, capabilities: Value) -> Self {
        Self { capabilities, ..self.clone() }
    }

    pub fn named(&self, name: &'static str) -> Self {
        Self { name, ..self.clone() }
    }

    pub async fn peer(&self) -> Peer {
        let (Stage { way, revision }, stop) = (self.stage, self.stop.clone());
        let stopped = async move { drop(stop.subscribe().wait_for(|stop| *stop).await) };
        let mut peer = match way {
            Way::Memory => Peer::over(revision, |theirs| self.driver.serve(theirs, stopped)),
            Way::Streamable => self.site.peer(revision),
            Way::Sse => self.site.sse_peer(revision),
        };
        peer.capabilities = self.capabilities.clone();
        peer.name = self.name;
        peer.ready().await
    }

    /// Starts the shutdown.
    pub fn stop(&self) {
        self.stop.send_replace(true);
        drop(self.site.stop());
    }
}

/// All that a server sent for one call, over all of its rounds.
#[derive(Debug, Default)]
pub struct Talk {
    pub messages: Vec<Value>,
    /// The questions, each with its `method` and `params`.
    pub rounds: Vec<Vec<Value>>,
}

impl Talk {
    pub fn said(&self) -> String {
        said(self.messages.last().unwrap())
    }

    /// The text of each form or visit, by round.
    pub fn asked(&self) -> Vec<Vec<&str>> {
        let texts = self
            .rounds
            .iter()
            .map(|round| round.iter().map(|asked| text(&asked["params"]["message"])));
        texts.map(Iterator::collect).collect()
    }

    /// The parameters of each notification of `method`.
    pub fn notices(&self, method: &str) -> Vec<&Value> {
        let notices = self.messages.iter().filter(|message| message["method"] == method);
        notices.map(|notice| &notice["params"]).collect()
    }
}

impl Peer {
    /// All that arrives within `time`, which is less than a minute.
    pub async fn within(&self, time: Duration) -> Vec<Value> {
        let mut messages = Vec::new();
        let read = async {
            while let Some(frame) = self.next_text().await {
                messages.push(serde_json::from_str(&frame).unwrap());
            }
        };
        let _closed_or_late = tokio::time::timeout(time, read).await;
        messages
    }

    /// All that arrives within a second.
    pub async fn drain(&self) -> Vec<Value> {
        self.within(seconds(1)).await
    }

    pub async fn respond(&self, request: &Value, result: Value) {
        self.send(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }).to_string())
            .await;
    }

    /// Calls a tool without arguments, and agrees to all that it asks.
    pub async fn agree_to(&mut self, tool: &str) -> Talk {
        self.talk("tools/call", json!({ "name": tool }), agree).await
    }

    /// Makes a request, and answers its questions in the way of the revision.
    pub async fn talk(
        &mut self,
        method: &str,
        mut params: Value,
        mut answer: impl FnMut(&Value) -> Value,
    ) -> Talk {
        let (mut talk, is_stateless) = (Talk::default(), self.revision.is_stateless());
        let is_request =
            |message: &Value| message["method"].is_string() && !message["id"].is_null();
        self.begin(method, params.clone()).await;
        loop {
            let message = self.next().await;
            talk.messages.push(message.clone());
            if is_request(&message) {
                assert!(!is_stateless, "{message}");
                let more = self.within(Duration::from_millis(1)).await;
                talk.messages.extend(more.clone());
                let round: Vec<_> = [message].into_iter().chain(more).filter(is_request).collect();
                for question in &round {
                    self.respond(question, answer(question)).await;
                }
                talk.rounds.push(round);
            } else if message["result"]["resultType"] == "input_required" {
                let round = message["result"]["inputRequests"].as_object().unwrap();
                params["inputResponses"] =
                    round.iter().map(|(key, question)| (key, answer(question))).collect();
                params["requestState"] = message["result"]["requestState"].clone();
                talk.rounds.push(round.values().cloned().collect());
                self.begin(method, params.clone()).await;
            } else if message["method"].is_null() {
                return talk;
            }
        }
    }
}

/// The answer of a willing client.
pub fn agree(question: &Value) -> Value {
    let params = &question["params"];
    match text(&question["method"]) {
        "roots/list" => json!({ "roots": [{ "uri": "file:///home/ada" }] }),
        "sampling/createMessage" => {
            let content = match params.get("tools") {
                Some(_) => json!([{ "type": "tool_use", "id": "1", "name": "clock", "input": {} }]),
                None => json!({ "type": "text", "text": "Paris" }),
            };
            json!({ "role": "assistant", "model": "small", "content": content })
        }
        _ if params["requestedSchema"]["properties"]["name"].is_object() => {
            accept(json!({ "name": "Ada" }))
        }
        _ => json!({ "action": "accept" }),
    }
}

pub fn accept(content: Value) -> Value {
    json!({ "action": "accept", "content": content })
}

/// The [`outcome`] of a tool, a prompt or a resource.
pub fn said(response: &Value) -> String {
    let result = &response["result"];
    let other = result["messages"][0]["content"]["text"]
        .as_str()
        .or(result["contents"][0]["text"].as_str());
    other.map_or_else(|| outcome(response), String::from)
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

/// One member of each item of a list.
pub fn column<'a>(list: &'a Value, member: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| text(&item[member])).collect()
}

pub fn keys(object: &Value) -> Vec<&str> {
    object.as_object().into_iter().flatten().map(|(key, _)| &**key).collect()
}

pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub async fn pass(count: u64) {
    tokio::time::sleep(seconds(count)).await;
}

/// What handlers did, in order.
#[derive(Clone, Default)]
pub struct Events(Arc<Mutex<Vec<&'static str>>>);

impl Events {
    /// Adds an event, and gives the number of its kind.
    pub fn add(&self, event: &'static str) -> usize {
        let mut events = self.0.lock().unwrap();
        events.push(event);
        events.iter().filter(|known| **known == event).count()
    }

    pub fn take(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    /// Adds `gone` when the handler that holds it ends or is dropped.
    pub fn watch(&self) -> impl Drop + use<> {
        struct Watch(Events);

        impl Drop for Watch {
            fn drop(&mut self) {
                self.0.add("gone");
            }
        }
        Watch(self.clone())
    }
}
