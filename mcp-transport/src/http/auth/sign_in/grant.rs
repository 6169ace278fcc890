//! The record of one sign-in: a user's grant to one client, with the family of its tokens.
//!
//! All of a grant is in one record, so that each change is one atomic write. A code or a token is
//! the grant's id, sealed, and the record has its digest. So a token that opens but is not in the
//! record is one that has been spent.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    User,
    authorize::PENDING_TIME,
    failure::{Failure, Result, invalid_grant},
    now,
    provider::ProviderTokens,
    records::Records,
    seal::digest,
};

/// A user's newest grants are kept, so that no account can fill the store or push out another.
const MAX_GRANTS_PER_USER: usize = 100;

pub(super) const ENDED: Failure = invalid_grant("The sign-in has ended. Sign in again.");
pub(super) const FINISHED: Failure = invalid_grant("This sign-in has already been finished.");

/// Times are in seconds since 1970.
#[derive(Serialize, Deserialize)]
pub(super) struct Grant {
    /// The digest of the client's id.
    pub client: String,
    pub user: User,
    /// The scopes on the consent page. A token has those of them that the user may have.
    pub scopes: Vec<String>,
    pub code: Code,
    /// The digest of the one refresh token that works. `None` until the code is redeemed.
    pub refresh_token: Option<String>,
    pub access_tokens: Vec<AccessToken>,
    pub provider: ProviderTokens,
    /// How often the provider's tokens have been refreshed.
    pub renewals: u64,
    pub lease: Option<Lease>,
    pub ends_at: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Code {
    pub digest: String,
    pub challenge: String,
    pub redirect_uri: String,
    pub expires_at: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct AccessToken {
    pub digest: String,
    pub scopes: Vec<String>,
    pub expires_at: u64,
}

/// The right to refresh the provider's tokens, which one task among all replicas has.
#[derive(Serialize, Deserialize)]
pub(super) struct Lease {
    pub holder: String,
    pub until: u64,
}

/// `None` is a grant that has ended. It stays for as long as its callback could be repeated.
type Record = Option<Grant>;

fn name(id: &str) -> String {
    format!("grant:{id}")
}

fn with_life(record: Record) -> (Record, Duration) {
    let redeemed = record.as_ref().filter(|grant| grant.refresh_token.is_some());
    let seconds = redeemed.map_or(0, |grant| grant.ends_at.saturating_sub(now()));
    (record, Duration::from_secs(seconds).max(PENDING_TIME))
}

fn live(record: Option<Record>) -> Result<Grant> {
    record.flatten().filter(|grant| now() < grant.ends_at).ok_or(ENDED)
}

impl Records {
    pub async fn grant(&self, id: &str) -> Result<Grant> {
        live(self.get(&name(id)).await?)
    }

    /// Fails if there is or was a grant with this id.
    pub async fn check_unused(&self, id: &str) -> Result<()> {
        self.get::<Record>(&name(id)).await?.map_or(Ok(()), |_| Err(FINISHED))
    }

    /// Stores a new grant, and ends its user's oldest one if they have too many.
    pub async fn create_grant(&self, id: &str, grant: Grant, life: Duration) -> Result<()> {
        let of_user = format!("user:{}", digest(grant.user.key()));
        for id in self.push(&of_user, id, MAX_GRANTS_PER_USER, life).await? {
            self.end_grant(&id).await?;
        }
        let mut grant = Some(grant);
        let create = |old: Option<Record>| match (old, grant.take()) {
            (None, Some(grant)) => Ok(with_life(Some(grant))),
            _ => Err(FINISHED),
        };
        self.update(&name(id), create).await
    }

    /// Changes a grant that has not ended. An error of `change` writes nothing.
    pub async fn change_grant(
        &self,
        id: &str,
        mut change: impl FnMut(&mut Grant) -> Result<()>,
    ) -> Result<()> {
        let apply = |record| {
            let mut grant = live(record)?;
            change(&mut grant)?;
            Ok(with_life(Some(grant)))
        };
        self.update(&name(id), apply).await
    }

    /// Ends a grant with all of its tokens, and forgets the provider's.
    pub async fn end_grant(&self, id: &str) -> Result<()> {
        let end = |old: Option<Record>| old.flatten().map(|_| with_life(None)).ok_or(ENDED);
        match self.update(&name(id), end).await {
            Err(Failure::Refused(..)) => Ok(()),
            outcome => outcome,
        }
    }
}
