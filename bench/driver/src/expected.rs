//! Decides whether a parsed reply holds the right answer.

use serde_json::Value;

use crate::era::Era;

pub enum Expected {
    /// One text block that reads as this number.
    Number(f64),
    Text(String),
    /// This value as structured content, and again as JSON text.
    Structured(Value),
    /// The wide server's 100 tools, on one page.
    WideCatalog,
    /// A tool error, or the protocol's error for invalid parameters.
    Refusal,
}

type Verdict = Result<(), &'static str>;

const INVALID_PARAMS: i32 = -32602;

impl Expected {
    pub fn check(&self, reply: &Value, era: Era) -> Verdict {
        require(reply["jsonrpc"] == "2.0", "not JSON-RPC 2.0")?;
        match self {
            Self::Number(number) => {
                let text = only_text(success(reply, era)?)?;
                require(text.parse() == Ok(*number), "wrong number")
            }
            Self::Text(text) => require(only_text(success(reply, era)?)? == text, "wrong text"),
            Self::Structured(value) => check_structured(success(reply, era)?, value),
            Self::WideCatalog => check_catalog(success(reply, era)?),
            Self::Refusal => require(
                reply["result"]["isError"] == true || reply["error"]["code"] == INVALID_PARAMS,
                "an invalid argument was not refused",
            ),
        }
    }
}

fn require(holds: bool, fault: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(fault) }
}

fn success(reply: &Value, era: Era) -> Result<&Value, &'static str> {
    require(reply.get("error").is_none(), "protocol error")?;
    let result = reply.get("result").ok_or("no result")?;
    let succeeded = result.get("isError").is_none_or(|flag| flag == false);
    require(succeeded, "tool error")?;
    let fits_era = era == Era::Handshake || result["resultType"] == "complete";
    require(fits_era, "not a complete stateless result")?;
    Ok(result)
}

fn only_text(result: &Value) -> Result<&str, &'static str> {
    match result["content"].as_array().map(Vec::as_slice) {
        Some([block]) if block["type"] == "text" => block["text"].as_str().ok_or("no text"),
        _ => Err("not exactly one text block"),
    }
}

fn check_structured(result: &Value, value: &Value) -> Verdict {
    let structured = &result["structuredContent"];
    require(same_value(structured, value), "wrong structured content")?;
    let mirror = serde_json::from_str(only_text(result)?).map_err(|_| "text is not JSON")?;
    require(same_value(&mirror, value), "wrong JSON text")
}

/// Equality, except that `42` and `42.0` are one number.
fn same_value(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => left.as_f64() == right.as_f64(),
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left
                    .iter()
                    .all(|(key, value)| right.get(key).is_some_and(|it| same_value(value, it)))
        }
        _ => left == right,
    }
}

/// Each wide tool's name, and one argument that its schema must have.
fn wide_tools() -> impl Iterator<Item = (String, &'static str)> {
    let measured =
        [("add_awaited", "a"), ("add_blocking", "a"), ("echo", "text"), ("price_order", "order")];
    let fillers = (0..96).map(|n| (format!("filler_{n:02}"), "a"));
    let measured = measured.map(|(name, argument)| (name.to_owned(), argument));
    measured.into_iter().chain(fillers)
}

fn check_catalog(result: &Value) -> Verdict {
    let tools = result["tools"].as_array().ok_or("no tools")?;
    require(tools.len() == wide_tools().count(), "not 100 tools")?;
    require(result["nextCursor"].is_null(), "more than one page")?;
    wide_tools().try_for_each(|(name, argument)| {
        let tool = tools.iter().find(|tool| tool["name"] == name);
        let tool = tool.ok_or("a tool is missing")?;
        require(tool["description"].is_string(), "a tool has no description")?;
        let schema = &tool["inputSchema"]["properties"][argument];
        require(schema.is_object(), "a tool's schema lacks an argument")
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(expected: &Expected, result: Value) -> Verdict {
        let reply = json!({ "jsonrpc": "2.0", "id": 1, "result": result });
        expected.check(&reply, Era::Handshake)
    }

    fn text(text: &str) -> Value {
        json!({ "content": [{ "type": "text", "text": text }] })
    }

    #[test]
    fn a_number_may_be_spelled_either_way_but_must_be_right() {
        let expected = Expected::Number(42.0);
        assert_eq!(check(&expected, text("42")), Ok(()));
        assert_eq!(check(&expected, text("42.0")), Ok(()));
        for wrong in ["43", "42.5", "420", "", "the sum is 42"] {
            assert_eq!(check(&expected, text(wrong)), Err("wrong number"));
        }
    }

    #[test]
    fn errors_are_refused_even_beside_the_right_value() {
        let expected = Expected::Number(42.0);
        let mut result = text("42");
        let reply = json!({ "jsonrpc": "2.0", "result": result, "error": { "code": -32603 } });
        let verdict = expected.check(&reply, Era::Handshake);
        assert_eq!(verdict, Err("protocol error"));
        result["isError"] = json!(true);
        assert_eq!(check(&expected, result), Err("tool error"));
    }

    #[test]
    fn a_stateless_result_must_be_complete() {
        let expected = Expected::Number(42.0);
        let mut reply = json!({ "jsonrpc": "2.0", "result": text("42") });
        assert!(expected.check(&reply, Era::Stateless).is_err());
        reply["result"]["resultType"] = json!("complete");
        assert_eq!(expected.check(&reply, Era::Stateless), Ok(()));
    }

    #[test]
    fn a_shortened_echo_is_refused() {
        let expected = Expected::Text("one\ntwo".into());
        assert_eq!(check(&expected, text("one\ntwo")), Ok(()));
        assert_eq!(check(&expected, text("one\ntw")), Err("wrong text"));
    }

    #[test]
    fn a_structured_result_must_be_right_in_both_places() {
        let expected = Expected::Structured(json!({ "total": 3.0 }));
        let result = |structured, mirror| {
            let mut result = text(mirror);
            result["structuredContent"] = structured;
            result
        };
        let (right, wrong) = (r#"{"total":3.0}"#, r#"{"total":4}"#);
        assert!(check(&expected, result(json!({ "total": 3 }), right)).is_ok());
        assert!(check(&expected, result(json!({ "total": 3 }), wrong)).is_err());
        assert!(check(&expected, result(json!({ "total": 4 }), right)).is_err());
        assert!(check(&expected, result(json!({}), right)).is_err());
    }

    #[test]
    fn a_catalog_must_hold_every_tool() {
        let describe = |(name, argument): (String, &str)| {
            let schema = json!({ "properties": { argument: {} } });
            json!({ "name": name, "description": "", "inputSchema": schema })
        };
        let mut tools: Vec<_> = wide_tools().map(describe).collect();
        let verdict = |tools: &[Value]| check(&Expected::WideCatalog, json!({ "tools": tools }));
        assert_eq!(verdict(&tools), Ok(()));
        assert_eq!(verdict(&tools[1..]), Err("not 100 tools"));
        tools[0] = tools[1].clone();
        assert_eq!(verdict(&tools), Err("a tool is missing"));
    }

    #[test]
    fn accepting_an_invalid_argument_is_a_fault() {
        assert!(check(&Expected::Refusal, text("42")).is_err());
        assert!(check(&Expected::Refusal, json!({ "isError": true })).is_ok());
    }
}
