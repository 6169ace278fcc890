//! A command-line client for any MCP server.
//!
//! ```sh
//! cargo build --features client --example inspect --example calculator
//! cd target/debug/examples
//! ./inspect call add '{"a": 1, "b": 2}' -- ./calculator
//! ./inspect doctor --url http://127.0.0.1:8080/mcp
//! ```

mod doctor;
mod lists;
mod questions;
mod results;
#[path = "../target.rs"]
mod target;
mod terminal;

use std::{collections::HashSet, process, time::Duration};

use clap::{ArgGroup, CommandFactory, Parser, ValueEnum, error::ErrorKind};
use mcp_core::{
    Error, Object, RawJson, Result,
    client::{Call, Client, ClientError},
    jsonrpc::RpcError,
    model::LogLevel,
    serde_json::{self, Value},
};
use mcp_transport::connect::{Entry, Http, Revocation};

use self::{doctor::Noise, lists::List, target::Target, terminal::Terminal};

const ACTIONS: &str = "Actions:
  list [KIND]         Lists what the server offers, or one of: tools, resources, templates, prompts
  call TOOL [JSON]    Calls a tool with an object of arguments
  read URI            Reads a resource
  prompt NAME [JSON]  Gets a prompt with an object of strings
  doctor              Says why the server does not connect, and which schemas break which host
  logout              Revokes and forgets the tokens that `--login` has kept for the server";

/// Lists and uses what an MCP server offers.
#[derive(Parser)]
#[command(
    name = "inspect",
    override_usage = "inspect [OPTIONS] <ACTION>... (--url <URL> | -- <COMMAND>...)",
    after_help = ACTIONS,
    group = ArgGroup::new("server").required(true)
)]
struct Flags {
    /// Print the whole JSON-RPC result
    #[arg(long)]
    json: bool,
    /// How long the server may be silent [default: 60, and 15 for doctor]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// What to do, as listed below
    #[arg(required = true)]
    action: Vec<String>,
    #[command(flatten)]
    target: Target,
}

enum Action {
    List(Option<List>),
    Call(String, RawJson),
    Read(String),
    Prompt(String, RawJson),
    Doctor,
    Logout(Http),
}

impl Action {
    /// Not subcommands of clap's, which would keep `-- COMMAND…` from the flags that all share.
    fn parse(words: &[String], server: &Entry) -> Result<Self, String> {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        Ok(match words[..] {
            ["list"] => Self::List(None),
            ["list", kind] if let Ok(list) = List::from_str(kind, true) => Self::List(Some(list)),
            ["call", tool] => Self::Call(tool.to_owned(), arguments("{}")?),
            ["call", tool, json] => Self::Call(tool.to_owned(), arguments(json)?),
            ["read", uri] => Self::Read(uri.to_owned()),
            ["prompt", name] => Self::Prompt(name.to_owned(), arguments("{}")?),
            ["prompt", name, json] => Self::Prompt(name.to_owned(), arguments(json)?),
            ["doctor"] => Self::Doctor,
            ["logout"] if let Entry::Http(http) = server => Self::Logout(http.clone()),
            ["logout"] => return Err("`logout` needs `--url`".to_owned()),
            _ => return Err(format!("`{}` is not an action\n\n{ACTIONS}", words.join(" "))),
        })
    }
}

/// The text goes to the server as it was typed, so that no number is rounded.
fn arguments(json: &str) -> Result<RawJson, String> {
    let fault = |cause: &dyn std::fmt::Display| {
        format!(r#"the arguments are not a JSON object such as '{{"a": 1}}': {cause}"#)
    };
    let arguments: RawJson = serde_json::from_str(json).map_err(|error| fault(&error))?;
    if arguments.as_str().starts_with('{') {
        Ok(arguments)
    } else {
        Err(fault(&"they have no braces"))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let mut flags = Flags::parse();
    flags.target.login.login |= flags.action == ["logout"];
    let (action, server) = flags
        .target
        .server("Tenon inspect")
        .and_then(|server| Ok((Action::parse(&flags.action, &server)?, server)))
        .unwrap_or_else(|mistake| Flags::command().error(ErrorKind::InvalidValue, mistake).exit());

    let (terminal, noise) = (Terminal::default(), Noise::default());
    let usual = if matches!(action, Action::Doctor) { 15 } else { 60 };
    let idle = Duration::from_secs(flags.timeout.unwrap_or(usual).into());
    let log = terminal.clone();
    let client = Client::builder("inspect", env!("CARGO_PKG_VERSION"))
        .idle_timeout(idle)
        .total_timeout(idle.max(Duration::from_secs(24 * 3600)))
        .retries(0)
        .on_noise(noise.collector(&server))
        .on_log(LogLevel::Info, move |message, _| log.log(message));
    let client = questions::offer(flags.target.pin(client), &terminal).connect_lazily(server);

    // The child has a process group of its own, so only this process gets the signal.
    let (outcome, code) = tokio::select! {
        outcome = act(action, &client, &terminal, &noise, flags.json) => (outcome, 1),
        () = interruption() => (Err(Error::new("interrupted")), 130),
    };
    terminal.clear();
    if let Err(error) = &outcome {
        terminal.note(&format!(
            "error: {}",
            error.downcast_ref().map_or_else(|| error.to_string(), explain)
        ));
    }
    client.close().await;
    // Returning would wait for the thread that reads an answer.
    process::exit(outcome.map_or(code, |()| 0));
}

async fn act(
    action: Action,
    client: &Client,
    terminal: &Terminal,
    noise: &Noise,
    as_json: bool,
) -> Result<()> {
    match action {
        Action::List(list) if as_json => {
            let list = list.unwrap_or(List::Tools);
            terminal::print_json(&RawJson::new(&without_repeats(list, list.whole(client).await?))?)
        }
        Action::List(list) => lists::print_tables(client, list, terminal).await,
        Action::Call(tool, arguments) => {
            show(client.call_tool(&tool, arguments), results::of_tool, terminal, as_json).await
        }
        Action::Read(uri) => {
            show(client.read_resource(&uri), results::of_resource, terminal, as_json).await
        }
        Action::Prompt(name, arguments) => {
            show(client.get_prompt(&name, arguments), results::of_prompt, terminal, as_json).await
        }
        Action::Logout(server) => log_out(&server, terminal).await,
        Action::Doctor => doctor::examine(client, noise, as_json).await,
    }
}

async fn log_out(server: &Http, terminal: &Terminal) -> Result<()> {
    let forgotten = "the login is forgotten, but its tokens are not revoked";
    terminal.note(&match server.log_out_with_report().await? {
        Revocation::NoTokens => "no tokens were kept for this server and client".to_owned(),
        Revocation::Unsupported => format!("{forgotten}: the issuer does not offer that"),
        Revocation::Failed(cause) => format!("{forgotten}: {cause}"),
        _ => return Ok(()),
    });
    Ok(())
}

/// A server whose cursor does not advance sends a page twice.
fn without_repeats(list: List, mut whole: Object) -> Object {
    let [.., member] = list.names();
    if let Some(Value::Array(items)) = whole.get_mut(member) {
        let mut seen = HashSet::new();
        items.retain(|item| seen.insert(item.to_string()));
    }
    whole
}

/// Makes a call under a progress bar, and prints its result, that of a failed tool too.
async fn show<T: 'static>(
    call: Call<T>,
    as_text: fn(&T) -> String,
    terminal: &Terminal,
    as_json: bool,
) -> Result<()> {
    let bar = terminal.clone();
    let call = call.on_progress(move |progress| bar.advance(progress));
    let has_failed = if as_json {
        let json = call.raw().await?;
        terminal.clear();
        terminal::print_json(&json)?;
        json.parse::<Value>().is_ok_and(|result| result["isError"] == true)
    } else {
        let (text, has_failed) = match call.await {
            Ok(result) => (as_text(&result), false),
            Err(ClientError::Tool(result)) => (results::of_tool(&result), true),
            Err(error) => return Err(error.into()),
        };
        terminal.clear();
        terminal::print(&text)?;
        has_failed
    };
    if has_failed { Err(Error::new("the tool failed")) } else { Ok(()) }
}

/// The library's advice is for programmers. This is for the user of this program.
fn explain(error: &ClientError) -> String {
    match error {
        ClientError::Timeout { after, .. } => {
            format!("no answer within {after:?}; `--timeout` allows more")
        }
        ClientError::Unauthorized { .. } => {
            format!(
                "{error}; `--help` lists `--login`, `--header` and the other ways to give credentials"
            )
        }
        ClientError::Protocol(refusal) if refusal.code == RpcError::MISSING_CAPABILITY => {
            format!(
                "{refusal}; `inspect` has no model and no roots, and asks questions only on a terminal"
            )
        }
        ClientError::Protocol(refusal) if refusal.code == RpcError::UNSUPPORTED_VERSION => {
            format!("the protocol versions do not match: {refusal}")
        }
        _ => error.to_string(),
    }
}

/// Ends on Ctrl-C or SIGTERM.
async fn interruption() {
    #[cfg(unix)]
    if let Ok(mut term) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())
    {
        return tokio::select! { _ = term.recv() => (), Ok(()) = tokio::signal::ctrl_c() => () };
    }
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
