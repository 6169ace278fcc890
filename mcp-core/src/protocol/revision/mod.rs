//! The protocol's revisions, and how they differ.

mod choose;
mod input_requests;
mod shape;

pub(crate) use choose::{Declared, choose, negotiate};
pub use input_requests::Ability;
pub(crate) use input_requests::{DeclaredCapabilities, set_elicitation_id};
pub(crate) use shape::{Shape, wrap_output};

use std::{fmt, str::FromStr};

use crate::{
    protocol::{Method, RequestId, RpcError, jsonrpc::encode_error, model::CallToolResult},
    util::excerpt,
};

/// A revision of the protocol. Later ones compare as greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Revision {
    /// 2024-11-05, the first.
    V2024_11_05,
    /// 2025-03-26, the only one with batches.
    V2025_03_26,
    /// 2025-06-18, which added structured results and elicitation.
    V2025_06_18,
    /// 2025-11-25, the last with a handshake.
    V2025_11_25,
    /// 2026-07-28, the first stateless one.
    V2026_07_28,
}

use Revision::*;

impl Revision {
    /// Every revision that this version speaks, the newest first.
    pub const ALL: &'static [Self] =
        &[V2026_07_28, V2025_11_25, V2025_06_18, V2025_03_26, V2024_11_05];

    /// The newest revision that this version speaks.
    pub const LATEST: Self = V2026_07_28;

    pub(crate) const LAST_HANDSHAKE: Self = V2025_11_25;

    /// The revision of an HTTP request that names none.
    pub(crate) const ASSUMED_OVER_HTTP: Self = V2025_03_26;

    /// Returns the date that names the revision on the wire, such as `2026-07-28`.
    pub fn as_str(self) -> &'static str {
        match self {
            V2024_11_05 => "2024-11-05",
            V2025_03_26 => "2025-03-26",
            V2025_06_18 => "2025-06-18",
            V2025_11_25 => "2025-11-25",
            V2026_07_28 => "2026-07-28",
        }
    }

    /// Returns true if each request stands alone, with no `initialize` before it.
    pub fn is_stateless(self) -> bool {
        self >= V2026_07_28
    }

    pub(crate) fn names() -> Vec<String> {
        Self::ALL.iter().map(ToString::to_string).collect()
    }

    /// Returns true if a stream starts with an event without data, after which the server may close
    /// its connection (SEP-1699).
    pub(crate) fn has_priming_events(self) -> bool {
        self == V2025_11_25
    }

    pub(crate) fn has_batches(self) -> bool {
        self == V2025_03_26
    }

    /// Returns true if `method` is missing from this revision, though others have it.
    pub(crate) fn lacks(self, method: &str) -> bool {
        Method::parse(method).is_some_and(|method| !method.exists_in(self))
    }

    /// Returns the error for an unknown `method`, and says so if this revision removed it.
    pub(crate) fn method_not_found(self, method: &str) -> RpcError {
        let mut error = RpcError::method_not_found(method);
        if self.is_stateless() && self.lacks(method) {
            error.message += " Revision 2026-07-28 removed it.";
        }
        error
    }

    /// Replaces an error code that this revision must not send.
    pub(crate) fn fit_error(self, error: &mut RpcError) {
        if self.is_stateless() && error.code == RpcError::RESOURCE_NOT_FOUND {
            error.code = RpcError::INVALID_PARAMS;
        }
    }

    /// Returns true if a list whose capability is not declared is served as empty, not refused.
    /// Some hosts ask for lists without checking capabilities.
    pub(crate) fn serves_unadvertised_lists(self) -> bool {
        !self.is_stateless()
    }

    /// Reports invalid tool arguments: as a result with `isError` since 2025-11-25, else as -32602.
    pub(crate) fn refuse_arguments(self, message: String) -> Result<CallToolResult, RpcError> {
        if self >= V2025_11_25 {
            Ok(CallToolResult::error(message))
        } else {
            Err(RpcError::invalid_params(message))
        }
    }
}

/// Encodes an error response for `revision`, which is `None` if the caller's is not known.
pub fn error_response(
    revision: Option<Revision>,
    id: Option<&RequestId>,
    error: &mut RpcError,
) -> Vec<u8> {
    if let Some(revision) = revision {
        revision.fit_error(error);
    }
    // An unreadable id is null in JSON-RPC, and left out from 2025-11-25 on.
    let writes_null = revision.is_some_and(|revision| revision < V2025_11_25);
    encode_error((id.is_some() || writes_null).then_some(id), error)
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Revision {
    type Err = UnknownRevision;

    fn from_str(name: &str) -> Result<Self, UnknownRevision> {
        let known = Self::ALL.iter().find(|revision| revision.as_str() == name);
        known.copied().ok_or_else(|| UnknownRevision(excerpt(name)))
    }
}

/// The error for text that names no [`Revision`] which this version speaks.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the revision `{0}` is not one of {known}", known = Revision::names().join(", "))]
pub struct UnknownRevision(String);

/// Parses the revision that a client has named, or returns the error to answer with.
pub(crate) fn requested_revision(name: &str) -> Result<Revision, RpcError> {
    name.parse().map_err(|_| choose::unsupported_version(name))
}
