//! The export, with and without the tasks extension.

use super::*;
use crate::host::request_from;

fn with_many(count: u64, body: &str) -> Host {
    with_notes((1..=count).map(|id| (format!("Note {id}"), body.to_owned())))
}

fn ids(export: &Value) -> Value {
    column(&export["notes"], "id")
}

#[test]
fn it_is_a_task_for_a_client_with_the_extension() {
    let mut host = with_many(45, "Text");
    let tasks = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
    let line = |id, method, params| request_from(tasks.clone(), id, method, params);
    let started = host.ask(&line(1, "tools/call", json!({ "name": "export" })))["result"].take();
    assert_eq!(started["resultType"], "task");

    let id = &started["taskId"];
    host.send(&line(2, "subscriptions/listen", json!({ "notifications": { "taskIds": [id] } })));
    while host.stdout.json()["params"]["status"] != "completed" {}
    let task = host.ask(&line(3, "tasks/get", json!({ "taskId": id })));
    let export = &task["result"]["result"]["structuredContent"];
    assert_eq!(ids(export), Value::from_iter(1..=45));
    assert_eq!(export, &host.structured("export", json!({})));
}

#[test]
fn it_is_an_ordinary_call_with_progress_for_other_clients() {
    let mut host = with_many(45, "Text");
    host.shake_hands("2025-11-25", json!({}));
    let params = json!({ "name": "export", "_meta": { "progressToken": "p" } });
    for line in [request(1, "tools/call", params.clone()), in_session("tools/call", params)] {
        host.send(&line);
        for done in [20.0, 40.0, 45.0] {
            let progress = host.stdout.json()["params"].take();
            let amounts = ["progress", "total"].map(|key| progress[key].as_f64());
            assert_eq!(amounts, [Some(done), Some(45.0)]);
        }
        let export = host.stdout.json()["result"]["structuredContent"].take();
        assert_eq!(ids(&export), Value::from_iter(1..=45));
        assert_eq!(export["notes"][44], host.structured("read", json!({ "id": 45 })));
    }
}

#[test]
fn a_large_one_comes_in_parts() {
    let mut host = with_many(12, &"🍞".repeat(100_000));
    let first = host.structured("export", json!({}));
    assert_eq!(ids(&first), Value::from_iter(1..=11));
    let second = host.structured("export", json!({ "after": first["next"] }));
    assert_eq!((ids(&second), &second["next"]), (json!([12]), &Value::Null));
}

#[test]
#[ignore = "exports 400 MB"]
fn many_large_ones_as_tasks_or_in_a_batch_take_bounded_memory() {
    let mut host = with_many(40, &"word ".repeat(20_000));
    let tasks = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
    let line = |method, params| request_from(tasks.clone(), 1, method, params);
    for _ in 0..40 {
        let id =
            host.ask(&line("tools/call", json!({ "name": "export" })))["result"]["taskId"].take();
        let get = line("tasks/get", json!({ "taskId": id }));
        let mut statuses = std::iter::repeat_with(|| host.ask(&get)["result"]["status"].take());
        assert_eq!(statuses.find(|status| status != "working").unwrap(), "completed");
    }
    host.shake_hands("2025-03-26", json!({}));
    let batch = vec![message("tools/call", json!({ "name": "export" })); 32];
    let replies = host.ask(&format!("{}\n", Value::from(batch)));
    let exports = replies.as_array().unwrap().iter().filter(|reply| reply.get("result").is_some());
    assert_eq!(exports.count(), 8);
    #[cfg(target_os = "linux")]
    assert!(host.kibibytes("VmHWM") < 400 << 10, "{} KiB", host.kibibytes("VmHWM"));
}
