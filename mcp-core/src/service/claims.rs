//! The caller and its claims as parameters of a handler.

use std::{any::type_name, fmt, ops::Deref};

use serde::de::DeserializeOwned;

use super::{Context, FromContext};
use crate::{
    exchange::Caller,
    protocol::Result,
    util::{RawJson, json::reason},
};

impl FromContext for Caller {
    async fn from_context(cx: &Context) -> Result<Self> {
        Ok(cx.caller.clone())
    }
}

/// The claims of the caller's credentials, such as those of a JWT, as a type of your own.
///
/// ```
/// use mcp_core::prelude::*;
///
/// #[data]
/// struct User { email: String }
///
/// #[tool]
/// async fn whoami(user: &Claims<User>) -> String {
///     user.email.clone()
/// }
/// ```
///
/// The call fails if the caller has no claims, or if they do not deserialize as `T`. A handler that
/// also runs on stdio takes an `Option<&Claims<T>>`, which is `None` only if there are no claims.
#[derive(Clone)]
pub struct Claims<T>(pub T);

impl<T> Deref for Claims<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Shows only the type: claims are personal data.
impl<T> fmt::Debug for Claims<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Claims<{}>", type_name::<T>())
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + Send + Sync + 'static> FromContext for Claims<T> {
    async fn from_context(cx: &Context) -> Result<Self> {
        Ok(Self::optional(cx).await?.ok_or("This needs a caller who has signed in.")?)
    }

    async fn optional(cx: &Context) -> Result<Option<Self>> {
        let claims = cx.caller().claims();
        let mismatch = |error| format!("The caller's claims do not fit: {}.", reason(&error));
        Ok(claims.map(RawJson::parse).transpose().map_err(mismatch)?.map(Self))
    }
}
