//! Input requests: elicitation, sampling and roots.

pub(crate) mod confirmation;
mod form;
mod question;
mod round;
mod seal;

pub use self::question::{Answer, Question};
pub(crate) use self::{
    form::{Form, check_answer},
    round::{Interruption, Journal, OpenRequest, Phase, Round},
    seal::{Binding, Keys},
};

#[cfg(feature = "client")]
pub(crate) use self::seal::{foreign_state, refuse_state};

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use self::question::decode;
use crate::{
    protocol::{Ability, Result, RpcError, model::*, revision::DeclaredCapabilities},
    service::{Context, FromContext, Needs},
    util::{Object, RawJson, Watched, opaque_debug},
};

/// Asks for input on any revision: from the user (elicitation), from the host's model (sampling),
/// or from the client (roots).
///
/// **Ask first, act last.** A handler stops at a question that has no answer yet, and when the
/// answer comes it runs again from the top. What it did before the question happens again.
///
/// ```
/// use mcp_core::prelude::*;
///
/// #[data]
/// struct Address {
///     street: String,
///     #[arg(default = false)]
///     express: bool,
/// }
///
/// #[tool]
/// async fn ship(ask: &Ask, order: u32) -> Result<String> {
///     Ok(match ask.form::<Address>(format!("Where should order {order} go?")).await? {
///         Answer::Accepted(address) => format!("It goes to {}.", address.street),
///         Answer::Declined | Answer::Cancelled => "It stays here.".into(),
///     })
/// }
/// ```
///
/// | A question awaited in | What happens |
/// |---|---|
/// | `join!` | It shares a round with the others. |
/// | `select!` or a time-out | It ends the round as soon as no branch is ready, so a timer never wins. [`Limits::answer_time`](crate::Limits::answer_time) bounds the wait. |
/// | A plain `fn` | It cannot be awaited: make the handler `async`. |
/// | A [`Task`](crate::Task) | The handler waits in place, and does not run again. |
///
/// A question fails if the client lacks the capability for it, which [`can`](Self::can) tells
/// beforehand. An answer is only what the client claims, so never treat it as authorization.
#[derive(Clone)]
#[doc(alias = "elicit", alias = "elicitation", alias = "create_message")]
pub struct Ask(pub(crate) Arc<HandlerRun>);

/// The state of one run of a handler that makes input requests, or that can become a task.
pub(crate) struct HandlerRun {
    pub client: DeclaredCapabilities,
    pub round: Watched<Round>,
}

impl Ask {
    pub(crate) fn new(client: DeclaredCapabilities, round: Round) -> Self {
        Self(Arc::new(HandlerRun { client, round: Watched::new(round) }))
    }

    /// Creates an `Ask` that gets `answers` in order, to call a handler in a test. Each is a
    /// client's result: an [`ElicitResult`], a [`CreateMessageResult`] or a [`ListRootsResult`]. To
    /// mix them, pass their JSON.
    ///
    /// Each question is answered at once, so the handler **never runs again**, and the test cannot
    /// show what would happen twice. `mcp_transport::testing` goes through the real rounds.
    pub fn answering(answers: impl IntoIterator<Item = impl Serialize>) -> Self {
        // An answer that does not serialize becomes `null`, which fails its question as invalid.
        let json = |answer| RawJson::new(&answer).unwrap_or_else(|_| Value::Null.into());
        let round = Round::scripted(answers.into_iter().map(json).collect());
        Self::new(DeclaredCapabilities::all(), round)
    }

    /// Returns true if the client has declared the capability for this kind of input request.
    pub fn can(&self, ability: Ability) -> bool {
        self.0.client.has(ability)
    }

    /// Asks the user to confirm. The answer is `false` if they decline, or close the form.
    ///
    /// The form has one checkbox, `confirm`, which is already ticked, because Codex can accept a
    /// form without fields without asking the user. Sending it unticked counts as declining.
    pub fn confirm(&self, message: impl Into<String>) -> Question<bool> {
        Question::new(self, Ok(confirmation::form(message.into())), |answer| {
            Ok(decode::<ElicitResult>(&answer)?.action == ElicitAction::Accept)
        })
    }

    /// Shows the user a form with the fields of `T`, and checks what they fill in.
    ///
    /// A field is a string, a number, a `bool`, an enum without data, or a list of such an enum.
    /// `build()` refuses any other type if the handler's own body has `ask.form::<T>`. Otherwise
    /// the question fails at run time. Never ask for a secret here: use [`url`](Self::url).
    pub fn form<T: DeserializeOwned + JsonSchema + 'static>(
        &self,
        message: impl Into<String>,
    ) -> Question<Answer<T>> {
        self.elicit_form(message.into(), Form::of::<T>())
    }

    /// As [`form`](Self::form), with a schema that is known only at run time.
    pub fn form_with_schema(
        &self,
        message: impl Into<String>,
        schema: Value,
    ) -> Question<Answer<Object>> {
        self.elicit_form(message.into(), Form::supplied(schema))
    }

    fn elicit_form<T: DeserializeOwned + 'static>(
        &self,
        message: String,
        form: Result<Form, String>,
    ) -> Question<Answer<T>> {
        let form = form.map_err(RpcError::internal);
        let request = match &form {
            Ok(form) => {
                let params = ElicitParams::new(message).with_requested_schema(form.schema.clone());
                Ok(InputRequest::Elicit(params.into()))
            }
            Err(error) => Err(error.clone().into()),
        };
        Question::new(self, request, |answer| Answer::read(&answer, |content| form?.read(content)))
    }

    /// Sends the user to a web page, for what the host must not see, such as a password.
    ///
    /// Accepting means that they agreed to go there, not that they have finished. Look for the
    /// outcome in your own data, and ask again if it is not there.
    pub fn url(&self, message: impl Into<String>, url: impl Into<String>) -> Question<Answer<()>> {
        let params = ElicitParams::new(message).with_mode(ElicitMode::Url).with_url(url);
        Question::new(self, Ok(InputRequest::Elicit(params.into())), |answer| {
            Answer::read(&answer, |_| Ok(()))
        })
    }

    /// Samples the host's model with a prompt, or with a whole [`CreateMessageParams`] and its
    /// tools.
    pub fn sample(&self, request: impl Into<CreateMessageParams>) -> Question<CreateMessageResult> {
        Question::new(self, Ok(InputRequest::Sample(Box::new(request.into()))), |answer| {
            Ok(decode(&answer)?)
        })
    }

    /// Asks the client for its roots: the folders that the user works in.
    pub fn roots(&self) -> Question<Vec<Root>> {
        Question::new(self, Ok(InputRequest::Roots(EmptyParams::new())), |answer| {
            Ok(decode::<ListRootsResult>(&answer)?.roots)
        })
    }

    /// Runs `make` in the first round that gets here, and gives later rounds its value.
    ///
    /// Use it for what would differ each time, such as a quote or a random id. It is not
    /// exactly-once: a client can send a round twice.
    ///
    /// # Errors
    ///
    /// The error of `make`, which is not kept. Also if the value does not serialize, or an earlier
    /// round kept one of another type under `key`.
    pub async fn memo<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        make: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if let Some(kept) = self.0.round.with(|round| round.journal.memos.get(key).cloned()) {
            return Ok(kept.parse()?);
        }
        let value = make.await?;
        let json = RawJson::new(&value)?;
        self.0.round.with(|round| round.journal.memos.insert(key.to_owned(), json));
        Ok(value)
    }
}

opaque_debug!(Ask);

impl FromContext for Ask {
    async fn from_context(cx: &Context) -> Result<Self> {
        let undeclared =
            || RpcError::internal("A handler that asks needs `.needs::<Ask>()` on its spec.");
        Ok(cx.get().cloned().ok_or_else(undeclared)?)
    }

    fn needs(needs: &mut Needs) {
        needs.asks = true;
    }
}
