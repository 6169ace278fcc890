//! Resources that are too many, or change too often, to register one by one.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{
    protocol::{
        Result,
        model::{ListResourcesResult, ReadResourceResult},
    },
    service::Context,
};

/// Lists resources from your own data, page by page and for each caller.
///
/// In `resources/list` they follow the registered resources, and that list is then never cached.
///
/// ```
/// use mcp_core::{ResourceSource, async_trait, prelude::*};
/// use mcp_core::model::{ListResourcesResult, ResourceInfo};
///
/// struct Years;
///
/// #[async_trait]
/// impl ResourceSource for Years {
///     async fn list(&self, cursor: Option<&str>, _: &Context) -> Result<ListResourcesResult> {
///         let first = cursor.unwrap_or("1900").parse::<u16>();
///         let first = first.map_err(|_| Error::invalid_params("Invalid cursor."))?;
///         let years = (first..2030).take(50);
///         let page = years.map(|year| ResourceInfo::new(format!("report://{year}"), year.to_string()));
///         let mut result = ListResourcesResult::new(page.collect::<Vec<_>>());
///         result.next_cursor = (first < 1980).then(|| (first + 50).to_string());
///         Ok(result)
///     }
/// }
///
/// #[resource("report://{year}")]
/// async fn report(year: u16) -> String {
///     format!("Nothing happened in {year}.")
/// }
///
/// Server::builder("reports", "1").source(Years).resource::<report>().build()?;
/// # Ok::<(), Error>(())
/// ```
#[async_trait]
pub trait ResourceSource: Send + Sync + 'static {
    /// Returns one page. `cursor` is the previous page's `next_cursor`, as the client sent it back.
    async fn list(&self, cursor: Option<&str>, cx: &Context) -> Result<ListResourcesResult>;

    /// Reads a URI that no registered resource or template matches. By default it returns `None`.
    ///
    /// After `None`, it is called again with the equivalents of `uri` with and without escapes,
    /// since some clients send `read%20me.txt` for a listed `read me.txt`.
    async fn read(&self, uri: &str, cx: &Context) -> Result<Option<ReadResourceResult>> {
        let _ = (uri, cx);
        Ok(None)
    }
}

#[async_trait]
impl<S: ResourceSource + ?Sized> ResourceSource for Arc<S> {
    async fn list(&self, cursor: Option<&str>, cx: &Context) -> Result<ListResourcesResult> {
        (**self).list(cursor, cx).await
    }

    async fn read(&self, uri: &str, cx: &Context) -> Result<Option<ReadResourceResult>> {
        (**self).read(uri, cx).await
    }
}
