//! Listing and reading resources.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Annotations, CacheScope, Icon};
use crate::util::RawJson;

messages! {
    /// A resource as `resources/list` shows it, or a link to one.
    ResourceInfo + meta {
        /// Its address.
        uri: String,
        /// The name for programs.
        name: String,
    } {
        /// The name for people.
        title / with_title: String,
        /// What it holds.
        description / with_description: String,
        /// Its type, such as `text/markdown`.
        mime_type / with_mime_type: String,
        /// Its size in bytes.
        size / with_size: i64,
        /// Who it is for.
        annotations / with_annotations: Annotations,
        /// Pictures that stand for it.
        icons / with_icons: Vec<Icon>,
    }

    /// A family of resources as `resources/templates/list` shows it.
    ResourceTemplateInfo + meta {
        /// An RFC 6570 template, such as `note://{id}`.
        uri_template: String,
        /// The name for programs.
        name: String,
    } {
        /// The name for people.
        title / with_title: String,
        /// What they hold.
        description / with_description: String,
        /// The type that all of them have.
        mime_type / with_mime_type: String,
        /// Who they are for.
        annotations / with_annotations: Annotations,
        /// Pictures that stand for them.
        icons / with_icons: Vec<Icon>,
    }

    /// What a resource holds: either `text` or `blob`.
    ResourceContents + meta {
        /// Its address.
        uri: String,
    } {
        /// Its type, such as `text/markdown`.
        mime_type / with_mime_type: String,
        /// The contents as text.
        text / with_text: String,
        /// The contents in Base64.
        blob / with_blob: String,
    }

    /// The result of `resources/list`.
    ListResourcesResult + meta {
        /// The resources on this page.
        resources: Vec<ResourceInfo>,
    } {
        /// Where the next page starts.
        next_cursor / with_next_cursor: String,
        /// For how many milliseconds the result is fresh.
        ttl_ms / with_ttl_ms: i64,
        /// Who may share a cached copy.
        cache_scope / with_cache_scope: CacheScope,
    }

    /// The result of `resources/templates/list`.
    ListResourceTemplatesResult + meta {
        /// The templates on this page.
        resource_templates: Vec<ResourceTemplateInfo>,
    } {
        /// Where the next page starts.
        next_cursor / with_next_cursor: String,
        /// For how many milliseconds the result is fresh.
        ttl_ms / with_ttl_ms: i64,
        /// Who may share a cached copy.
        cache_scope / with_cache_scope: CacheScope,
    }

    /// The parameters of `resources/read`.
    ReadResourceParams + meta {
        /// The resource's address.
        uri: String,
    } {
        /// Answers to the questions of the round before, by key.
        input_responses / with_input_responses: BTreeMap<String, RawJson>,
        /// The state that the round before returned.
        request_state / with_request_state: String,
    }

    /// The result of `resources/read`.
    ReadResourceResult + meta {
        /// The resource, or its parts.
        contents: Vec<ResourceContents>,
    } {
        /// For how many milliseconds the result is fresh.
        ttl_ms / with_ttl_ms: i64,
        /// Who may share a cached copy.
        cache_scope / with_cache_scope: CacheScope,
    }

    /// The parameters of `resources/subscribe`, `resources/unsubscribe` and
    /// `notifications/resources/updated`.
    ResourceParams + meta {
        /// The resource's address.
        uri: String,
    } {}
}

impl ResourceContents {
    /// Sets `blob` to `bytes` in Base64. What is encoded already goes to [`with_blob`](Self::with_blob).
    #[must_use]
    pub fn with_bytes(self, bytes: &[u8]) -> Self {
        self.with_blob(BASE64_STANDARD.encode(bytes))
    }
}
