//! `Origin`, `Host` and CORS, for each way to listen.

use mcp_transport::http::Config;

use super::{client::*, fixture::*};

const APP: &str = "https://app.example";

/// Sends each value in `header`. These are only texts: every request goes to `site`.
async fn check(site: &Site, header: &str, taken: &[&str], refused: &[&str]) {
    for value in taken {
        assert_eq!(site.post(&hi()).header(header, value).summary().await, "200 hi", "{value}");
    }
    let variable = header.to_uppercase();
    for value in refused {
        let expected = format!(
            "403 -32600: The {header} `{value}` is not allowed. Add it to `--allowed-{header}s`, \
             MCP_ALLOWED_{variable}S or `Config::allowed_{header}s`."
        );
        let others = [("GET", "/mcp"), ("OPTIONS", "/mcp"), ("GET", "/sse")];
        let others = others.map(|(method, path)| site.request(method, path));
        for draft in others.into_iter().chain([site.post(&hi())]) {
            let mut answer = draft.header(header, value).await;
            assert_eq!(answer.header("access-control-allow-origin"), None);
            assert_eq!(answer.summary().await, expected);
        }
    }
}

#[tokio::test]
async fn by_default_only_loopback_origins_on_the_own_port_pass() {
    for address in ["127.0.0.1:0", "0.0.0.0:0"] {
        let site = Site::bind(address, server(), Config::new()).await;
        let port = site.address().port();
        let own = ["localhost", "127.0.0.1", "[::1]"].map(|name| format!("http://{name}:{port}"));
        let refused = [APP, "null", "http://localhost", "http://localhost:1"];
        check(&site, "origin", &own.each_ref().map(|own| &**own), &refused).await;

        let rebound = site.post(&hi()).header("host", "app.example").header("origin", APP);
        assert_starts(rebound.summary().await, "403 -32600: The origin");
        assert_eq!(
            site.post(&hi()).header("origin", &own[0]).also("origin", APP).await.status,
            403
        );
    }
}

#[tokio::test]
async fn a_list_of_origins_replaces_the_default() {
    let origins = ["HTTPS://App.example:443/", "vscode-webview://abc"];
    let site = Site::start(server(), Config::new().allowed_origins(origins)).await;
    let own = format!("http://{}", site.address());
    let refused =
        [&own, "http://app.example", "https://app.example:8443", "https://app.example.test"];
    check(&site, "origin", &[APP, "vscode-webview://abc"], &refused).await;

    let site = Site::start(server(), Config::new().allowed_origins(["*"])).await;
    check(&site, "origin", &[APP, "null"], &[]).await;
}

const LOOPBACK: [&str; 5] = ["localhost", "LOCALHOST:1", "127.0.0.1:9", "[::1]:9", "app.localhost"];

#[tokio::test]
async fn hosts_are_checked_on_loopback_or_against_a_list() {
    let foreign = ["mcp.example", "localhost.example", "127.0.0.1.example", "notlocalhost"];
    check(&site().await, "host", &LOOPBACK, &foreign).await;
    check(&Site::bind("0.0.0.0:0", server(), Config::new()).await, "host", &foreign, &[]).await;
    let any = Site::start(server(), Config::new().allowed_hosts(["*"])).await;
    check(&any, "host", &foreign, &[]).await;

    let config = Config::new().allowed_hosts(["mcp.example", "api.example:8443"]);
    let taken = ["MCP.example", "mcp.example:81", "api.example:8443"];
    let refused = ["api.example", "api.example:80", "a.mcp.example"];
    let local = Site::start(server(), config.clone()).await;
    check(&local, "host", &[&taken[..], &LOOPBACK].concat(), &refused).await;
    let public = Site::bind("0.0.0.0:0", server(), config).await;
    check(&public, "host", &taken, &[&refused[..], &LOOPBACK].concat()).await;
}

#[cfg(unix)]
#[tokio::test]
async fn a_unix_socket_takes_any_host_and_no_origin() {
    let path = std::env::temp_dir().join(format!("tenon-access-{}.sock", std::process::id()));
    let site = Site::unix(&path, server(), Config::new());
    check(&site, "host", &["mcp.example", "localhost"], &[]).await;
    check(&site, "origin", &[], &[APP, "http://localhost"]).await;
    std::fs::remove_file(path).unwrap();
}

#[tokio::test]
async fn a_mounted_endpoint_is_strict_until_it_knows_its_address() {
    let own = "http://localhost:3000";
    let site = Site::mounted(server(), Config::new());
    check(&site, "host", &LOOPBACK, &["mcp.example"]).await;
    check(&site, "origin", &[], &[own]).await;

    let site = Site::mounted(server(), Config::new().local_addr(([0, 0, 0, 0], 3000).into()));
    check(&site, "host", &["mcp.example"], &[]).await;
    check(&site, "origin", &[own], &[APP]).await;
}

#[tokio::test]
async fn an_allowed_page_may_send_and_read_our_headers() {
    let plain = Site::start(server(), Config::new().allowed_origins([APP])).await;
    assert_eq!(plain.post(&hi()).await.header("access-control-allow-origin"), None);

    let (site, asked) =
        (plain.with("origin", APP), "authorization,mcp-session-id,mcp-param-region");
    let preflight = site.request("OPTIONS", "/mcp").header("access-control-request-headers", asked);
    let preflight = preflight.await;
    assert_eq!(preflight.status, 204);
    assert_eq!(preflight.header("access-control-allow-headers"), Some(asked));
    assert_eq!(preflight.header("access-control-allow-methods"), Some("GET, POST, DELETE"));

    let refusal = site.post(&hi()).body("{").await;
    for answer in [preflight, refusal, site.post(&hi()).await, site.open_sse().await.0] {
        assert_eq!(answer.header("access-control-allow-origin"), Some(APP));
        assert_eq!(answer.header("access-control-allow-credentials"), None);
        assert_eq!(answer.header("vary"), Some("Origin"));
        let exposed = answer.header("access-control-expose-headers").unwrap();
        assert!(exposed.contains("Mcp-Session-Id") && exposed.contains("WWW-Authenticate"));
    }
}
