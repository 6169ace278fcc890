//! The official schema of one revision, made to refuse the members that it does not name.

use std::{cell::RefCell, collections::HashMap};

use jsonschema::Validator;
use mcp_core::Revision;
use serde_json::{Value, json};

/// Members that hold whatever an author puts there.
const FREE: [&str; 4] = ["_meta", "inputSchema", "outputSchema", "data"];

/// Definitions that stand for any result or any parameters, and those of `_meta`.
fn is_open(definition: &str) -> bool {
    matches!(definition, "Result" | "Request" | "Notification")
        || definition.starts_with("JSONRPC")
        || definition.ends_with("MetaObject")
}

pub struct Schema {
    revision: Revision,
    root: Value,
    /// `definitions` or `$defs`.
    home: &'static str,
    compiled: RefCell<HashMap<String, Validator>>,
}

impl Schema {
    pub fn of(revision: Revision) -> Self {
        Self::read(revision.as_str(), revision)
    }

    /// That of the tasks extension.
    pub fn of_tasks() -> Self {
        Self::read("tasks", Revision::V2026_07_28)
    }

    fn read(folder: &str, revision: Revision) -> Self {
        let mut root = super::read(&super::directory().join(folder).join("schema.json"));
        let home = if root.get("$defs").is_some() { "$defs" } else { "definitions" };
        root[home]["EmptyResult"] = root[home]["Result"].clone();
        for (name, definition) in root[home].as_object_mut().unwrap() {
            // The extension uses this one only as a part of an `allOf`.
            let is_part = folder == "tasks" && name == "NotificationParams";
            if !is_open(name) && !is_part {
                close(definition);
            }
        }
        Self { revision, root, home, compiled: RefCell::default() }
    }

    /// How `value` differs from a definition such as `Tool`. Nothing, if it fits.
    pub fn faults(&self, definition: &str, value: &Value) -> Vec<String> {
        let mut compiled = self.compiled.borrow_mut();
        let validator = compiled.entry(definition.to_owned()).or_insert_with(|| {
            let mut root = self.root.clone();
            root["allOf"] = json!([{ "$ref": format!("#/{}/{definition}", self.home) }]);
            jsonschema::validator_for(&root).unwrap()
        });
        validator.iter_errors(value).map(|at| format!("{}: {at}", at.instance_path())).collect()
    }

    #[track_caller]
    pub fn assert_fits(&self, definition: &str, value: &Value) {
        let faults = self.faults(definition, value);
        assert!(faults.is_empty(), "no {definition} of {}: {faults:#?}\n{value}", self.revision);
    }

    /// Checks a whole response, whose result is a `definition` such as `CallToolResult`.
    #[track_caller]
    pub fn assert_result(&self, definition: &str, response: &Value) {
        self.assert_fits("JSONRPCResponse", response);
        assert_members(response, &["id", "jsonrpc", "result"]);
        self.assert_fits(definition, &response["result"]);
    }

    /// Checks a whole error response.
    #[track_caller]
    pub fn assert_error(&self, response: &Value) {
        let is_old = self.root[self.home].get("JSONRPCError").is_some();
        self.assert_fits(if is_old { "JSONRPCError" } else { "JSONRPCErrorResponse" }, response);
        assert_members(response, &["error", "id", "jsonrpc"]);
        assert_members(&response["error"], &["code", "data", "message"]);
    }

    /// Checks a whole request or notification against a `definition` such as `ElicitRequest`.
    #[track_caller]
    pub fn assert_message(&self, definition: &str, message: &Value) {
        let is_request = definition.ends_with("Request");
        self.assert_fits(
            if is_request { "JSONRPCRequest" } else { "JSONRPCNotification" },
            message,
        );
        // Some revisions define a message without its envelope.
        let named = &self.root[self.home][definition]["properties"];
        let mut message = message.clone();
        message.as_object_mut().unwrap().retain(|member, _| {
            named.get(member).is_some() || !(member == "jsonrpc" || member == "id" && is_request)
        });
        // The early ones name `_meta` only there, too.
        if self.revision < Revision::V2025_11_25
            && let Some(Value::Object(params)) = message.get_mut("params")
        {
            params.remove("_meta");
        }
        self.assert_fits(definition, &message);
    }
}

#[track_caller]
fn assert_members(object: &Value, known: &[&str]) {
    let mut members = object.as_object().unwrap().keys();
    assert!(members.all(|member| known.contains(&member.as_str())), "only {known:?}: {object}");
}

/// Forbids further members wherever some are named. The parts of an `allOf` each name only some.
fn close(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(Value::Object(members)) = schema.get_mut("properties")
        && !members.is_empty()
    {
        let fixed = members.iter_mut().filter(|(name, _)| !FREE.contains(&name.as_str()));
        fixed.for_each(|(_, member)| close(member));
        schema.insert("additionalProperties".to_owned(), false.into());
    }
    for (keyword, inner) in schema {
        match (keyword.as_str(), inner) {
            ("anyOf" | "oneOf", Value::Array(choices)) => choices.iter_mut().for_each(close),
            ("items" | "additionalProperties", inner) => close(inner),
            _ => {}
        }
    }
}

#[test]
#[ignore = "needs the specification in MCP_SPEC_DIR"]
fn refuses_what_a_revision_lacks() {
    use Revision::*;
    let annotated = json!({ "type": "text", "text": "", "annotations": { "lastModified": "" } });
    let tool = json!({ "name": "a", "inputSchema": { "type": "object" }, "icons": [] });
    // Each value, with the last revision that lacks it and the first that has it.
    for (definition, value, before, since) in [
        ("CallToolResult", json!({ "content": [annotated] }), V2025_03_26, V2025_06_18),
        ("ListToolsResult", json!({ "tools": [tool] }), V2025_06_18, V2025_11_25),
        ("EmptyResult", json!({ "resultType": "complete" }), V2025_11_25, V2026_07_28),
    ] {
        assert!(!Schema::of(before).faults(definition, &value).is_empty(), "{value}");
        Schema::of(since).assert_fits(definition, &value);
    }

    let params = json!({ "progressToken": 1, "progress": 1, "message": "Half", "_meta": {} });
    let progress =
        json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params });
    let check = |revision| Schema::of(revision).assert_message("ProgressNotification", &progress);
    assert!(std::panic::catch_unwind(|| check(V2024_11_05)).is_err());
    [V2025_03_26, V2025_06_18, V2025_11_25, V2026_07_28].into_iter().for_each(check);
}
