//! What a client can be asked, and how its revision writes the question.

use serde_json::{Value, json};

use super::{
    Revision::{self, *},
    Shape,
};
use crate::{
    protocol::{Error, Result, RpcError, model::*},
    util::{Object, Runtime, json::schema::listed},
};

/// A kind of question that a client may be able to answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ability {
    /// Show the user a form or a confirmation.
    Forms,
    /// Send the user to a web page.
    Urls,
    /// Run its model.
    Sampling,
    /// Run its model with tools.
    SamplingTools,
    /// List the folders in use.
    Roots,
}

impl Ability {
    /// The revision that brought it, its capability, and the words for it.
    fn facts(self) -> (Revision, &'static [&'static str], &'static str) {
        match self {
            Self::Forms => (V2025_06_18, &["elicitation", "form"], "show the user a form"),
            Self::Urls => (V2025_11_25, &["elicitation", "url"], "send the user to a web page"),
            Self::Sampling => (V2024_11_05, &["sampling"], "run its model for a server"),
            Self::SamplingTools => {
                (V2025_11_25, &["sampling", "tools"], "run its model with tools")
            }
            Self::Roots => (V2024_11_05, &["roots"], "list its folders"),
        }
    }
}

/// What one request's client can do.
#[derive(Debug)]
pub(crate) struct DeclaredCapabilities {
    revision: Revision,
    declared: ClientCapabilities,
}

impl DeclaredCapabilities {
    pub fn new(revision: Revision, declared: ClientCapabilities) -> Self {
        Self { revision, declared }
    }

    /// Those of a client that answers every question.
    pub fn all() -> Self {
        let every = [Ability::Forms, Ability::Urls, Ability::SamplingTools, Ability::Roots];
        let declare =
            |all: ClientCapabilities, ability: Ability| all.with(ability.facts().1, json!({}));
        Self {
            revision: V2026_07_28,
            declared: every.into_iter().fold(Default::default(), declare),
        }
    }

    pub fn has(&self, ability: Ability) -> bool {
        let ((since, path, _), declared) = (ability.facts(), &self.declared);
        // A client that names no mode is from before there were any.
        let is_implied = ability == Ability::Forms
            && declared.has(&["elicitation"])
            && !declared.has(&["elicitation", "url"]);
        self.revision >= since && (declared.has(path) || is_implied)
    }

    /// The capabilities that a proxy declares for this client.
    #[cfg(feature = "client")]
    pub fn into_declared(self) -> ClientCapabilities {
        self.declared
    }

    pub fn has_tasks(&self) -> bool {
        self.revision.is_stateless() && self.declared.has(TASKS_CAPABILITY)
    }

    fn require(&self, ability: Ability) -> Result<()> {
        let (_, path, words) = ability.facts();
        if self.has(ability) {
            Ok(())
        } else if self.revision.is_stateless() {
            Err(RpcError::missing_capability(path).into())
        } else {
            Err(Error::new(format!(
                "This needs a client that can {words} (`{}`), and this one cannot.",
                path[0]
            )))
        }
    }

    /// Rewrites `question` for this client, or says why it cannot be asked.
    pub fn fit(&self, question: &mut InputRequest) -> Result<()> {
        match question {
            InputRequest::Elicit(visit) if visit.mode == Some(ElicitMode::Url) => {
                self.require(Ability::Urls)
            }
            InputRequest::Elicit(form) => {
                self.require(Ability::Forms)?;
                form.mode = (self.revision >= V2025_11_25).then_some(ElicitMode::Form);
                let fields = form
                    .requested_schema
                    .as_mut()
                    .and_then(|form| form.get_mut("properties")?.as_object_mut());
                let mut old = fields.filter(|_| self.revision < V2025_11_25).into_iter().flatten();
                old.try_for_each(|(name, field)| old_field(name, field))
            }
            InputRequest::Sample(sample) => self.fit_sample(sample),
            InputRequest::Roots(_) => self.require(Ability::Roots),
        }
    }

    fn fit_sample(&self, sample: &mut CreateMessageParams) -> Result<()> {
        let has_tools = sample.tools.is_some() || sample.tool_choice.is_some();
        self.require(if has_tools { Ability::SamplingTools } else { Ability::Sampling })?;
        if self.revision >= V2025_11_25 {
            sample.include_context.take_if(|_| !self.declared.has(&["sampling", "context"]));
            sample.tools.shape(self.revision);
            return Ok(());
        }
        for message in std::mem::take(&mut sample.messages) {
            for mut block in message.content.as_slice().iter().cloned() {
                block.shape(self.revision);
                sample.messages.push(SamplingMessage::new(message.role, block));
            }
        }
        Ok(())
    }
}

/// The first revision with forms has no lists, has defaults only for a `bool`, and names the
/// choices of an enum beside it.
fn old_field(name: &str, field: &mut Value) -> Result<()> {
    if field["type"] == "array" {
        return Err(Error::new(format!(
            "This client's forms cannot show `{name}`, which takes several choices."
        )));
    }
    let Some(field) = field.as_object_mut() else { return Ok(()) };
    field.retain(|keyword, value| keyword != "default" || value.is_boolean());
    if !field.contains_key("oneOf") {
        return Ok(());
    }
    let column = |field: &Object, key: &str| {
        listed(field, "oneOf").iter().map(|choice| choice[key].clone()).collect()
    };
    field.insert("enum".to_owned(), column(field, "const"));
    field.insert("enumNames".to_owned(), column(field, "title"));
    field.shift_remove("oneOf");
    Ok(())
}

/// Gives a visit to a page the id that one revision requires. It is no part of what was asked.
pub(crate) fn set_elicitation_id(
    question: &mut InputRequest,
    revision: Revision,
    runtime: &dyn Runtime,
) -> std::io::Result<()> {
    if let InputRequest::Elicit(visit) = question
        && visit.mode == Some(ElicitMode::Url)
    {
        let id = visit.elicitation_id.take().map_or_else(|| runtime.random_id(), Ok)?;
        visit.elicitation_id = (revision == V2025_11_25).then_some(id);
    }
    Ok(())
}
