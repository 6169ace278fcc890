//! Looks up the keys of an object, and finds those that must not be ignored.

use std::cell::RefCell;

use jsonc_parser::{
    ast::{Object, ObjectProp, Value},
    common::Ranged,
};

use super::source::check_decoded;
use crate::util::excerpt;

/// A key with one of these words restricts a server or authenticates to it.
const GUARDING_WORDS: &str = "allowed allowlist apikey auth authentication authorization bearer \
    blacklist blocked blocklist cert certificate credential credentials denied deny denylist \
    disabled disallowed exclude excluded header headers include oauth password permission \
    permissions sandbox sandboxed secret token whitelist";
/// The same, for keys whose words do not show it. They are written as by [`plain`].
const GUARDING_KEYS: &str = "allowtools apikey hiddentools readonly requestinit targetaudience \
    targetserviceaccount toolconfiguration toolfilter toolsfilter";

/// What is wrong, and where in the file.
pub(super) struct Fault {
    pub offset: usize,
    pub cause: String,
}

impl Fault {
    pub fn at(place: &impl Ranged, cause: impl Into<String>) -> Self {
        Self { offset: place.start(), cause: cause.into() }
    }
}

/// A key as the file spells it, with its value.
#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub key: &'a str,
    pub value: &'a Value<'a>,
}

impl<'a> Member<'a> {
    pub fn of(property: &'a ObjectProp<'a>) -> Self {
        Self { key: property.name.as_str(), value: &property.value }
    }

    /// A fault whose `cause` follows the key's name.
    pub fn fault(self, cause: &str) -> Fault {
        Fault::at(self.value, format!("`{}` {cause}", excerpt(self.key)))
    }

    /// A fault in a part of the value.
    pub fn fault_within(self, cause: impl std::fmt::Display) -> Fault {
        Fault::at(self.value, format!("in `{}`, {cause}", excerpt(self.key)))
    }

    /// A string, or a number or a `bool` as it is written.
    pub fn literal(self) -> Result<&'a str, Fault> {
        let text = match self.value {
            Value::StringLit(text) => &*text.value,
            Value::NumberLit(number) => number.value,
            Value::BooleanLit(flag) => {
                if flag.value {
                    "true"
                } else {
                    "false"
                }
            }
            _ => return Err(self.fault_within("a string is expected")),
        };
        check_decoded(text).map_err(|cause| self.fault_within(cause))?;
        Ok(text)
    }

    /// The items of an array. `what` says what one string in it stands for.
    pub fn items(self, what: &str) -> Result<impl Iterator<Item = Self> + use<'a>, Fault> {
        let expected = || self.fault(&format!("must be an array, with one string for each {what}"));
        let array = self.value.as_array().ok_or_else(expected)?;
        Ok(array.elements.iter().map(move |value| Self { value, ..self }))
    }

    /// The strings of an array, without spaces around them.
    pub fn names(self, what: &str) -> Result<Vec<&'a str>, Fault> {
        self.items(what)?.map(|item| Ok(item.literal()?.trim())).collect()
    }

    /// Whether its value asks for nothing.
    fn is_off(self) -> bool {
        match self.value {
            Value::NullKeyword(_) => true,
            Value::BooleanLit(flag) => !flag.value,
            Value::StringLit(text) => matches!(&*text.value, "" | "false" | "none"),
            Value::Array(array) => array.elements.is_empty(),
            Value::Object(object) => object.properties.is_empty(),
            Value::NumberLit(_) => false,
        }
    }
}

/// An object that remembers which keys have been asked for.
pub(super) struct Keys<'a> {
    object: &'a Object<'a>,
    known: RefCell<Vec<String>>,
}

impl<'a> Keys<'a> {
    pub fn of(value: &'a Value<'a>) -> Option<Self> {
        Some(Self { object: value.as_object()?, known: RefCell::default() })
    }

    pub fn members(&self) -> impl Iterator<Item = Member<'a>> + use<'a> {
        self.object.properties.iter().map(Member::of)
    }

    /// The member with the first of these names that the object has, in any case and with any `_`
    /// or `-`. Of two the last counts, as JSON parsers have it, and `null` counts as absent.
    pub fn get(&self, names: &[&str]) -> Option<Member<'a>> {
        self.all(names).into_iter().next()
    }

    /// As [`get`](Self::get), with a member for each name that the object has.
    pub fn all(&self, names: &[&str]) -> Vec<Member<'a>> {
        let find = |name: &&str| {
            let name = plain(name);
            let is_named =
                |member: &Member<'_>| !is_comment(member.key) && plain(member.key) == name;
            let found = self.members().filter(is_named).last();
            self.known.borrow_mut().push(name);
            found.filter(|member| member.value.as_null_keyword().is_none())
        };
        names.iter().filter_map(find).collect()
    }

    /// The members that nobody has asked for, and that ask for something.
    pub fn unknown(&self) -> impl Iterator<Item = Member<'a>> {
        self.members().filter(|member| {
            !member.is_off()
                && !is_comment(member.key)
                && !self.known.borrow().contains(&plain(member.key))
        })
    }

    /// Fails for an unknown key that restricts or authenticates.
    pub fn refuse_unknown_guards(&self) -> Result<(), Fault> {
        match self.unknown().find(|member| is_guarding(member.key)) {
            Some(member) => Err(member.fault(
                "restricts the server or authenticates to it, and is not supported; the server is not used without it",
            )),
            None => Ok(()),
        }
    }
}

/// JSON has no comments, so people write keys such as `//` and `_comment`, or turn a key off so.
pub(super) fn is_comment(key: &str) -> bool {
    key.starts_with(['/', '_', '#', '$'])
}

/// `text` in lower case, without what separates its words.
pub(super) fn plain(text: &str) -> String {
    text.trim().to_lowercase().replace(['-', '_'], "")
}

fn is_guarding(key: &str) -> bool {
    let mut spaced = String::new();
    for character in key.chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphanumeric() { character } else { ' ' });
    }
    let is_guarding_word =
        |word: &str| GUARDING_WORDS.split(' ').any(|known| known.eq_ignore_ascii_case(word));
    spaced.split(' ').any(is_guarding_word)
        || GUARDING_KEYS.split(' ').any(|known| known == plain(key))
}
