//! The methods that a client can request, with one table of their properties.

use std::borrow::Cow;

use super::{Revision, jsonrpc::Request};

/// One of a server's lists.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum List {
    /// The server's tools.
    Tools,
    /// The server's resources and templates. If the list is [live](crate::ServerBuilder::live),
    /// clients can also subscribe to resources.
    Resources,
    /// The server's prompts.
    Prompts,
}

impl List {
    pub(crate) const ALL: [Self; 3] = [Self::Tools, Self::Resources, Self::Prompts];

    /// Returns the key of the capability that declares this list.
    pub(crate) fn capability(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Resources => "resources",
            Self::Prompts => "prompts",
        }
    }
}

/// The server capability that a method belongs to.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Capability {
    /// Every server has the method.
    None,
    Items(List),
    /// `resources.subscribe`
    Subscriptions,
    Completions,
    Tasks,
}

/// The revisions that have a method.
#[derive(Clone, Copy)]
enum Era {
    Both,
    Handshake,
    Stateless,
}

/// What a request does on the server.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Effect {
    /// It runs a handler, which may do anything.
    RunsHandler,
    /// It only reads, so sending it twice does no harm.
    Reads,
    /// It checks on the server, or polls, answers or cancels a task. Sending it twice does no harm.
    Upkeep,
    /// It opens a session or a stream.
    Opens,
    /// It stores a subscription or a log level in the session.
    AddsSetting,
    RemovesSetting,
}

struct Facts {
    era: Era,
    capability: Capability,
    effect: Effect,
    /// The parameter that `Mcp-Name` repeats.
    subject: Option<&'static str>,
}

macro_rules! methods {
    ($($method:ident $name:literal $era:ident $effect:ident $subject:expr, $capability:expr;)*) => {
        /// A method of the protocol that a client can request.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Method { $($method),* }

        impl Method {
            pub const ALL: &[Self] = &[$(Self::$method),*];

            pub fn parse(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$method),)* _ => None }
            }

            pub const fn name(self) -> &'static str {
                match self { $(Self::$method => $name),* }
            }

            const fn facts(self) -> Facts {
                use {Capability as Of, List::*};
                match self {$(
                    Self::$method => Facts {
                        era: Era::$era,
                        capability: $capability,
                        effect: Effect::$effect,
                        subject: $subject,
                    }
                ),*}
            }
        }
    };
}

// The tasks extension is for stateless revisions, but 2025-11-25 has methods of the same names.
methods! {
    // Variant            Name                       Era       Effect         Subject         Capability
    CallTool              "tools/call"               Both      RunsHandler    Some("name"),   Of::Items(Tools);
    ListTools             "tools/list"               Both      Reads          None,           Of::Items(Tools);
    ReadResource          "resources/read"           Both      RunsHandler    Some("uri"),    Of::Items(Resources);
    ListResources         "resources/list"           Both      Reads          None,           Of::Items(Resources);
    ListResourceTemplates "resources/templates/list" Both      Reads          None,           Of::Items(Resources);
    Subscribe             "resources/subscribe"      Handshake AddsSetting    None,           Of::Subscriptions;
    Unsubscribe           "resources/unsubscribe"    Handshake RemovesSetting None,           Of::Subscriptions;
    GetPrompt             "prompts/get"              Both      RunsHandler    Some("name"),   Of::Items(Prompts);
    ListPrompts           "prompts/list"             Both      Reads          None,           Of::Items(Prompts);
    Complete              "completion/complete"      Both      Reads          None,           Of::Completions;
    GetTask               "tasks/get"                Both      Upkeep         Some("taskId"), Of::Tasks;
    UpdateTask            "tasks/update"             Both      Upkeep         Some("taskId"), Of::Tasks;
    CancelTask            "tasks/cancel"             Both      Upkeep         Some("taskId"), Of::Tasks;
    Initialize            "initialize"               Handshake Opens          None,           Of::None;
    Discover              "server/discover"          Stateless Upkeep         None,           Of::None;
    Listen                "subscriptions/listen"     Stateless Opens          None,           Of::None;
    Ping                  "ping"                     Handshake Upkeep         None,           Of::None;
    SetLogLevel           "logging/setLevel"         Handshake AddsSetting    None,           Of::None;
}

impl Method {
    /// Returns the method of `request`, or `None` if it is not in the table.
    pub fn of(request: &Request) -> Option<Self> {
        Self::parse(&request.method)
    }

    pub fn exists_in(self, revision: Revision) -> bool {
        match self.facts().era {
            Era::Both => true,
            Era::Handshake => !revision.is_stateless(),
            Era::Stateless => revision.is_stateless(),
        }
    }

    pub fn is_only_stateless(self) -> bool {
        matches!(self.facts().era, Era::Stateless)
    }

    pub fn capability(self) -> Capability {
        self.facts().capability
    }

    /// Returns the parameter that names the tool, resource, prompt or task. `Mcp-Name` repeats it.
    pub fn subject(self) -> Option<&'static str> {
        self.facts().subject
    }

    /// Returns true if the method has `arguments`, which are checked against a schema.
    pub fn has_arguments(self) -> bool {
        matches!(self, Self::CallTool | Self::GetPrompt)
    }

    /// Returns true if the method runs a tool, resource or prompt, which can make input requests.
    #[cfg(feature = "client")]
    pub fn runs_handler(self) -> bool {
        self.facts().effect == Effect::RunsHandler
    }

    /// Returns true if a client may retry without knowing what became of the first request.
    #[cfg(feature = "client")]
    pub fn is_repeatable(self) -> bool {
        matches!(self.facts().effect, Effect::Reads | Effect::Upkeep)
    }

    /// Returns true if rate and concurrency limits exempt the method, because a client needs it to
    /// connect, to stay connected or to finish its tasks.
    pub fn is_upkeep(self) -> bool {
        matches!(self.facts().effect, Effect::Upkeep | Effect::Opens)
    }

    pub fn adds_session_setting(self) -> bool {
        self.facts().effect == Effect::AddsSetting
    }
}

impl From<Method> for Cow<'static, str> {
    fn from(method: Method) -> Self {
        method.name().into()
    }
}

impl Request {
    pub(crate) fn is(&self, method: Method) -> bool {
        self.method == method.name()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(is_chosen: impl Fn(Method) -> bool) -> Vec<&'static str> {
        Method::ALL.iter().copied().filter(|method| is_chosen(*method)).map(Method::name).collect()
    }

    #[test]
    fn each_era_lacks_the_methods_of_the_other() {
        assert_eq!(
            names(|method| !method.exists_in(Revision::V2025_11_25)),
            ["server/discover", "subscriptions/listen"]
        );
        assert_eq!(
            names(|method| !method.exists_in(Revision::V2026_07_28)),
            [
                "resources/subscribe",
                "resources/unsubscribe",
                "initialize",
                "ping",
                "logging/setLevel"
            ]
        );
    }
}
