//! Resources: what a host reads by URI.

use async_trait::async_trait;
use schemars::JsonSchema;

use super::CommonSpec;
use crate::{
    protocol::{
        CacheHint, Result,
        model::{Annotations, ReadResourceResult, ResourceInfo},
    },
    schema::{Arguments, SchemaText, exact_input},
    service::Context,
};

/// Data at one URI, or at every URI that matches a template.
/// [`#[resource]`](crate::resource) implements this for you.
///
/// ```
/// use mcp_core::{Arguments, IntoResourceResult, Resource, ResourceSpec, async_trait, prelude::*};
/// use mcp_core::model::ReadResourceResult;
///
/// struct Licence(String);
///
/// #[async_trait]
/// impl Resource for Licence {
///     fn spec(&self) -> ResourceSpec {
///         ResourceSpec::new("docs://licence", "licence").mime_type("text/plain")
///     }
///
///     async fn read(&self, _: &str, _: Arguments, _: &Context) -> Result<Option<ReadResourceResult>> {
///         self.0.clone().into_resource_result()
///     }
/// }
///
/// Server::builder("docs", "1").with_resource(Licence("MIT".into())).build()?;
/// # Ok::<(), Error>(())
/// ```
#[async_trait]
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not implement `Resource`",
    note = "what has `#[resource]` on it is registered as a type: write `.resource::<name>()`",
    note = "for a closure, write `ResourceSpec::new(..).handle(closure)`"
)]
pub trait Resource: Send + Sync + 'static {
    /// Describes the resource. It is called once, at registration.
    fn spec(&self) -> ResourceSpec;

    /// Reads `uri`, whose template variables are in `variables`. Returns `None` if it does not
    /// exist. Contents with an empty `uri` get the request's URI, and the spec's MIME type if it
    /// has one.
    async fn read(
        &self,
        uri: &str,
        variables: Arguments,
        cx: &Context,
    ) -> Result<Option<ReadResourceResult>>;
}

#[async_trait]
#[diagnostic::do_not_recommend]
impl Resource for Box<dyn Resource> {
    fn spec(&self) -> ResourceSpec {
        (**self).spec()
    }

    async fn read(
        &self,
        uri: &str,
        variables: Arguments,
        cx: &Context,
    ) -> Result<Option<ReadResourceResult>> {
        (**self).read(uri, variables, cx).await
    }
}

/// A function with [`#[resource]`](crate::resource) on it.
///
/// Only that macro implements it. By hand, implement [`Resource`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a resource",
    label = "it has no `#[resource]`",
    note = "put `#[resource(\"scheme://path\")]` on it; a value that implements `Resource` goes to `.with_resource(value)`"
)]
pub trait DeclaredResource {
    #[doc(hidden)]
    fn resource() -> impl Resource;
}

/// A resource's URI, name, MIME type and other settings.
#[derive(Debug, Clone)]
#[must_use]
pub struct ResourceSpec {
    pub(crate) info: ResourceInfo,
    pub(crate) common: CommonSpec,
    pub(crate) cache: CacheHint,
    pub(crate) raw_variables: bool,
}

impl ResourceSpec {
    /// Creates the spec of a resource at `uri`, or of a template if `uri` has variables.
    ///
    /// `{name}` matches one path segment, `{+name}` matches any text, and `{?a,b}` at the end
    /// matches optional query parameters. Values are percent-decoded. By default a URI is not found
    /// if a value could lead out of a folder: see [`raw_variables`](Self::raw_variables).
    pub fn new(uri: impl Into<String>, name: impl Into<String>) -> Self {
        ResourceInfo::new(uri, name).into()
    }

    common_setters!();

    /// Converts and checks the template's variables as the fields of `T`.
    pub fn input<T: JsonSchema>(mut self) -> Self {
        self.common.derived = Some(SchemaText::of(&exact_input::<T>()));
        self
    }

    /// Also accepts values that are unsafe to join to a path: those with a `..` segment or NUL, and
    /// absolute paths. By default a value may be an absolute path (one that starts at a root or a
    /// drive) only if its variable is the whole path of a `file:` template.
    pub fn raw_variables(mut self) -> Self {
        self.raw_variables = true;
        self
    }

    /// Sets the MIME type of the contents, such as `text/markdown`.
    pub fn mime_type(mut self, mime_type: impl Into<String>) -> Self {
        self.info.mime_type = Some(mime_type.into());
        self
    }

    /// Sets the annotations, such as the resource's audience and priority.
    pub fn annotations(mut self, annotations: Annotations) -> Self {
        self.info.annotations = Some(annotations);
        self
    }

    /// Lets clients cache what they read. By default a result is private, and stale at once.
    pub fn cache(mut self, hint: CacheHint) -> Self {
        self.cache = hint;
        self
    }
}

impl From<ResourceInfo> for ResourceSpec {
    fn from(info: ResourceInfo) -> Self {
        Self {
            info,
            common: CommonSpec::default(),
            cache: CacheHint::default(),
            raw_variables: false,
        }
    }
}
