//! The `ttlMs` and `cacheScope` of a result.

use std::time::Duration;

use super::model::CacheScope;

/// How long a client may reuse a result, and who may share it. Only 2026-07-28 carries it.
///
/// The default is private and stale at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CacheHint {
    pub(crate) ttl_ms: i64,
    pub(crate) scope: CacheScope,
}

impl CacheHint {
    /// Fresh for `ttl`, for callers with the same credentials.
    pub fn private(ttl: Duration) -> Self {
        Self { ttl_ms: ttl.as_millis().try_into().unwrap_or(i64::MAX), scope: CacheScope::Private }
    }

    /// Fresh for `ttl`, for anybody. A gateway may show it to callers that you would refuse.
    pub fn public(ttl: Duration) -> Self {
        Self { scope: CacheScope::Public, ..Self::private(ttl) }
    }
}

impl Default for CacheHint {
    fn default() -> Self {
        Self::private(Duration::ZERO)
    }
}
