//! Relays a server's input requests, progress and logs to the caller of a proxied call.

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
    inputs: Watched<PendingInputs>,
    /// The error for the first capability that an input request needed and a stateless caller
    /// lacked.
    pub missing: OnceLock<RpcError>,
}

/// The input requests that a stateless caller answers in its next request.
#[derive(Default)]
struct PendingInputs {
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
            inputs: Watched::default(),
            missing: OnceLock::new(),
        }
    }

    /// Returns the error that answers an input request whose call has ended.
    pub fn ended() -> RpcError {
        RpcError::internal("The call that this input request belongs to has ended.")
    }

    /// Fails the open input requests, and all later ones.
    pub fn end(&self) {
        self.inputs.update(|inputs| inputs.has_ended = true);
    }

    /// Returns true if this call can carry input requests. A stateless caller accepts them only in
    /// the result of a request that runs a handler, as an extension's method may.
    pub fn carries_inputs(&self) -> bool {
        !self.cx().revision().is_stateless()
            || Method::parse(&self.method).is_none_or(Method::runs_handler)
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

    /// Sends an input request to the caller, and waits for the answer.
    pub async fn ask(&self, mut input: InputRequest) -> Result<RawJson, RpcError> {
        let cx = self.cx();
        let asking = async {
            cx.declared_capabilities().fit(&mut input)?;
            set_elicitation_id(&mut input, cx.revision(), &**cx.runtime())?;
            if !cx.revision().is_stateless() {
                let (method, params) = input.as_request();
                return cx.exchange.request(method, params).map_err(|_| Self::ended())?.await;
            }
            let key = self.inputs.update(|inputs| {
                inputs.asked += 1;
                let key = format!("question_{}", inputs.asked);
                inputs.open.insert(key.clone(), input);
                key
            });
            let withdraw = Withdraw(self, key);
            let answer = |inputs: &mut PendingInputs| match inputs.answers.remove(&withdraw.1) {
                Some(answer) => Some(Ok(answer)),
                None => inputs.has_ended.then(|| Err(Self::ended().into())),
            };
            self.inputs.wait(answer).await
        };
        asking.await.map_err(|error| {
            let rpc_error = error.downcast_ref().cloned();
            let error = rpc_error.unwrap_or_else(|| RpcError::internal(error.to_string()));
            if error.code == RpcError::MISSING_CAPABILITY && cx.revision().is_stateless() {
                self.missing.get_or_init(|| error.clone());
            }
            error
        })
    }

    /// Waits until there are input requests for a stateless caller, and returns them.
    pub async fn open_inputs(&self) -> BTreeMap<String, InputRequest> {
        self.inputs.wait(|inputs| (!inputs.open.is_empty()).then(|| inputs.open.clone())).await
    }

    /// Switches to a stateless caller's next request, and takes the answers that came with it.
    pub fn resume(&self, cx: Context, mut answers: BTreeMap<String, RawJson>) {
        cx.exchange.progress_floor(self.cx().exchange.progress_floor(None));
        *lock(&self.cx) = cx;
        self.inputs.update(|inputs| {
            answers.retain(|key, _| inputs.open.remove(key).is_some());
            inputs.answers.extend(answers);
        });
    }
}

/// Removes an input request, by its key, when the server stops waiting for the answer.
struct Withdraw<'a>(&'a Relay, String);

impl Drop for Withdraw<'_> {
    fn drop(&mut self) {
        let Self(relay, key) = self;
        relay.inputs.with(|inputs| (inputs.open.remove(key), inputs.answers.remove(key)));
    }
}
