//! Asking the user.

use serde_json::Value;

use crate::Object;

messages! {
    /// The parameters of `elicitation/create`: a form, or a page to visit.
    ElicitParams + meta {
        /// Why the user is asked.
        message: String,
    } {
        /// How the user is asked. Absent means a form.
        mode: ElicitMode,
        /// The form: the JSON Schema of an object with only plain fields.
        requested_schema: Value,
        /// The page to visit.
        url: String,
        /// Names the visit, on 2025-11-25 only.
        elicitation_id: String,
    }

    /// The result of `elicitation/create`.
    ElicitResult + meta {
        /// What the user did.
        action: ElicitAction,
    } {
        /// What the user filled in.
        content: Object,
    }

    /// The parameters of `notifications/elicitation/complete`, on 2025-11-25 only.
    ElicitationCompleteParams + meta {
        /// The visit that has ended.
        elicitation_id: String,
    } {}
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
