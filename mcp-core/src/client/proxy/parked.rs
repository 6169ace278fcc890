//! Keeps calls that wait while a stateless caller answers their input requests.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use super::results::internal;
use crate::{
    client::{Result, relay::Relay},
    exchange::{Quota, Share},
    protocol::{RpcError, model::InputRequest},
    server::elicitation::refuse_state,
    service::Context,
    util::{BoxFuture, Cancellation, RawJson, at_limit, lock, unless},
};

/// A call that is under way at the server. Dropping it cancels it there.
pub(super) struct Running {
    pub relay: Arc<Relay>,
    pub call: BoxFuture<'static, Result<RawJson>>,
    pub size: usize,
    pub rounds: u32,
}

pub(super) struct Parking {
    calls: Mutex<HashMap<String, Parked>>,
    places: Arc<Quota>,
}

impl Default for Parking {
    fn default() -> Self {
        let places = Quota::new("calls", "calls that wait for an answer");
        Self { calls: Mutex::default(), places }
    }
}

struct Parked {
    running: Running,
    timer: Cancellation,
    _place: Share,
    _held: Share,
}

pub(super) enum RunOutcome {
    Ended(Result<RawJson>),
    Parked { id: String, inputs: BTreeMap<String, InputRequest> },
}

impl Parking {
    /// Runs a call to its end, or parks it when it has input requests for the caller.
    pub async fn run(self: &Arc<Self>, mut running: Running, cx: &Context) -> Result<RunOutcome> {
        let inputs = match unless(&mut running.call, running.relay.open_inputs()).await {
            Ok(result) => return Ok(RunOutcome::Ended(result)),
            Err(inputs) => inputs,
        };
        let id = cx.runtime().random_id().map_err(internal)?;
        let limits = cx.limits();
        running.rounds += 1;
        if running.rounds > limits.rounds {
            at_limit("rounds");
            return Err(internal(format_args!(
                "The call still had input requests after the limit of {} rounds (`rounds`).",
                limits.rounds
            )));
        }
        // A parked call keeps its first request, and the context of the latest one.
        let _held = cx.hold(running.size + cx.exchange.size)?;
        let _place = self.places.share(limits.calls, cx.caller()).with(1)?;
        let timer = Cancellation::default();
        let parked = Parked { running, timer: timer.clone(), _place, _held };
        lock(&self.calls).insert(id.clone(), parked);
        let (parking, key) = (self.clone(), id.clone());
        let late = cx.runtime().sleep(limits.answer_time);
        cx.runtime().spawn(Box::pin(async move {
            let _either = unless(timer.cancelled(), late).await;
            let _dropped_after_the_lock = lock(&parking.calls).remove(&key);
        }));
        Ok(RunOutcome::Parked { id, inputs })
    }

    /// Takes a parked call out, and gives it the caller's answers. Each id works only once.
    pub fn resume(
        &self,
        id: &str,
        answers: BTreeMap<String, RawJson>,
        cx: &Context,
    ) -> Result<Running, RpcError> {
        let parked = lock(&self.calls).remove(id);
        let Parked { running, timer, .. } =
            parked.ok_or_else(|| refuse_state("has expired (`answer_time`), or has been used"))?;
        timer.cancel();
        running.relay.resume(cx.clone(), answers);
        Ok(running)
    }
}
