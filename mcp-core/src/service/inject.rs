//! Parameters that the server fills in, not the model.

use std::{any::type_name, fmt, ops::Deref, sync::Arc};

use crate::{
    protocol::{Result, RpcError},
    service::Context,
    util::{BuildError, Cancellation, Values},
};

/// A type that handlers can take by reference, made anew for each request.
///
/// A handler's owned parameters are arguments from the model, and its reference parameters are
/// created through this trait. If that fails, the call ends before the handler runs.
///
/// ```
/// use mcp_core::{Needs, prelude::*};
///
/// struct Pool;
/// struct TenantDb { tenant: String, pool: State<Pool> }
///
/// impl FromContext for TenantDb {
///     async fn from_context(cx: &Context) -> Result<Self> {
///         let tenant = cx.caller().key().ok_or("Sign in first.")?.to_owned();
///         Ok(Self { tenant, pool: State::from_context(cx).await? })
///     }
///
///     fn needs(needs: &mut Needs) {
///         needs.add::<State<Pool>>();
///     }
/// }
///
/// #[tool]
/// async fn whoami(db: &TenantDb) -> String {
///     db.tenant.clone()
/// }
///
/// // The missing `Pool` is found here, not by the first call.
/// assert!(Server::builder("crm", "1").tool::<whoami>().build().is_err());
/// ```
#[diagnostic::on_unimplemented(
    message = "the server cannot fill in a parameter of type `&{Self}`",
    label = "references are filled in by the server",
    note = "for an argument from the model, take it by value: `{Self}`",
    note = "for shared state, write `&State<{Self}>` and call `.state(..)` on the builder",
    note = "to make one for each request, implement `FromContext`"
)]
pub trait FromContext: Sized + Send + Sync + 'static {
    /// Creates the value for one request.
    fn from_context(cx: &Context) -> impl Future<Output = Result<Self>> + Send;

    /// Creates the value for an `Option<&T>` parameter, or returns `None` if the request has none.
    ///
    /// The default never returns `None`. An error ends the call here too, so that a handler never
    /// mistakes a failed check for an absent value.
    fn optional(cx: &Context) -> impl Future<Output = Result<Option<Self>>> + Send {
        async { Self::from_context(cx).await.map(Some) }
    }

    /// Declares the injected types that [`from_context`](Self::from_context) uses, by default none.
    fn needs(needs: &mut Needs) {
        let _ = needs;
    }
}

/// What a handler needs from its server, which `build()` checks.
#[derive(Debug, Clone, Default)]
pub struct Needs {
    state: Vec<StateCheck>,
    pub(crate) catalog: bool,
    pub(crate) asks: bool,
    pub(crate) starts_task: bool,
    /// The errors in the elicitation forms that the handler declares.
    pub(crate) faults: Vec<String>,
}

type StateCheck = fn(&Values) -> Result<(), String>;

impl Needs {
    /// Adds everything that `T` needs.
    pub fn add<T: FromContext>(&mut self) {
        T::needs(self);
    }

    /// Adds an optional parameter's needs: those that change how the handler runs, but no state.
    pub(crate) fn add_optional(&mut self, needs: fn(&mut Self)) {
        let mut optional = Self::default();
        needs(&mut optional);
        self.asks |= optional.asks;
        self.starts_task |= optional.starts_task;
    }

    pub(crate) fn check_state(&self, state: &Values) -> Result<(), String> {
        self.state.iter().try_for_each(|check| check(state))
    }
}

/// A value that all calls share, given to [`ServerBuilder::state`](crate::ServerBuilder::state).
pub struct State<T>(Arc<T>);

impl<T> State<T> {
    /// Wraps `value`, to call a handler in a test.
    pub fn new(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> Clone for State<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for State<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Shows only the type: state often holds credentials.
impl<T> fmt::Debug for State<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "State<{}>", type_name::<T>())
    }
}

impl<T: Send + Sync + 'static> FromContext for State<T> {
    async fn from_context(cx: &Context) -> Result<Self> {
        let missing = || {
            RpcError::internal(format!("The server has no state of type `{}`.", type_name::<T>()))
        };
        Ok(Self::optional(cx).await?.ok_or_else(missing)?)
    }

    async fn optional(cx: &Context) -> Result<Option<Self>> {
        Ok(cx.server.as_ref().and_then(|server| server.state().get::<Self>()).cloned())
    }

    fn needs(needs: &mut Needs) {
        needs.state.push(|state| match state.get::<Self>() {
            Some(_) => Ok(()),
            None => Err(missing_state(type_name::<T>(), state)),
        });
    }
}

/// The type names of a server's state, for error messages. They are stored among its values.
#[derive(Clone, Default)]
struct StateTypes(Vec<&'static str>);

pub(crate) fn add_state<T: Send + Sync + 'static>(
    state: &mut Values,
    value: T,
) -> Result<(), BuildError> {
    if state.get::<State<T>>().is_some() {
        let cause = "it is given twice; wrap each value in a struct of its own";
        return Err(BuildError::new(format!("state of type `{}`", type_name::<T>()), cause));
    }
    let mut types = state.get::<StateTypes>().cloned().unwrap_or_default();
    types.0.push(type_name::<T>());
    state.insert(types);
    state.insert(State::new(value));
    Ok(())
}

fn missing_state(name: &str, state: &Values) -> String {
    let given =
        state.get().map(|StateTypes(types)| format!(", which has only `{}`", types.join("`, `")));
    format!(
        "it needs state of type `{name}`: call `.state(..)` on the builder{}",
        given.unwrap_or_default()
    )
}

impl FromContext for Cancellation {
    async fn from_context(cx: &Context) -> Result<Self> {
        Ok(cx.exchange.cancellation())
    }
}

impl FromContext for Context {
    async fn from_context(cx: &Context) -> Result<Self> {
        Ok(cx.clone())
    }
}
