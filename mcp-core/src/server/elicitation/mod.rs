//! Questions for the user, the host's model and the client.

pub(crate) mod confirmation;
mod form;
mod question;
mod round;
mod seal;

pub use self::question::{Answer, Question};
pub(crate) use self::{
    form::{Form, check_answer},
    round::{Interruption, Journal, Open, Phase, Round},
    seal::{Binding, Keys},
};

#[cfg(feature = "client")]
pub(crate) use self::seal::{foreign_state, refuse_state};

use std::{fmt, sync::Arc};

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use self::question::decode;
use crate::{
    protocol::{Ability, Result, RpcError, model::*, revision::DeclaredCapabilities},
    service::{Context, FromContext, Needs},
    util::{Object, RawJson, Watched},
};

/// Asks the user, the host's model or the client something, on every revision.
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
/// | A question under | Does this |
/// |---|---|
/// | `join!` | It shares a round with the others. |
/// | `select!` or a time-out | It ends the round as soon as no branch is ready, so a timer never wins. [`Limits::answer_time`](crate::Limits::answer_time) bounds the wait. |
/// | A plain `fn` | It cannot be awaited: make the handler `async`. |
/// | A [`Task`](crate::Task) | It really waits, and nothing runs again. |
///
/// A client that cannot answer makes the question an error; [`can`](Self::can) tells beforehand.
/// An answer is only ever the client's word, and never authorization.
#[derive(Clone)]
#[doc(alias = "elicit", alias = "elicitation", alias = "create_message")]
pub struct Ask(pub(crate) Arc<Run>);

/// One run of a handler that asks, or that can become a task.
pub(crate) struct Run {
    pub client: DeclaredCapabilities,
    pub round: Watched<Round>,
}

impl Ask {
    pub(crate) fn new(client: DeclaredCapabilities, round: Round) -> Self {
        Self(Arc::new(Run { client, round: Watched::new(round) }))
    }

    /// One that gets `answers` in order, to call a handler in a test. Each is the client's result:
    /// an [`ElicitResult`], a [`CreateMessageResult`] or a [`ListRootsResult`], or to mix them, the
    /// JSON of one.
    ///
    /// Each question is answered at once, so the handler **never runs again**, and the test cannot
    /// show what would happen twice. `mcp_transport::testing` goes through the real rounds.
    pub fn answering(answers: impl IntoIterator<Item = impl Serialize>) -> Self {
        // What cannot be written is an invalid answer, and fails its question.
        let json = |answer| RawJson::new(&answer).unwrap_or_else(|_| Value::Null.into());
        Self::new(
            DeclaredCapabilities::all(),
            Round::scripted(answers.into_iter().map(json).collect()),
        )
    }

    /// Whether the client can answer this kind of question.
    pub fn can(&self, ability: Ability) -> bool {
        self.0.client.has(ability)
    }

    /// Asks the user for a yes. It is `false` if they decline, or close the question.
    ///
    /// The form has one box, `confirm`, which is ticked already, because Codex can accept a form
    /// without fields by itself. To send it unticked is a no.
    pub fn confirm(&self, message: impl Into<String>) -> Question<bool> {
        Question::new(self, Ok(confirmation::form(message.into())), |answer| {
            Ok(decode::<ElicitResult>(&answer)?.action == ElicitAction::Accept)
        })
    }

    /// Shows the user a form with the fields of `T`, and checks what they fill in.
    ///
    /// A field is a string, a number, a `bool`, an enum without data, or a list of such an enum.
    /// `build()` refuses any other where the handler's own body says `ask.form::<T>`, and
    /// otherwise the question fails. Never ask for a secret here: use [`url`](Self::url).
    pub fn form<T: DeserializeOwned + JsonSchema + 'static>(
        &self,
        message: impl Into<String>,
    ) -> Question<Answer<T>> {
        self.fill_in(message.into(), Form::of::<T>())
    }

    /// As [`form`](Self::form), with a schema that is known only at run time.
    pub fn form_with_schema(
        &self,
        message: impl Into<String>,
        schema: Value,
    ) -> Question<Answer<Object>> {
        self.fill_in(message.into(), Form::supplied(schema))
    }

    fn fill_in<T: DeserializeOwned + 'static>(
        &self,
        message: String,
        form: Result<Form, String>,
    ) -> Question<Answer<T>> {
        let form = form.map_err(RpcError::internal);
        let params = form
            .as_ref()
            .map(|form| ElicitParams::new(message).with_requested_schema(form.schema.clone()));
        let request = params
            .map(|params| InputRequest::Elicit(params.into()))
            .map_err(|error| error.clone().into());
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

    /// Has the host's model answer a prompt, or a whole [`CreateMessageParams`] with tools.
    pub fn sample(&self, request: impl Into<CreateMessageParams>) -> Question<CreateMessageResult> {
        Question::new(self, Ok(InputRequest::Sample(Box::new(request.into()))), |answer| {
            Ok(decode(&answer)?)
        })
    }

    /// Asks the client for the folders that the user works in.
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

impl fmt::Debug for Ask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ask").finish_non_exhaustive()
    }
}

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
