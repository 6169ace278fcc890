//! The three things that a server offers, as traits. The macros lower to these.

/// The setters that the three kinds of spec share.
macro_rules! shared_setters {
    () => {
        /// Sets the name for people.
        pub fn title(mut self, title: impl Into<String>) -> Self {
            self.info.title = Some(title.into());
            self
        }

        /// Says what it is for.
        pub fn description(mut self, description: impl Into<String>) -> Self {
            self.info.description = Some(description.into());
            self
        }

        /// Adds a picture: an [`Icon`](crate::model::Icon), or just its URI.
        pub fn icon(mut self, icon: impl Into<crate::model::Icon>) -> Self {
            self.info.icons.get_or_insert_default().push(icon.into());
            self
        }

        /// Sets one key of its `_meta`.
        pub fn meta(mut self, key: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
            self.info = self.info.meta(key, value);
            self
        }

        /// Says that the handler makes a `T` from its context, so that `build()` can check for it.
        pub fn needs<T: crate::FromContext>(self) -> Self {
            self.declare(T::needs)
        }

        #[doc(hidden)]
        pub fn declare(mut self, needs: fn(&mut crate::Needs)) -> Self {
            needs(&mut self.shared.needs);
            self
        }
    };
}

mod prompt;
mod resource;
mod results;
mod tool;

pub use self::{
    prompt::{DeclaredPrompt, Prompt, PromptSpec},
    resource::{DeclaredResource, Resource, ResourceSpec},
    results::{IntoPromptResult, IntoResourceResult, IntoToolResult, Json},
    tool::{DeclaredTool, Tool, ToolSpec},
};

use crate::{Needs, model::Icon};

/// What the three kinds of spec share.
#[derive(Debug, Clone, Default)]
pub(crate) struct Shared {
    pub needs: Needs,
    /// The exact schema of the Rust type that takes the arguments, if there is one.
    pub derived: Option<serde_json::Value>,
}

impl From<&str> for Icon {
    fn from(src: &str) -> Self {
        Self::new(src)
    }
}
