//! Compiles every Rust block of the READMEs and of `docs/` as a doctest.

macro_rules! pages {
    ($($(#[$condition:meta])? $module:ident: $path:literal,)*) => {
        $(
            #[cfg(doctest)]
            $(#[$condition])?
            #[doc = include_str!(concat!("../", $path))]
            mod $module {}
        )*

        #[cfg(test)]
        const PAGES: &[&str] = &[$($path),*];
    };
}

pages! {
    readme: "README.md",
    core_readme: "mcp-core/README.md",
    transport_readme: "mcp-transport/README.md",
    first_server: "docs/first-server.md",
    tools: "docs/tools.md",
    resources: "docs/resources.md",
    prompts: "docs/prompts.md",
    hosts: "docs/hosts.md",
    troubleshooting: "docs/troubleshooting.md",
    revisions: "docs/revisions.md",
    departures: "docs/departures.md",
    reference: "docs/reference.md",
    from_rmcp: "docs/from-rmcp.md",
    elicitation: "docs/elicitation.md",
    long_running: "docs/long-running.md",
    notifications: "docs/notifications.md",
    run_time_tools: "docs/run-time-tools.md",
    #[cfg(feature = "client")]
    large_catalogs: "docs/large-catalogs.md",
    #[cfg(feature = "openapi")]
    openapi: "docs/openapi.md",
    #[cfg(feature = "openapi")]
    openapi_readme: "mcp-openapi/README.md",
    apps: "docs/apps.md",
    #[cfg(feature = "client")]
    skills: "docs/skills.md",
    extensions: "docs/extensions.md",
    #[cfg(feature = "client")]
    recipes: "docs/recipes.md",
    http: "docs/http.md",
    #[cfg(feature = "rate-limit")]
    middleware: "docs/middleware.md",
    #[cfg(feature = "sqlite")]
    security: "docs/security.md",
    #[cfg(feature = "sqlite")]
    providers: "docs/providers.md",
    #[cfg(all(feature = "axum", feature = "sqlite"))]
    sign_in: "docs/sign-in.md",
    deployment: "docs/deployment.md",
    scaling: "docs/scaling.md",
    #[cfg(all(feature = "otlp", feature = "sqlite"))]
    observability: "docs/observability.md",
    #[cfg(feature = "client")]
    testing: "docs/testing.md",
    #[cfg(feature = "client")]
    clients: "docs/clients.md",
    #[cfg(feature = "client")]
    login: "docs/login.md",
    command_line: "docs/command-line.md",
    #[cfg(feature = "client")]
    shipping: "docs/shipping.md",
    performance: "docs/performance.md",
    architecture: "docs/architecture.md",
    contributing: "docs/contributing.md",
    releasing: "docs/releasing.md",
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::PAGES;

    const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
    const README: &str = include_str!("../README.md");
    const MINIMAL: &str = include_str!("minimal.rs");

    #[test]
    fn every_page_is_compiled_and_in_the_readmes_table() {
        for entry in fs::read_dir(format!("{ROOT}/docs")).unwrap() {
            let page = format!("docs/{}", entry.unwrap().file_name().display());
            if !page.ends_with(".md") {
                continue;
            }
            assert!(PAGES.contains(&&*page), "add {page} to `pages!` in examples/lib.rs");
            assert!(README.contains(&format!("]({page}) |")), "add {page} to the README's table");
        }
    }

    #[test]
    fn no_block_is_ignored() {
        for page in PAGES {
            let text = fs::read_to_string(format!("{ROOT}/{page}")).unwrap();
            let mut fences = text.lines().filter(|line| line.trim_start().starts_with("```"));
            assert_eq!(fences.find(|fence| fence.contains("ignore")), None, "in {page}");
        }
    }

    #[test]
    fn the_readmes_first_rust_block_is_the_minimal_example() {
        let readme = README.replace("\r\n", "\n");
        let (_, block) = readme.split_once("```rust").unwrap().1.split_once('\n').unwrap();
        assert_eq!(block.split_once("```").unwrap().0, MINIMAL.replace("\r\n", "\n"));
    }

    #[test]
    fn the_minimal_example_has_at_most_18_lines_of_code() {
        let lines = MINIMAL.lines().map(str::trim);
        let count = lines.filter(|line| !line.is_empty() && !line.starts_with("//")).count();
        assert!(count <= 18, "it has {count}");
    }
}
