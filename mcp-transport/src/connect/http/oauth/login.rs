//! Puts the token on each request, and has all that find it wanting share one renewal.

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
    OAuth, Result,
    account::Account,
    challenge::Challenge,
    failed,
    renew::{Need, Renewed},
};
use crate::{
    connect::http::site::{Renewal, Site},
    util::{lock, unless},
};

/// For one request: another process's token, a refreshed one, a login and a step-up.
const MOST_RENEWALS: usize = 4;
const TIME_TO_SETTLE: Duration = Duration::from_secs(5);

pub(in crate::connect::http) struct Login {
    account: Arc<Account>,
    latest: Mutex<Option<Flight>>,
}

/// A renewal. It is a task, so that a call which is dropped loses no rotated refresh token.
#[derive(Clone)]
struct Flight {
    need: Need,
    task: AbortHandle,
    outcome: Shared<BoxFuture<'static, Result<Renewed>>>,
}

impl Login {
    pub fn new(settings: OAuth, server: Url) -> Self {
        Self { account: Arc::new(Account::new(settings, server)), latest: Mutex::default() }
    }

    /// The last response, which is a refusal if no token was to be had that the server takes.
    pub async fn send(
        &self,
        site: &Site,
        request: RequestBuilder,
        renewal: Renewal,
    ) -> Result<Response> {
        let account = &self.account;
        let mut last = Renewed::Reused;
        if renewal != Renewal::None && account.is_due() {
            let need = Need { stale: account.token(), ..Need::default() };
            last = self.renew(need, &site.inbox).await?;
        }
        let mut renewals = 0;
        loop {
            // Only a request that cannot be built has no copy.
            let Some(copy) = request.try_clone() else { return site.send_once(request).await };
            let token = account.token();
            let response = site.send_once(token.iter().fold(copy, RequestBuilder::bearer_auth));
            let response = response.await?;
            let challenge = Challenge::of(&response);
            let is_rejected = challenge.as_ref().is_some_and(|challenge| !challenge.is_step_up);
            if !is_rejected {
                account.accepted(token.as_ref());
            }
            // After a refresh only a login is left to try, and after that nothing.
            let is_last_word =
                last == Renewed::Granted || (last == Renewed::Refreshed && renewal != Renewal::Any);
            if challenge.is_none()
                || renewal == Renewal::None
                || renewals == MOST_RENEWALS
                || (is_rejected && is_last_word)
            {
                return Ok(response);
            }
            let need = Need {
                stale: token,
                challenge,
                may_ask: renewal == Renewal::Any,
                has_refreshed: last == Renewed::Refreshed,
            };
            (last, renewals) = (self.renew(need, &site.inbox).await?, renewals + 1);
            if last == Renewed::Nothing {
                return Ok(response);
            }
        }
    }

    async fn renew(&self, need: Need, inbox: &Inbox) -> Result<Renewed> {
        let _hold = inbox.hold();
        loop {
            let flight = {
                let latest = &mut *lock(&self.latest);
                let token = self.account.token();
                if token.is_some() && token != need.stale {
                    return Ok(Renewed::Reused);
                }
                latest.take_if(|flight| flight.task.is_finished());
                latest.get_or_insert_with(|| self.start(need.clone())).clone()
            };
            let outcome = flight.outcome.await;
            // That another need has failed says nothing about this one.
            if flight.need == need {
                return outcome;
            }
        }
    }

    fn start(&self, need: Need) -> Flight {
        let (account, own) = (self.account.clone(), need.clone());
        let task = tokio::spawn(async move { account.renew(&own).await });
        Flight {
            need,
            task: task.abort_handle(),
            outcome: async {
                task.await.unwrap_or_else(|error| Err(failed(format!("the login's {error}"))))
            }
            .boxed()
            .shared(),
        }
    }

    /// Waits for a renewal, though not for the user. If the process ended between a refresh and its
    /// save, the login would be lost.
    pub async fn settle(&self) {
        let latest = lock(&self.latest).clone();
        if let Some(flight) = latest {
            let mut awaits_user = self.account.awaits_user.subscribe();
            let ended = unless(flight.outcome, async {
                drop(awaits_user.wait_for(|awaits| *awaits).await)
            });
            let _in_time = timeout(TIME_TO_SETTLE, ended).await;
        }
    }

    /// Tells one token from another.
    pub fn fingerprint(&self) -> u64 {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        self.account.token().map_or(0, |token| hasher.hash_one(token))
    }

    pub async fn log_out(&self) -> Result<()> {
        self.account.forget().await
    }
}

impl Drop for Login {
    fn drop(&mut self) {
        let _is_set_already = self.account.abandoned.set(());
    }
}
