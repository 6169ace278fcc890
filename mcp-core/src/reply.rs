//! What a [`Service`](crate::Service) answers with.

use std::{
    any::{Any, TypeId},
    fmt,
    sync::Arc,
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    Object, RawJson, Revision,
    jsonrpc::{RequestId, RpcError, encode_result},
    model::{self, keys},
    revision::Shape,
};

/// The result of a request. It is fitted to the caller's revision and serialized when it is sent.
///
/// Every result type of [`model`] converts into one.
pub struct Reply {
    body: Box<dyn Body>,
    server: Option<Arc<RawJson>>,
}

/// The result types of [`model`].
pub trait ResultMessage:
    Serialize + DeserializeOwned + Shape + Parts + Send + Sync + 'static
{
}

/// The members that every result has.
pub trait Parts {
    /// The value of `resultType`.
    const KIND: &str;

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
    /// A result with the members of `value`, which must serialize as an object. `()` has none.
    pub fn json(value: &impl Serialize) -> Result<Self, RpcError> {
        let result =
            RawJson::new(value).and_then(|json| json.parse::<Option<model::EmptyResult>>());
        result
            .map(|result| result.unwrap_or_default().into())
            .map_err(|error| RpcError::internal(format!("Invalid result: {error}.")))
    }

    /// The result as a `T`, to read or change it. `None` if it is another kind of result.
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
    pub fn into_json(self, revision: Revision) -> RawJson {
        self.body.to_json(revision, self.server.as_deref())
    }

    /// The result as a `T`, unless it has been serialized.
    pub(crate) fn get<T: ResultMessage>(&self) -> Option<&T> {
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

    pub(crate) fn into_response(self, id: &RequestId, revision: Revision) -> Vec<u8> {
        self.body.to_response(id, revision, self.server.as_deref())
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
    fn to_json(self: Box<Self>, revision: Revision, server: Option<&RawJson>) -> RawJson;
    fn to_response(
        self: Box<Self>,
        id: &RequestId,
        revision: Revision,
        server: Option<&RawJson>,
    ) -> Vec<u8>;
}

impl<T: ResultMessage> Body for T {
    fn unshaped(&self) -> RawJson {
        RawJson::of(self)
    }

    fn to_json(mut self: Box<Self>, revision: Revision, server: Option<&RawJson>) -> RawJson {
        RawJson::of(&Outgoing::new(&mut *self, revision, server))
    }

    fn to_response(
        mut self: Box<Self>,
        id: &RequestId,
        revision: Revision,
        server: Option<&RawJson>,
    ) -> Vec<u8> {
        encode_result(Some(id), Outgoing::new(&mut *self, revision, server))
    }
}

/// It keeps its type, because any result would parse as one that has no required members.
struct Prepared(Arc<RawJson>, TypeId);

impl Body for Prepared {
    fn unshaped(&self) -> RawJson {
        RawJson::clone(&self.0)
    }

    fn to_json(self: Box<Self>, _: Revision, _: Option<&RawJson>) -> RawJson {
        Arc::unwrap_or_clone(self.0)
    }

    fn to_response(self: Box<Self>, id: &RequestId, _: Revision, _: Option<&RawJson>) -> Vec<u8> {
        encode_result(Some(id), &*self.0)
    }
}

/// A result with the members that the stateless revision adds to all of them.
#[derive(Serialize)]
struct Outgoing<'a, T> {
    #[serde(rename = "resultType", skip_serializing_if = "Option::is_none")]
    kind: Option<std::borrow::Cow<'static, str>>,
    #[serde(flatten)]
    result: &'a T,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<OutgoingMeta<'a>>,
}

#[derive(Serialize)]
struct OutgoingMeta<'a> {
    #[serde(flatten)]
    own: Object,
    #[serde(
        rename = "io.modelcontextprotocol/serverInfo",
        skip_serializing_if = "Option::is_none"
    )]
    server: Option<&'a RawJson>,
}

impl<'a, T: ResultMessage> Outgoing<'a, T> {
    fn new(result: &'a mut T, revision: Revision, server: Option<&'a RawJson>) -> Self {
        result.shape(revision);
        let (meta, extra) = result.parts();
        let kind = match extra.remove("resultType") {
            Some(Value::String(kind)) => kind.into(),
            _ => T::KIND.into(),
        };
        let own = meta.take();
        let named = own.as_ref().is_some_and(|own| own.contains_key(keys::SERVER_INFO));
        let server = server.filter(|_| revision.is_stateless() && !named);
        let meta = (own.is_some() || server.is_some())
            .then(|| OutgoingMeta { own: own.unwrap_or_default(), server });
        Self { kind: revision.is_stateless().then_some(kind), result, meta }
    }
}
