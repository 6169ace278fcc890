//! Chooses the revision of each request. A connection can mix stateless and handshake requests.

use std::borrow::Cow;

use super::Revision;
use crate::{
    protocol::{
        Method, Request, RpcError,
        model::{LogLevel, keys},
    },
    util::{
        excerpt,
        json::{Cursor, unquote},
    },
};

/// What a request's `_meta` says about the protocol.
#[derive(Debug, Default)]
pub(crate) struct Declared<'a> {
    /// The protocol version that `_meta` names, which may be unknown.
    pub version: Option<Cow<'a, str>>,
    has_reserved_key: bool,
    has_capabilities: bool,
    log_level: Option<&'a str>,
}

impl<'a> Declared<'a> {
    /// Reads the `_meta` of `request`.
    pub fn of(request: &'a Request) -> Self {
        let mut declared = Self::default();
        let Some(meta) = request.params.raw("_meta") else { return declared };
        Cursor(meta.as_str()).object(|key, rest| {
            let value = rest.value()?;
            declared.has_reserved_key |= key.starts_with(keys::PREFIX);
            match &*key {
                keys::VERSION => declared.version = unquote(value),
                keys::CAPABILITIES => declared.has_capabilities = value.starts_with('{'),
                keys::LOG_LEVEL => declared.log_level = Some(value),
                _ => {}
            }
            Some(())
        });
        declared
    }

    /// Returns true if the request is stateless. `handshake` is the negotiated revision, if any.
    pub fn is_stateless(&self, method: Option<Method>, handshake: Option<Revision>) -> bool {
        method.is_some_and(Method::is_only_stateless)
            || match (&self.version, handshake) {
                (Some(version), Some(_)) => version.parse().map_or(true, Revision::is_stateless),
                (None, Some(_)) => false,
                (_, None) => self.has_reserved_key,
            }
    }

    /// Validates the `_meta` of a stateless request, and returns its revision.
    ///
    /// # Errors
    ///
    /// If `_meta` is incomplete, or names an unknown log level or no stateless revision.
    pub fn stateless_revision(&self) -> Result<Revision, RpcError> {
        let lacks = |key: &str, kind: &str| {
            RpcError::invalid_params(format!(
                "A stateless request needs {kind} `{key}` in `params._meta`."
            ))
        };
        let version = self.version.as_ref().ok_or_else(|| lacks(keys::VERSION, "the string"))?;
        let revision = super::requested_revision(version)?;
        if !revision.is_stateless() {
            let mut error = unsupported_version(version);
            error.message = format!("Revision {revision} is served only after `initialize`.");
            return Err(error);
        }
        if !self.has_capabilities {
            return Err(lacks(keys::CAPABILITIES, "the object"));
        }
        match self.log_level.filter(|level| *level != "null") {
            Some(level) if serde_json::from_str::<LogLevel>(level).is_err() => {
                Err(RpcError::invalid_params(format!("Unknown log level {}.", excerpt(level))))
            }
            _ => Ok(revision),
        }
    }
}

/// Returns the revision of `request`. `handshake` is the one that its connection negotiated.
pub(crate) fn choose(request: &Request, handshake: Option<Revision>) -> Result<Revision, RpcError> {
    let declared = Declared::of(request);
    match (Method::of(request), handshake) {
        (method, _) if declared.is_stateless(method, handshake) => declared.stateless_revision(),
        (Some(Method::Initialize), _) => Ok(negotiate(request)),
        (_, Some(revision)) => Ok(revision),
        (Some(Method::Ping), None) => Ok(Revision::LAST_HANDSHAKE),
        (_, None) => Err(RpcError::new(
            RpcError::NOT_INITIALIZED,
            format!(
                "Server not initialized. Send `initialize` first, or put `{}` and `{}` in `params._meta`.",
                keys::VERSION,
                keys::CAPABILITIES
            ),
        )),
    }
}

/// Returns the revision that `initialize` asks for or, if that is unknown or stateless, the newest
/// one with a handshake.
pub(crate) fn negotiate(initialize: &Request) -> Revision {
    let asked = initialize.params.text("protocolVersion").ok();
    let known = asked.and_then(|name| name.parse::<Revision>().ok());
    known.filter(|revision| !revision.is_stateless()).unwrap_or(Revision::LAST_HANDSHAKE)
}

/// Returns the error for a revision that is not served, which lists the supported ones.
pub(super) fn unsupported_version(requested: &str) -> RpcError {
    let (requested, supported) = (excerpt(requested), Revision::names());
    let message = format!(
        "Unsupported protocol version `{requested}`. This server speaks {}.",
        supported.join(", ")
    );
    let data = serde_json::json!({ "supported": supported, "requested": requested });
    RpcError::new(RpcError::UNSUPPORTED_VERSION, message).with_data(data)
}
