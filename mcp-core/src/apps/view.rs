//! A view: its page, and what it asks of the host's sandbox.

use std::{fmt, sync::Arc};

use serde_json::{Value, json};

use super::{EXTENSION, MIME_TYPE, page};
use crate::{
    protocol::model::ResourceContents,
    server::{ResourceSpec, Router},
};

/// An HTML page that a host shows for a tool's call. Clones are cheap.
///
/// Its content security policy starts empty: the page can use inline scripts, inline styles and
/// `data:` images, and cannot reach the network. An origin is written as `https://api.example.com`
/// or `https://*.example.com`.
#[derive(Clone)]
#[must_use]
pub struct View {
    html: Arc<str>,
    /// The resource's `_meta.ui`.
    settings: Value,
}

/// A feature of the browser that a view can ask for. The host may refuse it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Permission {
    /// Using the camera.
    Camera,
    /// Using the microphone.
    Microphone,
    /// Reading the device's location.
    Geolocation,
    /// Writing to the clipboard.
    ClipboardWrite,
}

impl View {
    /// Creates a view of this page. Tenon's script takes the place of
    /// `<script src="tenon:view.js"></script>`, if the page has that element.
    pub fn new(html: impl AsRef<str>) -> Self {
        let csp = json!({
            "connectDomains": [], "resourceDomains": [], "frameDomains": [], "baseUriDomains": [],
        });
        Self { html: page::with_script(html.as_ref()).into(), settings: json!({ "csp": csp }) }
    }

    /// Lets the page send requests to `origin`, with `fetch` or a WebSocket.
    pub fn connect_domain(self, origin: impl Into<String>) -> Self {
        self.allow("connectDomains", origin.into())
    }

    /// Lets the page load scripts, styles, images, fonts and media from `origin`.
    pub fn resource_domain(self, origin: impl Into<String>) -> Self {
        self.allow("resourceDomains", origin.into())
    }

    /// Lets the page embed frames from `origin`.
    pub fn frame_domain(self, origin: impl Into<String>) -> Self {
        self.allow("frameDomains", origin.into())
    }

    /// Lets the page name `origin` in a `<base>` element.
    pub fn base_uri_domain(self, origin: impl Into<String>) -> Self {
        self.allow("baseUriDomains", origin.into())
    }

    fn allow(mut self, list: &str, origin: String) -> Self {
        if let Some(origins) = self.settings["csp"][list].as_array_mut() {
            origins.push(origin.into());
        }
        self
    }

    /// Asks the host for a feature of the browser.
    pub fn permission(mut self, permission: Permission) -> Self {
        let name = match permission {
            Permission::Camera => "camera",
            Permission::Microphone => "microphone",
            Permission::Geolocation => "geolocation",
            Permission::ClipboardWrite => "clipboardWrite",
        };
        self.settings["permissions"][name] = json!({});
        self
    }

    /// Asks for a stable origin for the page. Each host has its own rules for `domain`.
    pub fn domain(mut self, domain: impl Into<String>) -> Self {
        self.settings["domain"] = domain.into().into();
        self
    }

    /// Says whether the host should draw a border and a background. By default the host chooses.
    pub fn prefers_border(mut self, has_border: bool) -> Self {
        self.settings["prefersBorder"] = has_border.into();
        self
    }

    /// Returns a router that serves the view at `uri`, for tools that name it with
    /// [`view_uri`](crate::ToolSpec::view_uri).
    pub fn at(self, uri: &str) -> Router {
        let Self { html, settings } = self;
        let name = uri.strip_prefix(super::SCHEME).unwrap_or(uri);
        // Some hosts read the settings from the list, and others from the contents.
        let spec = ResourceSpec::new(uri, name).mime_type(MIME_TYPE).meta("ui", settings.clone());
        extension().with_resource(spec.handle(move |_, _| {
            let contents = ResourceContents::new("").with_text(&*html);
            std::future::ready(Ok(contents.with_meta("ui", settings.clone())))
        }))
    }

    /// Makes the page's calls go to tools whose names have got `prefix`.
    pub(super) fn with_prefix(&self, prefix: &str) -> Self {
        let names = page::Names { tool_prefix: prefix, ..page::Names::default() };
        let html = match prefix {
            "" => self.html.clone(),
            _ => page::with_names(&self.html, &names).into(),
        };
        Self { html, settings: self.settings.clone() }
    }
}

/// Returns a router that only declares the extension.
pub(super) fn extension() -> Router {
    Router::new().extension(EXTENSION, json!({}))
}

impl fmt::Debug for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").field("settings", &self.settings).finish_non_exhaustive()
    }
}
