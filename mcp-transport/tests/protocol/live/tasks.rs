//! The tasks extension, on one server.

use mcp_core::{ServerBuilder, jsonrpc::RpcError, prelude::*};
use serde_json::{Value, json};

use super::{questions::Person, reports::watched, *};
use crate::{fixtures::builder, http::Way, support::Peer};

struct Jobs(Events);

#[server]
impl Jobs {
    /// Takes a step every ten seconds.
    #[tool(task, drop_on_cancel)]
    async fn work(&self, progress: &Progress, log: &Log, steps: u64) -> &'static str {
        let _watch = self.0.watch();
        for step in 1..=steps {
            progress.report_with(step, steps, "Working");
            pass(10).await;
            log.error("A step");
        }
        "Done."
    }

    #[tool(task)]
    async fn end(how: String) -> Result<()> {
        assert_ne!(how, "panic");
        Err(if how == "rpc" { RpcError::new(7, "Refused.").into() } else { Error::new("Failed.") })
    }

    #[tool(task)]
    async fn interview(&self, ask: &Ask) -> Result<String> {
        self.0.add("run");
        let (person, mut sure) = tokio::try_join!(
            ask.form::<Person>("Who?").key("who"),
            ask.confirm("Sure?").key("sure")
        )?;
        while !sure {
            sure = ask.confirm("Sure?").key("sure").await?;
        }
        Ok(person.accepted().ok_or("Nobody.")?.name)
    }

    #[tool(task)]
    async fn impatient(ask: &Ask) -> bool {
        let is_answered = tokio::time::timeout(seconds(5), ask.confirm("Sure?")).await.is_ok();
        pass(5).await;
        is_answered
    }

    #[tool]
    async fn manual(&self, ask: &Ask, task: &Task) -> Result<&'static str> {
        self.0.add("run");
        if !ask.confirm("Start?").await? {
            return Ok("Not started.");
        }
        task.start().await;
        self.0.add("started");
        ask.confirm("Finish?").await.map(|_| "Finished.")
    }

    #[tool(task(required))]
    fn required(progress: &Progress) -> &'static str {
        progress.step("Blocking");
        "Done."
    }

    #[tool(task, destructive, timeout = seconds(30))]
    async fn careful(&self, stop: &Cancellation) {
        stop.cancelled().await;
        pass(1).await;
        self.0.add("cleaned up");
    }
}

pub fn jobs() -> (ServerBuilder, Events) {
    let events = Events::default();
    (Jobs(events.clone()).into_builder(), events)
}

impl Peer {
    /// Calls a tool that becomes a task, and gives that task's id.
    pub async fn task(&mut self, name: &str, arguments: Value) -> Value {
        let mut response = self.call(name, arguments).await;
        assert_eq!(response["result"]["resultType"], "task", "{response}");
        response["result"]["taskId"].take()
    }

    pub async fn work(&mut self, steps: u64) -> Value {
        self.task("work", json!({ "steps": steps })).await
    }

    /// The response to `tasks/get`, a second from now.
    pub async fn look(&mut self, id: &Value) -> Value {
        pass(1).await;
        self.request("tasks/get", json!({ "taskId": id })).await
    }

    pub async fn status(&mut self, id: &Value) -> String {
        let response = self.look(id).await;
        response.get("result").map_or_else(|| said(&response), status)
    }

    pub async fn update(&mut self, id: &Value, answers: Value) -> Value {
        self.request("tasks/update", json!({ "taskId": id, "inputResponses": answers })).await
    }

    pub async fn cancel(&mut self, id: &Value) -> Value {
        self.request("tasks/cancel", json!({ "taskId": id })).await
    }

    /// The status in each `notifications/tasks` of the next `time` seconds.
    pub async fn statuses(&self, time: u64) -> Vec<String> {
        self.within(seconds(time)).await.iter().map(|notice| status(&notice["params"])).collect()
    }
}

/// A task in one line: its status, and its outcome, its questions' keys or its message.
fn status(task: &Value) -> String {
    let detail = match text(&task["status"]) {
        "completed" | "failed" => said(task),
        "input_required" => keys(&task["inputRequests"]).join(" "),
        _ => task["statusMessage"].as_str().unwrap_or_default().to_owned(),
    };
    format!("{} {detail}", text(&task["status"])).trim_end().to_owned()
}

pub fn unknown(id: &Value) -> String {
    format!("-32602: There is no task `{}`. It may have expired.", text(id))
}

pub fn both_answers() -> Value {
    json!({ "who": accept(json!({ "name": "Ada" })), "sure": { "action": "accept" } })
}

#[tokio::test(start_paused = true)]
async fn a_task_outlasts_its_request_its_connection_and_the_servers_time_out() {
    for stage in stateless() {
        let host = stage.host(jobs().0.timeout(seconds(1)), |_| {});
        let mut peer = host.peer().await;
        assert!(
            peer.introduce().await["capabilities"]["extensions"]["io.modelcontextprotocol/tasks"]
                .is_object()
        );
        let created =
            peer.result("tools/call", watched("work", json!({ "steps": 10 }), stage)).await;
        let id = &created["taskId"];
        assert_eq!((&created["status"], &created["ttlMs"]), (&json!("working"), &json!(3_600_000)));
        assert_eq!(peer.status(id).await, "working Working (1 of 10)");
        // Progress and log messages have no request to go with.
        assert!(peer.within(seconds(10)).await.is_empty());
        peer.finish().await;

        let mut peer = host.peer().await;
        assert_eq!(peer.status(id).await, "working Working (2 of 10)");
        pass(100).await;
        assert_eq!(peer.status(id).await, "completed Done.");
        let task = &peer.look(id).await["result"];
        assert_eq!(task["createdAt"], created["createdAt"]);
        assert!(text(&task["lastUpdatedAt"]) > text(&created["lastUpdatedAt"]));
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_protocol_error_fails_a_task() {
    for stage in stateless() {
        let mut peer = stage.start(jobs().0).await;
        for (how, expected) in [
            ("tool", "completed isError: Failed."),
            ("rpc", "failed 7: Refused."),
            ("panic", "failed -32603: Internal error"),
        ] {
            let id = peer.task("end", json!({ "how": how })).await;
            assert_eq!(peer.status(&id).await, expected);
        }
        assert!(said(&peer.call("end", json!({})).await).starts_with("isError: Invalid arguments"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_without_the_extension_gets_an_ordinary_call_unless_a_task_is_required() {
    for stage in stages() {
        // A handshake client does not have it, whatever it declares.
        let mut host = stage.host(jobs().0, |_| {});
        if stage.is_stateless() {
            let mut peer = host.peer().await;
            let id = peer.task("required", json!({})).await;
            assert_eq!(peer.status(&id).await, "completed Done.");
            host = host.capabilities(json!({ "elicitation": {} }));
        }
        let mut peer = host.peer().await;
        let talk =
            peer.talk("tools/call", watched("work", json!({ "steps": 2 }), stage), agree).await;
        assert_eq!((&*talk.said(), talk.notices("notifications/progress").len()), ("Done.", 2));
        if stage.revision >= mcp_core::Revision::V2025_06_18 {
            assert_eq!(peer.agree_to("manual").await.asked(), [["Start?"], ["Finish?"]]);
        }

        let error = &peer.call("required", json!({})).await["error"];
        let needed = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
        assert_eq!(
            (&error["code"], &error["data"]["requiredCapabilities"]),
            (&json!(-32021), &needed)
        );
        let id = json!("0".repeat(32));
        for response in
            [peer.look(&id).await, peer.update(&id, json!({})).await, peer.cancel(&id).await]
        {
            assert_eq!(
                response["error"]["code"],
                if stage.is_stateless() { -32021 } else { -32601 }
            );
        }
        if stage.is_stateless() {
            let listen = json!({ "notifications": { "taskIds": [id] } });
            assert_eq!(peer.request("subscriptions/listen", listen).await["error"]["code"], -32021);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_tasks_questions_wait_take_answers_in_parts_and_never_reuse_a_key() {
    for stage in stateless() {
        let (server, events) = jobs();
        let mut peer = stage.start(server).await;
        let id = peer.task("interview", json!({})).await;
        pass(1000).await;
        let (yes, no) = (json!({ "action": "accept" }), json!({ "action": "decline" }));
        for (answers, is_taken, expected) in [
            (json!({ "unknown": 1, "sure_2": yes }), true, "input_required sure who"),
            (json!({ "sure": no, "who": accept(json!({})) }), false, "input_required sure who"),
            (json!({ "sure": no }), true, "input_required who"),
            (
                json!({ "sure": yes, "who": accept(json!({ "name": "Bo" })) }),
                true,
                "input_required sure_2",
            ),
            (json!({ "sure": yes, "sure_2": no }), true, "input_required sure_3"),
            (json!({ "sure_3": yes }), true, "completed Bo"),
            (json!({ "sure_3": no }), true, "completed Bo"),
        ] {
            let response = peer.update(&id, answers).await;
            assert_eq!(
                response["error"]["code"],
                if is_taken { Value::Null } else { json!(-32602) }
            );
            assert_eq!(peer.status(&id).await, expected);
        }
        assert_eq!(events.take(), ["run"]);
    }
}

#[tokio::test(start_paused = true)]
async fn in_a_task_a_timer_can_beat_a_question_which_is_then_withdrawn() {
    for stage in stateless() {
        let mut peer = stage.start(jobs().0).await;
        let id = peer.task("impatient", json!({})).await;
        for expected in ["input_required question", "working", "completed false"] {
            assert_eq!(peer.status(&id).await, expected);
            pass(4).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn questions_before_a_manual_start_are_rounds_and_later_ones_wait() {
    for stage in stateless() {
        let (server, events) = jobs();
        let mut peer = stage.start(server).await;
        let talk = peer.agree_to("manual").await;
        assert_eq!(talk.asked(), [["Start?"]]);
        let id = &talk.messages[1]["result"]["taskId"];
        assert_eq!(peer.status(id).await, "input_required question_2");
        peer.update(id, json!({ "question_2": { "action": "accept" } })).await;
        assert_eq!(peer.status(id).await, "completed Finished.");
        assert_eq!(events.take(), ["run", "run", "started"]);

        let declined = peer
            .talk("tools/call", json!({ "name": "manual" }), |_| json!({ "action": "decline" }))
            .await;
        assert_eq!(declined.said(), "Not started.");
    }
}

#[test]
fn only_a_tool_can_become_a_task() {
    #[prompt]
    async fn slow(task: &Task) -> &'static str {
        task.start().await;
        "Hello."
    }

    let refusal = builder().prompt::<slow>().build().unwrap_err();
    assert_eq!(refusal.to_string(), "prompt `slow`: only a tool can become a `Task`");
}

#[tokio::test(start_paused = true)]
async fn cancelling_drops_or_tells_the_handler_and_leaves_an_ended_task_alone() {
    for stage in stateless() {
        let (server, events) = jobs();
        let mut peer = stage.start(server).await;
        for (name, expected, happened) in [
            ("work", "cancelled", &["gone"][..]),
            ("careful", "cancelled", &["cleaned up"]),
            ("interview", "cancelled", &["run"]),
            ("required", "completed Done.", &[]),
        ] {
            let id = peer.task(name, json!({ "steps": (name == "work").then_some(100) })).await;
            pass(1).await;
            for _twice in 0..2 {
                assert_eq!(peer.cancel(&id).await["result"]["resultType"], "complete");
                assert_eq!(peer.status(&id).await, expected);
            }
            assert!(peer.look(&id).await["result"]["inputRequests"].is_null());
            assert_eq!(events.take(), happened);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_has_a_time_to_run_and_its_result_a_time_to_be_fetched() {
    for stage in stateless() {
        let (server, events) = jobs();
        let mut peer = stage.host(server, |limits| limits.task_time = seconds(95)).peer().await;
        let (short, long) = (peer.work(5).await, peer.work(100).await);
        let timed = peer.task("careful", json!({})).await;
        pass(100).await;
        assert_eq!(events.take(), ["cleaned up", "gone", "gone"]);
        assert!(
            peer.status(&timed)
                .await
                .starts_with("completed isError: The call took longer than its time-out of 30s.")
        );
        let late = "failed -32603: The task took longer than the limit of 95s (`task_time`).";
        assert_eq!(peer.status(&long).await, late);
        pass(40).await;
        let ttl = peer.look(&short).await["result"]["ttlMs"].as_u64().unwrap();
        assert_eq!((ttl + 500) / 1000, 50 + 95);
        pass(2).await;
        assert_eq!(peer.status(&short).await, unknown(&short));
    }
}

#[tokio::test(start_paused = true)]
async fn tasks_are_bounded_until_they_expire_and_take_no_calls_place() {
    for stage in stateless() {
        let (server, events) = jobs();
        let set = |limits: &mut mcp_core::Limits| {
            (limits.tasks, limits.calls, limits.task_time) = (2, 1, seconds(60))
        };
        let mut peer = stage.host(server, set).peer().await;
        peer.work(1).await;
        peer.work(5).await;
        pass(65).await;
        let refusal = said(&peer.call("work", json!({ "steps": 1 })).await);
        assert!(
            refusal.starts_with("-31000: The limit of 2 unexpired tasks is reached (`tasks`)."),
            "{refusal}"
        );
        assert_eq!(events.take(), ["gone", "gone"]);
        pass(10).await;
        peer.work(1).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_does_not_exist_for_another_caller() {
    for stage in stateless() {
        let host = stage.host(jobs().0, |_| {});
        let mut ada = host.caller("ada").peer().await;
        let id = ada.task("interview", json!({})).await;
        let others = [host.caller("bo").peer().await, host.peer().await];
        for mut other in others {
            for response in [
                other.look(&id).await,
                other.update(&id, both_answers()).await,
                other.cancel(&id).await,
            ] {
                assert_eq!(said(&response), unknown(&id));
            }
            assert_eq!(
                other.listen_for(json!({ "taskIds": [id] })).await.1,
                json!({ "taskIds": [] })
            );
            assert!(other.drain().await.is_empty());
        }
        assert_eq!(ada.status(&id).await, "input_required sure who");
        for odd in [json!("x"), json!("f".repeat(32))] {
            assert_eq!(ada.status(&odd).await, unknown(&odd));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_listener_is_told_each_status_once() {
    for stage in stateless() {
        let mut peer = stage.start(jobs().0).await;
        let (ended, id) = (peer.work(0).await, peer.work(2).await);
        pass(1).await;
        let filter = json!({ "taskIds": [id, "0".repeat(32)] });
        assert_eq!(peer.listen_for(filter).await.1, json!({ "taskIds": [id] }));
        assert_eq!(
            peer.statuses(50).await,
            ["working Working (1 of 2)", "working Working (2 of 2)", "completed Done."]
        );
        peer.listen_for(json!({ "taskIds": [ended] })).await;
        assert_eq!(peer.statuses(50).await, ["completed Done."]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_gives_tasks_the_grace_and_records_those_that_it_stops() {
    let stopped = "failed -32603: The server stopped before the task had ended. It may have done a part of its work.";
    for stage in stateless() {
        let server = jobs().0.build().unwrap();
        let host = stage.host(server.clone(), |limits| limits.grace = seconds(20));
        let mut peer = host.peer().await;
        let ids = [peer.work(1).await, peer.work(3).await, peer.task("interview", json!({})).await];
        host.stop();
        pass(40).await;
        // The end of a mere connection is not that of its tasks.
        let expected = match stage.way {
            Way::Memory => ["completed Done.", "completed Done.", "input_required sure who"],
            _ => ["completed Done.", stopped, stopped],
        };
        let mut peer = stage.start(server).await;
        for (id, expected) in ids.iter().zip(expected) {
            assert_eq!(peer.status(id).await, expected);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn by_default_a_task_has_an_hour() {
    let late = "failed -32603: The task took longer than the limit of 3600s (`task_time`).";
    for stage in stateless() {
        let mut peer = stage.start(jobs().0).await;
        let (short, long) = (peer.work(359).await, peer.work(3600).await);
        pass(3600).await;
        assert_eq!(
            [peer.status(&short).await, peer.status(&long).await],
            ["completed Done.", late]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_result_that_could_not_be_read_again_fails_its_task() {
    #[tool(task)]
    async fn odd() -> Json<std::collections::BTreeMap<&'static str, u8>> {
        Json([("$serde_json::private::RawValue", 1)].into())
    }
    for stage in stateless() {
        let mut peer = stage.start(builder().tool::<odd>()).await;
        let id = peer.task("odd", json!({})).await;
        let status = peer.status(&id).await;
        assert!(
            status.starts_with("failed -32603: The task's result cannot be stored"),
            "{status}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_task_has_the_error_code_of_its_revision() {
    #[tool(task)]
    async fn lost() -> Result<()> {
        Err(RpcError::resource_not_found("note://1").into())
    }
    for stage in stateless() {
        let mut peer = stage.start(builder().tool::<lost>()).await;
        let id = peer.task("lost", json!({})).await;
        assert_eq!(peer.status(&id).await, "failed -32602: Resource not found: `note://1`.");
    }
}
