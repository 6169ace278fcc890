//! Estimates how much of a model's context a list of tools takes.

use std::cmp::Reverse;

use anyhow::Result;
use console::Style;
use serde::Serialize;
use serde_json::{Value, json};

use crate::terminal::print_finding;

/// The usual rule of thumb. Each model has a tokenizer of its own.
const BYTES_PER_TOKEN: usize = 4;
const USUAL_WINDOW: usize = 200_000;
const LARGEST_SHOWN: usize = 5;

#[derive(Default, Serialize)]
pub struct ContextSize {
    tokens: usize,
    largest: Vec<ToolSize>,
}

#[derive(Serialize)]
struct ToolSize {
    name: String,
    tokens: usize,
}

impl ContextSize {
    /// Counts what hosts give a model: each tool's name, description and input schema.
    pub fn of(tools: &[Value]) -> Self {
        let size = |tool: &Value| {
            let shown = json!({
                "name": tool["name"],
                "description": tool["description"],
                "inputSchema": tool["inputSchema"],
            });
            let name = tool["name"].as_str().unwrap_or_default().to_owned();
            ToolSize { name, tokens: shown.to_string().len().div_ceil(BYTES_PER_TOKEN) }
        };
        let mut largest: Vec<_> = tools.iter().map(size).collect();
        let tokens = largest.iter().map(|tool| tool.tokens).sum();
        largest.sort_by_key(|tool| Reverse(tool.tokens));
        largest.truncate(LARGEST_SHOWN);
        Self { tokens, largest }
    }

    pub fn print(&self) -> Result<()> {
        let Self { tokens, largest } = self;
        if largest.is_empty() {
            return Ok(());
        }
        let percent = *tokens as f64 * 100.0 / USUAL_WINDOW as f64;
        let total = format!(
            "The tool list takes roughly {tokens} tokens, {percent:.1}% of a context of {USUAL_WINDOW}."
        );
        print_finding("context", Style::new().cyan(), &total)?;
        let sizes: Vec<_> =
            largest.iter().map(|tool| format!("{} ({})", tool.name, tool.tokens)).collect();
        print_finding("", Style::new(), &format!("The largest: {}.", sizes.join(", ")))?;
        if percent >= 10.0 {
            let advice =
                "`--tags` and `--tool-search` shorten it, in a Tenon server or in `tenon gateway`.";
            print_finding("", Style::new(), advice)?;
        }
        Ok(())
    }
}
