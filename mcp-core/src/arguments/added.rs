//! The arguments that a host adds to a call by itself.

use super::{
    Arguments, Rules,
    check::rebuild,
    rules::{Field, Rule},
};
use crate::{json::Members, quirks::is_added_by_host, text::words};

impl Rules {
    /// `arguments` without those that a host has added, if there are any. `also_declared` has the
    /// names that the schema may declare where these rules do not see it.
    pub(super) fn without_added(
        &self,
        arguments: &Arguments,
        also_declared: &[String],
    ) -> Option<Arguments> {
        let members = Members::parse(arguments.as_str())?;
        let is_declared = |key: &str| {
            self.root_fields().any(|field| field.is_called(key))
                || also_declared.iter().any(|name| name == key)
        };
        let added: Vec<usize> = (0..members.0.len())
            .filter(|index| {
                let key = &members.0[*index].0;
                is_added_by_host(key, &members) && !is_declared(key)
            })
            .collect();
        match added[..] {
            [] => None,
            // Alone, `sessionId` is the model's way to write `session_id`, and must not be lost.
            [only] if self.is_respelling(&members.0[only].0, &members) => None,
            _ => {
                let removals = added.into_iter().map(|index| (index, None)).collect();
                Some(Arguments(rebuild(&members.0, removals).into()))
            }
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
