//! MCP Apps: a tool's interactive view, which a host shows in the conversation.
//!
//! A view is an HTML page. `#[tool(view = "chart.html")]` builds the file into the program, as
//! `include_str!` would. For settings, give a [`View`]:
//!
//! ```
//! use mcp_core::{apps::View, prelude::*};
//!
//! const PAGE: &str = r#"<!doctype html>
//! <button>Roll again</button> <output></output>
//! <script src="tenon:view.js"></script>
//! <script>
//!   const show = (result) => (document.querySelector("output").textContent = result.content[0].text);
//!   const app = tenon.connect({ onResult: show });
//!   document.querySelector("button").onclick = () => app.callTool("roll_again").then(show);
//! </script>"#;
//!
//! /// Rolls a die.
//! #[tool(view = View::new(PAGE).prefers_border(true))]
//! async fn roll() -> u8 { 4 }
//!
//! #[tool(view_only)]
//! async fn roll_again() -> u8 { 2 }
//!
//! Server::builder("dice", "1").tool::<roll>().tool::<roll_again>().build()?;
//! # Ok::<(), Error>(())
//! ```
//!
//! A host without the extension calls the tool as any other, so its result has to be useful alone.
//! `docs/apps.md` describes the script `tenon:view.js`.

pub(crate) mod page;
mod tool;
mod view;

pub use self::view::{Permission, View};
use crate::service::Context;

/// The extension's name among the capabilities.
pub const EXTENSION: &str = "io.modelcontextprotocol/ui";
/// The MIME type of a view.
pub const MIME_TYPE: &str = "text/html;profile=mcp-app";
/// The start of a view's URI.
pub(crate) const SCHEME: &str = "ui://";

/// Returns true if the client has declared that it shows views.
pub fn is_supported(cx: &Context) -> bool {
    let declared = cx.client_capabilities();
    let types = declared.get(&["extensions", EXTENSION, "mimeTypes"]).and_then(|it| it.as_array());
    types.is_some_and(|types| types.iter().any(|it| it == MIME_TYPE))
}
