use mcp_core::prelude::*;

struct Store<K>(K);

#[server]
impl<K: Send + Sync + 'static> Store<K> {
    #[tool]
    async fn forget(&self, _key: K) {}
}

fn main() {}
