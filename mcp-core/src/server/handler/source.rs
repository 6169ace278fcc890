//! Resources and tools that come from an author's data, and are not registered one by one.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{
    protocol::{
        Result,
        model::{ListResourcesResult, ReadResourceResult},
    },
    server::Router,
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

/// Gives each caller their own tools, such as those that a tenant has set up in your database.
///
/// It is asked for each `tools/list`, and for each call of a tool that is not registered. A closure
/// that takes the [`Context`] is a source too:
///
/// ```
/// use mcp_core::{ToolSpec, prelude::*};
///
/// async fn saved_searches(user: &str) -> Result<Vec<String>> {
///     Ok(vec![format!("issues_of_{user}")])
/// }
///
/// Server::builder("tracker", "1").tool_source(|cx: Context| async move {
///     let mut tools = Router::new();
///     for name in saved_searches(cx.caller().key().unwrap_or("guest")).await? {
///         tools = tools.with_tool(ToolSpec::new(name).handle(|_, _| async { Ok("No issues.") }));
///     }
///     Ok(tools)
/// }).build()?;
/// # Ok::<(), Error>(())
/// ```
///
/// Its tools are checked and run like registered ones, with the settings of the router that they
/// come in and of the router that holds the source. Callers who lack that router's scopes get none.
/// They follow the registered tools in the list,
/// which is then never cached. A tool that is invalid, or whose name is taken, is left out and
/// logged. [`Catalog::list_changed`](crate::Catalog::list_changed) announces a change.
///
/// If the server has layers, a call asks the source before them too, so that they see the arguments
/// as the handler will get them. What it gives then is never run.
#[async_trait]
pub trait ToolSource: Send + Sync + 'static {
    /// Returns the caller's tools. Any other items in the router are ignored.
    async fn tools(&self, cx: &Context) -> Result<Router>;

    /// Returns a router with the caller's tool of this name, if there is one. By default it returns
    /// all of [`tools`](Self::tools). Override it if one is quicker to load.
    async fn tool(&self, name: &str, cx: &Context) -> Result<Router> {
        let _ = name;
        self.tools(cx).await
    }
}

#[async_trait]
impl<S, F> ToolSource for S
where
    S: Fn(Context) -> F + Send + Sync + 'static,
    F: Future<Output = Result<Router>> + Send,
{
    async fn tools(&self, cx: &Context) -> Result<Router> {
        self(cx.clone()).await
    }
}

#[async_trait]
impl<S: ToolSource + ?Sized> ToolSource for Arc<S> {
    async fn tools(&self, cx: &Context) -> Result<Router> {
        S::tools(self, cx).await
    }

    async fn tool(&self, name: &str, cx: &Context) -> Result<Router> {
        S::tool(self, name, cx).await
    }
}
