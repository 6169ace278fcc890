//! Types and tools that several modules use.

use std::{marker::PhantomData, time::Duration};

use mcp_core::{
    Arguments, IntoToolResult, ServerBuilder, Tool, ToolSpec, async_trait,
    model::CallToolResult,
    prelude::*,
    schemars::JsonSchema,
    serde::{Serialize, de::DeserializeOwned},
};

pub fn builder() -> ServerBuilder {
    Server::builder("test", "1")
}

#[tool]
pub async fn add(a: f64, b: f64) -> f64 {
    a + b
}

#[tool]
pub async fn sleep(seconds: u64, #[arg(default)] padding: String) -> String {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
    format!("slept {seconds} s with {} bytes", padding.len())
}

/// Answers with the text of the arguments, as the check passed them on.
pub struct Mirror(pub ToolSpec);

#[async_trait]
impl Tool for Mirror {
    fn spec(&self) -> ToolSpec {
        self.0.clone()
    }

    async fn call(&self, arguments: Arguments, _: &Context) -> Result<CallToolResult> {
        arguments.as_str().into_tool_result()
    }
}

/// The tool `typed`, which decodes a `T` and answers with its JSON.
pub fn typed<T: DeserializeOwned + Serialize + JsonSchema + 'static>() -> impl Tool {
    struct Typed<T>(PhantomData<fn() -> T>);

    #[async_trait]
    impl<T: DeserializeOwned + Serialize + JsonSchema + 'static> Tool for Typed<T> {
        fn spec(&self) -> ToolSpec {
            ToolSpec::new("typed").input::<T>()
        }

        async fn call(&self, arguments: Arguments, _: &Context) -> Result<CallToolResult> {
            serde_json::to_string(&arguments.parse::<T>()?)?.into_tool_result()
        }
    }
    Typed::<T>(PhantomData)
}

#[data]
pub struct Point {
    pub x: i64,
    pub y: i64,
}

#[data]
#[serde(rename_all = "lowercase")]
pub enum Color {
    Red,
    Green,
    Blue,
}

// No floats: under `arbitrary_precision`, serde cannot read them in a tagged or flattened type.
#[data]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Shape {
    /// Round.
    Circle {
        radius: i64,
    },
    #[serde(alias = "box")]
    Rect {
        width: i64,
        height: i64,
    },
    Dot,
}

#[data]
#[serde(untagged)]
pub enum Target {
    /// By its number.
    Id {
        id: i64,
    },
    Name {
        owner: String,
        name: String,
    },
}

#[data]
pub struct Tree {
    value: i64,
    children: Vec<Tree>,
}
