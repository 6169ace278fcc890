//! What the extension MCP Apps says of a tool, in its `_meta`.

use serde_json::Value;

use super::ToolInfo;

/// Where servers put the view's URI before the extension was stable.
const FLAT_URI_KEY: &str = "ui/resourceUri";

impl ToolInfo {
    /// Returns the URI of the tool's [view](crate::apps), if it has one.
    pub fn view_uri(&self) -> Option<&str> {
        let meta = self.meta.as_ref()?;
        meta.get("ui").and_then(|ui| ui.get("resourceUri")).or(meta.get(FLAT_URI_KEY))?.as_str()
    }

    /// Returns false for a tool that a host must keep from the model, since it is only for views.
    pub fn is_for_model(&self) -> bool {
        self.is_visible_to("model")
    }

    /// Returns false for a tool that a host must not let a view call.
    pub fn is_for_views(&self) -> bool {
        self.is_visible_to("app")
    }

    fn is_visible_to(&self, audience: &str) -> bool {
        let visibility = self.meta.as_ref().and_then(|meta| meta.get("ui")?.get("visibility"));
        visibility.and_then(Value::as_array).is_none_or(|all| all.iter().any(|it| it == audience))
    }

    /// Returns each place that holds the URI of the tool's view.
    #[cfg(feature = "client")]
    pub(crate) fn view_uris_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.meta.iter_mut().flatten().filter_map(|(key, value)| {
            let uri = match key.as_str() {
                "ui" => value.get_mut("resourceUri")?,
                FLAT_URI_KEY => value,
                _ => return None,
            };
            if let Value::String(uri) = uri { Some(uri) } else { None }
        })
    }
}
