//! Which methods a server has, and what it says about itself.

use serde_json::json;

use super::{Inner, List, shelf::Shelved};
use crate::{
    Context, Reply, Revision, handler::TaskUse, jsonrpc::RpcError, model::*, text::suggest,
};

/// What a method belongs to.
#[derive(Clone, Copy)]
enum Part {
    Base,
    List(List),
    Subscriptions,
    Completions,
    Tasks,
}

static METHODS: [(&str, Part); 18] = [
    ("tools/call", Part::List(List::Tools)),
    ("tools/list", Part::List(List::Tools)),
    ("resources/read", Part::List(List::Resources)),
    ("resources/list", Part::List(List::Resources)),
    ("resources/templates/list", Part::List(List::Resources)),
    ("resources/subscribe", Part::Subscriptions),
    ("resources/unsubscribe", Part::Subscriptions),
    ("prompts/get", Part::List(List::Prompts)),
    ("prompts/list", Part::List(List::Prompts)),
    ("completion/complete", Part::Completions),
    ("tasks/get", Part::Tasks),
    ("tasks/update", Part::Tasks),
    ("tasks/cancel", Part::Tasks),
    ("initialize", Part::Base),
    ("server/discover", Part::Base),
    ("subscriptions/listen", Part::Base),
    ("ping", Part::Base),
    ("logging/setLevel", Part::Base),
];

/// `method`, if the protocol defines it.
pub(crate) fn built_in(method: &str) -> Option<&'static str> {
    find(method).map(|(name, _)| *name)
}

#[inline(never)]
fn find(method: &str) -> Option<&'static (&'static str, Part)> {
    METHODS.iter().find(|(name, _)| *name == method)
}

/// What a server has, or may come to have. It is settled when the server is built.
#[derive(Default)]
pub(super) struct Offers {
    lists: Vec<List>,
    completions: bool,
    pub tasks: bool,
}

impl Inner {
    pub(super) fn find_offers(&self) -> Offers {
        let shelves = self.shelves();
        let prompts = shelves.prompts.iter().map(|prompt| prompt.shared());
        let mut with_arguments =
            prompts.chain(shelves.templates.iter().map(|template| template.shared()));
        Offers {
            lists: List::ALL
                .into_iter()
                .filter(|list| self.is_live(*list) || !shelves.is_empty(*list))
                .collect(),
            completions: self.is_live(List::Prompts)
                || self.is_live(List::Resources)
                || with_arguments.any(|shared| !shared.completers.is_empty()),
            tasks: self.is_live(List::Tools)
                || shelves.tools.iter().any(|tool| tool.spec.task != TaskUse::Never),
        }
    }

    pub(super) fn is_live(&self, list: List) -> bool {
        self.settings.live.contains(&list)
    }

    fn capabilities(&self, revision: Revision) -> ServerCapabilities {
        let mut all = ServerCapabilities::default().with(&["logging"], json!({}));
        for &list in &self.offers.lists {
            all = all.with(
                &[list.capability()],
                match list {
                    _ if !self.is_live(list) => json!({}),
                    List::Resources => json!({ "listChanged": true, "subscribe": true }),
                    List::Tools | List::Prompts => json!({ "listChanged": true }),
                },
            );
        }
        if self.offers.completions {
            all = all.with(&["completions"], json!({}));
        }
        if self.offers.tasks && revision.is_stateless() {
            all = all.with(TASKS_CAPABILITY, json!({}));
        }
        let extensions = self.settings.custom.extensions.iter();
        extensions
            .fold(all, |all, (name, settings)| all.with(&["extensions", name], settings.clone()))
    }

    pub(super) fn initialize(&self, revision: Revision) -> Reply {
        let result = InitializeResult::new(
            revision.as_str(),
            self.capabilities(revision),
            self.settings.info.clone(),
        );
        InitializeResult { instructions: self.settings.instructions.clone(), ..result }.into()
    }

    pub(super) fn discover(&self, revision: Revision) -> Reply {
        let (result, cache) = (
            DiscoverResult::new(Revision::names(), self.capabilities(revision)),
            self.settings.cache,
        );
        DiscoverResult {
            instructions: self.settings.instructions.clone(),
            ..result.with_ttl_ms(cache.ttl_ms).with_cache_scope(cache.scope)
        }
        .into()
    }

    pub(super) fn serves(&self, method: &str, revision: Revision) -> bool {
        let Some((_, part)) = find(method) else {
            return false;
        };
        !revision.lacks(method)
            && match part {
                Part::Base => true,
                Part::List(list) => {
                    revision.serves_unadvertised_lists() || self.offers.lists.contains(list)
                }
                Part::Completions => {
                    revision.serves_unadvertised_lists() || self.offers.completions
                }
                Part::Subscriptions => self.is_live(List::Resources),
                Part::Tasks => self.offers.tasks && revision.is_stateless(),
            }
    }

    pub(super) fn unknown_method(&self, method: &str, cx: &Context) -> RpcError {
        let mut error = cx.revision().method_not_found(method);
        // It is spelled correctly, so no other name would help.
        if let Some((_, part)) = find(method) {
            if let Part::List(list) = part {
                error.message += &format!(" This server has no {}.", list.capability());
            }
            return error;
        }
        // Scripts often send a tool's name as the method.
        if self.shelves().tools.get(method, cx).is_some() {
            error.message += &format!(
                " To use the tool `{method}`, send `tools/call` with it as `params.name`."
            );
        } else {
            let served = METHODS
                .iter()
                .map(|(name, _)| *name)
                .filter(|name| self.serves(name, cx.revision()));
            error.message += &suggest(
                method,
                &mut served.chain(self.settings.custom.methods.keys().map(String::as_str)),
            );
        }
        error
    }
}
