//! One request's span and measurements, from its arrival to its end.

use std::sync::{Arc, OnceLock};

use tracing::{Level, Span, field::Empty};

use super::{Outcome, REQUESTS, carrier::Carrier, clip};
use crate::{
    protocol::{Method, Request, Revision, headers::mirrored_name},
    service::Context,
    util::Stopwatch,
};

/// The item that a request resolved to. Unlike a caller's text, its name is safe as a metric label.
#[derive(Debug)]
#[cfg_attr(not(any(feature = "metrics", feature = "traces")), expect(dead_code))]
pub(crate) enum Found {
    Tool(Arc<str>),
    Prompt(Arc<str>),
    /// A custom method.
    Method(Arc<str>),
}

type FoundSlot = Arc<OnceLock<Found>>;

impl Context {
    /// Records that `name` exists. The first service to do so wins: the caller addressed that one.
    pub(crate) fn found(&self, kind: fn(Arc<str>) -> Found, name: &str) {
        if let Some(slot) = self.get::<FoundSlot>() {
            slot.get_or_init(|| kind(name.into()));
        }
    }
}

/// A request's span and metrics. They are recorded on drop, which covers every way a call can end.
pub(crate) struct Observation {
    pub span: Span,
    pub outcome: Outcome,
    built_in: Option<Method>,
    #[cfg_attr(not(any(feature = "metrics", feature = "traces")), expect(dead_code))]
    found: FoundSlot,
    clock: Stopwatch,
    #[cfg(feature = "metrics")]
    active: Option<super::metrics::GaugeGuard>,
}

impl Observation {
    pub fn is_wanted() -> bool {
        #[cfg(feature = "metrics")]
        if super::metrics::is_recording() {
            return true;
        }
        tracing::span_enabled!(target: REQUESTS, Level::INFO)
    }

    /// Starts to observe `request`. `revision` is `None` if it was refused for lack of one.
    pub fn begin(request: &Request, revision: Option<Revision>, cx: &mut Context) -> Box<Self> {
        let built_in = Method::of(request);
        let found = FoundSlot::default();
        cx.insert(found.clone());
        Box::new(Self {
            clock: Stopwatch::start(cx.runtime().clone()),
            span: span(request, revision, cx),
            outcome: Outcome::Cancelled,
            built_in,
            found,
            #[cfg(feature = "metrics")]
            active: super::metrics::operation(built_in.map_or(super::OTHER, Method::name)),
        })
    }

    #[cfg(any(feature = "metrics", feature = "traces"))]
    fn method(&self) -> &str {
        match (self.built_in, self.found.get()) {
            (Some(method), _) => method.name(),
            (None, Some(Found::Method(method))) => method,
            (None, _) => super::OTHER,
        }
    }
}

fn span(request: &Request, revision: Option<Revision>, cx: &Context) -> Span {
    if !tracing::span_enabled!(target: REQUESTS, Level::INFO) {
        return Span::none();
    }
    let name = mirrored_name(request);
    let name_for = |method| name.as_deref().filter(|_| request.is(method)).map(clip);
    let carrier = Carrier::read(request.params.raw("_meta"), Some(cx));
    let client = cx.client_info();
    let span = tracing::info_span!(
        target: REQUESTS,
        "request",
        id = clip(&request.id.to_string()),
        method = clip(&request.method),
        tool = name_for(Method::CallTool),
        prompt = name_for(Method::GetPrompt),
        client = client.as_ref().map(|client| clip(&client.name)),
        revision = revision.map(Revision::as_str),
        caller = cx.caller().key().map(clip),
        trace_id = carrier.trace_id(),
        otel.kind = cfg!(feature = "traces").then_some("server"),
        outcome = Empty,
        code = Empty,
        duration_ms = Empty,
    );
    #[cfg(feature = "traces")]
    super::traces::begin_serving(&span, &carrier, request, cx.revision());
    span
}

impl Drop for Observation {
    fn drop(&mut self) {
        let duration = self.clock.elapsed();
        // Cancelling is the only way for a client to end `subscriptions/listen`, so it is no error.
        if (self.outcome, self.built_in) == (Outcome::Cancelled, Some(Method::Listen)) {
            self.outcome = Outcome::Ok;
        }
        #[cfg(feature = "metrics")]
        if self.active.take().is_some() {
            let method = match self.built_in {
                Some(method) => method.name().into(),
                None => self.method().to_owned().into(),
            };
            super::metrics::record(method, self.found.get(), self.outcome, duration);
        }
        if self.span.is_disabled() {
            return;
        }
        self.span.record("outcome", self.outcome.name());
        if let Outcome::Error(code) = self.outcome {
            self.span.record("code", code);
        }
        self.span.record("duration_ms", duration.as_micros() as f64 / 1000.0);
        self.span.in_scope(|| tracing::info!(target: REQUESTS, "ended"));
        #[cfg(feature = "traces")]
        super::traces::end_serving(&self.span, self.method(), self.found.get(), self.outcome);
    }
}
