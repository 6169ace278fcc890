//! Asking the user.

use serde_json::Value;

use crate::util::Object;

messages! {
    /// The parameters of `elicitation/create`: a form, or a page to visit.
    ElicitParams + meta {
        /// Why the user is asked.
        message: String,
    } {
        /// How the user is asked. Absent means a form.
        mode / with_mode: ElicitMode,
        /// The form: the JSON Schema of an object with only plain fields.
        requested_schema / with_requested_schema: Value,
        /// The page to visit.
        url / with_url: String,
        /// Names the visit, on 2025-11-25 only.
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
        /// The visit that has ended.
        elicitation_id: String,
    } {}
}

impl ElicitResult {
    /// The user sent the form with these fields. For a confirmation or a page, give `json!({})`.
    pub fn accept(fields: Value) -> Self {
        let content = if let Value::Object(fields) = fields { Some(fields) } else { None };
        Self { content, ..Self::new(ElicitAction::Accept) }
    }

    /// The user said no.
    pub fn decline() -> Self {
        Self::new(ElicitAction::Decline)
    }

    /// The user closed the question without choosing.
    pub fn cancel() -> Self {
        Self::new(ElicitAction::Cancel)
    }
}

choices! {
    /// How a user is asked.
    ElicitMode {
        /// With a form that the host shows.
        Form,
        /// With a web page, whose data the host never sees.
        Url,
    }

    /// What a user did with a question.
    ElicitAction {
        /// Agreed, or sent the form.
        Accept,
        /// Said no.
        Decline,
        /// Closed it without choosing.
        Cancel,
    }
}
