//! Elicitation, by which a server asks the user for input.

use serde_json::Value;

use crate::util::Object;

messages! {
    /// The parameters of `elicitation/create`, in form mode or URL mode.
    ElicitParams + meta {
        /// Why the user is asked.
        message: String,
    } {
        /// How the user is asked. Absent means a form.
        mode / with_mode: ElicitMode,
        /// In form mode, the JSON Schema of an object whose fields are not nested.
        requested_schema / with_requested_schema: Value,
        /// In URL mode, the page for the user to open.
        url / with_url: String,
        /// In URL mode, the id of the elicitation. Only 2025-11-25 has it.
        elicitation_id / with_elicitation_id: String,
    }

    /// The result of `elicitation/create`.
    ElicitResult + meta {
        /// What the user did.
        action: ElicitAction,
    } {
        /// What the user filled in.
        content / with_content: Object,
    }

    /// The parameters of `notifications/elicitation/complete`, on 2025-11-25 only.
    ElicitationCompleteParams + meta {
        /// The id of the URL elicitation that has completed.
        elicitation_id: String,
    } {}
}

impl ElicitResult {
    /// Accepts with the form's `fields`. For a confirmation or in URL mode, pass `json!({})`.
    pub fn accept(fields: Value) -> Self {
        let content = if let Value::Object(fields) = fields { Some(fields) } else { None };
        Self { content, ..Self::new(ElicitAction::Accept) }
    }

    /// Reports that the user declined.
    pub fn decline() -> Self {
        Self::new(ElicitAction::Decline)
    }

    /// Reports that the user dismissed the elicitation without choosing.
    pub fn cancel() -> Self {
        Self::new(ElicitAction::Cancel)
    }
}

string_enums! {
    /// How a user is asked.
    ElicitMode {
        /// With a form that the host shows.
        Form,
        /// With a web page, whose data the host never sees.
        Url,
    }

    /// How a user responded to an elicitation.
    ElicitAction {
        /// The user agreed, or submitted the form.
        Accept,
        /// The user declined.
        Decline,
        /// The user dismissed the elicitation without choosing.
        Cancel,
    }
}
