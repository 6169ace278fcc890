//! The way back from a proxied call to its caller.

use std::{
    collections::BTreeMap,
    sync::{Mutex, OnceLock},
};

use crate::{
    protocol::{
        Method, Notification, RpcError,
        model::{ClientCapabilities, InputRequest, LogLevel, LogParams, ProgressParams},
        revision::set_elicitation_id,
    },
    server::Log,
    service::Context,
    util::{RawJson, Watched, lock},
};

pub(super) struct Relay {
    /// The caller's request. A stateless caller makes a new one for each round.
    cx: Mutex<Context>,
    method: String,
    questions: Watched<Questions>,
    /// The first capability that a question needed, and that a stateless caller did not declare.
    pub missing: OnceLock<RpcError>,
}

/// What waits for a stateless caller's next request.
#[derive(Default)]
struct Questions {
    asked: u64,
    open: BTreeMap<String, InputRequest>,
    answers: BTreeMap<String, RawJson>,
    has_ended: bool,
}

impl Relay {
    pub fn new(method: &str, cx: Context) -> Self {
        Self {
            cx: Mutex::new(cx),
            method: method.to_owned(),
            questions: Watched::default(),
            missing: OnceLock::new(),
        }
    }

    /// The answer to a question whose call is gone.
    pub fn ended() -> RpcError {
        RpcError::internal("The call that this question belongs to has ended.")
    }

    /// Fails the open questions, and all later ones.
    pub fn end(&self) {
        self.questions.update(|questions| questions.has_ended = true);
    }

    /// A stateless caller takes questions only as the result of these requests.
    pub fn carries_questions(&self) -> bool {
        !self.cx().revision().is_stateless()
            || Method::parse(&self.method).is_some_and(Method::runs_handler)
    }

    pub fn cx(&self) -> Context {
        lock(&self.cx).clone()
    }

    pub fn has_same_caller(&self, other: &Self) -> bool {
        let (one, other) = (self.cx(), other.cx());
        one.caller() == other.caller() && one.session_id() == other.session_id()
    }

    pub fn capabilities(&self) -> ClientCapabilities {
        self.cx().declared_capabilities().into_declared()
    }

    pub fn log_level(&self) -> Option<LogLevel> {
        Log::of(&self.cx()).lowest()
    }

    pub fn log(&self, message: LogParams) {
        if self.log_level().is_some_and(|lowest| message.level >= lowest) {
            self.cx().exchange.notify_or_drop("notifications/message", message);
        }
    }

    pub fn report(&self, progress: &ProgressParams) {
        let cx = self.cx();
        if let Some(token) = cx.meta("progressToken") {
            cx.exchange
                .report_progress(ProgressParams { progress_token: token, ..progress.clone() });
        }
    }

    pub fn notify(&self, notification: &Notification) {
        self.cx().exchange.notify_or_drop(&notification.method, &notification.params);
    }

    pub async fn ask(&self, mut question: InputRequest) -> Result<RawJson, RpcError> {
        let cx = self.cx();
        let asking = async {
            cx.declared_capabilities().fit(&mut question)?;
            set_elicitation_id(&mut question, cx.revision(), &**cx.runtime())?;
            if !cx.revision().is_stateless() {
                let (method, params) = question.as_request();
                return cx.exchange.request(method, params).map_err(|_| Self::ended())?.await;
            }
            let key = self.questions.update(|questions| {
                questions.asked += 1;
                let key = format!("question_{}", questions.asked);
                questions.open.insert(key.clone(), question);
                key
            });
            let withdraw = Withdraw(self, key);
            let answer = |questions: &mut Questions| match questions.answers.remove(&withdraw.1) {
                Some(answer) => Some(Ok(answer)),
                None => questions.has_ended.then(|| Err(Self::ended().into())),
            };
            self.questions.wait(answer).await
        };
        asking.await.map_err(|error| {
            let error = error
                .downcast_ref()
                .cloned()
                .unwrap_or_else(|| RpcError::internal(error.to_string()));
            if error.code == RpcError::MISSING_CAPABILITY && cx.revision().is_stateless() {
                self.missing.get_or_init(|| error.clone());
            }
            error
        })
    }

    /// Waits until there is something to ask a stateless caller.
    pub async fn open_questions(&self) -> BTreeMap<String, InputRequest> {
        self.questions
            .wait(|questions| (!questions.open.is_empty()).then(|| questions.open.clone()))
            .await
    }

    /// Goes on with a stateless caller's next request.
    pub fn resume(&self, cx: Context, mut answers: BTreeMap<String, RawJson>) {
        cx.exchange.progress_floor(self.cx().exchange.progress_floor(None));
        *lock(&self.cx) = cx;
        self.questions.update(|questions| {
            answers.retain(|key, _| questions.open.remove(key).is_some());
            questions.answers.extend(answers);
        });
    }
}

/// Takes a question back that the server no longer waits for.
struct Withdraw<'a>(&'a Relay, String);

impl Drop for Withdraw<'_> {
    fn drop(&mut self) {
        self.0
            .questions
            .with(|questions| (questions.open.remove(&self.1), questions.answers.remove(&self.1)));
    }
}
