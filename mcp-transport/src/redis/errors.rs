//! Sorts the errors of Redis into those that a wait may mend, and the others.

use std::io;

use redis::{ErrorKind, RedisError};

/// Returns true if a read replica refused a write. At startup that means a wrong URL. Later it
/// means a failover, which is temporary.
pub fn is_read_only(error: &io::Error) -> bool {
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref::<RedisError>());
    // Older servers wrap the error of a script's command in one of their own.
    cause.is_some_and(|cause| {
        cause.code() == Some("READONLY") || cause.to_string().contains("READONLY")
    })
}

/// Converts `error`. The kind is `PermissionDenied` for every error that a retry would not fix.
pub fn io_error(error: RedisError) -> io::Error {
    let cause =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| (*error).source());
    let is_bad_tls = cause
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::InvalidData)
        || error.to_string().contains("certificate");
    let is_refusal =
        matches!(error.kind(), ErrorKind::AuthenticationFailed | ErrorKind::InvalidClientConfig)
            || matches!(error.code(), Some("NOAUTH" | "NOPERM" | "WRONGPASS" | "ERR"));
    let is_full = error.to_string().contains("max number of clients");
    let is_permanent = is_bad_tls || (is_refusal && !is_full);
    let kind = if is_permanent { io::ErrorKind::PermissionDenied } else { io::ErrorKind::Other };
    io::Error::new(kind, error)
}
