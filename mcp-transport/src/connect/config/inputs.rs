//! VS Code's `${input:…}`: values that a file asks its user for.

use std::{collections::BTreeMap, env};

use super::keys::Keys;
use crate::util::excerpt;

/// A value that a file asks its user for, with `${input:ID}`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Input {
    /// The `ID` by which the file refers to the input.
    pub id: String,
    /// The description in the file's `inputs`, to show to the user.
    pub description: Option<String>,
    /// Whether the value should be hidden while it is typed.
    pub is_password: bool,
}

impl Input {
    /// Returns the environment variable for the input: `MCP_INPUT_API_KEY` for the id `api-key`.
    pub fn variable(&self) -> String {
        let id = self.id.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        format!("MCP_INPUT_{}", id.to_ascii_uppercase())
    }
}

pub(super) type Ask<'a> = &'a mut dyn FnMut(&Input) -> Option<String>;

/// The inputs of one file, and where their values come from.
pub(super) struct Inputs<'a> {
    /// The inputs that the file declares, each with its default.
    declared: Vec<(Input, Option<String>)>,
    supplied: &'a BTreeMap<String, String>,
    ask: Ask<'a>,
}

impl<'a> Inputs<'a> {
    /// Collects the declarations in the `inputs` of each of `objects`.
    pub fn new(
        objects: [Option<&Keys<'_>>; 2],
        supplied: &'a BTreeMap<String, String>,
        ask: Ask<'a>,
    ) -> Self {
        let declaration = |keys: Keys<'_>| {
            let text = |name| Some(keys.get(&[name])?.literal().ok()?.to_owned());
            let is_password = text("password").is_some_and(|flag| flag == "true");
            let input = Input { id: text("id")?, description: text("description"), is_password };
            Some((input, text("default")))
        };
        let lists =
            objects.into_iter().filter_map(|object| object?.get(&["inputs"])?.value.as_array());
        let items = lists.flat_map(|list| &list.elements);
        let declared = items.filter_map(Keys::of).filter_map(declaration).collect();
        Self { declared, supplied, ask }
    }

    pub fn value(&mut self, id: &str) -> Result<String, String> {
        let undeclared =
            || (Input { id: id.to_owned(), description: None, is_password: false }, None);
        let declared = self.declared.iter().find(|(input, _)| input.id == id);
        let (input, default) = declared.cloned().unwrap_or_else(undeclared);
        let given = self.supplied.get(id).cloned().or_else(|| (self.ask)(&input));
        given.or_else(|| env::var(input.variable()).ok()).or(default).ok_or_else(|| {
            let (id, variable) = (excerpt(id), excerpt(&input.variable()));
            format!("the input `{id}` has no value: set the variable `{variable}`")
        })
    }
}
