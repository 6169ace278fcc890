//! Joins spans to OpenTelemetry traces, with the names of its conventions for MCP.
//!
//! The specification prescribes the W3C formats, so the global propagator is not used.

use opentelemetry::{
    Context, KeyValue,
    baggage::{Baggage, BaggageExt},
    trace::{SpanContext, SpanId, Status, TraceContextExt, TraceFlags, TraceId},
};
use percent_encoding::percent_decode_str;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::{
    Found, Outcome,
    carrier::{Carrier, split},
    clip,
};
use crate::{
    protocol::{Method, Request, Revision},
    util::shorten,
};

impl Carrier {
    pub(super) fn span_context(&self) -> Option<SpanContext> {
        let [trace, span, flags] = split(self.parent.as_ref()?)?;
        Some(SpanContext::new(
            TraceId::from_hex(trace).ok()?,
            SpanId::from_hex(span).ok()?,
            TraceFlags::new(u8::from_str_radix(flags, 16).ok()?) & TraceFlags::SAMPLED,
            true,
            self.state.as_ref().and_then(|state| state.parse().ok()).unwrap_or_default(),
        ))
    }

    /// Returns `context` with its baggage replaced by this carrier's, if the carrier has any.
    pub(super) fn apply_baggage(&self, context: Context) -> Context {
        let Some(members) = &self.baggage else { return context };
        let mut baggage = Baggage::new();
        for member in members.split(',') {
            let (pair, metadata) = member.split_once(';').unwrap_or((member, ""));
            if let Some((key, value)) = pair.split_once('=') {
                let value = percent_decode_str(value.trim()).decode_utf8_lossy().into_owned();
                baggage.insert_with_metadata(key.trim().to_owned(), value, metadata.trim());
            }
        }
        context.with_baggage(baggage)
    }
}

/// Returns the context of the current span, or of code that uses OpenTelemetry without `tracing`.
pub(super) fn ambient_context() -> Context {
    let context = Span::current().context();
    if context.has_active_span() { context } else { Context::current() }
}

pub(super) fn set_request_attributes(context: &Context, request: &Request, revision: Revision) {
    let span = context.span();
    if span.is_recording() {
        span.set_attributes([
            KeyValue::new("mcp.method.name", clip(&request.method).to_owned()),
            KeyValue::new("mcp.protocol.version", revision.as_str()),
            KeyValue::new("jsonrpc.request.id", clip(&request.id.to_string()).to_owned()),
        ]);
        if let Some(uri) = resource_uri(request) {
            span.set_attribute(KeyValue::new("mcp.resource.uri", uri));
        }
    }
}

/// Returns the URI that a request names, without the parts that can hold credentials.
fn resource_uri(request: &Request) -> Option<String> {
    use Method::{ReadResource, Subscribe, Unsubscribe};
    Method::of(request)
        .filter(|method| matches!(method, ReadResource | Subscribe | Unsubscribe))?;
    let uri = request.params.text("uri").ok()?;
    let uri = uri.split(['?', '#']).next()?;
    let (scheme, rest) = uri.split_at(uri.find("://").map_or(0, |at| at + "://".len()));
    let user_info = rest.split('/').next()?.rfind('@').filter(|_| !scheme.is_empty());
    Some(shorten(&format!("{scheme}{}", &rest[user_info.map_or(0, |at| at + 1)..]), 512))
}

pub(super) fn set_name(context: &Context, method: &str, found: Option<&Found>) {
    let span = context.span();
    let (key, name) = match found {
        Some(Found::Tool(name)) => {
            span.set_attribute(KeyValue::new("gen_ai.operation.name", "execute_tool"));
            ("gen_ai.tool.name", name)
        }
        Some(Found::Prompt(name)) => ("gen_ai.prompt.name", name),
        Some(Found::Method(_)) | None => return span.update_name(method.to_owned()),
    };
    span.update_name(format!("{method} {name}"));
    span.set_attribute(KeyValue::new(key, name.clone()));
}

/// Ends the OpenTelemetry span at once, since a task may keep the `tracing` span for an hour.
pub(super) fn end(context: &Context, outcome: Outcome, error_type: Option<&'static str>) {
    let span = context.span();
    if let Some(error) = error_type {
        span.set_attribute(KeyValue::new("error.type", error));
        span.set_status(Status::error(outcome.name()));
    }
    if let Outcome::Error(code) = outcome {
        span.set_attribute(KeyValue::new("rpc.response.status_code", code.to_string()));
    }
    span.end();
}

pub(super) fn begin_serving(span: &Span, carrier: &Carrier, request: &Request, revision: Revision) {
    // This may come from an application's HTTP layer, which may have read the same headers.
    let ambient = ambient_context();
    let outer = ambient.span().span_context().clone();
    let remote = carrier
        .span_context()
        .filter(|remote| !(carrier.is_from_headers && remote.trace_id() == outer.trace_id()));
    let parent = match remote {
        Some(remote) => {
            span.add_link(outer);
            ambient.with_remote_span_context(remote)
        }
        None => ambient,
    };
    if span.set_parent(carrier.apply_baggage(parent)).is_err() {
        return;
    }
    let context = span.context();
    set_request_attributes(&context, request, revision);
    if carrier.parent.is_none() && context.span().span_context().is_valid() {
        span.record("trace_id", context.span().span_context().trace_id().to_string());
    }
}

pub(super) fn end_serving(span: &Span, method: &str, found: Option<&Found>, outcome: Outcome) {
    let context = span.context();
    if context.span().is_recording() {
        set_name(&context, method, found);
        end(&context, outcome, outcome.server_error_type());
    }
}
