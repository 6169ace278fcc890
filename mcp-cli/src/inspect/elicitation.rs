//! A server's form and URL elicitations, put to the user at the terminal.

use std::{
    io::{self, IsTerminal},
    sync::{Arc, Mutex},
};

use mcp_core::{
    Object,
    client::ClientBuilder,
    jsonrpc::RpcError,
    model::{ElicitParams, ElicitResult},
    serde_json::{self, Value, json},
};

use crate::terminal::{Terminal, line};

/// Gives `None` if the input ends, which cancels the question.
type Dialogue = fn(&Terminal, &ElicitParams) -> Option<ElicitResult>;

/// Without a terminal nobody can answer, so the server is not offered any questions.
pub fn offer(client: ClientBuilder, terminal: &Terminal) -> ClientBuilder {
    if !io::stdin().is_terminal() {
        return client;
    }
    // The lock keeps questions that come together apart.
    let terminal = Arc::new(Mutex::new(terminal.clone()));
    let callback = |dialogue: Dialogue| {
        let terminal = terminal.clone();
        move |question, _| {
            let terminal = terminal.clone();
            let asking =
                tokio::task::spawn_blocking(move || dialogue(&*terminal.lock().ok()?, &question));
            async {
                let answer = asking.await.map_err(|error| RpcError::internal(error.to_string()))?;
                Ok(answer.unwrap_or_else(ElicitResult::cancel))
            }
        }
    };
    client.on_form(callback(form)).on_url(callback(page))
}

fn agrees(terminal: &Terminal, question: &str) -> Option<bool> {
    Some(yes_or_no(&terminal.ask(&format!("{question} [y/N]"))?) == Some(true))
}

fn yes_or_no(text: &str) -> Option<bool> {
    match &*text.trim().to_lowercase() {
        "y" | "yes" | "true" => Some(true),
        "n" | "no" | "false" => Some(false),
        _ => None,
    }
}

fn page(terminal: &Terminal, question: &ElicitParams) -> Option<ElicitResult> {
    let url = line(question.url.as_deref().unwrap_or_default());
    let text =
        format!("The server asks: {}\n  {url}\nHave you opened this page?", question.message);
    Some(if agrees(terminal, &text)? {
        ElicitResult::accept(Value::Null)
    } else {
        ElicitResult::decline()
    })
}

fn form(terminal: &Terminal, question: &ElicitParams) -> Option<ElicitResult> {
    let schema = question.requested_schema.clone().unwrap_or_default();
    let mut fields = schema["properties"].as_object().cloned().unwrap_or_default();
    // A confirmation has one box, which is ticked already. To ask for it would ask twice.
    if fields.len() == 1 && schema["properties"]["confirm"]["default"] == true {
        fields.clear();
    }
    let offer = if fields.is_empty() { "Agree?" } else { "Answer?" };
    if !agrees(terminal, &format!("The server asks: {}\n{offer}", question.message))? {
        return Some(ElicitResult::decline());
    }
    let mut answers = Object::new();
    for (name, field) in fields {
        let is_required =
            schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
        loop {
            let text = terminal.ask(&line(&prompt(&name, &field)))?;
            match read(&text, &field) {
                // The client fills in the default.
                _ if text.is_empty() && (!is_required || field.get("default").is_some()) => {}
                Some(value) if !text.is_empty() => drop(answers.insert(name, value)),
                _ => {
                    terminal.note(&format!("  This needs {}.", expected(&field)));
                    continue;
                }
            }
            break;
        }
    }
    Some(ElicitResult::accept(answers.into()))
}

fn prompt(name: &str, field: &Value) -> String {
    let title = field["title"].as_str().unwrap_or(name);
    let about = field["description"].as_str().map(|text| format!(" - {text}")).unwrap_or_default();
    let default = field.get("default").map(|value| format!(" [{value}]")).unwrap_or_default();
    format!("  {title}{about} ({}){default}:", expected(field))
}

/// The values that a field is limited to, each with its title.
fn choices(field: &Value) -> Vec<(&str, Option<&str>)> {
    let listed = |keyword: &str| field[keyword].as_array().into_iter().flatten();
    let plain =
        listed("enum").enumerate().map(|(index, value)| (value, &field["enumNames"][index]));
    let titled = listed("oneOf").chain(listed("anyOf")).map(|one| (&one["const"], &one["title"]));
    plain
        .chain(titled)
        .filter_map(|(value, title)| Some((value.as_str()?, title.as_str())))
        .collect()
}

fn expected(field: &Value) -> String {
    let names = |field| {
        let name = |(value, title): (&str, Option<&str>)| {
            title.map_or(value.to_owned(), |title| format!("{value} = {title}"))
        };
        choices(field).into_iter().map(name).collect::<Vec<_>>().join(", ")
    };
    let bound = |keyword, word| {
        field.get(keyword).map(|bound| format!(" {word} {bound}")).unwrap_or_default()
    };
    let range = bound("minimum", "from") + &bound("maximum", "up to");
    match field["type"].as_str() {
        Some("boolean") => "y or n".to_owned(),
        Some("integer") => format!("a whole number{range}"),
        Some("number") => format!("a number{range}"),
        Some("array") => format!("any of {}, with commas", names(&field["items"])),
        _ if choices(field).is_empty() => field["format"].as_str().unwrap_or("text").to_owned(),
        _ => format!("one of {}", names(field)),
    }
}

/// `None` if `text` is not what the field expects.
fn read(text: &str, field: &Value) -> Option<Value> {
    let in_range = |value: &Value| {
        let (least, most) = (field["minimum"].as_f64(), field["maximum"].as_f64());
        let range = least.unwrap_or(f64::MIN)..=most.unwrap_or(f64::MAX);
        value.as_f64().is_some_and(|number| range.contains(&number))
    };
    match (field["type"].as_str(), choices(field)) {
        (Some("boolean"), _) => yes_or_no(text).map(Value::Bool),
        (Some("integer"), _) => text.trim().parse::<i64>().ok().map(Value::from).filter(in_range),
        (Some("number"), _) => serde_json::from_str(text).ok().filter(in_range),
        (Some("array"), _) => {
            text.split(',').map(|item| read(item.trim(), &field["items"])).collect()
        }
        (_, choices) if choices.is_empty() => Some(text.into()),
        (_, choices) => {
            choices.iter().find(|(value, _)| *value == text.trim()).map(|(value, _)| json!(value))
        }
    }
}
