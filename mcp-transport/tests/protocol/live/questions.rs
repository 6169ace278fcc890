//! One handler asks, whichever way the client has questions.

use mcp_core::{
    Ability,
    Revision::{self, *},
    ServerBuilder,
    model::{CreateMessageParams, ToolInfo},
    prelude::*,
};
use serde_json::{Value, json};

use super::*;
use crate::http::{Way, client};

#[data]
pub struct Person {
    pub name: String,
}

pub struct Asker(Events);

#[server(name = "asker")]
impl Asker {
    async fn pose(ask: &Ask, kind: &str) -> Result<String> {
        Ok(match kind {
            "confirm" => ask.confirm("Sure?").await?.to_string(),
            "form" => match ask.form::<Person>("Who?").await? {
                Answer::Accepted(person) => person.name,
                Answer::Declined => "Declined".into(),
                Answer::Cancelled => "Cancelled".into(),
            },
            "url" => format!("{:?}", ask.url("Sign in.", "https://example.com/in").await?),
            "sample" => ask.sample("Capital of France?").await?.content.text(),
            "tools" => {
                let clock = ToolInfo::new("clock", json!({ "type": "object" }));
                let answer =
                    ask.sample(CreateMessageParams::from("Time?").with_tools([clock])).await?;
                json!(answer.content)[0]["name"].to_string()
            }
            _ => ask.roots().await?.remove(0).uri,
        })
    }

    #[tool(name = "ask")]
    async fn from_tool(ask: &Ask, kind: String) -> Result<String> {
        Self::pose(ask, &kind).await
    }

    #[prompt(name = "ask")]
    async fn from_prompt(ask: &Ask, kind: String) -> Result<String> {
        Self::pose(ask, &kind).await
    }

    #[resource("ask://{kind}")]
    async fn from_resource(ask: &Ask, kind: String) -> Result<String> {
        Self::pose(ask, &kind).await
    }

    #[tool]
    async fn abilities(ask: &Ask) -> String {
        use Ability::*;
        let all = [Forms, Urls, Sampling, SamplingTools, Roots].into_iter();
        format!("{:?}", all.filter(|ability| ask.can(*ability)).collect::<Vec<_>>())
    }

    #[tool(destructive)]
    async fn delete(
        &self,
        #[arg(rename = "why")] _why: Option<String>,
        ask: &Ask,
        stop: &Cancellation,
        #[arg(default)] id: u64,
    ) -> Result<&'static str> {
        self.0.add("run");
        if !ask.confirm(format!("Delete {id}?")).await? || stop.is_cancelled() {
            return Ok("Kept.");
        }
        self.0.add("deleted");
        Ok("Deleted.")
    }

    #[tool]
    async fn together(ask: &Ask) -> Result<String> {
        let (person, sure) = tokio::join!(ask.form::<Person>("Who?"), ask.confirm("Sure?"));
        let name = person?.accepted().ok_or("Nobody.")?.name;
        Ok(format!("{name} {} {}", sure?, ask.confirm(format!("{name}?")).await?))
    }

    #[tool]
    async fn quote(&self, ask: &Ask) -> Result<usize> {
        let price = ask.memo("price", async { Ok(self.0.add("quoted") * 10) }).await?;
        ask.confirm(format!("Pay {price}?")).await?;
        ask.confirm("Really?").await?;
        Ok(price)
    }

    /// What it asks about changes after the first round.
    #[tool]
    async fn changing(&self, ask: &Ask, is_shown: bool) -> Result<bool> {
        let file = self.0.add("run").min(2);
        match is_shown {
            true => ask.confirm(format!("Delete file {file}?")).await,
            false => ask.confirm("Delete a file?").bind(&file).await,
        }
    }

    #[tool]
    async fn keyed(ask: &Ask, #[arg(default)] is_bound: bool) -> Result<bool> {
        let question = ask.confirm("Sure?").key("sure");
        if is_bound { question.bind("these").await } else { question.await }
    }

    #[tool]
    async fn insist(ask: &Ask) -> Result<u32> {
        let mut refusals = 0;
        while !ask.confirm("Please?").await? {
            refusals += 1;
        }
        Ok(refusals)
    }

    #[tool]
    async fn race(ask: &Ask, is_ready: bool) -> Result<&'static str> {
        tokio::select! {
            biased;
            answer = ask.confirm("First?") => return answer.map(|_| "The question won."),
            () = async { if !is_ready { pass(1).await } } => {}
        }
        ask.confirm("Second?").await.map(|_| "The other branch won.")
    }
}

pub fn asker() -> (ServerBuilder, Events) {
    let events = Events::default();
    (Asker(events.clone()).into_builder(), events)
}

/// Each kind of question, with the revision that brought it, its method, and its outcome.
pub const KINDS: [(&str, Revision, &str, &str); 6] = [
    ("confirm", V2025_06_18, "elicitation/create", "true"),
    ("form", V2025_06_18, "elicitation/create", "Ada"),
    ("url", V2025_11_25, "elicitation/create", "Accepted(())"),
    ("sample", V2024_11_05, "sampling/createMessage", "Paris"),
    ("tools", V2025_11_25, "sampling/createMessage", "\"clock\""),
    ("roots", V2024_11_05, "roots/list", "file:///home/ada"),
];

pub fn of_kind(kind: &str) -> Value {
    json!({ "name": "ask", "arguments": { "kind": kind } })
}

fn with_forms() -> impl Iterator<Item = Stage> {
    since(V2025_06_18)
}

#[tokio::test(start_paused = true)]
async fn tools_prompts_and_resources_ask_each_kind() {
    for stage in stages() {
        let mut peer = stage.start(asker().0).await;
        for (kind, first, asks, expected) in KINDS {
            let address = json!({ "uri": format!("ask://{kind}") });
            for (method, params) in [
                ("tools/call", of_kind(kind)),
                ("prompts/get", of_kind(kind)),
                ("resources/read", address),
            ] {
                let talk = peer.talk(method, params, agree).await;
                if stage.revision < first {
                    assert!(talk.said().contains("This needs a client that can"), "{talk:?}");
                    assert!(talk.rounds.is_empty());
                } else {
                    assert_eq!(talk.said(), expected);
                    assert_eq!(column(&json!(talk.rounds.concat()), "method"), [asks]);
                }
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn declining_and_cancelling_differ_and_neither_is_a_yes() {
    for stage in with_forms() {
        let mut peer = stage.start(asker().0).await;
        for (kind, action, expected) in [
            ("form", "decline", "Declined"),
            ("form", "cancel", "Cancelled"),
            ("confirm", "decline", "false"),
            ("confirm", "cancel", "false"),
            (
                "confirm",
                "yes",
                "-32602: Invalid answer: unknown variant `yes`, expected one of `accept`, `decline`, `cancel`.",
            ),
        ] {
            let talk =
                peer.talk("tools/call", of_kind(kind), |_| json!({ "action": action })).await;
            assert_eq!(talk.said(), expected);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_handler_runs_again_from_the_top_and_acts_once() {
    for stage in with_forms() {
        let (server, events) = asker();
        assert_eq!(stage.start(server).await.agree_to("delete").await.said(), "Deleted.");
        assert_eq!(events.take(), ["run", "run", "deleted"]);
    }
}

#[tokio::test(start_paused = true)]
async fn joined_questions_share_a_round() {
    for stage in with_forms() {
        let talk = stage.start(asker().0).await.agree_to("together").await;
        assert_eq!(talk.asked(), [&["Who?", "Sure?"][..], &["Ada?"]]);
        assert_eq!(talk.said(), "Ada true true");
    }
}

#[tokio::test(start_paused = true)]
async fn a_memo_is_made_once_for_each_call() {
    for stage in with_forms() {
        let mut peer = stage.start(asker().0).await;
        for price in ["10", "20"] {
            let talk = peer.agree_to("quote").await;
            assert_eq!(talk.asked(), [[&*format!("Pay {price}?")], ["Really?"]]);
            assert_eq!(talk.said(), price);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_yes_does_not_count_once_the_text_or_a_bound_value_has_changed() {
    for stage in with_forms() {
        for (is_shown, asked) in
            [(true, [["Delete file 1?"], ["Delete file 2?"]]), (false, [["Delete a file?"]; 2])]
        {
            let mut actions = ["accept", "decline"].into_iter();
            let call = json!({ "name": "changing", "arguments": { "is_shown": is_shown } });
            let mut peer = stage.start(asker().0).await;
            let talk = peer.talk("tools/call", call, |_| json!({ "action": actions.next() })).await;
            assert_eq!(talk.asked(), asked);
            assert_eq!(talk.said(), "false");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_question_can_be_asked_again_up_to_the_limit_of_rounds() {
    for stage in with_forms() {
        let mut peer = stage.host(asker().0, |limits| limits.rounds = 3).peer().await;
        for (last, expected) in [
            ("accept", "2"),
            (
                "decline",
                "isError: The call still had input requests after the limit of 3 rounds (`rounds`).",
            ),
        ] {
            let mut actions = ["decline", "cancel", last].into_iter();
            let call = json!({ "name": "insist" });
            let talk = peer.talk("tools/call", call, |_| json!({ "action": actions.next() })).await;
            assert_eq!((talk.rounds.len(), &*talk.said()), (3, expected));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn under_select_only_a_branch_that_is_ready_beats_a_question() {
    for stage in with_forms() {
        let mut peer = stage.start(asker().0).await;
        for (is_ready, asked, expected) in
            [(false, "First?", "The question won."), (true, "Second?", "The other branch won.")]
        {
            let call = json!({ "name": "race", "arguments": { "is_ready": is_ready } });
            let talk = peer.talk("tools/call", call, agree).await;
            assert_eq!((talk.asked(), &*talk.said()), (vec![vec![asked]], expected));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_that_cannot_be_asked_never_counts_as_a_yes() {
    for stage in stages() {
        let (server, events) = asker();
        let host = stage.host(server, |_| {});
        for capabilities in [json!({}), json!({ "elicitation": { "url": {} } })] {
            let talk = host.capabilities(capabilities).peer().await.agree_to("delete").await;
            if stage.is_stateless() {
                let error = &talk.messages[0]["error"];
                assert_eq!(error["code"], -32021);
                assert_eq!(
                    error["data"]["requiredCapabilities"],
                    json!({ "elicitation": { "form": {} } })
                );
            } else {
                let refusal = "isError: This needs a client that can show the user a form (`elicitation`), and this one cannot.";
                assert_eq!(talk.said(), refusal);
            }
            assert_eq!(events.take(), ["run"]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_post_with_no_way_to_be_asked_is_refused_at_once() {
    let (server, events) = asker();
    let site = client::Site::mounted(server, Default::default());
    let session = site.initialize("2025-11-25", json!({ "elicitation": {} })).await;
    let delete = client::call("delete", json!({}));
    let json_only =
        site.post(&delete).header(client::SESSION, session).header("accept", "application/json");
    for (post, expected) in [
        (site.post(&delete), "200 isError: This needs a client"),
        (json_only, "200 isError: This needs a client"),
        (site.post(&client::stateless(delete)), "400 -32021"),
    ] {
        let summary = post.summary().await;
        assert!(summary.starts_with(expected), "{summary}");
        assert_eq!(events.take(), ["run"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_handler_can_tell_what_the_client_answers() {
    for stage in stages() {
        let host = stage.host(asker().0, |_| {});
        let (all, plain) = match stage.revision {
            V2024_11_05 | V2025_03_26 => ("[Sampling, Roots]", "[Sampling]"),
            V2025_06_18 => ("[Forms, Sampling, Roots]", "[Forms, Sampling]"),
            _ => ("[Forms, Urls, Sampling, SamplingTools, Roots]", "[Forms, Sampling]"),
        };
        assert_eq!(host.peer().await.agree_to("abilities").await.said(), all);
        let mut peer = host.capabilities(json!({ "elicitation": {}, "sampling": {} })).peer().await;
        assert_eq!(peer.agree_to("abilities").await.said(), plain);
    }
}

/// A handshake peer that has been asked whether to delete, with its call's id and the question.
async fn waiting(host: &Host) -> (crate::support::Peer, Value, Value) {
    let mut peer = host.peer().await;
    let id = peer.begin("tools/call", json!({ "name": "delete" })).await;
    let question = peer.next().await;
    (peer, id, question)
}

fn handshakes() -> impl Iterator<Item = Stage> {
    with_forms().filter(|stage| !stage.is_stateless())
}

#[tokio::test(start_paused = true)]
async fn a_question_is_withdrawn_after_the_answer_time_which_no_time_out_shortens() {
    for stage in handshakes() {
        let (server, events) = asker();
        let (peer, _, question) = waiting(&stage.host(server.timeout(seconds(1)), |_| {})).await;
        pass(598).await;
        assert!(peer.drain().await.is_empty());
        let (withdrawal, reply) = (peer.next().await, peer.next().await);
        assert_eq!(withdrawal["method"], "notifications/cancelled");
        assert_eq!(withdrawal["params"]["requestId"], question["id"]);
        assert_eq!(said(&reply), "isError: The client did not answer within 600s (`answer_time`).");
        peer.respond(&question, agree(&question)).await;
        assert!(peer.drain().await.is_empty());
        assert_eq!(events.take(), ["run"]);
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_asked_clients_result_answers_a_question() {
    for stage in handshakes() {
        let (server, events) = asker();
        let host = stage.host(server, |_| {});
        let (peer, _, question) = waiting(&host).await;
        host.peer().await.respond(&question, agree(&question)).await;
        assert!(peer.drain().await.is_empty());
        let error = json!({ "code": -1, "message": "No screen." });
        peer.send(json!({ "jsonrpc": "2.0", "id": question["id"], "error": error }).to_string())
            .await;
        let refusal = "isError: The client refused `elicitation/create`: No screen. (error -1)";
        assert_eq!(said(&peer.next().await), refusal);
        assert_eq!(events.take(), ["run"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_yes_after_a_cancellation_does_nothing() {
    for stage in handshakes() {
        let (server, events) = asker();
        let (peer, id, question) = waiting(&stage.host(server, |_| {})).await;
        peer.notify("notifications/cancelled", json!({ "requestId": id })).await;
        peer.respond(&question, agree(&question)).await;
        assert_eq!(peer.drain().await, [Value::Null; 0]);
        assert_eq!(events.take(), ["run"]);
    }
}

#[tokio::test(start_paused = true)]
async fn answers_count_as_held_bytes() {
    for stage in handshakes() {
        let mut peer = stage.host(asker().0, |limits| limits.held_bytes = 10_000).peer().await;
        let long = json!({ "action": "decline", "padding": "x".repeat(3000) });
        let talk = peer.talk("tools/call", json!({ "name": "insist" }), |_| long.clone()).await;
        // Over HTTP the body of an answer counts too, while it is read.
        assert!(talk.said().contains("`held_bytes`") && talk.rounds.len() <= 4, "{}", talk.said());
    }
}

#[tokio::test(start_paused = true)]
async fn the_end_of_input_and_a_shutdown_end_a_question_at_once() {
    for stage in handshakes() {
        let host = stage.host(asker().0, |_| {});
        let (mut ends, started) = (Vec::new(), tokio::time::Instant::now());
        if stage.way == Way::Memory {
            ends.push(waiting(&host).await.0.finish().await);
        }
        let (peer, ..) = waiting(&host).await;
        host.stop();
        ends.push(vec![peer.next().await, peer.next().await]);
        for end in ends {
            assert_eq!(end[0]["method"], "notifications/cancelled");
            assert_eq!(
                said(&end[1]),
                "isError: The server stopped before the client had answered."
            );
        }
        assert!(started.elapsed() < seconds(1));
    }
}

#[tokio::test]
async fn a_handler_is_callable_with_scripted_answers() {
    let ask = Ask::answering([
        accept(json!({ "name": "Bo" })),
        json!({ "action": "decline" }),
        accept(json!({})),
    ]);
    assert_eq!(Asker::together(&ask).await.unwrap(), "Bo false true");
    let error = Asker::insist(&ask).await.unwrap_err();
    assert_eq!(error.to_string(), "There are more input requests than answers.");
}

#[tokio::test(start_paused = true)]
async fn by_default_a_call_has_ten_rounds() {
    #[tool]
    async fn insist(ask: &Ask, times: u32) -> Result<u32> {
        for time in 0..times {
            ask.confirm(format!("Sure? ({time})")).await?;
        }
        Ok(times)
    }
    let over =
        "isError: The call still had input requests after the limit of 10 rounds (`rounds`).";
    for stage in since(Revision::V2025_11_25) {
        let mut peer = stage.start(Server::builder("test", "1").tool::<insist>()).await;
        for (times, said) in [(10, "10"), (1000, over)] {
            let params = json!({ "name": "insist", "arguments": { "times": times } });
            let talk = peer.talk("tools/call", params, agree).await;
            assert_eq!((&*talk.said(), talk.rounds.len()), (said, 10));
        }
    }
}
