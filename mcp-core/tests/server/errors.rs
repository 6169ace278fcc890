//! An author's own error types, and what a remote caller reads of them.

use std::io;

use anyhow::Context as _;
use mcp_core::{Revision::V2025_06_18, ServerBuilder, prelude::*, serde_json::json};

use crate::support::{Peer, outcome};

const HIDDEN: &str = "isError: The server met an internal error.";

#[derive(Debug, thiserror::Error, ShowError)]
enum TrackerError {
    #[error("There is no issue {0}.")]
    #[show]
    NotFound(u32),
    #[error("The title is too long.")]
    #[show(invalid_params)]
    Title { source: io::Error },
    #[error("Pay first.")]
    #[show(code = 402)]
    Unpaid,
    #[error("the database at secret-host failed")]
    Database(#[from] io::Error),
    #[error("the secret index is broken")]
    Index(#[source] Box<Self>),
    #[error(transparent)]
    Search(#[from] SearchError),
    #[error(transparent)]
    Mcp(#[from] Error),
    #[error(transparent)]
    Rpc(#[from] RpcError),
    #[error(transparent)]
    Other(#[from] anyhow::Error),
}

#[derive(Debug, thiserror::Error, ShowError)]
#[error("Use fewer words.")]
#[show]
struct SearchError;

fn tracker_error(name: &str) -> TrackerError {
    match name {
        "not found" => TrackerError::NotFound(7),
        "title" => TrackerError::Title { source: io::Error::other("secret") },
        "unpaid" => TrackerError::Unpaid,
        "index" => TrackerError::Index(Box::new(TrackerError::NotFound(7))),
        "search" => SearchError.into(),
        "message" => Error::new("Try later.").into(),
        "foreign" => Error::from(io::Error::other("secret")).into(),
        "rpc" => RpcError::new(7, "No.").into(),
        "in anyhow" => anyhow::Error::new(SearchError).context("secret").into(),
        _ => io::Error::other("secret").into(),
    }
}

#[tool]
async fn direct(name: &str) -> Result<(), TrackerError> {
    Err(tracker_error(name))
}

#[tool]
fn through_ours(name: &str) -> Result<()> {
    Err(tracker_error(name))?
}

#[tool]
async fn through_anyhow(name: &str) -> anyhow::Result<()> {
    Err(tracker_error(name)).context("secret")
}

#[tool]
async fn through_box(name: &str) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    Err(tracker_error(name))?
}

async fn remote(server: ServerBuilder) -> Peer {
    Peer::start(server.show_errors(false), V2025_06_18).await
}

#[tokio::test]
async fn only_the_marked_variants_are_shown_however_they_are_returned() {
    let server = Server::builder("tracker", "1").tool::<direct>().tool::<through_ours>();
    let mut peer = remote(server.tool::<through_anyhow>().tool::<through_box>()).await;
    for (name, expected) in [
        ("not found", "isError: There is no issue 7."),
        ("title", "-32602: The title is too long."),
        ("unpaid", "402: Pay first."),
        ("search", "isError: Use fewer words."),
        ("message", "isError: Try later."),
        ("rpc", "7: No."),
        ("in anyhow", "isError: Use fewer words."),
        ("database", HIDDEN),
        ("index", HIDDEN),
        ("foreign", HIDDEN),
    ] {
        for tool in ["direct", "through_ours", "through_anyhow", "through_box"] {
            let said = outcome(&peer.call(tool, json!({ "name": name })).await);
            assert_eq!(said.split(" Its log has").next(), Some(expected), "{tool}, {name}");
        }
    }
}

#[test]
fn a_layer_passes_on_a_marked_variant_too() {
    let as_rpc = |name| RpcError::from(Error::from(tracker_error(name)));
    assert_eq!(as_rpc("not found"), RpcError::internal("There is no issue 7."));
    assert!(!as_rpc("database").message.contains("secret"));
}

#[tokio::test]
async fn the_librarys_errors_keep_their_kind_through_anyhow_and_thiserror() {
    #[derive(Debug, thiserror::Error)]
    enum Plain {
        #[error("asking failed")]
        Ask(#[from] Error),
    }
    #[tool]
    async fn ours(ask: &Ask) -> Result<bool> {
        ask.confirm("Sure?").await
    }
    #[tool]
    async fn with_anyhow(ask: &Ask) -> anyhow::Result<bool> {
        Ok(ask.confirm("Sure?").await?)
    }
    #[tool]
    async fn with_thiserror(ask: &Ask) -> Result<bool, Plain> {
        Ok(ask.confirm("Sure?").await?)
    }
    let server = Server::builder("asking", "1").tool::<ours>().tool::<with_anyhow>();
    let mut peer = remote(server.tool::<with_thiserror>()).await;
    let lacks_elicitation = outcome(&peer.call("ours", json!({})).await);
    assert!(lacks_elicitation.contains("elicitation"), "{lacks_elicitation}");
    for tool in ["with_anyhow", "with_thiserror"] {
        assert_eq!(outcome(&peer.call(tool, json!({})).await), lacks_elicitation);
    }
    let boxed: Box<dyn std::error::Error> = Error::new("For `main`.").into();
    assert_eq!(boxed.to_string(), "For `main`.");
}

#[tokio::test]
async fn hooks_run_from_the_innermost_router_outwards_and_only_for_their_items() {
    let note = |mark: &'static str| {
        move |error: Error, _: &Context| match error.downcast_ref() {
            Some(TrackerError::NotFound(id)) => Error::new(format!("{mark} {id}")),
            _ => Error::new(format!("{mark} {error}")),
        }
    };
    let inner = Router::new().tool::<direct>().on_error(note("inner"));
    let outer = Router::new().on_error(note("outer")).merge(inner);
    let server = Server::builder("tracker", "1").merge(outer).tool::<through_ours>();
    let mut peer = remote(server.on_error(note("server"))).await;
    let missing = json!({ "name": "not found" });
    assert_eq!(
        outcome(&peer.call("direct", missing.clone()).await),
        "isError: server outer inner 7"
    );
    assert_eq!(outcome(&peer.call("through_ours", missing).await), "isError: server 7");
}
