//! Values that a server or a router shares with its handlers.

use std::{
    any::{Any, type_name},
    fmt,
    ops::Deref,
    sync::Arc,
};

use super::{Context, FromContext, Needs};
use crate::{
    protocol::{Result, RpcError},
    util::{BuildError, distinct},
};

/// A value that all calls share, given to [`ServerBuilder::state`](crate::ServerBuilder::state) or
/// [`Router::state`](crate::Router::state).
///
/// A `State<T>` also finds a value that was given as an `Arc<T>`. So `T` can be a trait object:
///
/// ```
/// use std::sync::Arc;
///
/// use mcp_core::prelude::*;
///
/// trait Clock: Send + Sync {
///     fn hour(&self) -> u8;
/// }
///
/// struct Noon;
///
/// impl Clock for Noon {
///     fn hour(&self) -> u8 { 12 }
/// }
///
/// #[tool]
/// async fn hour(clock: &State<dyn Clock>) -> u8 {
///     clock.hour()
/// }
///
/// let clock: Arc<dyn Clock> = Arc::new(Noon);
/// Server::builder("time", "1").state(clock).tool::<hour>().build()?;
/// # Ok::<(), Error>(())
/// ```
pub struct State<T: ?Sized>(Arc<T>);

impl<T> State<T> {
    /// Wraps `value`, to call a handler in a test.
    pub fn new(value: T) -> Self {
        Self(Arc::new(value))
    }
}

/// Wraps a trait object or a shared value, to call a handler in a test.
impl<T: ?Sized> From<Arc<T>> for State<T> {
    fn from(value: Arc<T>) -> Self {
        Self(value)
    }
}

impl<T: ?Sized> Clone for State<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: ?Sized> Deref for State<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Shows only the type: state often holds credentials.
impl<T: ?Sized> fmt::Debug for State<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "State<{}>", type_name::<T>())
    }
}

impl<T: ?Sized + Send + Sync + 'static> FromContext for State<T> {
    async fn from_context(cx: &Context) -> Result<Self> {
        let missing = || {
            RpcError::internal(format!("The server has no state of type `{}`.", type_name::<T>()))
        };
        Ok(Self::optional(cx).await?.ok_or_else(missing)?)
    }

    async fn optional(cx: &Context) -> Result<Option<Self>> {
        let of_routers = cx.get::<States>().and_then(States::find);
        Ok(of_routers.or_else(|| cx.server.as_ref()?.state().find()))
    }

    fn needs(needs: &mut Needs) {
        needs.state.push(|states| match states.find::<T>() {
            Some(_) => Ok(()),
            None => Err(states.missing(type_name::<T>())),
        });
    }
}

/// The state of a server or of an item's routers, innermost first, with the name of each type.
/// While an item serves a request, its routers' state is among the values of the context.
#[derive(Clone, Default)]
pub(crate) struct States(Arc<[(&'static str, Arc<dyn Any + Send + Sync>)]>);

impl States {
    pub fn add<T: Send + Sync + 'static>(&mut self, value: T) -> Result<(), BuildError> {
        if self.0.iter().any(|(_, state)| state.is::<State<T>>()) {
            let cause = "it is given twice; wrap each value in a struct of its own";
            return Err(BuildError::new(format!("state of type `{}`", type_name::<T>()), cause));
        }
        let added = Self(Arc::new([(type_name::<T>(), Arc::new(State::new(value)) as _)]));
        *self = self.before(&added);
        Ok(())
    }

    /// Returns both, in an order in which these values hide those of `outer`.
    pub fn before(&self, outer: &Self) -> Self {
        if self.is_empty() {
            return outer.clone();
        }
        Self(self.0.iter().chain(&*outer.0).cloned().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn find<T: ?Sized + 'static>(&self) -> Option<State<T>> {
        self.0.iter().find_map(|(_, state)| {
            let in_arc = || state.downcast_ref().map(|it: &State<Arc<T>>| State(Arc::clone(it)));
            state.downcast_ref().cloned().or_else(in_arc)
        })
    }

    fn missing(&self, name: &str) -> String {
        let given = distinct(self.0.iter().map(|(name, _)| *name)).join("`, `");
        let given = if given.is_empty() { given } else { format!(", which has only `{given}`") };
        let form = if name.starts_with("dyn ") { format!("Arc<{name}>") } else { name.to_owned() };
        format!("it needs state of type `{form}`: call `.state(..)` on the builder{given}")
    }
}
