//! Records metrics, with names from OpenTelemetry's conventions for MCP.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use metrics::{
    Gauge, Label, SharedString, Unit, counter, describe_counter, describe_gauge,
    describe_histogram, gauge, histogram,
};

use super::{Found, Outcome};
use crate::protocol::Method;

const DURATION: &str = "mcp_server_operation_duration_seconds";
const OPERATIONS: &str = "mcp_server_active_operations";
const SESSIONS: &str = "mcp_server_active_sessions";
const HTTP_REFUSALS: &str = "mcp_server_http_refusals_total";

const METHOD: &str = "mcp_method_name";
const ERROR: &str = "error_type";
const CODE: &str = "rpc_response_status_code";
const STATUS: &str = "http_response_status_code";

static IS_RECORDING: AtomicBool = AtomicBool::new(false);

/// Makes every server of this process record its calls with the [`metrics`] crate.
///
/// Call it after you have installed a recorder of your own, on any transport.
/// `mcp_transport::http::Metrics` calls it for you, and serves the page for Prometheus.
pub fn record_metrics() {
    describe_histogram!(
        DURATION,
        Unit::Seconds,
        "Time from a request's arrival to its end. Its count is the calls, and with an error_type the errors."
    );
    describe_gauge!(OPERATIONS, "Requests in flight.");
    describe_gauge!(SESSIONS, "HTTP sessions that hold a stream or a setting.");
    describe_counter!(HTTP_REFUSALS, "HTTP requests that were refused before they became calls.");
    // Register series at zero, or Prometheus's `rate` would miss their first event.
    let _at_zero = (
        histogram!(DURATION, METHOD => Method::CallTool.name()),
        histogram!(DURATION, METHOD => Method::CallTool.name(), ERROR => "tool_error"),
        gauge!(OPERATIONS, METHOD => Method::CallTool.name()),
        gauge!(SESSIONS),
        ["400", "401", "403"].map(|status| counter!(HTTP_REFUSALS, STATUS => status)),
    );
    crate::util::limits::start_counting_refusals();
    IS_RECORDING.store(true, Relaxed);
}

pub(super) fn is_recording() -> bool {
    IS_RECORDING.load(Relaxed)
}

/// Adds one to a gauge while it lives.
#[derive(Debug)]
pub(super) struct GaugeGuard(Gauge);

impl GaugeGuard {
    fn new(gauge: Gauge) -> Self {
        gauge.increment(1);
        Self(gauge)
    }
}

impl Drop for GaugeGuard {
    fn drop(&mut self) {
        self.0.decrement(1);
    }
}

pub(super) fn operation(method: &'static str) -> Option<GaugeGuard> {
    is_recording().then(|| GaugeGuard::new(gauge!(OPERATIONS, METHOD => method)))
}

pub(super) fn session() -> Option<GaugeGuard> {
    is_recording().then(|| GaugeGuard::new(gauge!(SESSIONS)))
}

pub(super) fn record(
    method: SharedString,
    found: Option<&Found>,
    outcome: Outcome,
    time: Duration,
) {
    let mut labels = Vec::with_capacity(4);
    labels.push(Label::new(METHOD, method));
    match found {
        Some(Found::Tool(name)) => labels.push(Label::new("gen_ai_tool_name", name.clone())),
        Some(Found::Prompt(name)) => labels.push(Label::new("gen_ai_prompt_name", name.clone())),
        Some(Found::Method(_)) | None => {}
    }
    labels.extend(outcome.server_error_type().map(|error| Label::new(ERROR, error)));
    if let Outcome::Error(_) = outcome {
        labels.extend(outcome.error_type().map(|code| Label::new(CODE, code)));
    }
    histogram!(DURATION, labels).record(time);
}

pub(super) fn count_http_refusal(status: u16) {
    if is_recording() {
        counter!(HTTP_REFUSALS, STATUS => status.to_string()).increment(1);
    }
}
