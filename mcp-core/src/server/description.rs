//! What a server says about itself, in reply to `initialize` and `server/discover`.

use serde_json::json;

use super::{
    handler::TaskUse,
    registry::{Registered, Registry},
};
use crate::{
    protocol::{CacheHint, Capability, List, Method, Revision, model::*},
    util::Object,
};

pub(super) struct Description {
    pub info: Implementation,
    pub instructions: Option<String>,
    pub cache: CacheHint,
    pub extensions: Object,
    pub declared_tags: Vec<String>,
    features: DeclaredFeatures,
}

/// The server's capabilities. They are fixed when it is built, and cover what a live list may gain.
#[derive(Default)]
struct DeclaredFeatures {
    lists: Vec<List>,
    live_lists: Vec<List>,
    completions: bool,
    tasks: bool,
}

impl Description {
    pub fn new(info: Implementation) -> Self {
        Self {
            info,
            instructions: None,
            cache: CacheHint::default(),
            extensions: Object::new(),
            declared_tags: Vec::new(),
            features: DeclaredFeatures::default(),
        }
    }

    /// Declares the capabilities that follow from what is registered.
    pub fn with_features_of(self, registry: &Registry) -> Self {
        let entries = registry.entries();
        let is_live = |list: &List| registry.is_live(*list);
        let has_list = |list: &List| is_live(list) || !entries.is_empty(*list);
        let mut with_arguments = (entries.prompts.iter().map(|prompt| prompt.common()))
            .chain(entries.templates.iter().map(|template| template.common()));
        let features = DeclaredFeatures {
            lists: List::ALL.into_iter().filter(has_list).collect(),
            live_lists: List::ALL.into_iter().filter(is_live).collect(),
            completions: [List::Prompts, List::Resources].iter().any(is_live)
                || with_arguments.any(|common| !common.completers.is_empty()),
            tasks: is_live(&List::Tools)
                || !entries.tool_sources.is_empty()
                || entries.tools.iter().any(|tool| tool.spec.task != TaskUse::Never),
        };
        Self { features, ..self }
    }

    pub fn has(&self, list: List) -> bool {
        self.features.lists.contains(&list)
    }

    pub fn has_tasks(&self) -> bool {
        self.features.tasks
    }

    /// Returns true if the server answers `method` for a caller on `revision`.
    pub fn serves(&self, method: Method, revision: Revision) -> bool {
        let is_declared = match method.capability() {
            Capability::None => true,
            Capability::Items(list) => revision.serves_unadvertised_lists() || self.has(list),
            Capability::Completions => {
                revision.serves_unadvertised_lists() || self.features.completions
            }
            Capability::Subscriptions => self.features.live_lists.contains(&List::Resources),
            Capability::Tasks => self.features.tasks && revision.is_stateless(),
        };
        is_declared && method.exists_in(revision)
    }

    pub fn initialize(&self, revision: Revision) -> InitializeResult {
        let capabilities = self.capabilities(revision);
        let result = InitializeResult::new(revision.as_str(), capabilities, self.info.clone());
        InitializeResult { instructions: self.instructions.clone(), ..result }
    }

    pub fn discover(&self, revision: Revision) -> DiscoverResult {
        let result = DiscoverResult::new(Revision::names(), self.capabilities(revision))
            .with_ttl_ms(self.cache.ttl_ms)
            .with_cache_scope(self.cache.scope);
        DiscoverResult { instructions: self.instructions.clone(), ..result }
    }

    fn capabilities(&self, revision: Revision) -> ServerCapabilities {
        let mut all = ServerCapabilities::default().with(&["logging"], json!({}));
        for list in &self.features.lists {
            let settings = match list {
                _ if !self.features.live_lists.contains(list) => json!({}),
                List::Resources => json!({ "listChanged": true, "subscribe": true }),
                List::Tools | List::Prompts => json!({ "listChanged": true }),
            };
            all = all.with(&[list.capability()], settings);
        }
        if self.features.completions {
            all = all.with(&["completions"], json!({}));
        }
        if self.features.tasks && revision.is_stateless() {
            all = all.with(TASKS_CAPABILITY, json!({}));
        }
        for (name, settings) in &self.extensions {
            all = all.with(&["extensions", name], settings.clone());
        }
        all
    }
}
