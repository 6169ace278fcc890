//! Handlers that are made at run time, from a spec and a closure.

use async_trait::async_trait;

use super::*;
use crate::{
    protocol::{
        Result,
        model::{CallToolResult, GetPromptResult, ReadResourceResult},
    },
    schema::Arguments,
};

struct Closure<S, F>(S, F);

impl ToolSpec {
    /// Returns a tool that calls `handler` with arguments that fit the tool's schema.
    ///
    /// `handler` returns this crate's [`Result`], so that `Ok(..)` needs no type annotation.
    /// Convert any other `Result` with `Ok(work().await?)`.
    ///
    /// ```
    /// use mcp_core::{ToolSpec, prelude::*, serde_json::{Value, json}};
    ///
    /// let schema = json!({ "type": "object", "properties": { "id": { "type": "integer" } } });
    /// let tool = ToolSpec::new("get_invoice").input_schema(schema).handle(|arguments, _| async move {
    ///     let arguments: Value = arguments.parse()?;
    ///     Ok(format!("Invoice {}", arguments["id"]))
    /// });
    /// Server::builder("billing", "1").with_tool(tool).build()?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn handle<F, R>(
        self,
        handler: impl Fn(Arguments, Context) -> F + Send + Sync + 'static,
    ) -> impl Tool
    where
        F: Future<Output = Result<R>> + Send,
        R: IntoToolResult,
    {
        let output = self.info.output_schema.clone().or_else(R::output_schema);
        Closure(self.derived_output(output), handler)
    }
}

#[async_trait]
#[diagnostic::do_not_recommend]
impl<H, F, R> Tool for Closure<ToolSpec, H>
where
    H: Fn(Arguments, Context) -> F + Send + Sync + 'static,
    F: Future<Output = Result<R>> + Send,
    R: IntoToolResult,
{
    fn spec(&self) -> ToolSpec {
        self.0.clone()
    }

    async fn call(&self, arguments: Arguments, cx: &Context) -> Result<CallToolResult> {
        self.1(arguments, cx.clone()).await.into_tool_result()
    }
}

impl ResourceSpec {
    /// Returns a resource that calls `handler` with the variables of its URI template.
    pub fn handle<F, R>(
        self,
        handler: impl Fn(Arguments, Context) -> F + Send + Sync + 'static,
    ) -> impl Resource
    where
        F: Future<Output = Result<R>> + Send,
        R: IntoResourceResult,
    {
        Closure(self, handler)
    }
}

#[async_trait]
#[diagnostic::do_not_recommend]
impl<H, F, R> Resource for Closure<ResourceSpec, H>
where
    H: Fn(Arguments, Context) -> F + Send + Sync + 'static,
    F: Future<Output = Result<R>> + Send,
    R: IntoResourceResult,
{
    fn spec(&self) -> ResourceSpec {
        self.0.clone()
    }

    async fn read(
        &self,
        _: &str,
        variables: Arguments,
        cx: &Context,
    ) -> Result<Option<ReadResourceResult>> {
        self.1(variables, cx.clone()).await.into_resource_result()
    }
}

impl PromptSpec {
    /// Returns a prompt that calls `handler` for its messages.
    pub fn handle<F, R>(
        self,
        handler: impl Fn(Arguments, Context) -> F + Send + Sync + 'static,
    ) -> impl Prompt
    where
        F: Future<Output = Result<R>> + Send,
        R: IntoPromptResult,
    {
        Closure(self, handler)
    }
}

#[async_trait]
#[diagnostic::do_not_recommend]
impl<H, F, R> Prompt for Closure<PromptSpec, H>
where
    H: Fn(Arguments, Context) -> F + Send + Sync + 'static,
    F: Future<Output = Result<R>> + Send,
    R: IntoPromptResult,
{
    fn spec(&self) -> PromptSpec {
        self.0.clone()
    }

    async fn get(&self, arguments: Arguments, cx: &Context) -> Result<GetPromptResult> {
        self.1(arguments, cx.clone()).await.into_prompt_result()
    }
}
