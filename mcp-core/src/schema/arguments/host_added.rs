//! Removes the arguments that a host adds to a call on its own.

use super::rules::{Field, Rule, Rules};
use crate::{
    schema::quirks::is_added_by_host,
    util::{
        json::{Members, members, object},
        text::words,
    },
};

/// No model sends more arguments than this, and listing them would take much memory.
const MAX_ARGUMENTS: usize = 1000;

impl Rules {
    /// Returns `arguments` without those that a host added, or `None` if it added none.
    /// `also_declared` has the names that the schema may declare where these rules do not see them.
    pub fn without_added(&self, arguments: &str, also_declared: &[String]) -> Option<String> {
        if members(arguments)?.nth(MAX_ARGUMENTS).is_some() {
            return None;
        }
        let members = Members::parse(arguments)?;
        let is_declared = |key: &str| {
            self.root_fields().any(|field| field.has_name(key))
                || also_declared.iter().any(|name| name == key)
        };
        let all = members.0.iter().map(|(key, value)| (&**key, *value));
        let (added, rest): (Vec<_>, Vec<_>) =
            all.partition(|(key, _)| is_added_by_host(key, &members) && !is_declared(key));
        match added[..] {
            [] => None,
            // A lone `sessionId` is the model's misspelling of `session_id`, and must not be lost.
            [(only, _)] if self.is_respelling(only, &members) => None,
            _ => Some(object(rest.into_iter())),
        }
    }

    /// Returns true if `key` names an absent argument in another style, such as camel case.
    fn is_respelling(&self, key: &str, members: &Members<'_>) -> bool {
        self.root_fields()
            .any(|field| members.get(&field.name).is_none() && words(&field.name) == words(key))
    }

    fn root_fields(&self) -> impl Iterator<Item = &Field> {
        self.nodes[0].options.iter().flat_map(Rule::fields)
    }
}
