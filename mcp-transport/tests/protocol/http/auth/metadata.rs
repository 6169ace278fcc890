//! The protected-resource metadata, and the challenges that point to it.

use super::*;

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

fn oauth() -> Auth {
    Auth::new().api_key("s3cret").authorization_server("https://login.example")
}

async fn metadata(draft: Draft) -> Value {
    let mut answer = draft.header("origin", "https://any.example").await;
    assert_eq!((answer.status, answer.header("access-control-allow-origin")), (200, Some("*")));
    answer.message().await.unwrap()
}

#[tokio::test]
async fn a_challenge_leads_to_metadata_that_names_the_address_that_was_asked_for() {
    let site = Site::start(server(), Config::new().auth(oauth()).allowed_hosts(["*"])).await;
    for (host, origin) in
        [("localhost:9", "http://localhost:9"), ("mcp.example", "https://mcp.example")]
    {
        for path in ["/mcp", "/sse"] {
            let get = |path: &str| site.request("GET", path).header("host", host);
            let challenge =
                format!(r#"Bearer resource_metadata="{origin}{WELL_KNOWN}{path}", realm="mcp""#);
            assert_eq!(get(path).await.header(CHALLENGE), Some(&*challenge));
            let expected = json!({
                "resource": format!("{origin}{path}"),
                "authorization_servers": ["https://login.example"],
                "bearer_methods_supported": ["header"],
            });
            assert_eq!(metadata(get(&format!("{WELL_KNOWN}{path}"))).await, expected);
        }
    }
    assert_eq!(site.request("POST", WELL_KNOWN).await.status, 405);
}

#[tokio::test]
async fn a_set_resource_and_the_basic_scopes_are_published_by_a_mounted_endpoint() {
    for (resource, path) in [("https://mcp.example/v1/mcp", "/v1/mcp"), ("https://mcp.example", "")]
    {
        let auth = oauth().resource(resource).scope("notes:read");
        let mcp = Endpoint::new(server(), Config::new().auth(auth)).unwrap();
        let app =
            axum::Router::new().nest_service(WELL_KNOWN, mcp.metadata()).nest_service("/mcp", mcp);
        let site = Site::axum(app).await;
        let challenge = format!(
            r#"Bearer scope="notes:read", resource_metadata="https://mcp.example{WELL_KNOWN}{path}", realm="mcp""#
        );
        assert_eq!(site.post(&hi()).await.header(CHALLENGE), Some(&*challenge));
        let found = metadata(site.request("GET", &format!("{WELL_KNOWN}{path}"))).await;
        assert_eq!(found["resource"], resource);
        assert_eq!(found["scopes_supported"], json!(["notes:read"]));
    }
}

#[tokio::test]
async fn without_an_authorization_server_there_is_no_metadata() {
    for config in [Config::new(), Config::new().auth(Auth::new().api_key("s3cret"))] {
        let answer = Site::start(server(), config).await.request("GET", WELL_KNOWN).summary().await;
        assert_eq!(answer, "404 Not found. This MCP server does not use OAuth.");
    }
}
