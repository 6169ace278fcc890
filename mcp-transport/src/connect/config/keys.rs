//! Looks up the keys of a JSON object, and finds unsupported ones that are unsafe to ignore.

use std::cell::RefCell;

use jsonc_parser::{
    ast::{Object, ObjectProp, Value},
    common::Ranged,
};

use super::source::check_decoded;
use crate::util::excerpt;

/// A key with one of these words restricts a server or authenticates to it.
const SECURITY_WORDS: &str = "allowed allowlist apikey auth authentication authorization bearer \
    blacklist blocked blocklist cert certificate credential credentials denied deny denylist \
    disabled disallowed exclude excluded header headers include oauth password permission \
    permissions sandbox sandboxed secret token whitelist";
/// Keys that do so without having such a word, in the form that [`normalize`] returns.
const SECURITY_KEYS: &str = "allowtools apikey hiddentools readonly requestinit targetaudience \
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

    /// Returns a fault that reads as the key's name, followed by `cause`.
    pub fn fault(self, cause: &str) -> Fault {
        Fault::at(self.value, format!("`{}` {cause}", excerpt(self.key)))
    }

    /// Returns a fault about a part of the value.
    pub fn fault_within(self, cause: impl std::fmt::Display) -> Fault {
        Fault::at(self.value, format!("in `{}`, {cause}", excerpt(self.key)))
    }

    /// Returns the value as text: a string, or a number or a `bool` as it is written.
    pub fn literal(self) -> Result<&'a str, Fault> {
        let text = match self.value {
            Value::StringLit(text) => &*text.value,
            Value::NumberLit(number) => number.value,
            Value::BooleanLit(flag) if flag.value => "true",
            Value::BooleanLit(_) => "false",
            _ => return Err(self.fault_within("a string is expected")),
        };
        check_decoded(text).map_err(|cause| self.fault_within(cause))?;
        Ok(text)
    }

    /// Returns the items of an array. `what` names one item, for the error message.
    pub fn items(self, what: &str) -> Result<impl Iterator<Item = Self> + use<'a>, Fault> {
        let expected = || self.fault(&format!("must be an array, with one string for each {what}"));
        let array = self.value.as_array().ok_or_else(expected)?;
        Ok(array.elements.iter().map(move |value| Self { value, ..self }))
    }

    /// Returns the items of an array, or any other value as the only item.
    pub fn one_or_many(self) -> Vec<Self> {
        self.items("item").map_or(vec![self], Iterator::collect)
    }

    /// Returns the strings of an array, trimmed.
    pub fn names(self, what: &str) -> Result<Vec<&'a str>, Fault> {
        self.items(what)?.map(|item| Ok(item.literal()?.trim())).collect()
    }

    /// Returns true if the value is empty or turns its setting off.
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

/// A JSON object that remembers which keys have been looked up.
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

    /// Returns the member for the first of `names` that the object has, ignoring case, `_` and `-`.
    /// Of duplicate keys the last wins, as in JSON parsers, and `null` counts as absent.
    pub fn get(&self, names: &[&str]) -> Option<Member<'a>> {
        self.all(names).into_iter().next()
    }

    /// As [`get`](Self::get), with a member for each name that the object has.
    pub fn all(&self, names: &[&str]) -> Vec<Member<'a>> {
        let find = |name: &&str| {
            let name = normalize(name);
            let is_named =
                |member: &Member<'_>| !is_comment(member.key) && normalize(member.key) == name;
            let found = self.members().filter(is_named).last();
            self.known.borrow_mut().push(name);
            found.filter(|member| member.value.as_null_keyword().is_none())
        };
        names.iter().filter_map(find).collect()
    }

    /// Returns the members that were never looked up, except comments and those that are off.
    pub fn unknown(&self) -> impl Iterator<Item = Member<'a>> {
        self.members().filter(|member| {
            !member.is_off()
                && !is_comment(member.key)
                && !self.known.borrow().contains(&normalize(member.key))
        })
    }

    /// Fails for an unknown key that restricts or authenticates.
    pub fn refuse_unknown_security_keys(&self) -> Result<(), Fault> {
        let cause = "restricts the server or authenticates to it, and is not supported; \
            the server is not used without it";
        let unknown = self.unknown().find(|member| is_security_key(member.key));
        unknown.map_or(Ok(()), |member| Err(member.fault(cause)))
    }
}

/// Returns true for a key such as `//` or `_comment`. JSON has no comments, so people write these
/// instead, or disable a key with such a prefix.
pub(super) fn is_comment(key: &str) -> bool {
    key.starts_with(['/', '_', '#', '$'])
}

/// Returns `text` trimmed, in lower case, and without `-` and `_`.
pub(super) fn normalize(text: &str) -> String {
    text.trim().to_lowercase().replace(['-', '_'], "")
}

fn is_security_key(key: &str) -> bool {
    let mut spaced = String::new();
    for character in key.chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphanumeric() { character } else { ' ' });
    }
    let is_security_word =
        |word: &str| SECURITY_WORDS.split(' ').any(|known| known.eq_ignore_ascii_case(word));
    spaced.split(' ').any(is_security_word)
        || SECURITY_KEYS.split(' ').any(|known| known == normalize(key))
}
