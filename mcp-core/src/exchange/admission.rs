//! Admits calls within the limits. At a limit, it evicts calls whose client has disconnected.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, Weak},
};

use super::{Endpoint, Exchange, Full, Quota, Share};
use crate::{exchange::Caller, protocol::RpcError, util::lock};

/// Evicted calls need time to end, so together they may exceed a limit by a quarter of it.
const EVICTED_DIVISOR: usize = 4;

/// A call's shares of the limits on calls and on bytes, held until its handler has ended.
#[derive(Debug)]
pub(crate) struct Admission {
    call: Share,
    bytes: Share,
    is_evicted: bool,
}

/// The running calls whose reply nobody is waiting to read, the oldest first.
#[derive(Debug)]
pub(crate) struct Orphans {
    calls: Mutex<VecDeque<Weak<Exchange>>>,
    evicted_calls: Arc<Quota>,
    evicted_bytes: Arc<Quota>,
}

impl Default for Orphans {
    fn default() -> Self {
        Self {
            calls: Mutex::default(),
            evicted_calls: Quota::new("calls", "calls at once"),
            evicted_bytes: Quota::new("held_bytes", "request bytes at once"),
        }
    }
}

impl Endpoint {
    /// Returns an empty share of [`Limits::held_bytes`](crate::Limits::held_bytes) for `caller`.
    pub fn request_bytes(&self, caller: &Caller) -> Share {
        self.budget.requests.share(self.limits.held_bytes, caller)
    }

    /// Grows a share of the calls or of the request bytes, evicting orphans if there is no room.
    pub fn grow(&self, share: &mut Share, amount: usize) -> Result<(), RpcError> {
        while let Err(full) = share.try_grow(amount) {
            if amount > share.limit() || self.evict_orphan(share, full).is_none() {
                return Err(share.refusal(full));
            }
        }
        Ok(())
    }

    /// Admits a call. A `ping` does not count as one, so that a full server still looks alive.
    pub fn admit(
        &self,
        caller: &Caller,
        size: usize,
        is_ping: bool,
    ) -> Result<Admission, RpcError> {
        let mut admission = self.empty_admission(caller);
        self.grow(&mut admission.bytes, size)?;
        if !is_ping {
            self.grow(&mut admission.call, 1)?;
        }
        Ok(admission)
    }

    /// Admits work that is already running, even beyond the limits.
    pub fn admit_anyway(&self, caller: &Caller, size: usize) -> Admission {
        let mut admission = self.empty_admission(caller);
        admission.call.set(1);
        admission.bytes.set(size);
        admission
    }

    fn empty_admission(&self, caller: &Caller) -> Admission {
        // A single connection has only one caller, so no per-caller share applies to its calls.
        let anonymous = Caller::anonymous();
        let owner = if self.is_whole_server() { caller } else { &anonymous };
        let call = self.calls.share(self.max_calls(), owner);
        Admission { call, bytes: self.request_bytes(caller), is_evicted: false }
    }

    pub fn add_orphan(&self, call: &Arc<Exchange>) {
        if !self.is_whole_server() {
            return;
        }
        let calls = &mut *lock(&self.orphans.calls);
        if calls.len() == calls.capacity() {
            calls.retain(|call| call.strong_count() > 0);
            calls.reserve(calls.len());
        }
        calls.push_back(Arc::downgrade(call));
    }

    /// Protects a call from eviction again, since its client has resumed its stream.
    pub fn remove_orphan(&self, call: &Arc<Exchange>) {
        lock(&self.orphans.calls).retain(|orphan| orphan.as_ptr() != Arc::as_ptr(call));
    }

    /// Cancels the oldest orphan that keeps `share` from growing, and frees its shares at once.
    fn evict_orphan(&self, share: &Share, full: Full) -> Option<()> {
        let mut calls = lock(&self.orphans.calls);
        let competes = |held: &Admission| !held.is_evicted && share.competes_with(&held.call, full);
        let is_in_the_way = |call: &Arc<Exchange>| {
            call.state.with(|state| state.admission.as_ref().is_some_and(competes))
        };
        let (index, call) = (calls.iter().enumerate())
            .find_map(|(index, call)| Some((index, call.upgrade().filter(is_in_the_way)?)))?;
        let evicted = self.admission_for_evicted(call.size)?;
        calls.remove(index);
        drop(calls);
        call.state.with(|state| state.admission = state.admission.take().map(|_| evicted));
        // The client may still resume the stream, and must not wait there in vain.
        call.fail(
            "The server reached a limit while the client was disconnected, and cancelled the call.",
        );
        Some(())
    }

    fn admission_for_evicted(&self, size: usize) -> Option<Admission> {
        let take = |quota: &Arc<Quota>, limit: usize, amount| {
            let limit = limit.div_ceil(EVICTED_DIVISOR).max(amount);
            let mut share = quota.share(limit, &Caller::anonymous());
            share.try_grow(amount).ok().map(|()| share)
        };
        Some(Admission {
            call: take(&self.orphans.evicted_calls, self.max_calls(), 1)?,
            bytes: take(&self.orphans.evicted_bytes, self.limits.held_bytes, size)?,
            is_evicted: true,
        })
    }
}
