//! Calls the function in `complete(argument = function)`, whose signature the macro cannot see.
//!
//! Type inference picks the one implementation of [`Suggest`] that fits, as `run.rs` does.

use std::sync::Arc;

use super::blocking;
use crate::{
    protocol::{Error, Result, model::Completion},
    server::Partial,
    util::BoxFuture,
};

type CompletionFuture = BoxFuture<'static, Result<Completion>>;

/// Wraps `function` for a spec's `complete`. If it is a method, `this` is its receiver.
pub fn completer<F: Suggest<S, Style>, S: Send + Sync + 'static, Style>(
    function: F,
    this: Arc<S>,
) -> Box<dyn Fn(Partial) -> CompletionFuture + Send + Sync> {
    Box::new(move |partial| function.start(this.clone(), partial))
}

#[diagnostic::on_unimplemented(
    message = "this function cannot complete an argument",
    label = "not a completer",
    note = "it takes a `Partial`, after `&self` if it is a method, and may be `async`",
    note = "it returns `Vec<String>`, `Completion`, or a `Result` of one of these"
)]
pub trait Suggest<S, Style>: Copy + Send + Sync + 'static {
    fn start(self, this: Arc<S>, partial: Partial) -> CompletionFuture;
}

/// What a completer can return.
pub trait Suggestions: Send + 'static {
    fn finish(self) -> Result<Completion>;
}

impl Suggestions for Vec<String> {
    fn finish(self) -> Result<Completion> {
        Ok(self.into())
    }
}

impl Suggestions for Completion {
    fn finish(self) -> Result<Completion> {
        Ok(self)
    }
}

impl<T, E> Suggestions for Result<T, E>
where
    T: Into<Completion> + Send + 'static,
    E: Into<Error> + Send + 'static,
{
    fn finish(self) -> Result<Completion> {
        self.map(Into::into).map_err(Into::into)
    }
}

#[derive(Debug)]
pub struct Plain;

#[derive(Debug)]
pub struct Async;

#[derive(Debug)]
pub struct Function;

#[derive(Debug)]
pub struct Method;

#[diagnostic::do_not_recommend]
impl<F, S, R> Suggest<S, (Plain, Function, R)> for F
where
    F: Fn(Partial) -> R + Copy + Send + Sync + 'static,
    R: Suggestions,
{
    fn start(self, _: Arc<S>, partial: Partial) -> CompletionFuture {
        Box::pin(async move { blocking(&partial.cx.clone(), move || self(partial).finish()).await })
    }
}

#[diagnostic::do_not_recommend]
impl<F, S, R> Suggest<S, (Async, Function, R)> for F
where
    F: Fn(Partial) -> R + Copy + Send + Sync + 'static,
    R: Future<Output: Suggestions> + Send,
{
    fn start(self, _: Arc<S>, partial: Partial) -> CompletionFuture {
        Box::pin(async move { self(partial).await.finish() })
    }
}

#[diagnostic::do_not_recommend]
impl<F, S: Send + Sync + 'static, R> Suggest<S, (Plain, Method, R)> for F
where
    F: Fn(&S, Partial) -> R + Copy + Send + Sync + 'static,
    R: Suggestions,
{
    fn start(self, this: Arc<S>, partial: Partial) -> CompletionFuture {
        let cx = partial.cx.clone();
        Box::pin(async move { blocking(&cx, move || self(&this, partial).finish()).await })
    }
}

#[diagnostic::do_not_recommend]
impl<F, S: Send + Sync + 'static, R> Suggest<S, (Async, Method, R)> for F
where
    F: for<'a> Lend<'a, S, Output = R> + Copy + Send + Sync + 'static,
    R: Suggestions,
{
    fn start(self, this: Arc<S>, partial: Partial) -> CompletionFuture {
        Box::pin(async move { self.lend(&this, partial).await.finish() })
    }
}

/// Calls an `async` method for one lifetime of its `&self`, which its future may borrow.
pub trait Lend<'a, S> {
    type Output;

    fn lend(self, this: &'a S, partial: Partial) -> BoxFuture<'a, Self::Output>;
}

impl<'a, F, S: 'a, Running> Lend<'a, S> for F
where
    F: FnOnce(&'a S, Partial) -> Running,
    Running: Future + Send + 'a,
{
    type Output = Running::Output;

    fn lend(self, this: &'a S, partial: Partial) -> BoxFuture<'a, Self::Output> {
        Box::pin(self(this, partial))
    }
}
