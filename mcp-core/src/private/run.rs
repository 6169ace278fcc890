//! Infers the signature of a tool struct's `run`, which the macro on the struct cannot see.
//!
//! Type inference picks the one implementation of [`Signature`] that fits how `self` is taken, the
//! number of injected references, and whether `run` is `async`. Only then does [`Run`] require
//! `Send`, so that the compiler can name the value that is not `Send`.

use super::{Handler, Input, blocking, parameters};
use crate::{
    protocol::{Result, model::CallToolResult},
    server::{IntoToolResult, ToolSpec},
    service::Context,
    util::BoxFuture,
};

/// Creates the tool for a struct `T`, whose `run` method has the type `F`.
pub fn struct_tool<T, F, Style, Injected, Output>(
    spec: ToolSpec,
    input: Input<T>,
    run: F,
) -> Handler<ToolSpec, F, T>
where
    T: Send + 'static,
    F: Signature<T, Style, Injected, Output>,
    Style: Run<F, T, Injected, Output>,
    Injected: Inject,
    Output: IntoToolResult,
{
    Handler::new(Injected::declare(spec).output::<Output>(), input, run, |run, this, cx| {
        let run = *run;
        Box::pin(async move {
            Style::start(run, this, Injected::inject(cx).await?, cx, Output::into_tool_result).await
        })
    })
}

/// Stands in for a `run` that the author has not written, and fits no `Signature`.
pub trait MissingRun {
    #[allow(missing_docs, non_upper_case_globals)]
    const run: NoRun = NoRun;
}

impl<T> MissingRun for T {}

#[derive(Debug)]
pub struct NoRun;

#[diagnostic::on_unimplemented(
    message = "`{T}` has no `run` method that a tool can use",
    label = "this tool needs a `run`",
    note = "write `impl {T} {{ async fn run(self) -> Result<String> {{ .. }} }}`",
    note = "`run` takes `self` or `&self`, then up to 6 references such as `&State<Db>`; the model's arguments are the struct's fields",
    note = "it returns text, a number, `mcp_core::Json<T>`, `Content`, or a `Result` of one of these"
)]
pub trait Signature<T, Style, Injected, Output>: Copy + Send + Sync + 'static {}

/// A way to call `run`.
pub trait Run<F, T, Injected, Output> {
    fn start(
        run: F,
        this: T,
        injected: Injected,
        cx: &Context,
        finish: fn(Output) -> Result<CallToolResult>,
    ) -> BoxFuture<'_, Result<CallToolResult>>;
}

/// A tuple of injected values.
pub trait Inject: Sized + Send + Sync + 'static {
    fn declare(spec: ToolSpec) -> ToolSpec;
    fn inject(cx: &Context) -> impl Future<Output = Result<Self>> + Send;
}

/// Names the output of an `async fn`, for one lifetime of the references that it takes.
pub trait Lend<'a, This, Injected> {
    type Output;
}

/// Like [`Lend`], but requires a `Send` future, and can call the function.
pub trait LendSend<'a, This, Injected> {
    type Output;

    fn lend(self, this: This, injected: &'a Injected) -> impl Future<Output = Self::Output> + Send;
}

macro_rules! styles {
    ($($async_style:ident, $plain_style:ident, [$($lend:tt)*], [$($borrow:tt)*];)*) => {$(
        #[derive(Debug)]
        pub struct $async_style;

        #[derive(Debug)]
        pub struct $plain_style;

        impl<F, T, Injected, Output> Run<F, T, Injected, Output> for $async_style
        where
            F: for<'a> LendSend<'a, $($borrow)* T, Injected, Output = Output> + Send + 'static,
            T: Send + Sync + 'static,
            Injected: Send + Sync + 'static,
            Output: 'static,
        {
            fn start(run: F, this: T, injected: Injected, _: &Context, finish: fn(Output) -> Result<CallToolResult>) -> BoxFuture<'_, Result<CallToolResult>> {
                Box::pin(async move { finish(erase(run.lend($($lend)* this, &injected)).await) })
            }
        }
    )*};
}

styles! {
    AsyncOwned, PlainOwned, [], [];
    AsyncBorrowed, PlainBorrowed, [&], [&'a];
}

macro_rules! arities {
    ($(($($value:ident: $kind:ident),*))*) => {$(
        impl<$($kind: parameters::Injected + Send + Sync + 'static),*> Inject for ($($kind,)*) {
            fn declare(spec: ToolSpec) -> ToolSpec {
                spec$(.declare($kind::needs))*
            }

            async fn inject(_cx: &Context) -> Result<Self> {
                Ok(($($kind::inject(_cx).await?,)*))
            }
        }

        impl<'a, F, This, Running, $($kind: 'a),*> Lend<'a, This, ($($kind,)*)> for F
        where
            F: FnOnce(This, $(&'a $kind),*) -> Running,
            Running: Future,
        {
            type Output = Running::Output;
        }

        impl<'a, F, This, Running, $($kind: 'a),*> LendSend<'a, This, ($($kind,)*)> for F
        where
            F: FnOnce(This, $(&'a $kind),*) -> Running,
            Running: Future + Send,
        {
            type Output = Running::Output;

            fn lend(self, this: This, ($($value,)*): &'a ($($kind,)*)) -> impl Future<Output = Self::Output> + Send {
                self(this, $($value),*)
            }
        }

        arities!(@run AsyncOwned, PlainOwned, [], [], ($($value: $kind),*));
        arities!(@run AsyncBorrowed, PlainBorrowed, [&], [&'a], ($($value: $kind),*));
    )*};

    (@run $async_style:ident, $plain_style:ident, [$($lend:tt)*], [$($borrow:tt)*], ($($value:ident: $kind:ident),*)) => {
        #[diagnostic::do_not_recommend]
        impl<F, T, Output, $($kind),*> Signature<T, $async_style, ($($kind,)*), Output> for F
        where
            F: for<'a> Lend<'a, $($borrow)* T, ($($kind,)*), Output = Output> + Copy + Send + Sync + 'static,
        {
        }

        #[diagnostic::do_not_recommend]
        impl<F, T, Output, $($kind),*> Signature<T, $plain_style, ($($kind,)*), Output> for F
        where
            F: for<'a> Fn($($borrow)* T, $(&'a $kind),*) -> Output + Copy + Send + Sync + 'static,
            Output: IntoToolResult,
        {
        }

        impl<F, T, Output, $($kind),*> Run<F, T, ($($kind,)*), Output> for $plain_style
        where
            F: for<'a> Fn($($borrow)* T, $(&'a $kind),*) -> Output + Send + 'static,
            T: Send + 'static,
            Output: 'static,
            $($kind: Send + 'static,)*
        {
            fn start(run: F, this: T, ($($value,)*): ($($kind,)*), cx: &Context, finish: fn(Output) -> Result<CallToolResult>) -> BoxFuture<'_, Result<CallToolResult>> {
                Box::pin(blocking(cx, move || finish(run($($lend)* this, $(&$value),*))))
            }
        }
    };
}

/// Hides a future's type, whose lifetimes the compiler cannot follow through an `async` block.
fn erase<'a, T>(future: impl Future<Output = T> + Send + 'a) -> BoxFuture<'a, T> {
    Box::pin(future)
}

arities! {
    ()
    (a: A)
    (a: A, b: B)
    (a: A, b: B, c: C)
    (a: A, b: B, c: C, d: D)
    (a: A, b: B, c: C, d: D, e: E)
    (a: A, b: B, c: C, d: D, e: E, g: G)
}
