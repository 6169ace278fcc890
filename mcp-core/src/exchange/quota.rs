//! An amount that all callers share, and of which no known caller can take all.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use crate::{
    exchange::Caller,
    protocol::RpcError,
    util::{at_limit, lock},
};

/// A known caller may hold this many times what is still free. Alone it then gets three quarters,
/// and something is always left for the next.
const SHARE_OF_THE_REST: usize = 3;

/// How much of one limit is in use.
#[derive(Debug)]
pub struct Quota {
    /// The field of [`Limits`](crate::Limits).
    name: &'static str,
    /// What is counted, such as "calls at once".
    what: &'static str,
    total: AtomicUsize,
    by_caller: Mutex<HashMap<Caller, usize>>,
}

impl Quota {
    /// A quota of which nothing is used.
    pub fn new(name: &'static str, what: &'static str) -> Arc<Self> {
        Arc::new(Self { name, what, total: AtomicUsize::new(0), by_caller: Mutex::default() })
    }

    #[cfg(feature = "client")]
    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    /// Starts a share for `caller`, with nothing in it.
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
    /// Anonymous callers cannot be told apart, so only the limit binds them.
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
    /// Takes `amount` more, if it is free.
    ///
    /// # Errors
    ///
    /// If the limit or the caller's share of it is reached. The error names the limit.
    pub fn grow(&mut self, amount: usize) -> Result<(), RpcError> {
        self.try_grow(amount).map_err(|full| self.refusal(full))
    }

    /// Returns the same share with `amount` more.
    ///
    /// # Errors
    ///
    /// As for [`grow`](Self::grow).
    pub fn with(mut self, amount: usize) -> Result<Self, RpcError> {
        self.grow(amount).map(|()| self)
    }

    pub(crate) fn try_grow(&mut self, amount: usize) -> Result<(), Full> {
        let Quota { total, by_caller, .. } = &*self.quota;
        let mut by_caller = self.caller.as_ref().map(|caller| (caller, lock(by_caller)));
        let own =
            by_caller.as_ref().and_then(|(caller, all)| all.get(caller).copied()).unwrap_or(0);
        let free_after = |used: usize| self.limit.checked_sub(used.checked_add(amount)?);
        // One thing may be as large as the limit allows, however small that is.
        let is_fair = |free: usize| {
            own <= self.amount || own + amount <= free.saturating_mul(SHARE_OF_THE_REST)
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

    /// Takes `amount` more even beyond the limit, and says whether there was room.
    pub(crate) fn grow_anyway(&mut self, amount: usize) -> bool {
        let has_room = self.grow(amount).is_ok();
        if !has_room {
            self.set(self.amount + amount);
        }
        has_room
    }

    /// Sets its amount, even beyond the limit. That is for what is in use already.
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

    /// Another share for the same caller, with nothing in it.
    pub(crate) fn another(&self) -> Self {
        Self { quota: self.quota.clone(), caller: self.caller.clone(), amount: 0, ..*self }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    /// Whether nobody holds anything of its quota.
    pub(crate) fn is_quota_unused(&self) -> bool {
        self.quota.total.load(Relaxed) == 0
    }

    /// Whether it would help against `full` if `other` were given back.
    pub(crate) fn competes_with(&self, other: &Self, full: Full) -> bool {
        full == Full::Limit || self.caller == other.caller
    }

    pub(crate) fn refusal(&self, full: Full) -> RpcError {
        let (Quota { name, what, .. }, limit) = (&*self.quota, self.limit);
        at_limit(name);
        match full {
            Full::Limit if name.ends_with("bytes") => RpcError::new(
                RpcError::BUSY,
                format!("The server is at its limit of {limit} {what} (`{name}`). Try again."),
            ),
            Full::Limit => RpcError::busy(limit, what, name),
            Full::CallersShare => RpcError::new(
                RpcError::BUSY,
                format!(
                    "This caller has its share of the limit of {limit} {what} (`{name}`). Try again when one has ended."
                ),
            ),
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0);
    }
}
