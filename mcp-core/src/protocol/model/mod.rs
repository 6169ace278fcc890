//! The parameters and results of every MCP message, one model for all revisions.
//!
//! Each type has the fields of every revision. What the caller's revision lacks is dropped or
//! rewritten when a reply is sent. Members that a type does not know are kept in its `extra`, so
//! they survive a round trip.
//!
//! `new` takes the required fields, and each optional field has a `with_` method that sets it:
//!
//! ```
//! use mcp_core::model::Icon;
//!
//! let icon = Icon::new("https://example.com/icon.png").with_mime_type("image/png");
//! assert_eq!(icon.mime_type.as_deref(), Some("image/png"));
//! ```

/// Declares message types. The first braces hold the required fields, and the second the optional
/// ones, written as `field / setter: Type`. `+ meta` adds `_meta`.
macro_rules! messages {
    ($(
        $(#[$attribute:meta])*
        $name:ident $(+ $meta:ident)?
        { $($(#[$required_attribute:meta])* $required:ident: $required_type:ty,)* }
        { $($(#[$optional_attribute:meta])* $optional:ident / $setter:ident: $optional_type:ty,)* }
    )*) => {$(
        $(#[$attribute])*
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$required_attribute])* pub $required: $required_type,)*
            $(
                $(#[$optional_attribute])*
                #[serde(default, skip_serializing_if = "Option::is_none")]
                pub $optional: Option<$optional_type>,
            )*
            $(
                /// The `_meta` member.
                #[serde(rename = "_meta", default, skip_serializing_if = "Option::is_none")]
                pub $meta: Option<$crate::Object>,
            )?
            /// Members that this type does not know.
            #[serde(flatten)]
            pub extra: $crate::Object,
        }

        impl $name {
            /// Creates a value from its required fields. The optional ones are `None`.
            pub fn new($($required: impl Into<$required_type>),*) -> Self {
                Self {
                    $($required: $required.into(),)*
                    $($optional: None,)*
                    $($meta: None,)?
                    extra: $crate::Object::new(),
                }
            }

            $(
                #[doc = concat!("Sets `", stringify!($optional), "`.")]
                #[must_use]
                pub fn $setter(mut self, value: impl Into<$optional_type>) -> Self {
                    self.$optional = Some(value.into());
                    self
                }
            )*

            $(
                /// Sets one key of `_meta`.
                #[must_use]
                pub fn with_meta(mut self, key: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
                    self.$meta.get_or_insert_default().insert(key.into(), value.into());
                    self
                }
            )?
        }
    )*};
}

/// Declares enums whose variants are serialized as strings in snake case.
macro_rules! string_enums {
    ($($(#[$attribute:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident,)* })*) => {$(
        $(#[$attribute])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum $name { $($(#[$doc])* $variant,)* }
    )*};
}

mod apps;
mod capabilities;
mod completion;
mod content;
mod elicitation;
mod input;
mod lifecycle;
mod notifications;
mod prompts;
mod resources;
mod sampling;
mod tasks;
mod tools;

pub use self::{
    capabilities::*, completion::*, content::*, elicitation::*, input::*, lifecycle::*,
    notifications::*, prompts::*, resources::*, sampling::*, tasks::*, tools::*,
};

use serde::{Deserialize, Deserializer};

/// The keys that the protocol reserves in `_meta`.
pub(crate) mod keys {
    pub const PREFIX: &str = "io.modelcontextprotocol/";
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
}

/// Deserializes `null` as `Some`, for members where `null` differs from absence.
fn keep_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(de: D) -> Result<Option<T>, D::Error> {
    T::deserialize(de).map(Some)
}
