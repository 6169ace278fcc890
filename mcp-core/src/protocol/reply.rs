//! What a [`Service`](crate::Service) answers with.

use std::{
    any::{Any, TypeId},
    borrow::Cow,
    fmt,
    sync::Arc,
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    protocol::{
        RequestId, Revision, RpcError,
        jsonrpc::encode_result,
        model::{self, CallToolResult, Content, TextContent, keys},
        revision::Shape,
    },
    util::{
        Object, RawJson,
        json::{append_member, write_json, write_text},
    },
};

/// The result of a request. It is fitted to the caller's revision and serialized when it is sent.
///
/// Every result type of [`model`] converts into one. The reply to `tools/call` holds one of three:
///
/// | Type | When |
/// |---|---|
/// | [`CallToolResult`] | The tool has ended, or its arguments were refused. |
/// | [`InputRequiredResult`](model::InputRequiredResult) | It has questions for a stateless client, which then calls again. |
/// | [`TaskInfo`](model::TaskInfo) | It has become a task. [`Next::map_tool_result`](crate::middleware::Next::map_tool_result) reaches its result. |
pub struct Reply {
    body: Box<dyn Body>,
    server: Option<Arc<RawJson>>,
}

/// The result types of [`model`]. No other type can implement it.
pub trait ResultMessage:
    Serialize + DeserializeOwned + Shape + Parts + Send + Sync + 'static
{
}

/// The members that every result has.
pub trait Parts {
    /// The value of `resultType`.
    #[doc(hidden)]
    const KIND: &str;

    #[doc(hidden)]
    fn parts(&mut self) -> (&mut Option<Object>, &mut Object);
}

macro_rules! results {
    ($($kind:literal: $($name:ident),+;)*) => {$($(
        impl ResultMessage for model::$name {}

        impl Parts for model::$name {
            const KIND: &str = $kind;

            fn parts(&mut self) -> (&mut Option<Object>, &mut Object) {
                (&mut self.meta, &mut self.extra)
            }
        }
    )+)*};
}

results! {
    "complete": EmptyResult, InitializeResult, DiscoverResult, ListToolsResult, CallToolResult,
        ListResourcesResult, ListResourceTemplatesResult, ReadResourceResult, ListPromptsResult,
        GetPromptResult, CompleteResult, TaskInfo;
    "input_required": InputRequiredResult;
}

impl Reply {
    /// A result with the members of `value`. `()` has none.
    ///
    /// It is for methods of your own. It is sent as it is on every revision, and
    /// [`get`](Self::get) and [`get_mut`](Self::get_mut) find it only as an
    /// [`EmptyResult`](model::EmptyResult), with the members in `extra`. So answer a method of the
    /// protocol with that method's type, as in `CallToolResult::error("No.").into()`.
    ///
    /// # Errors
    ///
    /// -32603, if `value` does not serialize as an object.
    pub fn json(value: &impl Serialize) -> Result<Self, RpcError> {
        let result =
            RawJson::new(value).and_then(|json| json.parse::<Option<model::EmptyResult>>());
        result
            .map(|result| result.unwrap_or_default().into())
            .map_err(|error| RpcError::internal(format!("Invalid result: {error}.")))
    }

    /// The result as a `T`, to read it. `None` if it is another kind of result.
    ///
    /// A server keeps its lists as JSON, so one of those is decoded anew each time.
    pub fn get<T: ResultMessage + Clone>(&self) -> Option<Cow<'_, T>> {
        match (&*self.body as &dyn Any).downcast_ref() {
            Some(Prepared(json, kind)) if *kind == TypeId::of::<T>() => {
                json.parse().ok().map(Cow::Owned)
            }
            _ => self.as_typed().map(Cow::Borrowed),
        }
    }

    /// The result as a `T`, to change it. `None` if it is another kind of result.
    pub fn get_mut<T: ResultMessage>(&mut self) -> Option<&mut T> {
        let body: &dyn Any = &*self.body;
        if let Some(Prepared(json, kind)) = body.downcast_ref()
            && *kind == TypeId::of::<T>()
        {
            self.body = Box::new(json.parse::<T>().ok()?);
        }
        (&mut *self.body as &mut dyn Any).downcast_mut()
    }

    /// The result as a caller on `revision` gets it.
    pub fn into_json(mut self, revision: Revision) -> RawJson {
        let mut json = Vec::new();
        self.body.write(&mut json, revision, self.server.as_deref());
        RawJson::written(json)
    }

    /// The result as a `T`, unless it has been serialized.
    pub(crate) fn as_typed<T: ResultMessage>(&self) -> Option<&T> {
        (&*self.body as &dyn Any).downcast_ref()
    }

    /// The result as the service gave it, for a log.
    pub(crate) fn unshaped(&self) -> RawJson {
        self.body.unshaped()
    }

    /// A `T` that [`into_json`](Self::into_json) made earlier, for the same revision.
    pub(crate) fn prepared<T: ResultMessage>(json: Arc<RawJson>) -> Self {
        Self { body: Box::new(Prepared(json, TypeId::of::<T>())), server: None }
    }

    /// Names the server in `_meta`, where the revision has a place for that.
    pub(crate) fn signed(self, server: &Arc<RawJson>) -> Self {
        Self { server: Some(server.clone()), ..self }
    }

    pub(crate) fn into_response(mut self, id: &RequestId, revision: Revision) -> Vec<u8> {
        encode_result(Some(id), self.body.bytes(), |out| {
            self.body.write(out, revision, self.server.as_deref())
        })
    }
}

impl<T: ResultMessage> From<T> for Reply {
    fn from(result: T) -> Self {
        Self { body: Box::new(result), server: None }
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").finish_non_exhaustive()
    }
}

trait Body: Any + Send + Sync {
    fn unshaped(&self) -> RawJson;
    /// About how long its JSON is, where that is known.
    fn bytes(&self) -> usize;
    fn write(&mut self, out: &mut Vec<u8>, revision: Revision, server: Option<&RawJson>);
}

impl<T: ResultMessage> Body for T {
    fn unshaped(&self) -> RawJson {
        RawJson::of(self)
    }

    fn bytes(&self) -> usize {
        only_text(self).map_or(0, str::len)
    }

    fn write(&mut self, out: &mut Vec<u8>, revision: Revision, server: Option<&RawJson>) {
        self.shape(revision);
        let structured = (self as &mut dyn Any)
            .downcast_mut()
            .and_then(|result: &mut CallToolResult| result.structured_content.take());
        let (meta, extra) = self.parts();
        let (meta, kind) = (meta.take(), extra.shift_remove("resultType"));
        match only_text(self) {
            Some(text) => {
                out.extend_from_slice(br#"{"content":[{"type":"text","text":"#);
                write_text(out, text);
                out.extend_from_slice(b"}]}");
            }
            None => write_json(out, self),
        }
        if let Some(structured) = structured {
            append_member(out, "structuredContent", |out| structured.write(out));
        }
        let kind = kind.as_ref().and_then(Value::as_str).unwrap_or(T::KIND);
        append_common(out, revision.is_stateless().then_some((kind, server)), meta);
    }
}

/// Adds `_meta`, and for a `stateless` caller the kind of result and the server's name.
fn append_common(
    out: &mut Vec<u8>,
    stateless: Option<(&str, Option<&RawJson>)>,
    meta: Option<Object>,
) {
    let (kind, server) = stateless.unzip();
    kind.inspect(|kind| append_member(out, "resultType", |out| write_text(out, kind)));
    let is_named = meta.as_ref().is_some_and(|meta| meta.contains_key(keys::SERVER_INFO));
    let server = server.flatten().filter(|_| !is_named);
    if meta.is_some() || server.is_some() {
        append_member(out, "_meta", |out| {
            write_json(out, &meta.unwrap_or_default());
            server.inspect(|server| append_member(out, keys::SERVER_INFO, |out| server.write(out)));
        });
    }
}

/// The text of a tool's result that has one bare block of it, as nearly all have.
fn only_text(result: &dyn Any) -> Option<&str> {
    let CallToolResult { content, is_error: None, extra, structured_content: _, meta: _ } =
        result.downcast_ref()?
    else {
        return None;
    };
    let [Content::Text(TextContent { text, annotations: None, meta: None, extra: more })] =
        &content[..]
    else {
        return None;
    };
    (extra.is_empty() && more.is_empty()).then_some(text)
}

/// It keeps its type, because any result would parse as one that has no required members.
struct Prepared(Arc<RawJson>, TypeId);

impl Body for Prepared {
    fn unshaped(&self) -> RawJson {
        RawJson::clone(&self.0)
    }

    fn bytes(&self) -> usize {
        self.0.as_str().len()
    }

    fn write(&mut self, out: &mut Vec<u8>, _: Revision, _: Option<&RawJson>) {
        self.0.write(out);
    }
}
