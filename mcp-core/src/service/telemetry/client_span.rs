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
    traces::{ambient, describe, end, name},
};
use crate::{
    client::{ClientError, rounds::is_tool_error},
    protocol::{Method, Params, Request, Revision, headers::mirrored_name},
    util::RawJson,
};

/// One request of the client's. It ends when it is dropped.
pub(crate) struct ClientSpan {
    span: Span,
    outcome: Outcome,
}

impl ClientSpan {
    /// Starts it, and puts its context into `meta`.
    pub fn begin(request: &Request, revision: Revision, meta: &mut Params) -> Self {
        let span = tracing::info_span!(target: "mcp::client", "call", otel.kind = "client");
        let has_context = ["traceparent", "baggage"].iter().any(|key| meta.raw(key).is_some());
        let given = Carrier::read(has_context.then(|| RawJson::of(meta)).as_ref(), None);
        // In a proxy the current span has continued the given trace already.
        let ambient = ambient();
        let trace = ambient.span().span_context().trace_id();
        let foreign = given.span_context().filter(|given| given.trace_id() != trace);
        let parent = given.pack(match foreign {
            Some(given) => ambient.with_remote_span_context(given),
            None => ambient,
        });
        let context = match span.set_parent(parent.clone()).map(|()| span.context()) {
            Ok(context) if context.has_active_span() => {
                let found = match (Method::of(request), mirrored_name(request)) {
                    (Some(Method::CallTool), Some(name)) => Some(Found::Tool(clip(&name).into())),
                    (Some(Method::GetPrompt), Some(name)) => {
                        Some(Found::Prompt(clip(&name).into()))
                    }
                    _ => None,
                };
                describe(&context, request, revision);
                name(&context, clip(&request.method), found.as_ref());
                context
            }
            // The span is filtered out, but the trace goes on.
            _ => parent,
        };
        let mut carrier = carrier(&context);
        // What was given goes on as it was written.
        carrier.baggage.take_if(|_| given.baggage.is_some());
        carrier.write(meta);
        let is_listener = request.is(Method::Listen);
        Self { span, outcome: if is_listener { Outcome::Ok } else { Outcome::Cancelled } }
    }

    pub fn settle(&mut self, result: &Result<RawJson, ClientError>) {
        if self.span.is_disabled() {
            return;
        }
        self.outcome = match result {
            Ok(result) if is_tool_error(result) => Outcome::ToolError,
            Ok(_) => Outcome::Ok,
            Err(ClientError::Protocol(error)) => Outcome::Error(error.code),
            Err(_) => Outcome::Lost,
        };
    }
}

impl Drop for ClientSpan {
    fn drop(&mut self) {
        end(&self.span.context(), self.outcome);
    }
}

/// It names no parent unless that is a span of this process.
fn carrier(context: &Context) -> Carrier {
    let span = context.span();
    let own = Some(span.span_context()).filter(|own| own.is_valid() && !own.is_remote());
    let parent = |own: &SpanContext| {
        format!("00-{}-{}-{:02x}", own.trace_id(), own.span_id(), u8::from(own.is_sampled()))
    };
    let said = |text: &String| !text.is_empty();
    Carrier {
        parent: own.map(parent),
        state: own.map(|own| own.trace_state().header()).filter(said),
        baggage: Some(context.baggage().to_string()).filter(said),
        is_from_headers: false,
    }
}
