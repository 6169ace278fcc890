//! The tool of one operation: its spec, and its calls.

use std::{sync::Arc, time::Duration};

use mcp_core::{Arguments, Context, Tool, ToolSpec, async_trait, model::CallToolResult};
use reqwest::{
    Client, Method, Request, Url,
    header::{ACCEPT, HeaderMap, HeaderValue},
};
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::{
    Operation, Result,
    body::Body,
    document::Document,
    http::{self, Clients, Failure},
    input::Input,
    parameter::{Head, Location, Parameter},
    response::output_schema,
    security::{Chosen, Security},
    servers::Servers,
};

/// What the tools of one document share.
pub struct Shared {
    pub servers: Servers,
    pub security: Security,
    /// The author's own, for every request.
    pub headers: HeaderMap,
    pub timeout: Duration,
    pub max_response_bytes: usize,
    pub has_output_schemas: bool,
    pub clients: Clients,
    /// One permit for each open request, which bounds the memory of all responses.
    pub requests: Semaphore,
}

impl Shared {
    fn is_credential(&self, location: Location, name: &str) -> bool {
        self.security.uses(location, name)
            || (location == Location::Header && self.headers.contains_key(name))
    }
}

pub struct OperationTool {
    spec: ToolSpec,
    method: Method,
    path: String,
    input: Input,
    /// The URL before the path, or why there is none. The tool is listed either way.
    pub server: Result<Url>,
    pub credentials: Chosen,
    /// About how many bytes it has in a list.
    pub size: usize,
    shared: Arc<Shared>,
}

impl OperationTool {
    /// `item` is the operation's Path Item Object.
    pub fn new(
        document: &Document,
        operation: &Operation,
        item: &Value,
        shared: &Arc<Shared>,
    ) -> Result<Self> {
        let Operation { name, method, path, .. } = operation;
        if method == Method::TRACE {
            return Err("the response to TRACE would show the model the credentials".to_owned());
        }
        let definition = &item[method.as_str().to_lowercase()];
        let mut parameters = Parameter::all_of(document, path, [item, definition])?;
        parameters.retain(|(it, _)| !shared.is_credential(it.location, &it.name));
        let body = Body::read(document, &definition["requestBody"]);
        let body = body.map_err(|cause| format!("its request body: {cause}"))?;
        let (input, schema) = Input::new(parameters, body, method == Method::PATCH);

        let description = operation.description(definition, item);
        let mut size = description.len() + schema.to_string().len();
        let spec =
            ToolSpec::new(name).description(description).annotations(operation.annotations());
        // Dropping the call ends its request.
        let spec = operation.tags().iter().fold(spec.drop_on_cancel(), ToolSpec::tag);
        let mut spec = spec.portable_input_schema(&schema).map_err(|error| error.to_string())?;
        if shared.has_output_schemas
            && let Some(schema) = output_schema(document, &definition["responses"])?
        {
            size += schema.to_string().len();
            spec = spec.portable_output_schema(schema).map_err(|error| error.to_string())?;
        }

        let requirements = definition.get("security").unwrap_or(document.field("/security"));
        let credentials = shared.security.choose(requirements);
        let lists = [&definition["servers"], &item["servers"], document.field("/servers")];
        let server = shared.servers.choose(lists).and_then(|url| {
            let has_secrets = !credentials.schemes.is_empty() || !shared.headers.is_empty();
            match has_secrets && !shared.servers.may_get_credentials(&url) {
                true => {
                    Err(format!("the document would have credentials sent unencrypted, to {url}"))
                }
                false => Ok(url),
            }
        });
        let (method, path, shared) = (method.clone(), path.clone(), shared.clone());
        Ok(Self { spec, method, path, input, server, credentials, size, shared })
    }

    /// Returns the request, and the secrets in it.
    async fn request(
        &self,
        arguments: Arguments,
        cx: &Context,
    ) -> mcp_core::Result<(Client, Request, Vec<String>)> {
        let refusal = |cause: String| mcp_core::Error::from(format!("Nothing was sent: {cause}."));
        let server = self.server.as_ref().map_err(|cause| {
            refusal(format!("{cause}. Whoever runs this server has to give it a base URL"))
        })?;
        let mut head = Head::default();
        head.headers.insert(ACCEPT, HeaderValue::from_static("application/json, */*;q=0.8"));
        head.headers.extend(self.shared.headers.clone());
        let is_credential = |location, name: &str| self.shared.is_credential(location, name);
        let body =
            self.input.split(arguments.parse()?, &mut head, is_credential).map_err(refusal)?;

        let own = self.shared.headers.values().filter_map(|value| value.to_str().ok());
        // A short word, such as `Bearer` or a version, is no secret.
        let own = own.flat_map(str::split_whitespace).filter(|word| word.len() > 10);
        let mut secrets: Vec<_> = own.map(String::from).collect();
        for scheme in &self.credentials.schemes {
            let Some(credential) = &scheme.credential else { continue };
            let secret = credential(cx.clone()).await?;
            secrets.extend(scheme.apply(&secret, &mut head).map_err(refusal)?);
        }
        let (url, headers) = head.finish(server, &self.path).map_err(refusal)?;
        let client = self.shared.clients.for_url(&url).map_err(refusal)?;
        let request = client.request(self.method.clone(), url).headers(headers);
        let request = match (&self.input.body, body) {
            (Some(format), Some(body)) => format.write(&body, request).map_err(refusal)?,
            // Some servers refuse a write that does not state its length.
            _ if matches!(self.method, Method::POST | Method::PUT | Method::PATCH) => {
                request.header(reqwest::header::CONTENT_LENGTH, 0)
            }
            _ => request,
        };
        let request = request.build().map_err(|error| refusal(error.without_url().to_string()))?;
        Ok((client, request, secrets))
    }

    fn describe(&self, failure: Failure) -> String {
        match failure {
            Failure::NotSent(cause) => format!("Nothing was sent: cannot reach the API: {cause}."),
            Failure::Broken(cause) if self.method.is_safe() => {
                format!("The request failed: {cause}.")
            }
            Failure::Broken(cause) => format!(
                "The request failed: {cause}. It may have been carried out, so check before you repeat it."
            ),
        }
    }
}

#[async_trait]
impl Tool for OperationTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn call(&self, arguments: Arguments, cx: &Context) -> mcp_core::Result<CallToolResult> {
        let Shared { timeout, max_response_bytes: limit, requests, .. } = &*self.shared;
        let Ok(_permit) = tokio::time::timeout(*timeout, requests.acquire()).await else {
            return Ok(CallToolResult::error("Nothing was sent: too many requests are open."));
        };
        let (client, request, secrets) = self.request(arguments, cx).await?;
        let uri = request.url().origin().ascii_serialization() + request.url().path();
        let sent = tokio::time::timeout(*timeout, http::send(&client, request, *limit)).await;
        let late = |_| Err(Failure::Broken(format!("no whole response within {timeout:?}")));
        let response = match sent.unwrap_or_else(late) {
            Ok(response) => response,
            Err(failure) => return Ok(CallToolResult::error(self.describe(failure))),
        };
        let status = response.status;
        Ok(match &self.credentials.lacking {
            Some(lacking) if matches!(status.as_u16(), 401 | 403) => {
                CallToolResult::error(format!(
                    "{}\n\nThis server was started without {lacking}.",
                    response.summary(&secrets)
                ))
            }
            _ if !response.is_success() => CallToolResult::error(response.summary(&secrets)),
            _ if response.body.len() > *limit => CallToolResult::error(format!(
                "The request was carried out (HTTP {status}), but its response has over {limit} bytes."
            )),
            _ if response.body.is_empty() || status.is_redirection() => {
                CallToolResult::new([response.summary(&secrets).into()])
            }
            _ => response.into_result(&uri),
        })
    }
}
