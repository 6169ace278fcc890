//! Prompts: what a user picks from a menu.

use async_trait::async_trait;
use schemars::JsonSchema;

use super::CommonSpec;
use crate::{
    protocol::{
        Result,
        model::{GetPromptResult, PromptInfo},
    },
    schema::{Arguments, SchemaText, exact_input},
    service::Context,
};

/// Messages that a user can start from. [`#[prompt]`](crate::prompt) implements this for you.
///
/// ```
/// use mcp_core::{Arguments, IntoPromptResult, Prompt, PromptSpec, async_trait, prelude::*};
/// use mcp_core::model::GetPromptResult;
///
/// struct Canned { name: String, text: String }
///
/// #[async_trait]
/// impl Prompt for Canned {
///     fn spec(&self) -> PromptSpec {
///         PromptSpec::new(&self.name)
///     }
///
///     async fn get(&self, _: Arguments, _: &Context) -> Result<GetPromptResult> {
///         self.text.clone().into_prompt_result()
///     }
/// }
///
/// let standup = Canned { name: "standup".into(), text: "Sum up yesterday.".into() };
/// Server::builder("team", "1").with_prompt(standup).build()?;
/// # Ok::<(), Error>(())
/// ```
#[async_trait]
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not implement `Prompt`",
    note = "what has `#[prompt]` on it is registered as a type: write `.prompt::<name>()`",
    note = "for a closure, write `PromptSpec::new(..).handle(closure)`"
)]
pub trait Prompt: Send + Sync + 'static {
    /// Describes the prompt. It is called once, at registration.
    fn spec(&self) -> PromptSpec;

    /// Returns the prompt's messages for these arguments.
    async fn get(&self, arguments: Arguments, cx: &Context) -> Result<GetPromptResult>;
}

#[async_trait]
#[diagnostic::do_not_recommend]
impl Prompt for Box<dyn Prompt> {
    fn spec(&self) -> PromptSpec {
        (**self).spec()
    }

    async fn get(&self, arguments: Arguments, cx: &Context) -> Result<GetPromptResult> {
        (**self).get(arguments, cx).await
    }
}

/// A function with [`#[prompt]`](crate::prompt) on it.
///
/// Only that macro implements it. By hand, implement [`Prompt`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a prompt",
    label = "it has no `#[prompt]`",
    note = "put `#[prompt]` on it; a value that implements `Prompt` goes to `.with_prompt(value)`"
)]
pub trait DeclaredPrompt {
    #[doc(hidden)]
    fn prompt() -> impl Prompt;
}

/// A prompt's name, description, arguments and other settings.
#[derive(Debug, Clone)]
#[must_use]
pub struct PromptSpec {
    pub(crate) info: PromptInfo,
    pub(crate) common: CommonSpec,
}

impl PromptSpec {
    /// Creates the spec of a prompt. By default the prompt has no arguments.
    pub fn new(name: impl Into<String>) -> Self {
        Self { info: PromptInfo::new(name), common: CommonSpec::default() }
    }

    common_setters!();

    /// Takes the fields of `T` as arguments. Hosts send strings, which are converted.
    pub fn input<T: JsonSchema>(mut self) -> Self {
        self.common.derived = Some(SchemaText::of(&exact_input::<T>()));
        self
    }
}

impl From<PromptInfo> for PromptSpec {
    fn from(info: PromptInfo) -> Self {
        Self { info, common: CommonSpec::default() }
    }
}
