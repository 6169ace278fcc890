//! The calls of each workload, with the answers that they must get.

use serde_json::{Value, json};

use crate::expected::Expected;

pub const ECHO_BYTES: usize = 1 << 20;

/// More than are ever in flight, so that a result sent under another call's id is wrong.
const DISTINCT_CALLS: u32 = 67;

#[derive(Clone, Copy, PartialEq)]
pub enum Workload {
    Add,
    Echo,
    ListTools,
    AddAwaited,
    AddBlocking,
    PriceOrder,
    EchoEscaped,
}

pub struct Call {
    pub method: &'static str,
    pub params: Value,
    pub expected: Expected,
}

impl Workload {
    pub fn needs_wide_server(self) -> bool {
        !matches!(self, Self::Add | Self::Echo)
    }

    /// The calls that a run cycles through.
    pub fn calls(self) -> Vec<Call> {
        let sums = |tool| (0..DISTINCT_CALLS).map(|n| sum(tool, n)).collect();
        match self {
            Self::Add => sums("add"),
            Self::AddAwaited => sums("add_awaited"),
            Self::AddBlocking => sums("add_blocking"),
            Self::PriceOrder => (0..DISTINCT_CALLS).map(order).collect(),
            Self::Echo => echoes("plain words that need no escaping at all "),
            Self::EchoEscaped => echoes("\tlet path = \"C:\\tmp\\café\"; // 路径\n"),
            Self::ListTools => vec![Call {
                method: "tools/list",
                params: json!({}),
                expected: Expected::WideCatalog,
            }],
        }
    }

    /// A call that must be refused, which shows that the server pays for its checks.
    pub fn invalid_call(self) -> Option<Call> {
        (self == Self::PriceOrder).then(|| {
            let mut call = order(0);
            call.params["arguments"]["order"]["items"][2]["quantity"] = json!(0);
            call.expected = Expected::Refusal;
            call
        })
    }
}

fn tool_call(name: &str, arguments: Value, expected: Expected) -> Call {
    Call { method: "tools/call", params: json!({ "name": name, "arguments": arguments }), expected }
}

fn sum(tool: &str, n: u32) -> Call {
    let (a, b) = (19 + n, 23);
    let expected = Expected::Number(f64::from(a + b));
    tool_call(tool, json!({ "a": a, "b": b }), expected)
}

/// Two texts, so that repeating the previous reply is wrong.
fn echoes(pattern: &str) -> Vec<Call> {
    let echo = |padding| {
        let mut text = pattern.repeat((ECHO_BYTES - 1) / pattern.len());
        text.extend(std::iter::repeat_n(padding, ECHO_BYTES - text.len()));
        tool_call("echo", json!({ "text": text }), Expected::Text(text))
    };
    vec![echo('a'), echo('b')]
}

fn order(n: u32) -> Call {
    // Quarters are exact in binary, so the total does not depend on how it is summed.
    let items = [("BOLT-M8", n + 1, 0.25), ("NUT-M8", 4, 1.5), ("PLATE", 2, 12.75)];
    let units: u32 = items.iter().map(|item| item.1).sum();
    let total: f64 = items.iter().map(|item| f64::from(item.1) * item.2).sum();
    let items = items.map(|(sku, quantity, unit_price)| {
        json!({ "sku": sku, "quantity": quantity, "unit_price": unit_price })
    });
    tool_call(
        "price_order",
        json!({ "order": { "customer": { "name": "Ada" }, "items": items } }),
        Expected::Structured(json!({ "customer": "Ada", "units": units, "total": total })),
    )
}
