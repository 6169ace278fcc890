//! The settings of `docs/providers.md`: Tenon's client logs in at a mock, and calls Tenon's server.

use std::{future::pending, sync::Arc, time::Duration};

use mcp_core::client::{Client, ClientError};
use mcp_transport::{
    connect::{Http, OAuth, OAuthClient, Revocation},
    http::{Introspection, Jwt},
};
use tokio::net::TcpListener;

use super::{
    provider_mock::{
        Provider,
        Shape::{self, *},
    },
    provider_tokens::APP,
    *,
};

type ServerSettings = fn(&Provider) -> Auth;
type ClientSettings = fn(&Provider) -> OAuth;

fn jwt(at: &Provider) -> Auth {
    Auth::new().jwt(Jwt::new(&at.issuer, &at.audience))
}

fn introspection(at: &Provider) -> Auth {
    let settings = Introspection::new(&at.issuer, &at.audience).client("server", "secret");
    Auth::new().introspection(settings.cache_time(Duration::ZERO))
}

fn entra_id(at: &Provider) -> Auth {
    Auth::new().jwt(Jwt::entra_id(&at.issuer, APP)).resource(&at.audience)
}

fn cognito(at: &Provider) -> Auth {
    Auth::new().jwt(Jwt::cognito(&at.issuer, &at.audience, ["host"]).api_identifier(&at.audience))
}

/// Registers itself, and has a user who agrees at once.
fn stranger(_: &Provider) -> OAuth {
    OAuth::user("Tester").on_login(async |page| {
        let browser = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        browser.get(page).send().await?;
        Ok(())
    })
}

fn registered(at: &Provider) -> OAuth {
    stranger(at).client(OAuthClient::new("host")).issuer(&at.issuer)
}

fn assuming(at: &Provider) -> OAuth {
    registered(at).assume_pkce()
}

fn entra_user(at: &Provider) -> OAuth {
    assuming(at).omit_resource().scopes([format!("api://{APP}/read")])
}

fn entra_machine(at: &Provider) -> OAuth {
    let machine = OAuth::machine(OAuthClient::new("host").secret("secret")).issuer(&at.issuer);
    machine.omit_resource().scopes([format!("api://{APP}/.default")])
}

/// Starts a provider, and a server that needs `read` for everything and `write` for one tool.
async fn start(shape: Shape, auth: ServerSettings) -> Arc<Provider> {
    #[tool(scope = "write")]
    async fn write() -> &'static str {
        "written"
    }
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let provider = Provider::start(shape, url).await;
    let config = Config::new().auth(auth(&provider).scope("read"));
    let endpoint = Endpoint::new(server().tool::<whoami>().tool::<write>(), config).unwrap();
    tokio::spawn(endpoint.serve(listener, pending()));
    provider
}

async fn connect(http: Http) -> Result<Client, ClientError> {
    soon(async { Client::builder("tester", "1").connect(http).await }).await
}

#[tokio::test]
async fn a_client_logs_in_steps_up_and_logs_out_at_each_provider() {
    let table: [(Shape, ServerSettings, ClientSettings, Revocation); 10] = [
        (EntraId(1), entra_id, entra_user, Revocation::Unsupported),
        (EntraId(2), entra_id, entra_user, Revocation::Unsupported),
        (EntraId(1), entra_id, entra_machine, Revocation::Unsupported),
        (EntraId(2), entra_id, entra_machine, Revocation::Unsupported),
        (Auth0, jwt, stranger, Revocation::Revoked),
        (Okta, jwt, registered, Revocation::Revoked),
        (Okta, introspection, registered, Revocation::Revoked),
        (Keycloak, jwt, stranger, Revocation::Revoked),
        (Keycloak, introspection, stranger, Revocation::Revoked),
        (Cognito, cognito, assuming, Revocation::Revoked),
    ];
    for (shape, auth, oauth, revocation) in table {
        println!("{shape:?}");
        let provider = start(shape, auth).await;
        let http = Http::new(&provider.audience).oauth(oauth(&provider));
        let client = connect(http.clone()).await.unwrap();
        let key = client.call_tool("whoami", ()).await.unwrap().text();
        assert!(key.starts_with(&provider.issuer) && key.ends_with("sub=ada"), "{key}");
        assert_eq!(client.call_tool("write", ()).await.unwrap().text(), "written");

        let refresh = connect(Http::new(&provider.audience).bearer("refresh")).await;
        assert!(matches!(refresh, Err(ClientError::Unauthorized { .. })), "{refresh:?}");
        assert_eq!(http.log_out_with_report().await.unwrap(), revocation);
        assert_eq!(provider.tokens.lock().unwrap().is_empty(), revocation == Revocation::Revoked);
    }
}

#[tokio::test]
async fn without_its_settings_each_provider_fails_with_the_cause() {
    let table: [(Shape, ServerSettings, ClientSettings, &str); 9] = [
        (Google, jwt, stranger, "does not let clients register themselves"),
        (Google, jwt, registered, "not a JWT"),
        (GitHub, jwt, stranger, "has no metadata"),
        (EntraId(2), entra_id, registered, "`assume_pkce`"),
        (EntraId(2), entra_id, assuming, "invalid_target"),
        (
            EntraId(2),
            entra_id,
            |at| stranger(at).issuer(&at.issuer).assume_pkce(),
            "register one there",
        ),
        (Okta, jwt, stranger, "did not register the client"),
        (Cognito, cognito, registered, "`assume_pkce`"),
        (Cognito, jwt, assuming, "invalid_scope"),
    ];
    for (shape, auth, oauth, cause) in table {
        let provider = start(shape, auth).await;
        let error =
            connect(Http::new(&provider.audience).oauth(oauth(&provider))).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{shape:?}: {error}");
    }
}
