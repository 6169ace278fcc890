//! The CPU time of debug builds of a server with 50 tools, beside the same server on rmcp.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::Result;
use crate::compile::repository;
use crate::measure::{interleaved, ticks_as_seconds};
use crate::options::Options;

const TOOLS: usize = 50;

/// A server as its library's README would have it. In `tool`, `NN` stands for the tool's number.
struct Project {
    name: &'static str,
    dependencies: &'static str,
    tool: &'static str,
    /// What is repeated for each tool in the place of `EACH`.
    each: &'static str,
    main: &'static str,
}

/// Tenon has its default features, with HTTP. rmcp has only stdio.
const PROJECTS: [Project; 2] = [
    Project {
        name: "with-tenon",
        dependencies: r#"
            tenon-mcp-core = { path = "../../../mcp-core" }
            tenon-mcp-transport = { path = "../../../mcp-transport" }"#,
        tool: r#"
            /// Searches shelf NN.
            #[tool]
            async fn search_NN(query: String, limit: u32, exact: Option<bool>) -> String {
                format!("{query} {limit} {exact:?} on shelf NN")
            }"#,
        each: ".tool::<search_NN>()",
        main: r#"
            use mcp_core::prelude::*;

            #[tokio::main]
            async fn main() -> Result<()> {
                Ok(mcp_transport::run(Server::builder("shelves", "1")EACH).await?)
            }"#,
    },
    Project {
        name: "with-rmcp",
        dependencies: r#"
            rmcp = { version = "3.16", features = ["transport-io"] }
            schemars = "1"
            serde = { version = "1", features = ["derive"] }"#,
        tool: r#"
            #[derive(serde::Deserialize, schemars::JsonSchema)]
            struct SearchNN { query: String, limit: u32, exact: Option<bool> }"#,
        each: r#"
            /// Searches shelf NN.
            #[tool]
            async fn search_NN(&self, Parameters(SearchNN { query, limit, exact }): Parameters<SearchNN>) -> String {
                format!("{query} {limit} {exact:?} on shelf NN")
            }"#,
        main: r#"
            use rmcp::{ServerHandler, ServiceExt, handler::server::wrapper::Parameters, tool, tool_handler, tool_router};

            #[derive(Clone)]
            struct Shelves;

            #[tool_router]
            impl Shelves { EACH }

            #[tool_handler]
            impl ServerHandler for Shelves {}

            #[tokio::main]
            async fn main() -> Result<(), Box<dyn std::error::Error>> {
                Shelves.serve(rmcp::transport::stdio()).await?.waiting().await?;
                Ok(())
            }"#,
    },
];

pub fn run(options: &Options) -> Result<String> {
    let clean = interleaved(1, |index| {
        PROJECTS[index].create()?;
        PROJECTS[index].build(0)
    })?;
    let mut edits = 1..;
    let edited =
        interleaved(options.rounds, |index| PROJECTS[index].build(edits.next().unwrap_or(0)))?;
    let line = |title, [tenon, rmcp]: [f64; 2]| {
        format!("| {title} | {tenon:.2} | {rmcp:.2} | {:.2} |\n", rmcp / tenon)
    };
    Ok(format!(
        "| CPU seconds | Tenon | rmcp | Ratio |\n|---|--:|--:|--:|\n{}{}",
        line("A clean debug build (one run)", clean),
        line("A rebuild after an edit to one tool", edited)
    ))
}

impl Project {
    fn folder(&self) -> PathBuf {
        repository().join("target/builds").join(self.name)
    }

    /// Makes the project anew, with the benchmarks' versions of all crates.
    fn create(&self) -> Result<()> {
        let (folder, Self { name, dependencies, .. }) = (self.folder(), self);
        let _never_made = fs::remove_dir_all(&folder);
        fs::create_dir_all(folder.join("src"))?;
        let tokio = r#"tokio = { version = "1", features = ["macros", "rt-multi-thread"] }"#;
        let package = format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n[workspace]");
        fs::write(
            folder.join("Cargo.toml"),
            format!("{package}\n[dependencies]\n{tokio}{dependencies}"),
        )?;
        fs::copy(repository().join("bench/Cargo.lock"), folder.join("Cargo.lock"))?;
        Ok(())
    }

    /// Writes the source, with the number `edit` in the body of one tool, and builds it.
    fn build(&self, edit: usize) -> Result<f64> {
        let for_all = |text: &str| {
            String::from_iter((0..TOOLS).map(|number| text.replace("NN", &number.to_string())))
        };
        let source = self.main.replace("EACH", &for_all(self.each)) + &for_all(self.tool);
        let source = source.replace("on shelf 25", &format!("on shelf 25, after edit {edit}"));
        fs::write(self.folder().join("src/main.rs"), source)?;

        let mut cargo = Command::new("cargo");
        for (name, _) in std::env::vars().filter(|(name, _)| is_build_setting(name)) {
            cargo.env_remove(name);
        }
        let before = cpu_of_children()?;
        if !cargo.args(["build", "--quiet"]).current_dir(self.folder()).status()?.success() {
            return Err(format!("{} does not build", self.name).into());
        }
        Ok(cpu_of_children()? - before)
    }
}

fn is_build_setting(variable: &str) -> bool {
    ["CARGO_PROFILE_", "CARGO_INCREMENTAL", "CARGO_TARGET_DIR"]
        .iter()
        .any(|it| variable.starts_with(it))
}

/// `cutime` and `cstime` are the 16th and the 17th field.
fn cpu_of_children() -> Result<f64> {
    ticks_as_seconds("self", 16)
}
