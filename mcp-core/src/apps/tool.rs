//! Binds a tool to its view.

use serde_json::{Value, json};

use super::{MIME_TYPE, SCHEME, View, view::extension};
use crate::{protocol::model::ToolInfo, server::ToolSpec};

impl ToolSpec {
    /// Gives the tool a [view](crate::apps), which is served at `ui://NAME/view.html` to the
    /// callers who may use the tool.
    ///
    /// The page names tools as their module does, whatever [`nest`](crate::Router::nest) puts
    /// before those names.
    pub fn view(self, view: View) -> Self {
        self.extend_with(move |tool, prefix| {
            let uri = format!("{SCHEME}{}/view.html", tool.name);
            set(tool, "resourceUri", uri.as_str().into());
            view.with_prefix(prefix).at(&uri)
        })
    }

    /// Gives the tool the view at `uri`: that of [`View::at`], or any resource of the type
    /// [`MIME_TYPE`]. Building the server fails if it has no such resource.
    pub fn view_uri(mut self, uri: impl Into<String>) -> Self {
        let uri = uri.into();
        if !uri.starts_with(SCHEME) {
            self.common
                .needs
                .faults
                .push(format!("the URI of its view must start with `{SCHEME}`"));
        }
        self.needs_resource(&uri, MIME_TYPE).extend_with(move |tool, _| {
            set(tool, "resourceUri", uri.as_str().into());
            extension()
        })
    }

    /// Marks the tool as one that views call, and that hosts keep from the model.
    ///
    /// This is no access control: any client can call the tool, and a host without the extension
    /// shows it to the model.
    pub fn view_only(self) -> Self {
        self.extend_with(|tool, _| {
            set(tool, "visibility", json!(["app"]));
            extension()
        })
    }
}

/// Sets one member of the tool's `_meta.ui`.
fn set(tool: &mut ToolInfo, key: &str, value: Value) {
    let ui = tool.meta.get_or_insert_default().entry("ui").or_insert(Value::Null);
    if !ui.is_object() {
        *ui = json!({});
    }
    ui[key] = value;
}
