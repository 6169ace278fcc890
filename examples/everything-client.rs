//! The client that the official conformance suite runs: it uses all that a server offers.
//!
//! ```sh
//! cargo build --example everything-client --features client
//! conformance client --command target/debug/examples/everything-client --requirements 2026-07-28
//! ```
//!
//! The suite gives it a URL, and names the scenario and its details in variables.

use std::{env, future::ready};

use mcp_core::{
    Object, Result,
    client::Client,
    model::*,
    serde_json::{self, Value, json},
};
use mcp_transport::connect::{Assertion, Http, IdentityProvider, OAuth, OAuthClient};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let url = env::args().nth(1).ok_or("usage: everything-client URL")?;
    let scenario = env::var("MCP_CONFORMANCE_SCENARIO").unwrap_or_default();
    let context = env::var("MCP_CONFORMANCE_CONTEXT")
        .map_or(Ok(Value::Null), |json| serde_json::from_str(&json))?;

    let client = Client::builder("everything-client", env!("CARGO_PKG_VERSION"))
        .on_form(|form, _| async move {
            Ok(ElicitResult::accept(filled_in(&form.requested_schema.unwrap_or_default())))
        })
        .on_sample(|_, _| async { Ok(CreateMessageResult::new(Role::Assistant, "Hello.", "none")) })
        .on_roots(|_| async { Ok(Vec::new()) })
        .connect(Http::new(&url).oauth(oauth(&scenario, &context, &url).await?))
        .await?;
    let outcome = use_all(&client, &scenario, &context).await;
    client.close().await;
    outcome
}

/// With the credentials that the scenario hands out, if any.
async fn oauth(scenario: &str, context: &Value, url: &str) -> Result<OAuth> {
    let text = |name: &str| context[name].as_str();
    let client = text("client_id").map(|id| {
        let client =
            text("client_secret").into_iter().fold(OAuthClient::new(id), OAuthClient::secret);
        text("private_key_pem").into_iter().fold(client, OAuthClient::private_key)
    });
    let user = OAuth::user("everything-client").on_login(visit);
    let issuer = match text("issuer") {
        Some(issuer) => Some(issuer.to_owned()),
        None if client.is_some() => Some(issuer_named_by(url).await?),
        None => None,
    };
    let needed = |name| text(name).ok_or(format!("the scenario has no `{name}`"));
    let oauth = match client {
        Some(client) if scenario == "auth/wif-jwt-bearer" => {
            OAuth::workload(fixed(needed("valid_jwt")?)).client(client)
        }
        Some(client) if scenario == "auth/enterprise-managed-authorization" => {
            let at_provider = OAuthClient::new(needed("idp_client_id")?);
            let id_token = fixed(needed("idp_id_token")?);
            let provider = IdentityProvider::new(needed("idp_issuer")?, at_provider, id_token);
            OAuth::enterprise(client, provider)
        }
        Some(client) if scenario.starts_with("auth/client-credentials") => OAuth::machine(client),
        Some(client) => user.client(client),
        // Nothing is at this URL, and another scenario would try to fetch it.
        None if scenario == "auth/basic-cimd" => {
            user.metadata_document("https://conformance-test.local/client-metadata.json")
        }
        None => user,
    };
    Ok(issuer.into_iter().fold(oauth, OAuth::issuer))
}

/// The suite hands out one token. A real program gets a current one each time.
fn fixed(token: &str) -> Assertion {
    let token = token.to_owned();
    Assertion::from_fn(move || ready(Ok(token.clone())))
}

/// Some scenarios hand out credentials, and do not say whose they are. A real program knows that,
/// and must not take a server's word for it.
async fn issuer_named_by(server: &str) -> Result<String> {
    let mut url = reqwest::Url::parse(server)?;
    url.set_path(&format!("/.well-known/oauth-protected-resource{}", url.path()));
    let metadata: Value = serde_json::from_str(&http()?.get(url).send().await?.text().await?)?;
    Ok(metadata["authorization_servers"][0]
        .as_str()
        .ok_or("the server names no issuer")?
        .to_owned())
}

fn http() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build()
}

/// Stands in for the browser. The suite's login page redirects at once.
async fn visit(page: String) -> Result<()> {
    http()?.get(page).send().await?.error_for_status()?;
    Ok(())
}

async fn use_all(client: &Client, scenario: &str, context: &Value) -> Result<()> {
    let tools = client.tools().into_vec().await?;
    let calls: Vec<(&str, Value)> = match (scenario, context["toolCalls"].as_array()) {
        (_, Some(calls)) => calls
            .iter()
            .filter_map(|call| Some((call["name"].as_str()?, call["arguments"].clone())))
            .collect(),
        // Its server only lists.
        ("json-schema-ref-no-deref", _) => Vec::new(),
        ("json-schema-2020-12-preservation", _) => {
            let tool = tools.iter().find(|tool| tool.name == "json_schema_2020_12_tool");
            let schema = &tool.ok_or("the tool with the schema is not listed")?.input_schema;
            vec![("json_schema_echo", json!({ "schema": schema }))]
        }
        _ => tools.iter().map(|tool| (&*tool.name, filled_in(&tool.input_schema))).collect(),
    };
    for (name, arguments) in calls {
        client.call_tool(name, arguments).await?;
    }

    let offers = client.server_info().await?.capabilities;
    if offers.has(&["resources"]) {
        for resource in client.resources().into_vec().await? {
            client.read_resource(&resource.uri).await?;
        }
    }
    let skills = client.skills().await?;
    // In this scenario the user picks no skill, so none of their files may be fetched.
    for skill in skills.iter().filter(|_| scenario != "sep-2640-client-no-prefetch") {
        skill.load().await?;
        for file in skill.info().files().iter().filter(|file| file.uri != skill.info().uri) {
            skill.read(&file.uri).await?;
        }
    }
    if offers.has(&["prompts"]) {
        for prompt in client.prompts().into_vec().await? {
            let names = prompt.arguments.into_iter().flatten().map(|argument| argument.name);
            let arguments: Object = names.map(|name| (name, json!("text"))).collect();
            client.get_prompt(&prompt.name, arguments).await?;
        }
    }
    Ok(())
}

/// A value for each required field. Defaults are left to the library.
fn filled_in(schema: &Value) -> Value {
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let value = |field: &Value| match field["type"].as_str() {
        Some("number" | "integer") => json!(1),
        Some("boolean") => json!(true),
        Some("array") => json!([]),
        Some("object") => filled_in(field),
        _ => field["enum"].get(0).cloned().unwrap_or_else(|| json!("text")),
    };
    required.map(|name| (name, value(&schema["properties"][name]))).collect()
}
