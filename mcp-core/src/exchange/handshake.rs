//! What a client has declared about itself in `initialize`.

use crate::{
    protocol::{
        Request, Revision,
        model::{ClientCapabilities, Implementation},
        revision::negotiate,
    },
    schema::quirks::needs_structured_text,
    util::{Object, RawJson, json::Cursor},
};

/// A session id keeps this many bytes of a client's name, and as many of its version.
const MAX_NAME_BYTES: usize = 64;

/// The outcome of `initialize`.
#[derive(Debug, Clone)]
pub(crate) struct Handshake {
    /// The revision that both sides speak.
    pub revision: Revision,
    /// The client's capabilities, as JSON text, which keeps an idle session small.
    pub capabilities: RawJson,
    /// The client's `clientInfo`.
    pub client: Option<RawJson>,
    /// Whether this host needs `quirks::fit_result`. Cached, since every result depends on it.
    pub(crate) needs_structured_text: bool,
}

impl Handshake {
    /// Reads an `initialize` request. Missing or malformed members count as not declared.
    pub fn of(initialize: &Request) -> Self {
        let capabilities: ClientCapabilities =
            initialize.params.get("capabilities").ok().flatten().unwrap_or_default();
        let client = initialize.params.raw("clientInfo").cloned();
        Self::new(negotiate(initialize), RawJson::of(&capabilities), client)
    }

    pub fn new(revision: Revision, capabilities: RawJson, client: Option<RawJson>) -> Self {
        let info = client.as_ref().and_then(|client| client.parse::<Implementation>().ok());
        let needs_structured_text = info.is_some_and(|info| needs_structured_text(&info.name));
        Self { revision, capabilities, client, needs_structured_text }
    }

    /// Rebuilds a session id's handshake, if `capabilities` and `client` are JSON objects.
    pub fn restore(revision: Revision, capabilities: &str, client: Option<&str>) -> Option<Self> {
        let object = |json| {
            let mut rest = Cursor(json);
            let object = rest.value().filter(|json| json.starts_with('{') && rest.peek().is_none());
            object.map(|object| RawJson(object.into()))
        };
        let client = match client {
            Some(client) => Some(object(client)?),
            None => None,
        };
        Some(Self::new(revision, object(capabilities)?, client))
    }

    /// Returns a `clientInfo` with only the name and the version, both shortened.
    pub fn essential_client(&self) -> Option<RawJson> {
        let Implementation { name, version, .. } = self.client.as_ref()?.parse().ok()?;
        // A control character would take six bytes as JSON.
        let short = |text: &str| {
            text[..text.floor_char_boundary(MAX_NAME_BYTES)].replace(char::is_control, " ")
        };
        Some(RawJson::of(&Implementation::new(short(&name), short(&version))))
    }

    /// Returns only the capabilities that decide which input requests the client can get.
    pub fn essential_capabilities(&self) -> RawJson {
        const ESSENTIAL: [&[&str]; 7] = [
            &["elicitation"],
            &["elicitation", "form"],
            &["elicitation", "url"],
            &["sampling"],
            &["sampling", "context"],
            &["sampling", "tools"],
            &["roots"],
        ];
        let all: ClientCapabilities = self.capabilities.parse().unwrap_or_default();
        let declared = ESSENTIAL.iter().filter(|path| all.has(path));
        let none = ClientCapabilities::default();
        RawJson::of(&declared.fold(none, |kept, path| kept.with(path, Object::new())))
    }
}
