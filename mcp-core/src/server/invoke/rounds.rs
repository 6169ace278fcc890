//! Runs a handler again after each round of input requests. A stateless client gets them in an
//! `InputRequiredResult`, and a handshake client as requests from the server.

use std::{collections::BTreeMap, sync::Arc};

use super::{Invoker, Target, with_cancel_policy, with_timeout};
use crate::{
    exchange::Share,
    protocol::{
        Error, Params, Reply, Result, RpcError,
        model::{InputRequiredResult, TASKS_CAPABILITY},
        revision::set_elicitation_id,
    },
    schema::Arguments,
    server::{
        Ask, Task,
        elicitation::{Binding, Interruption, Journal, OpenRequest, Phase, Round},
        handler::TaskUse,
    },
    service::{Context, middleware::ResultChanges},
    util::{BoxFuture, RawJson, at_limit, json::held_bytes, unless},
};

/// One run of a handler. Dropping it fails the input requests that are still unanswered.
struct Attempt {
    ask: Ask,
    handler: BoxFuture<'static, Result<Reply>>,
}

impl Drop for Attempt {
    fn drop(&mut self) {
        self.ask.0.round.update(|round| round.phase = Phase::Over);
    }
}

enum AttemptOutcome {
    Ended(Result<Reply>),
    InputRequired(Journal, BTreeMap<String, OpenRequest>),
    WantsTask(Attempt),
}

impl Attempt {
    fn new(target: Target, arguments: Arguments, round: Round, mut cx: Context) -> Self {
        let ask = Ask::new(cx.declared_capabilities(), round);
        let needs = &target.common().needs;
        let task = (target.task_use() != TaskUse::Never).then(|| Task(Some(ask.clone())));
        if needs.asks {
            cx.insert(ask.clone());
        }
        if let Some(task) = &task {
            cx.insert(task.clone());
        }
        let starts_at_once = task.filter(|_| !needs.starts_task);
        let handler = Box::pin(async move {
            if let Some(task) = starts_at_once {
                task.start().await;
            }
            target.invoke(arguments, &cx).await
        });
        Self { ask, handler }
    }

    async fn finish(mut self) -> Result<Reply> {
        self.handler.as_mut().await
    }

    /// Runs the handler until it ends, needs input, or wants to become a task.
    async fn run(mut self) -> AttemptOutcome {
        let round = &self.ask.0.round;
        match unless(&mut self.handler, round.wait(Round::interruption)).await {
            Ok(outcome) => AttemptOutcome::Ended(outcome),
            Err(Interruption::InputRequired(open)) => {
                let journal = round.with(|round| std::mem::take(&mut round.journal));
                AttemptOutcome::InputRequired(journal, open)
            }
            Err(Interruption::Task) => AttemptOutcome::WantsTask(self),
        }
    }
}

impl Invoker {
    pub(super) async fn run_in_rounds(
        self: &Arc<Self>,
        target: &Target,
        mut arguments: Arguments,
        params: &Params,
        cx: &Context,
    ) -> Result<Reply> {
        if target.task_use() == TaskUse::Required && !cx.declared_capabilities().has_tasks() {
            return Err(RpcError::missing_capability(TASKS_CAPABILITY).into());
        }
        let method = target.method();
        let asks = target.common().needs.asks;
        let is_sealed = asks && cx.revision().is_stateless();
        let binding = is_sealed
            .then(|| Binding::new(&self.server_name, method, target.key(), arguments.as_str(), cx));
        let mut round = match &binding {
            Some(binding) => self.resume(params, binding, cx)?,
            None => Round::default(),
        };
        let mut held = cx.exchange.endpoint.request_bytes(cx.caller());
        loop {
            let given = if asks { arguments.clone() } else { std::mem::take(&mut arguments) };
            let attempt = Attempt::new(target.clone(), given, round, cx.clone());
            let work = with_cancel_policy(&**target, Box::pin(attempt.run()), cx);
            let timeout = self.timeout(target.common());
            let (mut journal, open) = match with_timeout(timeout, work, cx).await? {
                AttemptOutcome::Ended(outcome) => return outcome,
                AttemptOutcome::WantsTask(attempt) => {
                    return Ok(self.continue_as_task(target, attempt, cx).await?);
                }
                AttemptOutcome::InputRequired(journal, open) => (journal, open),
            };
            journal.rounds += 1;
            if journal.rounds > cx.limits().rounds {
                at_limit("rounds");
                return Err(Error::new(format!(
                    "The call still had input requests after the limit of {} rounds (`rounds`).",
                    cx.limits().rounds
                )));
            }
            if let Some(binding) = &binding {
                return self.suspend(journal, open, binding, cx);
            }
            journal.answers.extend(send_input_requests(open, &mut held, cx).await?);
            cx.exchange.renew_cancellation();
            // A cancellation that came together with the answers has not dropped this future yet.
            if cx.exchange.cancellation().is_cancelled() {
                return Err(Error::new("The call was cancelled."));
            }
            round = Round::new(journal, BTreeMap::new());
        }
    }

    /// Hands the rest of `attempt` to the task manager, and returns the new task.
    async fn continue_as_task(
        self: &Arc<Self>,
        target: &Target,
        attempt: Attempt,
        cx: &Context,
    ) -> Result<Reply, RpcError> {
        let ask = attempt.ask.clone();
        let (invoker, target, call_cx) = (self.clone(), target.clone(), cx.clone());
        let rest = Box::pin(async move {
            let work = with_cancel_policy(&*target, Box::pin(attempt.finish()), &call_cx);
            let outcome = with_timeout(target.common().timeout, work, &call_cx).await;
            let mut reply = invoker.to_reply(&*target, outcome.flatten(), &call_cx)?;
            if let Some(changes) = call_cx.get::<ResultChanges>() {
                changes.apply(&mut reply);
            }
            Ok(reply.into_json(call_cx.revision()))
        });
        self.tasks.start(rest, ask, cx).await
    }

    /// Restores the round of a stateless call from its `requestState` and `inputResponses`.
    fn resume(&self, params: &Params, binding: &Binding, cx: &Context) -> Result<Round, RpcError> {
        let mut answers: BTreeMap<String, RawJson> =
            params.get("inputResponses")?.unwrap_or_default();
        let Some(state) = params.get::<String>("requestState")? else {
            return Ok(Round::new(Journal::default(), answers));
        };
        let mut journal = self.keys.open(&state, binding, cx)?;
        let asked = std::mem::take(&mut journal.asked).into_iter();
        journal.answers.extend(asked.filter_map(|(key, id)| Some((id, answers.remove(&key)?))));
        cx.exchange.progress_floor(journal.progress);
        Ok(Round::new(journal, BTreeMap::new()))
    }

    /// Returns the input requests for a stateless client, with the journal as `requestState`.
    fn suspend(
        &self,
        mut journal: Journal,
        open: BTreeMap<String, OpenRequest>,
        binding: &Binding,
        cx: &Context,
    ) -> Result<Reply> {
        journal.expires = cx.runtime().millis_in(cx.limits().answer_time);
        journal.progress = cx.exchange.progress_floor(None);
        journal.asked = open.iter().map(|(id, open)| (open.key.clone(), id.clone())).collect();
        let requests: BTreeMap<_, _> =
            open.into_values().map(|open| (open.key, open.request)).collect();
        let state = self.keys.seal(&journal, binding, cx)?;
        let result = InputRequiredResult::new().with_input_requests(requests);
        Ok(result.with_request_state(state).into())
    }
}

/// Sends a handshake client all the input requests at once, and returns the answers by their ids.
/// The answers stay in memory until the call ends, so their size is added to `held`.
async fn send_input_requests(
    open: BTreeMap<String, OpenRequest>,
    held: &mut Share,
    cx: &Context,
) -> Result<Vec<(String, RawJson)>> {
    let (mut waits, mut answers) = (Vec::new(), Vec::new());
    let mut open: Vec<_> = open.into_iter().collect();
    open.sort_by_key(|(_, open)| open.position);
    for (id, OpenRequest { mut request, .. }) in open {
        set_elicitation_id(&mut request, cx.revision(), &**cx.runtime())?;
        let (method, params) = request.as_request();
        waits.push((id, cx.exchange.request(method, params)?));
    }
    for (id, wait) in waits {
        let answer = wait.await?;
        held.grow(held_bytes(answer.as_str().as_bytes(), cx.limits()))?;
        answers.push((id, answer));
    }
    Ok(answers)
}
