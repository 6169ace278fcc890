//! The settings that every kind of item has, and that a router passes on to its items.

use std::{fmt, sync::Arc, time::Duration};

use super::Completer;
use crate::{
    protocol::Error,
    schema::SchemaText,
    service::{Context, Needs, States, filter::ToolKind, middleware::Layers},
};

type Condition = Arc<dyn Fn(&Context) -> bool + Send + Sync>;
pub(crate) type ErrorHook = Arc<dyn Fn(Error, &Context) -> Error + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct CommonSpec {
    pub needs: Needs,
    /// The exact schema of the Rust type that takes the arguments, if there is one.
    pub derived: Option<SchemaText>,
    pub conditions: Vec<Condition>,
    pub scopes: Vec<String>,
    pub tags: Vec<String>,
    pub kind: ToolKind,
    pub has_read_only_methods: bool,
    pub layers: Layers,
    pub timeout: Option<Duration>,
    /// The time-out of the item's router or `#[server]` block. It applies as the server's does.
    pub router_timeout: Option<Duration>,
    pub strict: bool,
    /// Each completer, with the name of its argument.
    pub completers: Vec<(String, Completer)>,
    pub state: States,
    /// The hooks of the item's routers, innermost first.
    pub on_error: Vec<ErrorHook>,
    pub group: Option<Arc<str>>,
}

impl CommonSpec {
    /// Applies the settings of a router that holds the item.
    pub fn inherit(&mut self, router: &Self) {
        self.conditions.extend_from_slice(&router.conditions);
        for scope in &router.scopes {
            self.add_scope(scope.clone());
        }
        self.tags.extend_from_slice(&router.tags);
        self.layers.extend(&router.layers);
        self.router_timeout = self.router_timeout.or(router.router_timeout);
        self.strict |= router.strict;
        self.has_read_only_methods |= router.has_read_only_methods;
        self.state = self.state.before(&router.state);
        self.on_error.extend_from_slice(&router.on_error);
        self.group = router.group.clone().or(self.group.take());
    }

    pub fn add_scope(&mut self, scope: String) {
        if !self.scopes.contains(&scope) {
            self.scopes.push(scope);
        }
    }

    /// Returns true if the item is visible to the caller, and the caller has its scopes.
    pub fn is_permitted(&self, cx: &Context) -> bool {
        self.is_visible(cx) && self.has_scopes(cx)
    }

    pub fn has_scopes(&self, cx: &Context) -> bool {
        self.scopes.iter().all(|scope| cx.has_scope(scope))
    }

    /// Returns true if the server's filter allows the item, and its `visible_if` conditions hold.
    pub fn is_visible(&self, cx: &Context) -> bool {
        let tags = self.tags.iter().map(String::as_str);
        cx.server.as_ref().is_none_or(|server| server.filter().allows(tags, self.kind))
            && self.meets_conditions(cx)
    }

    pub fn meets_conditions(&self, cx: &Context) -> bool {
        self.conditions.iter().all(|condition| condition(cx))
    }

    /// Returns `cx` with the state of the item's routers.
    pub fn with_state(&self, mut cx: Context) -> Context {
        if !self.state.is_empty() {
            cx.insert(self.state.clone());
        }
        cx
    }
}

impl fmt::Debug for CommonSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CommonSpec").field("needs", &self.needs).finish_non_exhaustive()
    }
}
