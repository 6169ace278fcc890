//! Parameters that the server fills in, not the model.

use super::{Context, States};
use crate::{protocol::Result, util::Cancellation};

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
    pub(super) state: Vec<StateCheck>,
    pub(crate) catalog: bool,
    pub(crate) asks: bool,
    pub(crate) starts_task: bool,
    /// What no server can provide, such as an invalid elicitation form.
    pub(crate) faults: Vec<String>,
}

type StateCheck = fn(&States) -> Result<(), String>;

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

    /// Adds the needs of code that can make no input requests, such as a completer.
    pub(crate) fn add_without_input(&mut self, needs: fn(&mut Self), what: &str) {
        let mut added = Self::default();
        needs(&mut added);
        self.state.extend(added.state);
        self.catalog |= added.catalog;
        if added.asks || added.starts_task {
            self.faults.push(format!("{what} cannot take `Ask` or `Task`"));
        }
    }

    pub(crate) fn check_state(&self, state: &States) -> Result<(), String> {
        self.state.iter().try_for_each(|check| check(state))
    }
}

/// Lets a closure take a value that a request may lack, as a function takes an `Option<&T>`.
#[diagnostic::do_not_recommend]
impl<T: FromContext> FromContext for Option<T> {
    async fn from_context(cx: &Context) -> Result<Self> {
        T::optional(cx).await
    }

    fn needs(needs: &mut Needs) {
        needs.add_optional(T::needs);
    }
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
