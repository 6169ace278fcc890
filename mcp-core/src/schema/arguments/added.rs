//! The arguments that a host adds to a call by itself.

use super::{
    Rules,
    rules::{Field, Rule},
};
use crate::{
    schema::quirks::is_added_by_host,
    util::{
        json::{Members, members, object},
        text::words,
    },
};

/// A call with more arguments than these is no model's, and they would take much memory to list.
const MOST_ARGUMENTS: usize = 1000;

impl Rules {
    /// `arguments` without those that a host has added, if there are any. `also_declared` has the
    /// names that the schema may declare where these rules do not see it.
    pub(super) fn without_added(
        &self,
        arguments: &str,
        also_declared: &[String],
    ) -> Option<String> {
        if members(arguments)?.nth(MOST_ARGUMENTS).is_some() {
            return None;
        }
        let members = Members::parse(arguments)?;
        let is_declared = |key: &str| {
            self.root_fields().any(|field| field.is_called(key))
                || also_declared.iter().any(|name| name == key)
        };
        let all = members.0.iter().map(|(key, value)| (&**key, *value));
        let (added, rest): (Vec<_>, Vec<_>) =
            all.partition(|(key, _)| is_added_by_host(key, &members) && !is_declared(key));
        match added[..] {
            [] => None,
            // Alone, `sessionId` is the model's way to write `session_id`, and must not be lost.
            [(only, _)] if self.is_respelling(only, &members) => None,
            _ => Some(object(rest.into_iter())),
        }
    }

    /// Whether `key` is the name of an absent argument, in another case.
    fn is_respelling(&self, key: &str, members: &Members<'_>) -> bool {
        self.root_fields()
            .any(|field| members.get(&field.name).is_none() && words(&field.name) == words(key))
    }

    fn root_fields(&self) -> impl Iterator<Item = &Field> {
        self.nodes[0].options.iter().flat_map(Rule::fields)
    }
}
