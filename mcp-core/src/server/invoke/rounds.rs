//! Runs a handler again after each round of questions, in whichever way the client has them.

use std::{collections::BTreeMap, sync::Arc};

use super::{Invoker, Target, guarded, within};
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
        elicitation::{Binding, Interruption, Journal, Open, Phase, Round},
        handler::TaskUse,
    },
    service::{Context, middleware::ResultChanges},
    util::{BoxFuture, RawJson, at_limit, json::held_bytes, unless},
};

/// One run of a handler. Its questions end when it is dropped.
struct Work {
    ask: Ask,
    handler: BoxFuture<'static, Result<Reply>>,
}

impl Drop for Work {
    fn drop(&mut self) {
        self.ask.0.round.update(|round| round.phase = Phase::Over);
    }
}

enum Turn {
    Ended(Result<Reply>),
    Asked(Journal, BTreeMap<String, Open>),
    WantsTask(Work),
}

impl Work {
    fn new(target: Target, arguments: Arguments, round: Round, mut cx: Context) -> Self {
        let (ask, needs) = (Ask::new(cx.declared_capabilities(), round), &target.common().needs);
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

    async fn turn(mut self) -> Turn {
        let round = &self.ask.0.round;
        match unless(&mut self.handler, round.wait(Round::interruption)).await {
            Ok(outcome) => Turn::Ended(outcome),
            Err(Interruption::Questions(open)) => {
                Turn::Asked(round.with(|round| std::mem::take(&mut round.journal)), open)
            }
            Err(Interruption::Task) => Turn::WantsTask(self),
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
        let (method, subject) = (target.method().name(), target.key());
        let asks = target.common().needs.asks;
        let is_sealed = asks && cx.revision().is_stateless();
        let binding = is_sealed
            .then(|| Binding::new(&self.server_name, method, subject, arguments.as_str(), cx));
        let mut round = match &binding {
            Some(binding) => self.resume(params, binding, cx)?,
            None => Round::default(),
        };
        let mut held = cx.exchange.endpoint.request_bytes(cx.caller());
        loop {
            let given = if asks { arguments.clone() } else { std::mem::take(&mut arguments) };
            let work = Work::new(target.clone(), given, round, cx.clone());
            let (mut journal, open) = match within(
                self.timeout(target.common()),
                guarded(&**target, Box::pin(work.turn()), cx),
                cx,
            )
            .await?
            {
                Turn::Ended(outcome) => return outcome,
                Turn::WantsTask(work) => return Ok(self.go_on_as_task(target, work, cx).await?),
                Turn::Asked(journal, open) => (journal, open),
            };
            journal.rounds += 1;
            if journal.rounds > cx.limits().rounds {
                at_limit("rounds");
                return Err(Error::new(format!(
                    "The call still had questions after the limit of {} rounds (`rounds`).",
                    cx.limits().rounds
                )));
            }
            if let Some(binding) = &binding {
                return self.suspend(journal, open, binding, cx);
            }
            journal.answers.extend(ask_now(open, &mut held, cx).await?);
            cx.exchange.renew_cancellation();
            // A cancellation that came together with the answers has not dropped this future yet.
            if cx.exchange.cancellation().is_cancelled() {
                return Err(Error::new("The call was cancelled."));
            }
            round = Round::new(journal, BTreeMap::new());
        }
    }

    /// Hands the rest of `work` to the task manager, and returns the new task.
    async fn go_on_as_task(
        self: &Arc<Self>,
        target: &Target,
        work: Work,
        cx: &Context,
    ) -> Result<Reply, RpcError> {
        let ask = work.ask.clone();
        let (invoker, target, own) = (self.clone(), target.clone(), cx.clone());
        let rest = Box::pin(async move {
            let handler = Box::pin(work.finish());
            let outcome =
                within(target.common().timeout, guarded(&*target, handler, &own), &own).await;
            let mut reply = invoker.report(&*target, outcome.flatten(), &own)?;
            if let Some(changes) = own.get::<ResultChanges>() {
                changes.apply(&mut reply);
            }
            Ok(reply.into_json(own.revision()))
        });
        self.tasks.start(rest, ask, cx).await
    }

    /// Takes up a stateless call where its state left off.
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

    /// Hands a stateless client the questions, and all that the next round needs.
    fn suspend(
        &self,
        mut journal: Journal,
        open: BTreeMap<String, Open>,
        binding: &Binding,
        cx: &Context,
    ) -> Result<Reply> {
        journal.expires = cx.runtime().millis_in(cx.limits().answer_time);
        journal.progress = cx.exchange.progress_floor(None);
        journal.asked = open.iter().map(|(id, open)| (open.key.clone(), id.clone())).collect();
        let questions: BTreeMap<_, _> =
            open.into_values().map(|open| (open.key, open.request)).collect();
        let state = self.keys.seal(&journal, binding, cx)?;
        Ok(InputRequiredResult::new()
            .with_input_requests(questions)
            .with_request_state(state)
            .into())
    }
}

/// Sends a handshake client all the questions at once, and gives the answers by their ids.
/// They are kept until the call ends, so they count as `held`.
async fn ask_now(
    open: BTreeMap<String, Open>,
    held: &mut Share,
    cx: &Context,
) -> Result<Vec<(String, RawJson)>> {
    let (mut waits, mut answers) = (Vec::new(), Vec::new());
    let mut open: Vec<_> = open.into_iter().collect();
    open.sort_by_key(|(_, open)| open.position);
    for (id, Open { mut request, .. }) in open {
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
