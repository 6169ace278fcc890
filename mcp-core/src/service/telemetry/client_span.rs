//! The span of a request that the client sends, whose context travels in `_meta`.

use opentelemetry::{
    Context,
    baggage::BaggageExt,
    trace::{SpanContext, TraceContextExt},
};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::{
    Carrier, Found, Outcome, clip,
    traces::{ambient_context, end, set_name, set_request_attributes},
};
use crate::{
    protocol::{Method, Params, Request, Revision, headers::mirrored_name},
    util::RawJson,
};

/// The span of one request that the client sends. Dropping it ends the span.
pub(crate) struct ClientSpan {
    span: Span,
    outcome: Outcome,
}

impl ClientSpan {
    /// Starts the span, and writes its trace context into `meta`.
    pub fn begin(request: &Request, revision: Revision, meta: &mut Params) -> Self {
        let span = tracing::info_span!(target: "mcp::client", "call", otel.kind = "client");
        let has_context = ["traceparent", "baggage"].iter().any(|key| meta.raw(key).is_some());
        let given = Carrier::read(has_context.then(|| RawJson::of(meta)).as_ref(), None);
        // In a proxy, the current span already continues the trace in `meta`.
        let mut parent = ambient_context();
        let trace = parent.span().span_context().trace_id();
        if let Some(remote) = given.span_context().filter(|remote| remote.trace_id() != trace) {
            parent = parent.with_remote_span_context(remote);
        }
        let parent = given.apply_baggage(parent);
        let context = match span.set_parent(parent.clone()).map(|()| span.context()) {
            Ok(context) if context.has_active_span() => {
                let found = mirrored_name(request).and_then(|name| match Method::of(request)? {
                    Method::CallTool => Some(Found::Tool(clip(&name).into())),
                    Method::GetPrompt => Some(Found::Prompt(clip(&name).into())),
                    _ => None,
                });
                set_request_attributes(&context, request, revision);
                set_name(&context, clip(&request.method), found.as_ref());
                context
            }
            // The span is filtered out, but the trace goes on.
            _ => parent,
        };
        let mut carrier = carrier(&context);
        // Baggage that is already in `meta` stays as it was written.
        carrier.baggage.take_if(|_| given.baggage.is_some());
        carrier.write(meta);
        let is_listener = request.is(Method::Listen);
        Self { span, outcome: if is_listener { Outcome::Ok } else { Outcome::Cancelled } }
    }

    /// Records how the request ended. `outcome` is called only if the span is enabled.
    pub fn settle(&mut self, outcome: impl FnOnce() -> Outcome) {
        if !self.span.is_disabled() {
            self.outcome = outcome();
        }
    }
}

impl Drop for ClientSpan {
    fn drop(&mut self) {
        end(&self.span.context(), self.outcome, self.outcome.error_type());
    }
}

/// Returns the trace context to send. It names a parent only if that is a span of this process.
fn carrier(context: &Context) -> Carrier {
    let span = context.span();
    let own = Some(span.span_context()).filter(|own| own.is_valid() && !own.is_remote());
    let parent = |own: &SpanContext| {
        format!("00-{}-{}-{:02x}", own.trace_id(), own.span_id(), u8::from(own.is_sampled()))
    };
    let is_present = |text: &String| !text.is_empty();
    Carrier {
        parent: own.map(parent),
        state: own.map(|own| own.trace_state().header()).filter(is_present),
        baggage: Some(context.baggage().to_string()).filter(is_present),
        is_from_headers: false,
    }
}
