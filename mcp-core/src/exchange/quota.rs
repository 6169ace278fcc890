//! Tracks the usage of a limit that all callers share, and keeps any one from using all of it.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, OnceLock, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use crate::{
    exchange::Caller,
    protocol::RpcError,
    util::{at_limit, lock},
};

/// A caller with a key may hold this many times the amount that is still free. A lone caller thus
/// gets three quarters of the limit, and something is always left for the next.
const MAX_HELD_PER_FREE: usize = 3;

/// How much of one limit is in use.
#[derive(Debug)]
pub struct Quota {
    /// The name of the limit's field in [`Limits`](crate::Limits).
    name: &'static str,
    /// What is counted, such as "calls at once".
    what: &'static str,
    total: AtomicUsize,
    by_caller: Mutex<HashMap<Caller, usize>>,
    evictable: OnceLock<Weak<dyn Evict>>,
}

/// Data that counts towards a [`Quota`], but is dropped before anything else is refused.
pub(crate) trait Evict: Send + Sync {
    /// Drops some data, that of `first` if there is any. Returns false if nothing can be dropped.
    fn evict(&self, first: Option<&Caller>) -> bool;
}

impl Quota {
    /// Creates an unused quota. Its errors quote `name` and `what`.
    pub fn new(name: &'static str, what: &'static str) -> Arc<Self> {
        let total = AtomicUsize::new(0);
        Arc::new(Self {
            name,
            what,
            total,
            by_caller: Mutex::default(),
            evictable: OnceLock::new(),
        })
    }

    /// Lets shares grow at the cost of `data`. Only the first call has an effect.
    pub(crate) fn evict_from(&self, data: Weak<dyn Evict>) {
        self.evictable.get_or_init(|| data);
    }

    #[cfg(feature = "client")]
    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    /// Returns an empty share for `caller`.
    pub fn share(self: &Arc<Self>, limit: usize, caller: &Caller) -> Share {
        let caller = caller.key().map(|_| caller.clone());
        Share { quota: self.clone(), limit, caller, amount: 0 }
    }
}

/// A part of a [`Quota`], given back on drop.
#[derive(Debug)]
pub struct Share {
    quota: Arc<Quota>,
    limit: usize,
    /// `None` for anonymous callers. They cannot be told apart, so only the total limits them.
    caller: Option<Caller>,
    amount: usize,
}

/// Why a share cannot grow.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Full {
    Limit,
    CallersShare,
}

impl Share {
    /// Grows the share by `amount`, if that much is free.
    ///
    /// # Errors
    ///
    /// If the limit or the caller's share of it is reached. The error names the limit.
    pub fn grow(&mut self, amount: usize) -> Result<(), RpcError> {
        self.grow_by_evicting(amount).map_err(|full| self.refusal(full))
    }

    /// Returns the share, grown by `amount`.
    ///
    /// # Errors
    ///
    /// As for [`grow`](Self::grow).
    pub fn with(mut self, amount: usize) -> Result<Self, RpcError> {
        self.grow(amount).map(|()| self)
    }

    /// Grows the share by `amount`, and evicts as much as that needs. It reports no refusal.
    pub(crate) fn grow_by_evicting(&mut self, amount: usize) -> Result<(), Full> {
        while let Err(full) = self.try_grow(amount) {
            let data = self.quota.evictable.get().and_then(Weak::upgrade);
            let first = self.caller.as_ref().filter(|_| full == Full::CallersShare);
            if !data.is_some_and(|data| data.evict(first)) {
                return Err(full);
            }
        }
        Ok(())
    }

    pub(crate) fn try_grow(&mut self, amount: usize) -> Result<(), Full> {
        let Quota { total, by_caller, .. } = &*self.quota;
        let mut by_caller = self.caller.as_ref().map(|caller| (caller, lock(by_caller)));
        let own =
            by_caller.as_ref().and_then(|(caller, all)| all.get(caller).copied()).unwrap_or(0);
        let free_after = |used: usize| self.limit.checked_sub(used.checked_add(amount)?);
        // A caller's only share may take the whole limit, which may be small.
        let is_fair = |free: usize| {
            own <= self.amount || own + amount <= free.saturating_mul(MAX_HELD_PER_FREE)
        };
        let add = |used| free_after(used).is_some_and(is_fair).then(|| used + amount);
        total
            .fetch_update(Relaxed, Relaxed, add)
            .map_err(|used| free_after(used).map_or(Full::Limit, |_| Full::CallersShare))?;
        if let Some((caller, all)) = by_caller.as_mut().filter(|_| amount > 0) {
            all.insert(Caller::clone(caller), own + amount);
        }
        self.amount += amount;
        Ok(())
    }

    /// Grows the share by `amount`, even beyond the limit. Returns true if there was room.
    pub(crate) fn grow_anyway(&mut self, amount: usize) -> bool {
        let has_room = self.grow(amount).is_ok();
        if !has_room {
            self.set(self.amount + amount);
        }
        has_room
    }

    /// Sets the share's amount, even beyond the limit, to account for what is already in use.
    pub fn set(&mut self, amount: usize) {
        let before = std::mem::replace(&mut self.amount, amount);
        if before == amount {
            return;
        }
        self.quota.total.fetch_add(amount.wrapping_sub(before), Relaxed);
        if let Some(caller) = &self.caller {
            let mut by_caller = lock(&self.quota.by_caller);
            let own = by_caller.remove(caller).unwrap_or(0) + amount - before;
            if own > 0 {
                by_caller.insert(caller.clone(), own);
            }
        }
    }

    /// Returns an empty share of the same quota, for the same caller.
    pub(crate) fn another(&self) -> Self {
        Self { quota: self.quota.clone(), caller: self.caller.clone(), amount: 0, ..*self }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    pub(crate) fn is_quota_unused(&self) -> bool {
        self.quota.total.load(Relaxed) == 0
    }

    /// Returns true if releasing `other` would help this share, which `full` keeps from growing.
    pub(crate) fn competes_with(&self, other: &Self, full: Full) -> bool {
        full == Full::Limit || self.caller == other.caller
    }

    pub(crate) fn refusal(&self, full: Full) -> RpcError {
        let Quota { name, what, .. } = &*self.quota;
        let limit = self.limit;
        at_limit(name);
        let message = match full {
            Full::Limit if name.ends_with("bytes") => {
                format!("The server is at its limit of {limit} {what} (`{name}`). Try again.")
            }
            Full::Limit => return RpcError::busy(limit, what, name),
            Full::CallersShare => format!(
                "This caller has its share of the limit of {limit} {what} (`{name}`). Try again when one has ended."
            ),
        };
        RpcError::new(RpcError::BUSY, message)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0);
    }
}
