//! Meeting a server, and what all lists and results share.

use super::{ClientCapabilities, ServerCapabilities};

messages! {
    /// The name and version of a server or client.
    Implementation {
        /// The name for programs.
        name: String,
        /// The version. Some clients leave it out.
        #[serde(default)]
        version: String,
    } {
        /// The name for people.
        title / with_title: String,
        /// What it does.
        description / with_description: String,
        /// Its home page.
        website_url / with_website_url: String,
        /// Pictures that stand for it.
        icons / with_icons: Vec<Icon>,
    }

    /// A picture that a host may show.
    Icon {
        /// An `https:` or `data:` URI.
        src: String,
    } {
        /// The picture's type, such as `image/png`.
        mime_type / with_mime_type: String,
        /// Sizes such as `48x48`, or `any`.
        sizes / with_sizes: Vec<String>,
        /// The background that it was drawn for.
        theme / with_theme: Theme,
    }

    /// The parameters of `initialize`.
    InitializeParams + meta {
        /// The newest revision that the client speaks.
        protocol_version: String,
        /// What the client can do.
        #[serde(default)]
        capabilities: ClientCapabilities,
        /// Who the client is.
        client_info: Implementation,
    } {}

    /// The result of `initialize`.
    InitializeResult + meta {
        /// The revision that both sides will speak.
        protocol_version: String,
        /// What the server offers.
        capabilities: ServerCapabilities,
        /// Who the server is.
        server_info: Implementation,
    } {
        /// Advice for the model on using the server.
        instructions / with_instructions: String,
    }

    /// The result of `server/discover`.
    DiscoverResult + meta {
        /// The revisions that the server speaks.
        supported_versions: Vec<String>,
        /// What the server offers.
        capabilities: ServerCapabilities,
    } {
        /// Advice for the model on using the server.
        instructions / with_instructions: String,
        /// For how many milliseconds the result is fresh.
        ttl_ms / with_ttl_ms: i64,
        /// Who may share a cached copy.
        cache_scope / with_cache_scope: CacheScope,
    }

    /// The parameters of a message that has none of its own, such as `ping`.
    #[derive(Default)]
    EmptyParams + meta {} {}

    /// The result of a request that returns nothing. An extension's members go in `extra`.
    #[derive(Default)]
    EmptyResult + meta {} {}

    /// The parameters of every list request.
    #[derive(Default)]
    ListParams + meta {} {
        /// The `next_cursor` of the page before.
        cursor / with_cursor: String,
    }
}

choices! {
    /// The background of a host's window.
    Theme {
        /// A light background.
        Light,
        /// A dark background.
        Dark,
    }

    /// Who may share a cached result.
    CacheScope {
        /// Anybody, a shared gateway included.
        Public,
        /// Only callers with the same credentials.
        Private,
    }
}

impl From<&str> for Icon {
    fn from(src: &str) -> Self {
        Self::new(src)
    }
}
