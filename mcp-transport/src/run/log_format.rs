//! Formats logs as text, or as one JSON object per line.
//!
//! The JSON formatter of `tracing-subscriber` would add a crate to the default features, and it
//! parses a span's fields again whenever one is recorded or printed.

use std::fmt;

use mcp_core::{RawJson, serde_json::Value};
use tracing::{
    Event, Subscriber,
    field::{Field, Visit},
};
use tracing_subscriber::{
    field::RecordFields,
    fmt::{
        FmtContext, FormatEvent, FormatFields, FormattedFields,
        format::{self, DefaultFields, Writer},
        time::{FormatTime, SystemTime},
    },
    registry::LookupSpan,
};

#[derive(Clone, Copy)]
pub(super) enum Format {
    Text,
    Json,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, Self> for Format {
    fn format_event(
        &self,
        cx: &FmtContext<'_, S, Self>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        if let Self::Text = self {
            return format::format().format_event(cx, line, event);
        }
        let level = event.metadata().level();
        let target = json(event.metadata().target());
        line.write_str(r#"{"timestamp":""#)?;
        SystemTime.format_time(&mut line)?;
        write!(line, r#"","level":"{level}","target":{target}"#)?;
        self.format_fields(line.by_ref(), event)?;
        line.write_str(r#","spans":{"#)?;
        let spans = cx.event_scope().into_iter().flat_map(|scope| scope.from_root());
        for (index, span) in spans.enumerate() {
            let (name, extensions) = (json(span.name()), span.extensions());
            let fields = extensions.get::<FormattedFields<Self>>();
            let fields = fields.map_or("", |fields| fields.trim_start_matches(','));
            write!(line, "{}{name}:{{{fields}}}", if index == 0 { "" } else { "," })?;
        }
        line.write_str("}}\n")
    }
}

/// In JSON each field is written as `,"name":value`, so that later ones are simply appended.
impl<'a> FormatFields<'a> for Format {
    fn format_fields<R: RecordFields>(&self, writer: Writer<'a>, fields: R) -> fmt::Result {
        if let Self::Text = self {
            return DefaultFields::new().format_fields(writer, fields);
        }
        let mut visitor = JsonFields { writer, result: Ok(()) };
        fields.record(&mut visitor);
        visitor.result
    }

    fn add_fields(
        &self,
        current: &'a mut FormattedFields<Self>,
        fields: &tracing::span::Record<'_>,
    ) -> fmt::Result {
        if matches!(self, Self::Text) && !current.is_empty() {
            current.fields.push(' ');
        }
        self.format_fields(current.as_writer(), fields)
    }
}

struct JsonFields<'a> {
    writer: Writer<'a>,
    result: fmt::Result,
}

impl JsonFields<'_> {
    fn add(&mut self, field: &Field, value: impl Into<Value>) {
        let (name, value) = (json(field.name()), json(value));
        self.result = self.result.and_then(|()| write!(self.writer, ",{name}:{value}"));
    }
}

/// Serializes with `mcp_core`, because `Value`'s `Display` would compile in a second serializer.
fn json(value: impl Into<Value>) -> RawJson {
    value.into().into()
}

impl Visit for JsonFields<'_> {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.add(field, format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.add(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.add(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.add(field, value);
    }
}
