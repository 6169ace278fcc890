//! Checks input requests against a client's capabilities, and adapts them to its revision.

use serde_json::{Value, json};

use super::{
    Revision::{self, *},
    Shape,
};
use crate::{
    protocol::{Error, Result, RpcError, model::*},
    util::{Object, Runtime, json::schema::listed},
};

/// A client capability that an input request can need.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ability {
    /// Elicitation in form mode: the client can show the user a form or a confirmation.
    Forms,
    /// Elicitation in URL mode: the client can send the user to a web page.
    Urls,
    /// Sampling: the client can run its model for a server.
    Sampling,
    /// Sampling in which the model can call tools.
    SamplingTools,
    /// Roots: the client can list the folders that the user works in.
    Roots,
}

impl Ability {
    /// Returns the first revision that has it, its capability's path, and its wording in errors.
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

/// The capabilities and the revision of one request's client.
#[derive(Debug)]
pub(crate) struct DeclaredCapabilities {
    revision: Revision,
    declared: ClientCapabilities,
}

impl DeclaredCapabilities {
    pub fn new(revision: Revision, declared: ClientCapabilities) -> Self {
        Self { revision, declared }
    }

    /// Returns the capabilities of a client that supports every input request.
    pub fn all() -> Self {
        let mut declared = ClientCapabilities::default();
        for ability in [Ability::Forms, Ability::Urls, Ability::SamplingTools, Ability::Roots] {
            let (_, path, _) = ability.facts();
            declared = declared.with(path, json!({}));
        }
        Self::new(V2026_07_28, declared)
    }

    pub fn has(&self, ability: Ability) -> bool {
        let (since, path, _) = ability.facts();
        // A client that declares no mode predates modes, when all elicitations were forms.
        let is_implied = ability == Ability::Forms
            && self.declared.has(&["elicitation"])
            && !self.declared.has(&["elicitation", "url"]);
        self.revision >= since && (self.declared.has(path) || is_implied)
    }

    /// Returns the capabilities that a proxy declares on behalf of this client.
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

    /// Adapts `request` to the client's revision. It fails if the client cannot handle the request.
    pub fn fit(&self, request: &mut InputRequest) -> Result<()> {
        match request {
            InputRequest::Elicit(params) if params.mode == Some(ElicitMode::Url) => {
                self.require(Ability::Urls)
            }
            InputRequest::Elicit(form) => {
                self.require(Ability::Forms)?;
                form.mode = (self.revision >= V2025_11_25).then_some(ElicitMode::Form);
                if self.revision < V2025_11_25
                    && let Some(schema) = &mut form.requested_schema
                    && let Some(Value::Object(fields)) = schema.get_mut("properties")
                {
                    fields
                        .iter_mut()
                        .try_for_each(|(name, field)| downgrade_form_field(name, field))?;
                }
                Ok(())
            }
            InputRequest::Sample(sample) => self.fit_sampling(sample),
            InputRequest::Roots(_) => self.require(Ability::Roots),
        }
    }

    fn fit_sampling(&self, sample: &mut CreateMessageParams) -> Result<()> {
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

/// Rewrites a form's field for 2025-06-18, whose `PrimitiveSchemaDefinition` has no arrays, has a
/// `default` only for booleans, and puts the titles of an enum's choices in `enumNames`.
fn downgrade_form_field(name: &str, field: &mut Value) -> Result<()> {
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

/// Gives a URL elicitation the `elicitationId` that 2025-11-25 requires, and removes it on other
/// revisions. This is apart from `fit`, since the random id is not part of what the handler asked.
pub(crate) fn set_elicitation_id(
    request: &mut InputRequest,
    revision: Revision,
    runtime: &dyn Runtime,
) -> std::io::Result<()> {
    if let InputRequest::Elicit(params) = request
        && params.mode == Some(ElicitMode::Url)
    {
        let id = params.elicitation_id.take().map_or_else(|| runtime.random_id(), Ok)?;
        params.elicitation_id = (revision == V2025_11_25).then_some(id);
    }
    Ok(())
}
