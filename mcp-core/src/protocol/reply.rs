//! The result that a [`Service`](crate::Service) returns, and how it is serialized.

use std::{
    any::{Any, TypeId},
    borrow::Cow,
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
        opaque_debug,
    },
};

/// The result of a request. It is adapted to the caller's revision and serialized when it is sent.
///
/// Every result type of [`model`] converts into one. The reply to `tools/call` holds one of three:
///
/// | Type | When |
/// |---|---|
/// | [`CallToolResult`] | The tool has ended, or its arguments were refused. |
/// | [`InputRequiredResult`](model::InputRequiredResult) | The tool has input requests for a stateless client, which then calls again. |
/// | [`TaskInfo`](model::TaskInfo) | The call has become a task. [`Next::map_tool_result`](crate::middleware::Next::map_tool_result) reaches its result. |
pub struct Reply {
    body: Box<dyn Body>,
    server: Option<Arc<RawJson>>,
}

/// Implemented by the result types of [`model`]. No other type can implement it.
pub trait ResultMessage:
    Serialize + DeserializeOwned + Shape + Parts + Send + Sync + 'static
{
}

/// Gives access to the members that every result has: `resultType`, `_meta` and unknown ones.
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
    /// Creates a result with the members of `value`. `()` has none.
    ///
    /// Use it for custom methods. The result is not adapted to the caller's revision, and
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

    /// Returns the result as a `T`, or `None` if it is another kind of result.
    ///
    /// A server caches its lists as JSON, so a list result is decoded again on each call.
    pub fn get<T: ResultMessage + Clone>(&self) -> Option<Cow<'_, T>> {
        match (&*self.body as &dyn Any).downcast_ref() {
            Some(Serialized(json, kind)) if *kind == TypeId::of::<T>() => {
                json.parse().ok().map(Cow::Owned)
            }
            _ => self.as_typed().map(Cow::Borrowed),
        }
    }

    /// Returns the result as a mutable `T`, or `None` if it is another kind of result.
    pub fn get_mut<T: ResultMessage>(&mut self) -> Option<&mut T> {
        let body: &dyn Any = &*self.body;
        if let Some(Serialized(json, kind)) = body.downcast_ref()
            && *kind == TypeId::of::<T>()
        {
            self.body = Box::new(json.parse::<T>().ok()?);
        }
        (&mut *self.body as &mut dyn Any).downcast_mut()
    }

    /// Serializes the result as a caller on `revision` receives it.
    pub fn into_json(mut self, revision: Revision) -> RawJson {
        let mut json = Vec::new();
        self.body.write(&mut json, revision, self.server.as_deref());
        RawJson::written(json)
    }

    /// Converts the result into a `T`, even if a service has made it with [`json`](Self::json).
    /// Also returns the server's name and version, if the result had them.
    pub(crate) fn into_typed<T: ResultMessage>(
        self,
    ) -> Result<(T, Option<Arc<RawJson>>), RpcError> {
        let mut result: T = match (&*self.body as &dyn Any).is::<T>() {
            true => *(self.body as Box<dyn Any>).downcast().expect("it is a `T`"),
            false => {
                self.unshaped().parse().map_err(|_| RpcError::internal("A result is malformed."))?
            }
        };
        let meta = result.parts().0;
        let in_meta = meta.as_mut().and_then(|meta| meta.shift_remove(keys::SERVER_INFO));
        meta.take_if(|meta| meta.is_empty());
        Ok((result, in_meta.map(|server| Arc::new(server.into())).or(self.server)))
    }

    /// Returns the JSON of a list that a server has cached. It stays the same `Arc` until the list
    /// changes.
    #[cfg(feature = "tool-search")]
    pub(crate) fn as_cached(&self) -> Option<&Arc<RawJson>> {
        (&*self.body as &dyn Any).downcast_ref().map(|Serialized(json, _)| json)
    }

    /// Returns the result as a `T`, unless it is of another type or already serialized.
    pub(crate) fn as_typed<T: ResultMessage>(&self) -> Option<&T> {
        (&*self.body as &dyn Any).downcast_ref()
    }

    /// Serializes the result as the service returned it, without adapting it to a revision.
    pub(crate) fn unshaped(&self) -> RawJson {
        self.body.unshaped()
    }

    /// Wraps the JSON that [`into_json`](Self::into_json) made of a `T`, for the same revision.
    pub(crate) fn prepared<T: ResultMessage>(json: Arc<RawJson>) -> Self {
        Self { body: Box::new(Serialized(json, TypeId::of::<T>())), server: None }
    }

    /// Sets the server's name and version, which stateless revisions send in `_meta`.
    pub(crate) fn with_server_info(self, server: &Arc<RawJson>) -> Self {
        Self { server: Some(server.clone()), ..self }
    }

    pub(crate) fn into_response(mut self, id: &RequestId, revision: Revision) -> Vec<u8> {
        encode_result(Some(id), self.body.size_hint(), |out| {
            self.body.write(out, revision, self.server.as_deref())
        })
    }
}

impl<T: ResultMessage> From<T> for Reply {
    fn from(result: T) -> Self {
        Self { body: Box::new(result), server: None }
    }
}

opaque_debug!(Reply);

/// A result of any type, which may already be serialized.
trait Body: Any + Send + Sync {
    fn unshaped(&self) -> RawJson;
    /// Estimates the length of the JSON, or returns 0 if it is not known.
    fn size_hint(&self) -> usize;
    fn write(&mut self, out: &mut Vec<u8>, revision: Revision, server: Option<&RawJson>);
}

impl<T: ResultMessage> Body for T {
    fn unshaped(&self) -> RawJson {
        RawJson::of(self)
    }

    fn size_hint(&self) -> usize {
        only_text(self).map_or(0, str::len)
    }

    fn write(&mut self, out: &mut Vec<u8>, revision: Revision, server: Option<&RawJson>) {
        self.shape(revision);
        let structured = (self as &mut dyn Any)
            .downcast_mut()
            .and_then(|result: &mut CallToolResult| result.structured_content.take());
        let (meta, extra) = self.parts();
        let meta = meta.take();
        let kind = extra.shift_remove("resultType");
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
        if revision.is_stateless() {
            let kind = kind.as_ref().and_then(Value::as_str).unwrap_or(T::KIND);
            append_member(out, "resultType", |out| write_text(out, kind));
        }
        append_meta(out, meta, server.filter(|_| revision.is_stateless()));
    }
}

/// Appends `_meta`, and adds `server` to it unless it already names a server.
fn append_meta(out: &mut Vec<u8>, meta: Option<Object>, server: Option<&RawJson>) {
    let is_named = meta.as_ref().is_some_and(|meta| meta.contains_key(keys::SERVER_INFO));
    let server = server.filter(|_| !is_named);
    if meta.is_some() || server.is_some() {
        append_member(out, "_meta", |out| {
            write_json(out, &meta.unwrap_or_default());
            if let Some(server) = server {
                append_member(out, keys::SERVER_INFO, |out| server.write(out));
            }
        });
    }
}

/// Returns the text of a tool result that is one plain text block, as nearly all are.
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

/// A serialized result. It records its type, since any JSON result would parse as a type without
/// required members.
struct Serialized(Arc<RawJson>, TypeId);

impl Body for Serialized {
    fn unshaped(&self) -> RawJson {
        RawJson::clone(&self.0)
    }

    fn size_hint(&self) -> usize {
        self.0.as_str().len()
    }

    fn write(&mut self, out: &mut Vec<u8>, _: Revision, _: Option<&RawJson>) {
        self.0.write(out);
    }
}
