//! Calls the function in `complete(argument = function)`, whose signature the macro cannot see.
//!
//! Type inference picks the one implementation of [`Suggest`] that fits, as `run.rs` does.

use std::sync::Arc;

use super::{blocking, parameters::Injected};
use crate::{
    protocol::{Error, Result, model::Completion},
    server::{Partial, handler::Completer},
    service::{Context, Needs},
    util::BoxFuture,
};

/// Wraps `function` for a spec's `declare_completer`. If it is a method, `this` is its receiver.
pub fn completer<F: Suggest<S, Style>, S: Send + Sync + 'static, Style>(
    function: F,
    this: Arc<S>,
) -> (fn(&mut Needs), Completer) {
    let completer: Completer = Arc::new(move |partial| {
        let (this, cx) = (this.clone(), partial.cx.clone());
        Box::pin(async move { function.start(this, partial, &cx).await })
    });
    (F::needs, completer)
}

#[diagnostic::on_unimplemented(
    message = "this function cannot complete an argument",
    label = "not a completer",
    note = "it takes a `Partial`, after `&self` if it is a method, then up to 6 references such as `&State<Db>`, and may be `async`",
    note = "it returns `Vec<String>`, `Completion`, or a `Result` of one of these"
)]
pub trait Suggest<S, Style>: Copy + Send + Sync + 'static {
    fn needs(needs: &mut Needs);
    fn start(self, this: Arc<S>, partial: Partial, cx: &Context) -> Suggesting<'_>;
}

type Suggesting<'a> = BoxFuture<'a, Result<Completion>>;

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

/// Calls an `async` completer for one lifetime of the references that its future may borrow.
pub trait Lend<'a, S, Receiver, Values> {
    type Output;

    fn lend(self, this: &'a S, partial: Partial, values: &'a Values)
    -> BoxFuture<'a, Self::Output>;
}

macro_rules! completers {
    ($(($($value:ident: $kind:ident),*))*) => {$(
        completers!(@for Function, _this, [], [], ($($value: $kind),*));
        completers!(@for Method, this, [&'a S,], [&this,], ($($value: $kind),*));
    )*};

    (@for $receiver:ident, $this:ident, [$($taken:tt)*], [$($passed:tt)*], ($($value:ident: $kind:ident),*)) => {
        #[diagnostic::do_not_recommend]
        impl<F, S, R, $($kind),*> Suggest<S, (Plain, $receiver, R, $($kind),*)> for F
        where
            F: for<'a> Fn($($taken)* Partial, $(&'a $kind),*) -> R + Copy + Send + Sync + 'static,
            S: Send + Sync + 'static,
            R: Suggestions,
            $($kind: Injected + Send + 'static,)*
        {
            fn needs(_needs: &mut Needs) {
                $($kind::needs(_needs);)*
            }

            fn start(self, $this: Arc<S>, partial: Partial, cx: &Context) -> Suggesting<'_> {
                Box::pin(async move {
                    $(let $value = $kind::inject(cx).await?;)*
                    blocking(cx, move || self($($passed)* partial, $(&$value),*).finish()).await
                })
            }
        }

        #[diagnostic::do_not_recommend]
        impl<F, S, R, $($kind),*> Suggest<S, (Async, $receiver, R, $($kind),*)> for F
        where
            F: for<'a> Lend<'a, S, $receiver, ($($kind,)*), Output = R> + Copy + Send + Sync + 'static,
            S: Send + Sync + 'static,
            R: Suggestions,
            $($kind: Injected + Send + Sync + 'static,)*
        {
            fn needs(_needs: &mut Needs) {
                $($kind::needs(_needs);)*
            }

            fn start(self, this: Arc<S>, partial: Partial, _cx: &Context) -> Suggesting<'_> {
                Box::pin(async move {
                    let values = ($($kind::inject(_cx).await?,)*);
                    self.lend(&this, partial, &values).await.finish()
                })
            }
        }

        impl<'a, F, S: 'a, Running, $($kind: 'a),*> Lend<'a, S, $receiver, ($($kind,)*)> for F
        where
            F: FnOnce($($taken)* Partial, $(&'a $kind),*) -> Running,
            Running: Future + Send + 'a,
        {
            type Output = Running::Output;

            fn lend(self, $this: &'a S, partial: Partial, ($($value,)*): &'a ($($kind,)*)) -> BoxFuture<'a, Self::Output> {
                Box::pin(self($($passed)* partial, $($value),*))
            }
        }
    };
}

completers! {
    ()
    (a: A)
    (a: A, b: B)
    (a: A, b: B, c: C)
    (a: A, b: B, c: C, d: D)
    (a: A, b: B, c: C, d: D, e: E)
    (a: A, b: B, c: C, d: D, e: E, g: G)
}
