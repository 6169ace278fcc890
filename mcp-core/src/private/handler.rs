//! [`Handler`], the type of every tool, resource and prompt that a macro declares.

use std::fmt;

use serde_json::Value;

use super::Input;
use crate::{
    protocol::{
        Error, Result,
        model::{CallToolResult, GetPromptResult, ReadResourceResult},
    },
    schema::{Arguments, SchemaText},
    server::{Prompt, PromptSpec, Resource, ResourceSpec, Tool, ToolSpec},
    service::Context,
    util::BoxFuture,
};

/// A `ToolSpec`, `ResourceSpec` or `PromptSpec`, and the result type of its handlers.
///
/// These methods are not generic, so an author's crate does not compile them again.
pub trait Spec: Clone + Send + Sync + 'static {
    type Output: Send;

    fn set_input(&mut self, exact: Value);
    fn refuse(error: Error) -> BoxFuture<'static, Result<Self::Output>>;
}

macro_rules! specs {
    ($($spec:ty => $output:ty;)*) => {$(
        impl Spec for $spec {
            type Output = $output;

            fn set_input(&mut self, exact: Value) {
                self.common.derived = Some(SchemaText::of(&exact));
            }

            fn refuse(error: Error) -> BoxFuture<'static, Result<$output>> {
                Box::pin(async { Err(error) })
            }
        }
    )*};
}

specs! {
    ToolSpec => CallToolResult;
    ResourceSpec => Option<ReadResourceResult>;
    PromptSpec => GetPromptResult;
}

type Run<S, I, O> = for<'a> fn(&'a S, I, &'a Context) -> BoxFuture<'a, Result<O>>;

/// A handler function with its spec, and with its receiver `S` if it is a method.
pub struct Handler<P: Spec, S, I> {
    spec: P,
    this: S,
    parse: fn(&Arguments) -> Result<I>,
    run: Run<S, I, P::Output>,
}

impl<P: Spec, S, I> Handler<P, S, I> {
    pub fn new(mut spec: P, input: Input<I>, this: S, run: Run<S, I, P::Output>) -> Self {
        spec.set_input(input.schema);
        Self { spec, this, parse: input.parse, run }
    }

    fn start<'a>(
        &'a self,
        arguments: &Arguments,
        cx: &'a Context,
    ) -> BoxFuture<'a, Result<P::Output>> {
        match (self.parse)(arguments) {
            Ok(input) => (self.run)(&self.this, input, cx),
            Err(error) => P::refuse(error),
        }
    }
}

impl<P: Spec, S, I> fmt::Debug for Handler<P, S, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handler").finish_non_exhaustive()
    }
}

// These are written as `#[async_trait]` would expand them, so that the future is boxed only once.

#[diagnostic::do_not_recommend]
impl<S: Send + Sync + 'static, I: 'static> Tool for Handler<ToolSpec, S, I> {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn call<'s: 'f, 'c: 'f, 'f>(
        &'s self,
        arguments: Arguments,
        cx: &'c Context,
    ) -> BoxFuture<'f, Result<CallToolResult>>
    where
        Self: 'f,
    {
        self.start(&arguments, cx)
    }
}

#[diagnostic::do_not_recommend]
impl<S: Send + Sync + 'static, I: 'static> Resource for Handler<ResourceSpec, S, I> {
    fn spec(&self) -> ResourceSpec {
        self.spec.clone()
    }

    fn read<'s: 'f, 'u: 'f, 'c: 'f, 'f>(
        &'s self,
        _: &'u str,
        variables: Arguments,
        cx: &'c Context,
    ) -> BoxFuture<'f, Result<Option<ReadResourceResult>>>
    where
        Self: 'f,
    {
        self.start(&variables, cx)
    }
}

#[diagnostic::do_not_recommend]
impl<S: Send + Sync + 'static, I: 'static> Prompt for Handler<PromptSpec, S, I> {
    fn spec(&self) -> PromptSpec {
        self.spec.clone()
    }

    fn get<'s: 'f, 'c: 'f, 'f>(
        &'s self,
        arguments: Arguments,
        cx: &'c Context,
    ) -> BoxFuture<'f, Result<GetPromptResult>>
    where
        Self: 'f,
    {
        self.start(&arguments, cx)
    }
}
