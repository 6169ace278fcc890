//! The `ttlMs` and `cacheScope` of a result.

use std::time::Duration;

use super::model::CacheScope;

/// How long a client may cache a result, and who may share it. It is sent only on 2026-07-28.
///
/// By default a result is private, and stale immediately.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CacheHint {
    pub(crate) ttl_ms: i64,
    pub(crate) scope: CacheScope,
}

impl CacheHint {
    /// Lets callers with the same credentials reuse the result for `ttl`.
    pub fn private(ttl: Duration) -> Self {
        Self { ttl_ms: ttl.as_millis().try_into().unwrap_or(i64::MAX), scope: CacheScope::Private }
    }

    /// Lets anybody reuse the result for `ttl`. A gateway may show it to callers you would refuse.
    pub fn public(ttl: Duration) -> Self {
        Self { scope: CacheScope::Public, ..Self::private(ttl) }
    }
}

impl Default for CacheHint {
    fn default() -> Self {
        Self::private(Duration::ZERO)
    }
}
