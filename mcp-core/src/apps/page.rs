//! Puts Tenon's scripts into a view's page.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::util::RawJson;

/// The `src` of the element that Tenon's script replaces.
const SCRIPT_SOURCE: &str = "tenon:view.js";

/// Replaces each `<script src="tenon:view.js"></script>`, whatever its quotes and other attributes.
pub(super) fn with_script(html: &str) -> String {
    let html = html.trim_start_matches('\u{feff}');
    // The names of elements have any case, and this keeps each byte in its place.
    let lower = html.to_ascii_lowercase();
    let (mut page, mut copied) = (String::new(), 0);
    for (start, _) in lower.match_indices("<script") {
        let element = &lower[start..];
        let is_ours = element.split_once('>').is_some_and(|(tag, _)| tag.contains(SCRIPT_SOURCE));
        if is_ours
            && start >= copied
            && let Some(end) = element.find("</script>")
        {
            page += &html[copied..start];
            page += concat!("<script>\n", include_str!("view.js"));
            copied = start + end;
        }
    }
    page + &html[copied..]
}

/// How the names that a view uses differ from those that its host knows.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Names<'a> {
    pub tool_prefix: &'a str,
    /// The host's name for each tool that has more than the prefix changed.
    pub tools: BTreeMap<String, String>,
    /// What stands in the place of `ui://`.
    pub uri_start: Option<String>,
}

/// Adds a script that translates names in the messages between the page and its host.
///
/// A host sends a view's call on as it is, and does not say which view has made it. So only the page
/// itself can tell apart two tools that had the same name before they were merged.
pub(crate) fn with_names(html: &str, names: &Names<'_>) -> String {
    // A name could otherwise end the script.
    let names = RawJson::of(names).as_str().replace('<', "\\u003c");
    let script = include_str!("names.js");
    let (doctype, rest) = html.split_at(end_of_doctype(html));
    format!("{doctype}<script>{{\n{script}translateNames({names});\n}}</script>{rest}")
}

/// Returns the first place for a script. Before the doctype, one would put the page in quirks mode.
fn end_of_doctype(html: &str) -> usize {
    let mut rest = html.trim_start_matches('\u{feff}').trim_start();
    while let Some((_, after)) = rest.strip_prefix("<!--").and_then(|it| it.split_once("-->")) {
        rest = after.trim_start();
    }
    if rest.get(..9).is_some_and(|start| start.eq_ignore_ascii_case("<!doctype")) {
        rest = rest.split_once('>').map_or(rest, |(_, after)| after);
    }
    html.len() - rest.len()
}
