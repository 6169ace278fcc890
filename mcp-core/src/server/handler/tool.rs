//! Tools: what a model calls.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde_json::Value;

use super::{CommonSpec, OnCancel, extend::ToolExtensions};
use crate::{
    protocol::{
        Result,
        model::{CallToolResult, ToolAnnotations, ToolInfo},
    },
    schema::{
        Arguments, SchemaText,
        arguments::{Checker, OutputChecker},
        exact_input, publish_input, publish_output,
    },
    server::IntoToolResult,
    service::{Context, filter::PINNED},
    util::BuildError,
};

/// Something that a model can call. [`#[tool]`](crate::tool) implements this for you.
///
/// ```
/// use mcp_core::{Arguments, IntoToolResult, Tool, ToolSpec, async_trait, model::CallToolResult, prelude::*};
///
/// struct Greeter { greeting: String }
///
/// #[data]
/// struct Who { name: String }
///
/// #[async_trait]
/// impl Tool for Greeter {
///     fn spec(&self) -> ToolSpec {
///         ToolSpec::new("greet").description("Greets somebody.").input::<Who>()
///     }
///
///     async fn call(&self, arguments: Arguments, _: &Context) -> Result<CallToolResult> {
///         let Who { name } = arguments.parse()?;
///         format!("{}, {name}!", self.greeting).into_tool_result()
///     }
/// }
///
/// Server::builder("greeter", "1").with_tool(Greeter { greeting: "Hello".into() }).build()?;
/// # Ok::<(), Error>(())
/// ```
#[async_trait]
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not implement `Tool`",
    note = "what has `#[tool]` on it is registered as a type: write `.tool::<name>()`",
    note = "for a closure, write `ToolSpec::new(..).handle(closure)`"
)]
pub trait Tool: Send + Sync + 'static {
    /// Describes the tool. It is called once, at registration.
    fn spec(&self) -> ToolSpec;

    /// Runs the tool, with arguments that fit its schema. A success that does not fit the
    /// `outputSchema` is replaced by an error.
    async fn call(&self, arguments: Arguments, cx: &Context) -> Result<CallToolResult>;
}

#[async_trait]
#[diagnostic::do_not_recommend]
impl Tool for Box<dyn Tool> {
    fn spec(&self) -> ToolSpec {
        (**self).spec()
    }

    async fn call(&self, arguments: Arguments, cx: &Context) -> Result<CallToolResult> {
        (**self).call(arguments, cx).await
    }
}

/// A struct or function with [`#[tool]`](crate::tool) on it.
///
/// Only that macro implements it. By hand, implement [`Tool`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tool",
    label = "it has no `#[tool]`",
    note = "put `#[tool]` on it; a value that implements `Tool` goes to `.with_tool(value)`"
)]
pub trait DeclaredTool {
    #[doc(hidden)]
    fn tool() -> impl Tool;
}

/// A tool's name, description, schemas and other settings.
#[derive(Debug, Clone)]
#[must_use]
pub struct ToolSpec {
    /// All that is listed, but for the two schemas.
    pub(crate) info: ToolInfo,
    pub(crate) input: SchemaText,
    pub(crate) output: Option<SchemaText>,
    /// The schema that `input` is a rewrite of, if that was given as a portable one.
    pub(crate) portable: Option<SchemaText>,
    pub(crate) common: CommonSpec,
    /// If this is `None`, the tool's annotations decide.
    on_cancel: Option<OnCancel>,
    pub(crate) task: TaskUse,
    /// The `outputSchema` is Tenon's own rewrite of another schema, such as that of a Rust type.
    pub(crate) is_output_derived: bool,
    pub(crate) extensions: ToolExtensions,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TaskUse {
    Never,
    IfSupported,
    Required,
}

impl ToolSpec {
    /// Creates the spec of a tool. By default the tool has no arguments.
    pub fn new(name: impl Into<String>) -> Self {
        ToolInfo::new(name, serde_json::json!({ "type": "object", "properties": {} })).into()
    }

    common_setters!();

    /// Derives `inputSchema` from `T`, in a form that every host accepts.
    pub fn input<T: JsonSchema>(mut self) -> Self {
        (self.common.derived, self.portable) = (Some(SchemaText::of(&exact_input::<T>())), None);
        self
    }

    /// Sets an `inputSchema` that is sent unchanged. Arguments are checked against it, and get its
    /// defaults.
    ///
    /// Without the `jsonschema` feature, `build()` refuses keywords such as `oneOf` and `if`.
    pub fn input_schema(mut self, schema: Value) -> Self {
        (self.input, self.common.derived, self.portable) = (SchemaText::of(&schema), None, None);
        self
    }

    /// Checks arguments against `schema`, and lists it in a form that every host accepts, like a
    /// derived one. Use it for a schema from elsewhere, such as an API's description.
    ///
    /// `oneOf` counts as `anyOf`, and no default is filled in. An optional property is listed
    /// without its `null`, unless it has `"x-tenon-keeps-null": true`.
    ///
    /// # Errors
    ///
    /// If `schema` is not that of an object, or has a keyword that cannot be enforced, such as `if`.
    pub fn portable_input_schema(self, schema: &Value) -> Result<Self, BuildError> {
        let published = Checker::simple(schema).and_then(|_| publish_input(schema));
        let item = || format!("tool `{}`", self.info.name);
        let published = published.map_err(|cause| BuildError::new(item(), cause))?;
        Ok(Self { portable: Some(SchemaText::of(schema)), ..self.input_schema(published) })
    }

    /// Lists `schema` in a form that every host accepts, like a derived one. A success that does
    /// not fit that form is replaced by an error.
    ///
    /// # Errors
    ///
    /// If `schema` has a keyword that cannot be enforced, such as `if`.
    pub fn portable_output_schema(self, schema: Value) -> Result<Self, BuildError> {
        let published = publish_output(schema);
        let item = || format!("tool `{}`", self.info.name);
        OutputChecker::supplied(&published).map_err(|cause| BuildError::new(item(), cause))?;
        Ok(self.derived_output(Some(published)))
    }

    /// Derives `outputSchema` from a handler's return type, such as `Json<Weather>`.
    pub fn output<R: IntoToolResult>(self) -> Self {
        self.derived_output(R::output_schema())
    }

    #[doc(hidden)]
    pub fn derived_output(mut self, schema: Option<Value>) -> Self {
        (self.output, self.is_output_derived) = (schema.as_ref().map(SchemaText::of), true);
        self
    }

    /// Sets an `outputSchema` of your own. A success that does not fit it is replaced by an error.
    ///
    /// Without the `jsonschema` feature, `build()` refuses keywords such as `oneOf` and `if`.
    pub fn output_schema(mut self, schema: Value) -> Self {
        (self.output, self.is_output_derived) = (Some(SchemaText::of(&schema)), false);
        self
    }

    /// Sets the annotations that describe what a call does. A destructive tool also [finishes when
    /// cancelled](Self::finish_on_cancel) and refuses arguments that it would ignore, and a
    /// read-only one is [dropped at once](Self::drop_on_cancel).
    pub fn annotations(mut self, annotations: ToolAnnotations) -> Self {
        self.info.annotations = Some(annotations);
        self
    }

    /// Marks the tool as one that changes nothing, as `#[tool(read_only)]` does.
    pub fn read_only(mut self) -> Self {
        self.info.annotations.get_or_insert_default().read_only_hint = Some(true);
        self
    }

    /// Keeps the tool in the list when a [`Selection`](crate::Selection) or `--tool-search` puts the
    /// search tools in the place of the rest.
    pub fn pinned(self) -> Self {
        self.meta(PINNED, true)
    }

    /// Refuses arguments of the wrong JSON type, such as `"5"` for a number.
    pub fn strict(mut self) -> Self {
        self.common.strict = true;
        self
    }

    /// Lets a cancelled call run to its end. It can check [`Cancellation`](crate::Cancellation).
    pub fn finish_on_cancel(mut self) -> Self {
        self.on_cancel = Some(OnCancel::Finish);
        self
    }

    /// Drops the handler of a cancelled call at its next `.await`. By default the handler gets the
    /// cancellation signal, and has [`Limits::grace`](crate::Limits::grace) to end.
    pub fn drop_on_cancel(mut self) -> Self {
        self.on_cancel = Some(OnCancel::Drop);
        self
    }

    /// Returns the tool as it is listed.
    pub(crate) fn whole_info(&self) -> ToolInfo {
        let output_schema = self.output.as_ref().map(SchemaText::tree);
        ToolInfo { input_schema: self.input.tree(), output_schema, ..self.info.clone() }
    }

    pub(crate) fn set_info(&mut self, info: ToolInfo) {
        let Self { info, input, output, .. } = info.into();
        (self.info, self.input, self.output) = (info, input, output);
    }

    pub(crate) fn on_cancel(&self) -> OnCancel {
        match self.on_cancel {
            Some(chosen) => chosen,
            None if self.is_destructive() => OnCancel::Finish,
            None if self.info.is_read_only() => OnCancel::Drop,
            // A tool that does not say otherwise may be in the middle of a write.
            None => OnCancel::WindDown,
        }
    }

    pub(crate) fn is_destructive(&self) -> bool {
        self.info.annotations.as_ref().is_some_and(|it| it.destructive_hint == Some(true))
    }

    /// Runs the tool as a [`Task`](crate::Task) for clients that have the extension, and as an
    /// ordinary call for the others.
    pub fn task(self) -> Self {
        Self { task: TaskUse::IfSupported, ..self }
    }

    /// Runs the tool as a [`Task`](crate::Task), and refuses clients that lack the extension.
    pub fn task_required(self) -> Self {
        Self { task: TaskUse::Required, ..self }
    }
}

impl From<ToolInfo> for ToolSpec {
    fn from(mut info: ToolInfo) -> Self {
        Self {
            input: SchemaText::of(&info.input_schema.take()),
            output: info.output_schema.take().as_ref().map(SchemaText::of),
            portable: None,
            info,
            common: CommonSpec::default(),
            on_cancel: None,
            task: TaskUse::Never,
            is_output_derived: false,
            extensions: ToolExtensions::default(),
        }
    }
}
