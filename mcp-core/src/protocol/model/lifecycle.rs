//! Initialization and discovery, and the types that several methods share.

use super::{ClientCapabilities, ServerCapabilities};

messages! {
    /// The name and version of a server or client.
    Implementation {
        /// The name that programs use to identify it.
        name: String,
        /// The version. Some clients leave it out.
        #[serde(default)]
        version: String,
    } {
        /// The name to show to users.
        title / with_title: String,
        /// What the server or client does.
        description / with_description: String,
        /// The URL of its website.
        website_url / with_website_url: String,
        /// Icons that a host may show.
        icons / with_icons: Vec<Icon>,
    }

    /// An icon that a host may show.
    Icon {
        /// An `https:` or `data:` URI.
        src: String,
    } {
        /// The MIME type, such as `image/png`.
        mime_type / with_mime_type: String,
        /// Sizes such as `48x48`, or `any`.
        sizes / with_sizes: Vec<String>,
        /// The background that the icon was designed for.
        theme / with_theme: Theme,
    }

    /// The parameters of `initialize`.
    InitializeParams + meta {
        /// The newest revision that the client speaks.
        protocol_version: String,
        /// The client's capabilities.
        #[serde(default)]
        capabilities: ClientCapabilities,
        /// The client's name and version.
        client_info: Implementation,
    } {}

    /// The result of `initialize`.
    InitializeResult + meta {
        /// The revision that both sides will speak.
        protocol_version: String,
        /// The server's capabilities.
        capabilities: ServerCapabilities,
        /// The server's name and version.
        server_info: Implementation,
    } {
        /// Advice for the model on using the server.
        instructions / with_instructions: String,
    }

    /// The result of `server/discover`.
    DiscoverResult + meta {
        /// The revisions that the server speaks.
        supported_versions: Vec<String>,
        /// The server's capabilities.
        capabilities: ServerCapabilities,
    } {
        /// Advice for the model on using the server.
        instructions / with_instructions: String,
        /// How long a client may cache the result, in milliseconds.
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
        /// The `next_cursor` of the previous page.
        cursor / with_cursor: String,
    }
}

string_enums! {
    /// The background of a host's window.
    Theme {
        /// A light background.
        Light,
        /// A dark background.
        Dark,
    }

    /// Who may share a cached result.
    CacheScope {
        /// Any caller, including a shared gateway.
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
