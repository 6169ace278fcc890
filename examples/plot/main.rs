//! A tool with an interactive view: it draws a function, which the user can zoom and move.

mod curve;
#[path = "../calculator/expression.rs"]
mod expression;

use mcp_core::{model::CallToolResult, prelude::*, serde_json};

use self::curve::Curve;

/// Draws the graph of a function of `x`, and gives its extremes and some of its values.
#[tool(title = "Plot", read_only, open_world = false, view = "view.html")]
async fn plot(
    /// Such as `sin(x) / x` or `x^2 - 2*x`. It can have `+ - * / ^`, parentheses, `pi`, `e`, and the
    /// functions `sin`, `cos`, `tan`, `exp`, `ln`, `sqrt` and `abs`.
    #[arg(max_length = 500)]
    expression: String,
    /// The least `x`.
    #[arg(default = -10.0)]
    from: f64,
    /// The greatest `x`.
    #[arg(default = 10.0)]
    to: f64,
) -> Result<CallToolResult> {
    let curve = Curve::sample(expression, from, to)?;
    // The model reads the text. Only the view gets `_meta`, so the points cost no tokens.
    let result = CallToolResult::new([Content::text(curve.summary())]);
    Ok(result.with_meta("plot/curve", serde_json::to_value(curve)?))
}

/// Gives the view the points of a function between two values of `x`.
#[tool(read_only, open_world = false, view_only)]
async fn sample(
    #[arg(max_length = 500)] expression: String,
    from: f64,
    to: f64,
) -> Result<Json<Curve>> {
    Curve::sample(expression, from, to).map(Json)
}

#[tokio::main]
async fn main() -> Result<()> {
    let server = Server::builder("plot", env!("CARGO_PKG_VERSION"));
    Ok(mcp_transport::run(server.tool::<plot>().tool::<sample>()).await?)
}
