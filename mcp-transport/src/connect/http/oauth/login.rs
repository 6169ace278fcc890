//! Adds the access token to each request. Requests that need a new one share one renewal.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{FutureExt, future::Shared};
use mcp_core::{BoxFuture, client::Inbox};
use reqwest::{RequestBuilder, Response, Url};
use tokio::{task::AbortHandle, time::timeout};

use super::{
    OAuth, Result, Revocation,
    account::Account,
    challenge::Challenge,
    failed,
    renew::{Renewed, TokenNeed},
};
use crate::{
    connect::http::requester::{Renewal, Requester},
    util::{lock, unless},
};

/// One request may need another process's token, then a refresh, a login and a step-up.
const MAX_RENEWALS: usize = 4;
const RENEWAL_WAIT: Duration = Duration::from_secs(5);

pub(in crate::connect::http) struct Login {
    account: Arc<Account>,
    latest: Mutex<Option<RenewalTask>>,
}

/// A renewal in progress. It is a task, so that dropping a call loses no rotated refresh token.
#[derive(Clone)]
struct RenewalTask {
    need: TokenNeed,
    task: AbortHandle,
    outcome: Shared<BoxFuture<'static, Result<Renewed>>>,
}

impl Login {
    pub fn new(settings: OAuth, server: Url) -> Self {
        Self { account: Arc::new(Account::new(settings, server)), latest: Mutex::default() }
    }

    /// Sends `request`, and repeats it with a renewed token for as long as that may help. Returns
    /// the last response, which is a 401 or 403 if the server accepted no token.
    pub async fn send(
        &self,
        requester: &Requester,
        request: RequestBuilder,
        renewal: Renewal,
    ) -> Result<Response> {
        let account = &self.account;
        let mut last = Renewed::Reused;
        if renewal != Renewal::None && account.is_due() {
            let need = TokenNeed { stale_token: account.token(), ..TokenNeed::default() };
            last = self.renew(need, &requester.inbox).await?;
        }
        let mut renewals = 0;
        loop {
            // Only a request that cannot be built has no copy.
            let Some(copy) = request.try_clone() else {
                return requester.send_once(request).await;
            };
            let (token, key) = account.token_and_key().unzip();
            let key = key.flatten();
            let response = match (&token, &key) {
                (Some(token), Some(key)) => {
                    account.send_with_proof(requester, copy, token, key).await?
                }
                (Some(token), None) => requester.send_once(copy.bearer_auth(token)).await?,
                (None, _) => requester.send_once(copy).await?,
            };
            let challenge = Challenge::of(&response, key.is_some());
            let is_rejected = challenge.as_ref().is_some_and(|challenge| !challenge.is_step_up);
            if !is_rejected {
                account.mark_accepted(token.as_ref());
            }
            // After a refresh only a login is left to try, and after that nothing.
            let is_final =
                last == Renewed::Granted || (last == Renewed::Refreshed && renewal != Renewal::Any);
            if challenge.is_none()
                || renewal == Renewal::None
                || renewals == MAX_RENEWALS
                || (is_rejected && is_final)
            {
                return Ok(response);
            }
            let need = TokenNeed {
                stale_token: token,
                challenge,
                may_ask_user: renewal == Renewal::Any,
                has_refreshed: last == Renewed::Refreshed,
            };
            last = self.renew(need, &requester.inbox).await?;
            renewals += 1;
            if last == Renewed::Nothing {
                return Ok(response);
            }
        }
    }

    async fn renew(&self, need: TokenNeed, inbox: &Inbox) -> Result<Renewed> {
        let _hold = inbox.hold();
        loop {
            let running = {
                let latest = &mut *lock(&self.latest);
                let token = self.account.token();
                if token.is_some() && token != need.stale_token {
                    return Ok(Renewed::Reused);
                }
                latest.take_if(|running| running.task.is_finished());
                latest.get_or_insert_with(|| self.start(need.clone())).clone()
            };
            let outcome = running.outcome.await;
            // A renewal for another need says nothing about this one, so check again.
            if running.need == need {
                return outcome;
            }
        }
    }

    fn start(&self, need: TokenNeed) -> RenewalTask {
        let account = self.account.clone();
        let task_need = need.clone();
        let renewing = tokio::spawn(async move { account.renew(&task_need).await });
        let task = renewing.abort_handle();
        let outcome = renewing
            .map(|joined| joined.map_err(|error| failed(format!("the login's {error}")))?);
        RenewalTask { need, task, outcome: outcome.boxed().shared() }
    }

    /// Waits for a renewal, though not for the user. If the process ended between a refresh and its
    /// save, the login would be lost.
    pub async fn finish_renewal(&self) {
        let Some(running) = lock(&self.latest).clone() else { return };
        let mut awaits_user = self.account.awaits_user.subscribe();
        let needs_user = async { drop(awaits_user.wait_for(|awaits| *awaits).await) };
        let _in_time = timeout(RENEWAL_WAIT, unless(running.outcome, needs_user)).await;
    }

    /// Returns a hash of the current access token, or 0 if there is none.
    pub fn fingerprint(&self) -> u64 {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        self.account.token().map_or(0, |token| hasher.hash_one(token))
    }

    pub async fn log_out(&self) -> Result<Revocation> {
        // Otherwise a refresh that is under way would bring the login back.
        self.finish_renewal().await;
        self.account.log_out().await
    }
}

impl Drop for Login {
    fn drop(&mut self) {
        let _is_set_already = self.account.abandoned.set(());
    }
}
