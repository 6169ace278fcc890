//! [`OpenApi`], which holds a document and the settings for its tools.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    fs::File,
    io::Read,
    path::Path,
    sync::Arc,
    time::Duration,
};

use mcp_core::{Context, Router};
use reqwest::{Method, Request, header::HeaderMap};
use tokio::sync::Semaphore;
use tracing::subscriber::NoSubscriber;

use crate::{
    OpenApiError, Operation, Result,
    document::{Document, MAX_BYTES, items, text},
    http::{self, Clients, Failure, http_url},
    operation::{LONGEST_NAME, plain_name, settle_names},
    parameter::header,
    security::{self, Credential, Security},
    servers::Servers,
    tool::{OperationTool, Shared},
};

const FETCH_TIME: Duration = Duration::from_secs(60);
const OPEN_REQUESTS: usize = 32;

/// An OpenAPI document, and the settings for its tools. [`router`](Self::router) makes them.
#[must_use]
pub struct OpenApi {
    document: Document,
    operations: Vec<Operation>,
    /// The paths that cannot be read.
    skipped: Vec<Skipped>,
    /// The Server Objects at all levels.
    declared_servers: Vec<serde_json::Value>,
    servers: Servers,
    credentials: HashMap<String, Credential>,
    env_prefix: Option<String>,
    headers: HeaderMap,
    timeout: Duration,
    max_response_bytes: usize,
    has_output_schemas: bool,
    /// The first mistake, for `router` to return.
    mistake: Option<String>,
}

/// An operation that cannot be served. It displays as a sentence.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// The method, the path and any `operationId`, such as `GET /pets (listPets)`.
    pub operation: String,
    /// Why it cannot be served.
    pub cause: String,
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "skipped {}: {}", self.operation, self.cause)
    }
}

fn unreadable(name: impl fmt::Display) -> impl FnOnce(String) -> OpenApiError {
    move |cause| OpenApiError(format!("cannot read {name}: {cause}"))
}

impl OpenApi {
    /// Reads a document in JSON or YAML, of up to 64 MiB.
    ///
    /// # Errors
    ///
    /// If it has invalid syntax, with the line and the column, or if it is not OpenAPI 3.
    pub fn parse(document: impl AsRef<[u8]>) -> Result<Self, OpenApiError> {
        Self::new(document.as_ref()).map_err(unreadable("the document"))
    }

    /// Reads a document from a file.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, and as for [`parse`](Self::parse).
    pub fn read(path: impl AsRef<Path>) -> Result<Self, OpenApiError> {
        let mut bytes = Vec::new();
        let file = File::open(&path);
        let read = file.and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
        let parsed = read.map_err(|error| error.to_string()).and_then(|_| Self::new(&bytes));
        parsed.map_err(unreadable(path.as_ref().display()))
    }

    /// Fetches a document, with no credentials. A relative server URL in it starts from `url`.
    ///
    /// # Errors
    ///
    /// If the request fails, takes over a minute or is redirected to another origin, and as for
    /// [`parse`](Self::parse).
    pub async fn fetch(url: &str) -> Result<Self, OpenApiError> {
        let invalid =
            || OpenApiError("a document's URL starts with `https://` or `http://`".into());
        let url = http_url(url).ok_or_else(invalid)?;
        let fetch = async {
            let client = Clients::default().for_url(&url)?;
            let sending = http::send(&client, Request::new(Method::GET, url.clone()), MAX_BYTES);
            let sent =
                tokio::time::timeout(FETCH_TIME, sending).await.map_err(|_| "it takes too long")?;
            let mut response = sent.map_err(|(Failure::NotSent(it) | Failure::Broken(it))| it)?;
            if !response.status.is_success() {
                response.body.clear();
                return Err(response.summary(&[]).replace('\n', "; "));
            }
            let mut api = Self::new(&response.body)?;
            api.servers.source = Some(url.clone());
            Ok(api)
        };
        // The query may hold a secret.
        fetch.await.map_err(unreadable(url.origin().ascii_serialization() + url.path()))
    }

    fn new(bytes: &[u8]) -> Result<Self> {
        let document = Document::parse(bytes)?;
        let (mut operations, mut skipped) = (Vec::new(), Vec::new());
        let mut declared_servers = items(document.field("/servers")).to_vec();
        for path in &document.paths {
            match document.path_item(path) {
                Ok(item) => {
                    operations.extend(Operation::all_of(path, &item));
                    let levels =
                        item.as_object().into_iter().flat_map(|it| it.values()).chain([&item]);
                    declared_servers.extend(levels.flat_map(|it| items(&it["servers"])).cloned());
                }
                Err(cause) => skipped.push(Skipped { operation: path.clone(), cause }),
            }
        }
        settle_names(&mut operations);
        Ok(Self {
            document,
            operations,
            skipped,
            declared_servers,
            servers: Servers::default(),
            credentials: HashMap::new(),
            env_prefix: None,
            headers: HeaderMap::new(),
            timeout: Duration::from_secs(30),
            max_response_bytes: 4 << 20,
            has_output_schemas: false,
            mistake: None,
        })
    }

    /// Returns the API's title, from the document's `info`.
    pub fn title(&self) -> Option<&str> {
        text(self.document.field("/info/title"))
    }

    /// Returns the API's version, from the document's `info`.
    pub fn version(&self) -> Option<&str> {
        text(self.document.field("/info/version"))
    }

    /// Returns the operations that will become tools.
    pub fn operations(&self) -> &[Operation] {
        &self.operations
    }

    /// Keeps only the operations for which `keep` holds.
    pub fn filter(mut self, keep: impl FnMut(&Operation) -> bool) -> Self {
        self.operations.retain(keep);
        self
    }

    /// Gives each tool the name that `name` returns: 1 to 64 ASCII letters, digits, `_` and `-`.
    pub fn rename(mut self, mut name: impl FnMut(&Operation) -> String) -> Self {
        for operation in &mut self.operations {
            operation.name = name(operation);
            let name = &operation.name;
            if *name != plain_name(name, "_-") || !(1..=LONGEST_NAME).contains(&name.len()) {
                self.mistake.get_or_insert(format!("hosts refuse the tool name {name:?}"));
            }
        }
        self
    }

    /// Sends every request to this URL, in the place of all servers that the document names.
    pub fn base_url(mut self, url: &str) -> Self {
        self.servers.base_url = http_url(url.trim());
        if self.servers.base_url.is_none() {
            self.mistake.get_or_insert("a base URL starts with `https://` or `http://`".into());
        }
        self
    }

    /// Sets a variable of the document's server URL, such as `region`, in the place of its default.
    pub fn server_variable(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.servers.variables.insert(name.into(), value.into());
        self
    }

    /// Gives the secret for one of the document's security schemes: an API key, a token, or
    /// `USER:PASSWORD` for Basic. It is sent only with the operations that ask for that scheme.
    pub fn credential(mut self, scheme: impl Into<String>, secret: impl Into<String>) -> Self {
        self.credentials.insert(scheme.into(), security::fixed(secret.into()));
        self
    }

    /// Like [`credential`](Self::credential), for a secret that expires or that each caller has.
    /// `secret` runs for each call, and its error is the call's.
    pub fn credential_with<F>(
        mut self,
        scheme: impl Into<String>,
        secret: impl Fn(Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = mcp_core::Result<String>> + Send + 'static,
    {
        self.credentials.insert(scheme.into(), Arc::new(move |cx| Box::pin(secret(cx))));
        self
    }

    /// Takes the other credentials from variables. With the prefix `PETS`, the scheme `api-key` has
    /// `PETS_API_KEY`. Unless a scheme has that name, `PETS_AUTHORIZATION` is sent as that header
    /// with every request.
    pub fn credentials_from_env(mut self, prefix: impl Into<String>) -> Self {
        self.env_prefix = Some(prefix.into());
        self
    }

    /// Sends a header with every request. It is guarded like a credential, and a parameter of that
    /// name is no longer an argument.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        match header(name, value) {
            Ok((name, value)) => drop(self.headers.insert(name, value)),
            Err(cause) => drop(self.mistake.get_or_insert(cause)),
        }
        self
    }

    /// Sets how long a request and its response may take. The default is 30 s.
    pub fn timeout(mut self, time: Duration) -> Self {
        self.timeout = time;
        self
    }

    /// Sets the size of the largest response that becomes a result. The default is 4 MiB.
    pub fn max_response_bytes(mut self, bytes: usize) -> Self {
        self.max_response_bytes = bytes;
        self
    }

    /// Gives a tool an `outputSchema` if all its successes are JSON of one schema. A response that
    /// breaks it is then an error, which is why this is off by default.
    pub fn output_schemas(mut self, wanted: bool) -> Self {
        self.has_output_schemas = wanted;
        self
    }

    /// Makes the tools, and warns of each operation that it skips. Before `tracing` has a
    /// subscriber, the warnings go to stderr.
    ///
    /// # Errors
    ///
    /// If a setting is invalid or does not fit the document, or if the tools have over 64 MiB.
    pub fn router(self) -> Result<Router, OpenApiError> {
        let (router, skipped) = self.router_and_skipped()?;
        skipped.iter().for_each(|skipped| warn(&skipped.to_string()));
        Ok(router)
    }

    /// Like [`router`](Self::router), but returns the skipped operations, and does not log them.
    ///
    /// # Errors
    ///
    /// As for [`router`](Self::router).
    pub fn router_and_skipped(self) -> Result<(Router, Vec<Skipped>), OpenApiError> {
        self.build().map_err(OpenApiError)
    }

    fn build(mut self) -> Result<(Router, Vec<Skipped>)> {
        self.add_authorization_from_env()?;
        let Self { document, mut skipped, .. } = self;
        self.mistake.map_or(Ok(()), Err)?;
        self.servers.check_variables(&self.declared_servers)?;
        let shared = Arc::new(Shared {
            servers: self.servers,
            security: Security::new(&document, self.credentials, self.env_prefix.as_deref())?,
            headers: self.headers,
            timeout: self.timeout,
            max_response_bytes: self.max_response_bytes,
            has_output_schemas: self.has_output_schemas,
            clients: Clients::default(),
            requests: Semaphore::new(OPEN_REQUESTS),
        });
        let (mut router, mut size, mut warnings) = (Router::new(), 0, BTreeSet::new());
        for of_path in self.operations.chunk_by(|one, other| one.path == other.path) {
            let item = document.path_item(&of_path[0].path)?;
            for operation in of_path {
                let tool = match OperationTool::new(&document, operation, &item, &shared) {
                    Ok(tool) => tool,
                    Err(cause) => {
                        let id = operation.id().map(|id| format!(" ({id})")).unwrap_or_default();
                        skipped.push(Skipped { operation: operation.label() + &id, cause });
                        continue;
                    }
                };
                size += tool.size;
                if size > MAX_BYTES {
                    return Err(format!("the document's tools have over {MAX_BYTES} bytes"));
                }
                let (no_server, lacking) = (tool.server.as_ref().err(), &tool.credentials.lacking);
                warnings.extend(no_server.map(|it| format!("calls fail without a base URL: {it}")));
                warnings.extend(lacking.iter().map(|it| format!("some operations ask for {it}")));
                router = router.with_tool(tool);
            }
        }
        warnings.iter().for_each(|warning| warn(warning));
        Ok((router, skipped))
    }

    fn add_authorization_from_env(&mut self) -> Result<()> {
        let Some(prefix) = &self.env_prefix else { return Ok(()) };
        let variable = security::variable_for(prefix, "Authorization");
        let mut schemes = self.document.security_schemes.iter();
        if !schemes.any(|scheme| security::variable_for(prefix, scheme) == variable)
            && let Some(value) = security::secret_in(&variable)?
        {
            let (name, value) = header("Authorization", &value)?;
            self.headers.entry(name).or_insert(value);
        }
        Ok(())
    }
}

/// A router is usually made before `run` sets up the log.
fn warn(text: &str) {
    let text = text.replace(char::is_control, " ");
    if tracing::dispatcher::get_default(|current| current.is::<NoSubscriber>()) {
        eprintln!("warning: {text}");
    } else {
        tracing::warn!(target: "mcp_openapi", "{text}");
    }
}

// It leaves out the credentials and the headers.
impl fmt::Debug for OpenApi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operations = self.operations.len();
        f.debug_struct("OpenApi").field("operations", &operations).finish_non_exhaustive()
    }
}
