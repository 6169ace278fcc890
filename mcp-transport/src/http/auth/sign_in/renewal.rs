//! Refreshes the provider's tokens, once among all replicas.
//!
//! A provider that rotates its refresh tokens takes a second use for theft. So the refresh needs a
//! lease in the grant's record, and whoever finds it taken waits for the result.

use std::{convert::Infallible, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};

use super::{
    AuthorizationServer,
    failure::{Failure, Result},
    grant::{ENDED, Grant, Lease},
    now,
    provider::ProviderTokens,
    seal::random,
};
use crate::util::unless;

/// A lease is short and often extended, so that others soon take over from a replica that died.
const LEASE_SECONDS: u64 = 5;
const EXTENSION_INTERVAL: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_WAIT: Duration = Duration::from_secs(15);
/// How often new tokens are offered to a store that fails, a second apart.
const MAX_SAVES: usize = 30;

/// It stops a write whose lease someone else holds, and reaches no client.
const TAKEN: Failure = Failure::Unavailable(String::new());

/// The provider's tokens, and the ID token that came with them, if it is at hand.
type Renewed = (ProviderTokens, Option<String>);

fn is_leased(grant: &Grant) -> bool {
    grant.lease.as_ref().is_some_and(|lease| now() < lease.until)
}

fn is_held_by(grant: &Grant, holder: &str) -> bool {
    grant.lease.as_ref().is_some_and(|lease| lease.holder == holder)
}

fn lease_to(grant: &mut Grant, holder: &str) {
    grant.lease = Some(Lease { holder: holder.to_owned(), until: now() + LEASE_SECONDS });
}

impl AuthorizationServer {
    /// Returns tokens that are newer than those which the grant had after `seen` renewals.
    pub(super) async fn renew(self: &Arc<Self>, id: &str, seen: u64) -> Result<Renewed> {
        let (holder, start) = (random::<16>()?, Instant::now());
        while start.elapsed() < MAX_WAIT {
            let grant = self.records.grant(id).await?;
            if grant.renewals != seen {
                return Ok((grant.provider, None));
            }
            let take = |grant: &mut Grant| {
                if grant.renewals != seen || is_leased(grant) {
                    return Err(TAKEN);
                }
                lease_to(grant, &holder);
                Ok(())
            };
            let taken = if is_leased(&grant) {
                Err(TAKEN)
            } else {
                self.records.change_grant(id, take).await
            };
            if taken == Err(TAKEN) {
                sleep(POLL_INTERVAL).await;
                continue;
            }
            taken?;
            // It is a task, so that a client which disconnects cannot lose the new tokens.
            let (server, id) = (self.clone(), id.to_owned());
            let task = tokio::spawn(async move { server.renew_as(&holder, &id, grant).await });
            return task.await.map_err(|error| Failure::Unavailable(error.to_string()))?;
        }
        Err(Failure::Unavailable("another refresh at the provider takes too long".to_owned()))
    }

    async fn renew_as(&self, holder: &str, id: &str, grant: Grant) -> Result<Renewed> {
        let token = grant.provider.refresh.as_deref().ok_or(ENDED)?;
        let Ok(outcome) = unless(self.provider.refresh(token), self.extend_lease(holder, id)).await;
        let settle = |current: &mut Grant| {
            match &outcome {
                // The new tokens are kept even if the lease has run out meanwhile.
                Ok((tokens, _)) if current.renewals == grant.renewals => {
                    current.provider = tokens.clone();
                    current.renewals += 1;
                }
                _ if is_held_by(current, holder) => {}
                _ => return Err(TAKEN),
            }
            current.lease = None;
            Ok(())
        };
        let mut saved = self.records.change_grant(id, settle).await;
        for _ in 1..MAX_SAVES {
            if outcome.is_err()
                || matches!(saved, Ok(()) | Err(Failure::Refused(..)))
                || saved == Err(TAKEN)
            {
                break;
            }
            sleep(EXTENSION_INTERVAL).await;
            saved = self.records.change_grant(id, settle).await;
        }
        // A refusal says nothing about the user if another replica has used the token meanwhile.
        if saved == Err(TAKEN) {
            return Err(Failure::Unavailable("another replica took over a refresh".to_owned()));
        }
        saved.and(outcome)
    }

    async fn extend_lease(&self, holder: &str, id: &str) -> Infallible {
        loop {
            sleep(EXTENSION_INTERVAL).await;
            let extend = |grant: &mut Grant| {
                is_held_by(grant, holder).then(|| lease_to(grant, holder)).ok_or(TAKEN)
            };
            let _is_tried_again = self.records.change_grant(id, extend).await;
        }
    }
}
