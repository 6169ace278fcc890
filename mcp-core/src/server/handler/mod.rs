//! The traits for tools, resources and prompts, and their specs. The macros implement these traits.

/// The setters that the three kinds of spec share.
macro_rules! common_setters {
    () => {
        /// Sets the display name.
        pub fn title(mut self, title: impl Into<String>) -> Self {
            self.info.title = Some(title.into());
            self
        }

        /// Sets the description, which says what the item is for.
        pub fn description(mut self, description: impl Into<String>) -> Self {
            self.info.description = Some(description.into());
            self
        }

        /// Adds an icon: an [`Icon`](crate::model::Icon), or just its URI.
        pub fn icon(mut self, icon: impl Into<crate::protocol::model::Icon>) -> Self {
            self.info.icons.get_or_insert_default().push(icon.into());
            self
        }

        /// Sets one key of its `_meta`.
        pub fn meta(mut self, key: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
            self.info = self.info.with_meta(key, value);
            self
        }

        /// Declares that the handler gets a `T` from its context, so that `build()` can check for
        /// it.
        pub fn needs<T: crate::service::FromContext>(self) -> Self {
            self.declare(T::needs)
        }

        /// Shows the item only to requests for which `condition` holds. For all others it does not
        /// exist. Its list is then built for each request, and is never publicly cacheable.
        pub fn visible_if(
            mut self,
            condition: impl Fn(&crate::service::Context) -> bool + Send + Sync + 'static,
        ) -> Self {
            self.common.conditions.push(std::sync::Arc::new(condition));
            self
        }

        /// Refuses callers who lack `scope`. With several, a caller needs them all.
        ///
        /// Over HTTP the refusal asks the client to get the scopes, and the server does not start
        /// without authorization. On stdio the user has every scope.
        pub fn scope(mut self, scope: impl Into<String>) -> Self {
            self.common.add_scope(scope.into());
            self
        }

        /// Adds a tag, by which a [`Selection`](crate::Selection) or `--tags` can choose the item.
        pub fn tag(mut self, tag: impl Into<String>) -> Self {
            self.common.tags.push(tag.into());
            self
        }

        /// Runs a [`Middleware`](crate::middleware::Middleware) around its requests.
        pub fn layer(mut self, layer: impl crate::service::middleware::Middleware) -> Self {
            self.common.layers.add(std::sync::Arc::new(layer));
            self
        }

        /// Cancels and fails a call that takes longer than `time`, in place of the server's
        /// time-out. The time starts again after each round of input requests, and when the call
        /// becomes a task.
        pub fn timeout(mut self, time: std::time::Duration) -> Self {
            self.common.timeout = Some(time);
            self
        }

        #[doc(hidden)]
        pub fn declare_optional(mut self, needs: fn(&mut crate::service::Needs)) -> Self {
            self.common.needs.add_optional(needs);
            self
        }

        #[doc(hidden)]
        pub fn declare_form<T: schemars::JsonSchema>(mut self) -> Self {
            self.common.needs.faults.extend(crate::server::elicitation::Form::of::<T>().err());
            self
        }

        #[doc(hidden)]
        pub fn declare(mut self, needs: fn(&mut crate::service::Needs)) -> Self {
            needs(&mut self.common.needs);
            self
        }
    };
}

mod closure;
mod common;
mod complete;
mod extend;
mod on_cancel;
mod prompt;
mod resource;
mod results;
mod source;
mod tool;

pub use self::{
    closure::HandlerFn,
    complete::Partial,
    prompt::{DeclaredPrompt, Prompt, PromptSpec},
    resource::{DeclaredResource, Resource, ResourceSpec},
    results::{IntoPromptResult, IntoResourceResult, IntoToolResult, Json},
    source::{ResourceSource, ToolSource},
    tool::{DeclaredTool, Tool, ToolSpec},
};
pub(crate) use self::{
    common::{CommonSpec, ErrorHook},
    complete::Completer,
    on_cancel::{OnCancel, Outlasting},
    tool::TaskUse,
};
