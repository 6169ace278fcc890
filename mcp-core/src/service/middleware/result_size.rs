//! Middleware that limits how much of a model's context one tool result takes.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use async_trait::async_trait;

use super::{Middleware, Next};
use crate::{
    protocol::{
        Reply, Request, RpcError,
        model::{CallToolResult, Content},
    },
    service::Context,
    util::RawJson,
};

/// Cuts a tool's result down to a size, and tells the model what was cut.
///
/// Text is kept up to the limit. Any other block is kept whole or not at all. A structured result
/// cannot be cut without breaking its schema, so one over the limit becomes `isError`, with the
/// start of its text. The result of a task is cut too. Of several limits the smallest holds.
#[derive(Debug, Clone, Copy)]
pub struct ResultLimit(usize);

impl ResultLimit {
    /// Allows `limit` bytes of content, and as many of structured content.
    pub fn bytes(limit: usize) -> Self {
        Self(limit)
    }
}

/// The smallest limit among a request's layers. A second cut would remove the first one's note.
#[derive(Clone)]
struct SmallestLimit(Arc<AtomicUsize>);

impl SmallestLimit {
    fn apply(&self, result: &mut CallToolResult) {
        let limit = self.0.load(Relaxed);
        let (mut room, mut text_cut, mut blocks_cut) = (limit, 0, 0);
        result.content.retain_mut(|block| {
            let Content::Text(block) = block else {
                let Some(left) = room.checked_sub(RawJson::of(block).as_str().len()) else {
                    blocks_cut += 1;
                    return false;
                };
                room = left;
                return true;
            };
            // Drop all text after a cut, since it would read as if it continued from there.
            let kept = if text_cut > 0 { 0 } else { block.text.floor_char_boundary(room) };
            let length = block.text.len();
            block.text.truncate(kept);
            room -= kept;
            text_cut += length - kept;
            kept > 0 || length == 0
        });
        let structured = result.structured_content.take_if(|json| json.as_str().len() > limit);
        let structured_cut = structured.map(|json| json.as_str().len());
        let cuts = [
            (text_cut > 0).then(|| format!("the last {text_cut} bytes of text")),
            (blocks_cut > 0).then(|| format!("{blocks_cut} of the blocks that are not text")),
            structured_cut.map(|bytes| format!("the structured result of {bytes} bytes")),
        ];
        if cuts.iter().any(Option::is_some) {
            let cuts = crate::util::join(cuts.iter().flatten(), "and");
            result.content.push(Content::text(format!("[The call has run, but its result is over the limit of {limit} bytes. Left out: {cuts}. To see more, ask for less at a time.]")));
            result.is_error = structured_cut.map(|_| true).or(result.is_error);
        }
    }
}

#[async_trait]
impl Middleware for ResultLimit {
    async fn call(&self, request: Request, mut cx: Context, next: Next) -> Result<Reply, RpcError> {
        if let Some(outer) = cx.get::<SmallestLimit>() {
            outer.0.fetch_min(self.0, Relaxed);
            return next.run(request, cx).await;
        }
        let limit = SmallestLimit(Arc::new(self.0.into()));
        cx.insert(limit.clone());
        next.map_tool_result(move |result| limit.apply(result)).run(request, cx).await
    }
}
