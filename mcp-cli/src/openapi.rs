//! `tenon openapi`: serves an OpenAPI document with no code.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use mcp_core::{BuildError, IntoService, Server, Service};
use mcp_openapi::OpenApi;

use crate::{mistake, serving::Serving, target::split_header};

/// Serve the operations of an OpenAPI 3.0 or 3.1 document as tools
///
/// The credential for the document's security scheme `api-key` is read from OPENAPI_API_KEY, and so
/// on. OPENAPI_AUTHORIZATION is sent as that header with every request.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tenon openapi petstore.yaml --base-url http://127.0.0.1:8000
  tenon openapi https://example.com/openapi.json --tags pets --read-only
  OPENAPI_AUTHORIZATION=\"Bearer $TOKEN\" tenon openapi api.github.com.json --tool-search")]
pub struct Serve {
    /// The document, in JSON or YAML
    #[arg(value_name = "FILE_OR_URL")]
    document: String,
    /// Where requests go, in the place of the document's servers
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// A variable of the document's server URL
    #[arg(long = "server-variable", value_name = "NAME=VALUE", conflicts_with = "base_url")]
    variables: Vec<String>,
    /// A header to send with every request
    #[arg(long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// How long a request may take [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// The size of the largest response [default: 4194304]
    #[arg(long, value_name = "BYTES")]
    max_response_bytes: Option<usize>,
    /// List the schemas of responses, and refuse a response that breaks its own
    #[arg(long)]
    output_schemas: bool,
    #[command(flatten)]
    serving: Serving,
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        let mut api = match self.document.contains("://") {
            true => OpenApi::fetch(&self.document).await?,
            false => OpenApi::read(&self.document)?,
        };
        api = api.credentials_from_env("OPENAPI").output_schemas(self.output_schemas);
        api = self.base_url.as_deref().into_iter().fold(api, OpenApi::base_url);
        api = self.max_response_bytes.into_iter().fold(api, OpenApi::max_response_bytes);
        let timeout = self.timeout.map(|seconds| Duration::from_secs(seconds.into()));
        api = timeout.into_iter().fold(api, OpenApi::timeout);
        for variable in &self.variables {
            let advice = || mistake("write each `--server-variable` as NAME=VALUE");
            let (name, value) = variable.split_once('=').ok_or_else(advice)?;
            api = api.server_variable(name, value);
        }
        for header in &self.headers {
            let (name, value) = split_header(header)?;
            api = api.header(name, value);
        }
        Ok(mcp_transport::run(Lazy(api)).args(self.serving.0).await?)
    }
}

/// Makes the tools once `run` has set up the log, which then has the warnings.
struct Lazy(OpenApi);

impl IntoService for Lazy {
    fn into_service(self) -> Result<Arc<dyn Service>, BuildError> {
        let Self(api) = self;
        let server =
            Server::builder(api.title().unwrap_or("openapi"), api.version().unwrap_or("0"));
        let router = api.router().map_err(|error| BuildError::new("OpenAPI", error.to_string()))?;
        server.merge(router).into_service()
    }
}
