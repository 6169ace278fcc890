//! Listing and reading resources.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Annotations, CacheScope, Icon};
use crate::util::RawJson;

messages! {
    /// A resource as `resources/list` shows it, or a link to one.
    ResourceInfo + meta {
        /// The resource's URI.
        uri: String,
        /// The name that programs use to identify it.
        name: String,
    } {
        /// The name to show to users.
        title / with_title: String,
        /// What the resource contains.
        description / with_description: String,
        /// The MIME type, such as `text/markdown`.
        mime_type / with_mime_type: String,
        /// The resource's size in bytes.
        size / with_size: i64,
        /// The audience, priority and time of the last change.
        annotations / with_annotations: Annotations,
        /// Icons that a host may show.
        icons / with_icons: Vec<Icon>,
    }

    /// A family of resources as `resources/templates/list` shows it.
    ResourceTemplateInfo + meta {
        /// An RFC 6570 template, such as `note://{id}`.
        uri_template: String,
        /// The name that programs use to identify it.
        name: String,
    } {
        /// The name to show to users.
        title / with_title: String,
        /// What the matching resources contain.
        description / with_description: String,
        /// The MIME type, if all matching resources have the same one.
        mime_type / with_mime_type: String,
        /// The audience, priority and time of the last change.
        annotations / with_annotations: Annotations,
        /// Icons that a host may show.
        icons / with_icons: Vec<Icon>,
    }

    /// What a resource holds: either `text` or `blob`.
    ResourceContents + meta {
        /// The resource's URI.
        uri: String,
    } {
        /// The MIME type, such as `text/markdown`.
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
        /// The cursor of the next page, if there is one.
        next_cursor / with_next_cursor: String,
        /// How long a client may cache the result, in milliseconds.
        ttl_ms / with_ttl_ms: i64,
        /// Who may share a cached copy.
        cache_scope / with_cache_scope: CacheScope,
    }

    /// The result of `resources/templates/list`.
    ListResourceTemplatesResult + meta {
        /// The templates on this page.
        resource_templates: Vec<ResourceTemplateInfo>,
    } {
        /// The cursor of the next page, if there is one.
        next_cursor / with_next_cursor: String,
        /// How long a client may cache the result, in milliseconds.
        ttl_ms / with_ttl_ms: i64,
        /// Who may share a cached copy.
        cache_scope / with_cache_scope: CacheScope,
    }

    /// The parameters of `resources/read`.
    ReadResourceParams + meta {
        /// The resource's URI.
        uri: String,
    } {
        /// The responses to the previous round's input requests, by key.
        input_responses / with_input_responses: BTreeMap<String, RawJson>,
        /// The `requestState` that the previous round returned.
        request_state / with_request_state: String,
    }

    /// The result of `resources/read`.
    ReadResourceResult + meta {
        /// The resource, or its parts.
        contents: Vec<ResourceContents>,
    } {
        /// How long a client may cache the result, in milliseconds.
        ttl_ms / with_ttl_ms: i64,
        /// Who may share a cached copy.
        cache_scope / with_cache_scope: CacheScope,
    }

    /// The parameters of `resources/subscribe`, `resources/unsubscribe` and
    /// `notifications/resources/updated`.
    ResourceParams + meta {
        /// The resource's URI.
        uri: String,
    } {}
}

impl ResourceContents {
    /// Sets `blob` to `bytes` in Base64. For encoded data, use [`with_blob`](Self::with_blob).
    #[must_use]
    pub fn with_bytes(self, bytes: &[u8]) -> Self {
        self.with_blob(BASE64_STANDARD.encode(bytes))
    }
}
