//! Runs a handler again after each round of questions, in whichever way the client has them.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Inner, Task,
    calls::{Target, guarded, within},
    dispatch::Methods,
    notices,
};
use crate::{
    Arguments, Ask, BoxFuture, Context, Error, RawJson, Reply, Result,
    ask::{Binding, Interruption, Journal, Open, Phase, Round},
    handler::TaskUse,
    json::held_bytes,
    jsonrpc::{Params, RpcError},
    model::{InputRequiredResult, TASKS_CAPABILITY},
    observe::at_limit,
    revision::{Abilities, name_visit},
    sync::unless,
    wire::Share,
};

/// What only a handler that asks or can become a task needs. Such a handler names it, so a
/// program without one is built without it.
#[derive(Debug)]
pub(crate) struct Rounds {
    pub(super) run: Run,
    pub(super) methods: Methods,
}

type Run = for<'a> fn(
    &'a Arc<Inner>,
    &'a Target,
    Arguments,
    &'a Params,
    &'a Context,
) -> BoxFuture<'a, Result<Reply>>;

pub(crate) static ROUNDS: Rounds = Rounds {
    run: |server, target, arguments, params, cx| {
        Box::pin(server.run_in_rounds(target, arguments, params, cx))
    },
    methods: notices::METHODS,
};

/// One run of a handler. Its questions end when it is dropped.
pub(super) struct Work {
    pub ask: Ask,
    pub handler: BoxFuture<'static, Result<Reply>>,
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
        let (ask, needs) = (Ask::new(Abilities::of(&cx), round), &target.shared().needs);
        let task = (target.task_use() != TaskUse::Never).then(|| Task(Some(ask.clone())));
        if needs.asks {
            cx.insert(ask.clone());
        }
        task.iter().for_each(|task| cx.insert(task.clone()));
        let starts_at_once = task.filter(|_| !needs.starts_task);
        let handler = Box::pin(async move {
            if let Some(task) = starts_at_once {
                task.start().await;
            }
            target.invoke(arguments, &cx).await
        });
        Self { ask, handler }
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

impl Inner {
    async fn run_in_rounds(
        self: &Arc<Self>,
        target: &Target,
        mut arguments: Arguments,
        params: &Params,
        cx: &Context,
    ) -> Result<Reply> {
        if target.task_use() == TaskUse::Required && !Abilities::of(cx).has_tasks() {
            return Err(RpcError::missing_capability(TASKS_CAPABILITY).into());
        }
        let (method, subject) = (target.method(), target.key());
        let asks = target.shared().needs.asks;
        let is_sealed = asks && cx.revision().is_stateless();
        let binding = is_sealed.then(|| {
            Binding::new(&self.settings.info.name, method, subject, arguments.as_str(), cx)
        });
        let mut round = match &binding {
            Some(binding) => self.resume(params, binding, cx)?,
            None => Round::default(),
        };
        let mut held = cx.exchange.endpoint.request_bytes(cx.caller());
        loop {
            let given = if asks { arguments.clone() } else { std::mem::take(&mut arguments) };
            let work = Work::new(target.clone(), given, round, cx.clone());
            let (mut journal, open) = match within(
                self.timeout(&**target),
                guarded(&**target, Box::pin(work.turn()), cx),
                cx,
            )
            .await?
            {
                Turn::Ended(outcome) => return outcome,
                Turn::WantsTask(work) => {
                    return Ok(self.start_task(target, work, cx).await?);
                }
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
        name_visit(&mut request, cx)?;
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
