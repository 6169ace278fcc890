//! Connects to a server for one command, and ends the connection however the command ends.

use std::time::Duration;

use anyhow::Result;
use mcp_core::{
    client::{Client, ClientError},
    jsonrpc::RpcError,
    model::LogLevel,
};
use mcp_transport::connect::{Entry, Process};

use super::{doctor::Noise, elicitation};
use crate::{
    Exit,
    cargo::{CargoError, Profile, Project},
    mistake,
    target::{Target, WAYS},
    terminal::{Terminal, line},
};

/// What a login page calls this program.
pub const CLIENT_NAME: &str = "Tenon";

#[derive(clap::Args)]
pub struct Connection {
    /// How long the server may be silent [default: 60, and 15 for doctor]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    pub timeout: Option<u32>,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    project: Project,
    #[arg(skip)]
    pub noise: Noise,
}

impl Connection {
    pub async fn run<T>(
        self,
        terminal: &Terminal,
        work: impl AsyncFnOnce(&Client) -> Result<T>,
    ) -> Result<T> {
        let server = self.server().await?;
        let idle = Duration::from_secs(self.timeout.unwrap_or(60).into());
        let log = terminal.clone();
        let client = Client::builder("tenon", env!("CARGO_PKG_VERSION"))
            .idle_timeout(idle)
            .total_timeout(idle.max(Duration::from_secs(24 * 3600)))
            .retries(0)
            .on_noise(self.noise.collector(&server))
            .on_log(LogLevel::Info, move |message, _| log.log(message));
        let client = elicitation::offer(self.target.pin(client), terminal).connect_lazily(server);
        let outcome = unless_interrupted(work(&client)).await;
        terminal.clear();
        client.close().await;
        outcome
    }

    /// Returns the server that the flags name, or else builds that of the Cargo project.
    async fn server(&self) -> Result<Entry> {
        match self.target.entry(CLIENT_NAME)? {
            Some(_) if self.project.is_named() => {
                Err(mistake("name a Cargo project or another server, but not both"))
            }
            Some(entry) => Ok(entry),
            None => {
                let program = self.project.program(&self.project.manifest(WAYS)?).await?;
                Ok(Entry::Process(Process::new(program.executable(Profile::Debug).await?)))
            }
        }
    }
}

/// Ends `work` on Ctrl-C or SIGTERM. A child has a process group of its own, so only this process
/// gets the signal, and has to end the child.
pub async fn unless_interrupted<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        biased;
        () = interruption() => Err(Exit::Interrupted.into()),
        outcome = work => outcome,
    }
}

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

/// Words an error for the user of this program. The library's own advice is for programmers.
pub fn explain(error: &anyhow::Error) -> String {
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(client_error), _) => line(&explain_client_error(client_error)),
        (_, Some(CargoError(text))) => text.trim_start_matches("error: ").to_owned(),
        _ => format!("{error:#}"),
    }
}

pub fn explain_client_error(error: &ClientError) -> String {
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
                "{refusal}; `tenon` has no model and no roots, and asks questions only on a terminal"
            )
        }
        ClientError::Protocol(refusal) if refusal.code == RpcError::UNSUPPORTED_VERSION => {
            format!("the protocol versions do not match: {refusal}")
        }
        _ => error.to_string(),
    }
}
