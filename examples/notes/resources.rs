//! Notes as resources, which a user can pick and a host can watch.

use mcp_core::{
    ResourceSource, async_trait,
    jsonrpc::RpcError,
    model::{Completion, ListResourcesResult, ResourceInfo},
    prelude::*,
};

use super::notebook::{Notebook, Summary, uri};

const PAGE: u32 = 100;

pub fn router() -> Router {
    Router::new().resource::<note>().source(NewestFirst)
}

/// A note.
#[resource("note://{id}", mime_type = "text/markdown", complete(id = ids))]
async fn note(notebook: &Notebook, id: i64) -> Result<Option<String>> {
    Ok(notebook.get(id).await?.map(|note| format!("# {}\n\n{}", note.title, note.body)))
}

async fn ids(partial: Partial, notebook: &Notebook) -> Result<Completion> {
    notebook.ids_like(partial.text()).await
}

struct NewestFirst;

#[async_trait]
impl ResourceSource for NewestFirst {
    async fn list(&self, cursor: Option<&str>, cx: &Context) -> Result<ListResourcesResult> {
        let invalid = |_| RpcError::invalid_params("Invalid cursor. List again without one.");
        let before = cursor.map_or(Ok(i64::MAX), str::parse).map_err(invalid)?;
        let mut notes = Notebook::from_context(cx).await?.before(before, PAGE + 1).await?;
        let has_more = notes.len() > PAGE as usize;
        notes.truncate(PAGE as usize);
        let next = notes.last().filter(|_| has_more).map(|last| last.id.to_string());
        let info = |Summary { id, title, .. }| {
            ResourceInfo::new(uri(id), title).with_mime_type("text/markdown")
        };
        let mut page = ListResourcesResult::new(notes.into_iter().map(info).collect::<Vec<_>>());
        page.next_cursor = next;
        Ok(page)
    }
}
