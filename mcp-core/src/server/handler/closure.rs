//! Handlers that are made at run time, from a spec and a closure.

use std::marker::PhantomData;

use async_trait::async_trait;

use super::*;
use crate::{
    protocol::{
        Result,
        model::{CallToolResult, GetPromptResult, ReadResourceResult},
    },
    schema::Arguments,
    server::Ask,
    service::{Context, FromContext, Needs},
    util::BoxFuture,
};

/// An `async` closure or function that takes an `Input`, and then up to six injected values.
///
/// Each of those is a [`FromContext`] type by value, such as `State<Db>`, `Progress`, `Ask` or
/// `Context`, or an `Option` of one. Write the type of every parameter. The closure returns this
/// crate's [`Result`], so that `Ok(..)` needs no annotation. See [`ToolSpec::handle_with`].
#[diagnostic::on_unimplemented(
    message = "this closure cannot be a handler",
    note = "it takes `{Input}`, and then up to 6 injected values by value, each with its type: `db: State<Db>, ask: Ask`",
    note = "it returns a future that is `Send`, and whose output is `mcp_core::Result<T>`"
)]
pub trait HandlerFn<Input, Injected>: Send + Sync + 'static {
    /// What the closure returns in `Ok`.
    type Output;

    /// Declares what the injected values need.
    fn needs(needs: &mut Needs);

    /// Creates the injected values, and runs the closure.
    fn run<'a>(&'a self, input: Input, cx: &'a Context) -> BoxFuture<'a, Result<Self::Output>>;
}

macro_rules! handler_fns {
    ($(($($kind:ident),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<H, F, R, Input, $($kind),*> HandlerFn<Input, ($($kind,)*)> for H
        where
            H: Fn(Input, $($kind),*) -> F + Send + Sync + 'static,
            F: Future<Output = Result<R>> + Send,
            Input: Send + 'static,
            $($kind: FromContext,)*
        {
            type Output = R;

            fn needs(_needs: &mut Needs) {
                $(_needs.add::<$kind>();)*
            }

            fn run<'a>(&'a self, input: Input, _cx: &'a Context) -> BoxFuture<'a, Result<R>> {
                Box::pin(async move { self(input, $($kind::from_context(_cx).await?),*).await })
            }
        }
    )*};
}

handler_fns! { () (A) (A, B) (A, B, C) (A, B, C, D) (A, B, C, D, E) (A, B, C, D, E, G) }

struct Closure<S, H, Injected>(S, H, PhantomData<fn(Injected)>);

impl ToolSpec {
    /// Returns a tool that calls `handler` with arguments that fit the tool's schema, and with the
    /// injected values that it takes. `build()` checks those, as it does for a function.
    ///
    /// ```
    /// use mcp_core::{Arguments, ToolSpec, prelude::*, serde_json::{Value, json}};
    ///
    /// struct Ledger { currency: &'static str }
    ///
    /// let schema = json!({ "type": "object", "properties": { "id": { "type": "integer" } } });
    /// let refund = ToolSpec::new("refund").input_schema(schema).handle_with(
    ///     |arguments: Arguments, ledger: State<Ledger>, ask: Ask| async move {
    ///         let id = &arguments.parse::<Value>()?["id"];
    ///         let is_wanted = ask.confirm(format!("Refund {id} in {}?", ledger.currency)).await?;
    ///         Ok(if is_wanted { "Refunded." } else { "Left as it is." })
    ///     },
    /// );
    /// Server::builder("billing", "1").state(Ledger { currency: "EUR" }).with_tool(refund).build()?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn handle_with<H, Injected: 'static>(mut self, handler: H) -> impl Tool
    where
        H: HandlerFn<Arguments, Injected, Output: IntoToolResult>,
    {
        if self.output.is_none() {
            self = self.output::<H::Output>();
        }
        Closure(self.declare(H::needs), handler, PhantomData)
    }

    /// Like [`handle_with`](Self::handle_with), for a closure that takes only the [`Context`]. Its
    /// parameters need no types. `build()` cannot check the state that it gets from the context.
    ///
    /// ```
    /// use mcp_core::{ToolSpec, prelude::*};
    ///
    /// let tool = ToolSpec::new("revision").handle(|_, cx| async move { Ok(cx.revision().as_str()) });
    /// Server::builder("about", "1").with_tool(tool).build()?;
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
        self.needs::<Ask>().handle_with::<_, (Context,)>(handler)
    }
}

#[async_trait]
#[diagnostic::do_not_recommend]
impl<H, Injected: 'static> Tool for Closure<ToolSpec, H, Injected>
where
    H: HandlerFn<Arguments, Injected, Output: IntoToolResult>,
{
    fn spec(&self) -> ToolSpec {
        self.0.clone()
    }

    async fn call(&self, arguments: Arguments, cx: &Context) -> Result<CallToolResult> {
        self.1.run(arguments, cx).await.into_tool_result()
    }
}

impl ResourceSpec {
    /// Returns a resource that calls `handler` with the variables of its URI template, and with the
    /// injected values that it takes. See [`ToolSpec::handle_with`].
    pub fn handle_with<H, Injected: 'static>(self, handler: H) -> impl Resource
    where
        H: HandlerFn<Arguments, Injected, Output: IntoResourceResult>,
    {
        Closure(self.declare(H::needs), handler, PhantomData)
    }

    /// Like [`handle_with`](Self::handle_with), for a closure that takes only the [`Context`].
    pub fn handle<F, R>(
        self,
        handler: impl Fn(Arguments, Context) -> F + Send + Sync + 'static,
    ) -> impl Resource
    where
        F: Future<Output = Result<R>> + Send,
        R: IntoResourceResult,
    {
        self.needs::<Ask>().handle_with::<_, (Context,)>(handler)
    }
}

#[async_trait]
#[diagnostic::do_not_recommend]
impl<H, Injected: 'static> Resource for Closure<ResourceSpec, H, Injected>
where
    H: HandlerFn<Arguments, Injected, Output: IntoResourceResult>,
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
        self.1.run(variables, cx).await.into_resource_result()
    }
}

impl PromptSpec {
    /// Returns a prompt that calls `handler` with its arguments, and with the injected values that
    /// it takes. See [`ToolSpec::handle_with`].
    pub fn handle_with<H, Injected: 'static>(self, handler: H) -> impl Prompt
    where
        H: HandlerFn<Arguments, Injected, Output: IntoPromptResult>,
    {
        Closure(self.declare(H::needs), handler, PhantomData)
    }

    /// Like [`handle_with`](Self::handle_with), for a closure that takes only the [`Context`].
    pub fn handle<F, R>(
        self,
        handler: impl Fn(Arguments, Context) -> F + Send + Sync + 'static,
    ) -> impl Prompt
    where
        F: Future<Output = Result<R>> + Send,
        R: IntoPromptResult,
    {
        self.needs::<Ask>().handle_with::<_, (Context,)>(handler)
    }
}

#[async_trait]
#[diagnostic::do_not_recommend]
impl<H, Injected: 'static> Prompt for Closure<PromptSpec, H, Injected>
where
    H: HandlerFn<Arguments, Injected, Output: IntoPromptResult>,
{
    fn spec(&self) -> PromptSpec {
        self.0.clone()
    }

    async fn get(&self, arguments: Arguments, cx: &Context) -> Result<GetPromptResult> {
        self.1.run(arguments, cx).await.into_prompt_result()
    }
}
