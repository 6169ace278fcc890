//! Cancellation, progress, log messages and subscriptions.

use serde_json::Value;

use crate::protocol::RequestId;

messages! {
    /// The parameters of `notifications/cancelled`.
    CancelledParams + meta {
        /// The request whose reply is no longer wanted.
        request_id: RequestId,
    } {
        /// Why the request was cancelled.
        reason / with_reason: String,
    }

    /// The parameters of `notifications/progress`.
    ProgressParams + meta {
        /// The token from the request's `_meta`.
        progress_token: RequestId,
        /// How much is done. It grows with each notification.
        progress: f64,
    } {
        /// How much there is to do.
        total / with_total: f64,
        /// What is being done.
        message / with_message: String,
    }

    /// The parameters of `notifications/message`.
    LogParams + meta {
        /// The severity of the message.
        level: LogLevel,
        /// A string, or any other value.
        data: Value,
    } {
        /// The name of the logger that wrote the message.
        logger / with_logger: String,
    }

    /// The parameters of `logging/setLevel`.
    SetLevelParams + meta {
        /// The lowest level that the client wants.
        level: LogLevel,
    } {}

    /// The parameters of `subscriptions/listen` and of its acknowledgement.
    ListenParams + meta {
        /// The notifications that the client asks for or, in the acknowledgement, will get.
        notifications: SubscriptionFilter,
    } {}

    /// Selects the change notifications of a subscription.
    #[derive(Default)]
    SubscriptionFilter {} {
        /// Changes to the list of tools.
        tools_list_changed / with_tools_list_changed: bool,
        /// Changes to the list of prompts.
        prompts_list_changed / with_prompts_list_changed: bool,
        /// Changes to the list of resources.
        resources_list_changed / with_resources_list_changed: bool,
        /// Changes to the resources with these URIs.
        resource_subscriptions / with_resource_subscriptions: Vec<String>,
        /// Changes to these tasks.
        task_ids / with_task_ids: Vec<String>,
    }
}

string_enums! {
    /// The severity of a log message: the levels of RFC 5424, lowest first.
    #[derive(PartialOrd, Ord)]
    LogLevel {
        /// Detail for developers.
        Debug,
        /// The normal course of things.
        Info,
        /// Normal, but worth a look.
        Notice,
        /// Something may be wrong.
        Warning,
        /// An operation failed.
        Error,
        /// A part of the system failed.
        Critical,
        /// Somebody must act now.
        Alert,
        /// The system is unusable.
        Emergency,
    }
}
