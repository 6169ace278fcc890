//! Suggestions for an argument that the user is typing.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    protocol::{Result, model::Completion},
    server::{HandlerFn, PromptSpec, ResourceSpec},
    service::{Context, Needs},
    util::{BoxFuture, opaque_debug},
};

pub(crate) type Completer =
    Arc<dyn Fn(Partial) -> BoxFuture<'static, Result<Completion>> + Send + Sync>;

/// A prompt's argument or a template's variable, as far as the user has typed it.
///
/// Enums and `bool`s are completed by default. For any other argument, name a function that returns
/// suggestions, the best first. The client gets the first 100. Return all of them as a `Vec`, or
/// some as a [`Completion`] whose `has_more` or `total` says that there are others.
///
/// ```
/// use mcp_core::prelude::*;
///
/// #[prompt(complete(city = cities))]
/// async fn trip(city: String) -> String {
///     format!("Plan a day in {city}.")
/// }
///
/// struct Atlas { cities: Vec<String> }
///
/// async fn cities(partial: Partial, atlas: &State<Atlas>) -> Vec<String> {
///     partial.filter(&atlas.cities)
/// }
/// ```
///
/// After the `Partial`, a completer takes up to six references for the server to fill in, as a
/// tool does, except for `Ask` and `Task`. It can return a `Result` with any error, and a plain `fn`
/// may block.
/// In a `#[server]` block write `complete(city = Self::cities)`, for a method that takes `&self`.
#[derive(Clone)]
pub struct Partial {
    pub(crate) text: String,
    pub(crate) others: BTreeMap<String, String>,
    pub(crate) cx: Context,
}

impl Partial {
    /// Creates a `Partial`, to call a completer in a test. [`Context::new`] makes a `cx`.
    pub fn new(text: impl Into<String>, cx: Context) -> Self {
        Self { text: text.into(), others: BTreeMap::new(), cx }
    }

    /// Adds another argument that the user has filled in.
    #[must_use]
    pub fn with_argument(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.others.insert(name.into(), value.into());
        self
    }

    /// Returns what the user has typed so far.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Returns another argument's value, if the user has filled it in and the client has sent it.
    pub fn argument(&self, name: &str) -> Option<&str> {
        self.others.get(name).map(String::as_str)
    }

    /// Returns the request's context.
    pub fn context(&self) -> &Context {
        &self.cx
    }

    /// Returns the `options` that contain the text, ignoring case, with prefix matches first.
    pub fn filter(&self, options: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
        let text = self.text.to_lowercase();
        let with_rank = |option: String| Some((option.to_lowercase().find(&text)? > 0, option));
        let mut found: Vec<_> = options.into_iter().map(Into::into).filter_map(with_rank).collect();
        found.sort_by_key(|(is_inside, _)| *is_inside);
        found.into_iter().map(|(_, option)| option).collect()
    }
}

opaque_debug!(Partial);

macro_rules! completions {
    ($($spec:ty),*) => {$(
        impl $spec {
            /// Sets `suggest` as the completer of the argument `name`. See [`Partial`].
            pub fn complete<F: Future<Output = Result<C>> + Send + 'static, C: Into<Completion>>(
                self,
                name: impl Into<String>,
                suggest: impl Fn(Partial) -> F + Send + Sync + 'static,
            ) -> Self {
                self.complete_with::<_, ()>(name, suggest)
            }

            /// Like [`complete`](Self::complete), for a closure that also takes injected values.
            pub fn complete_with<H, Injected>(self, name: impl Into<String>, suggest: H) -> Self
            where
                H: HandlerFn<Partial, Injected, Output: Into<Completion>>,
            {
                let suggest = Arc::new(suggest);
                let completer: Completer = Arc::new(move |partial| {
                    let (suggest, cx) = (suggest.clone(), partial.cx.clone());
                    Box::pin(async move { suggest.run(partial, &cx).await.map(Into::into) })
                });
                self.declare_completer(name, (H::needs, completer))
            }

            #[doc(hidden)]
            pub fn declare_completer(
                mut self,
                name: impl Into<String>,
                (needs, completer): (fn(&mut Needs), Completer),
            ) -> Self {
                self.common.needs.add_without_input(needs, "a completer");
                self.common.completers.push((name.into(), completer));
                self
            }
        }
    )*};
}

completions!(PromptSpec, ResourceSpec);
