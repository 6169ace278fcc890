//! What the model reads of a doc comment.

use mcp_core::{__private::doc_text, prelude::*};

#[test]
fn rustdocs_sections_and_links_stay_out_of_tools_and_arguments() {
    /// Saves into the [`Store`].
    ///
    /// # Errors
    ///
    /// If the disk is full.
    ///
    /// ## Details
    ///
    /// ```
    /// # use hidden;
    /// ```
    ///
    /// # Limits
    ///
    /// One file.
    ///
    /// # Panics
    ///
    /// Never.
    #[tool]
    async fn save(
        /// A [path](std::path::Path).
        _path: String,
    ) {
    }
    let tool = &Server::builder("files", "1").tool::<save>().build().unwrap().catalog().tools()[0];
    assert_eq!(
        tool.description.as_deref(),
        Some("Saves into the `Store`.\n\n# Limits\n\nOne file.")
    );
    assert_eq!(tool.input_schema["properties"]["path"]["description"], "A path.");
}

#[test]
fn each_form_of_link_becomes_its_text() {
    for (written, read) in [
        ("See [`Store::get`] and [`Vec<T>`].", "See `Store::get` and `Vec<T>`."),
        ("See [`get`](Self::get), [it](fn@open) or [that](open()).", "See `get`, it or that."),
        ("See [the store][`Store`] or [crate::Store].", "See the store or crate::Store."),
        ("See [`Store`].\n\n[`Store`]: crate::db::Store", "See `Store`."),
    ] {
        assert_eq!(doc_text(&[written]), read);
    }
}

#[test]
fn brackets_that_are_no_rust_links_stay() {
    for text in [
        "In [0, 1], as [a-z] or [optional], after [Draft], at items[0](x) or grid[i][j].",
        "See [the guide](https://example.com/a) and [`curl`](https://curl.se).",
        "Write `[a::b]` or `[x](y)`.",
        "```\n# Errors\n[`a`]\n```",
        "#1 and #Errors",
    ] {
        assert_eq!(doc_text(&[text]), text);
    }
}
