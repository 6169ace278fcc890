//! Puts the differences between two schemas into words.

use serde_json::Value;

use crate::util::shorten;

const LONGEST_QUOTE: usize = 2000;

/// One difference, at a place in a value.
#[derive(Clone)]
pub(super) struct Gap {
    /// Such as `.items[].name`. It is empty for the whole value.
    pub path: String,
    pub what: String,
    /// True if the place had only one value, as a tag has, and that is no longer allowed.
    pub is_lost_constant: bool,
}

const UNDECIDED: &str = "has changed, and is too complex to compare";
pub(super) const NEW: &str = "is new";
pub(super) const NEW_AND_REQUIRED: &str = "is new, and required";
pub(super) const REMOVED: &str = "was removed";

impl Gap {
    pub fn new(what: impl Into<String>) -> Self {
        Self { path: String::new(), what: what.into(), is_lost_constant: false }
    }

    pub fn undecided() -> Self {
        Self::new(UNDECIDED)
    }

    pub fn is_certain(&self) -> bool {
        self.what != UNDECIDED
    }

    /// Moves the gap into a property, or with `[]` into the items.
    pub fn below(self, step: &str) -> Self {
        Self { path: format!("{step}{}", self.path), ..self }
    }

    /// Equal for two gaps that tell of the same change.
    pub fn identity(&self) -> (String, String) {
        (self.path.clone(), if self.what == NEW_AND_REQUIRED { NEW } else { &self.what }.to_owned())
    }

    pub fn describe(&self, noun: &str) -> String {
        match self.path.strip_prefix('.').unwrap_or(&self.path) {
            "" => format!("the {noun} {}", self.what),
            path => format!("the {noun} `{path}` {}", self.what),
        }
    }
}

pub(super) fn quote(value: &Value) -> String {
    shorten(&value.to_string(), LONGEST_QUOTE)
}

/// Says how a member has changed. Null stands for an absent one.
pub(super) fn changed(key: &str, old: &Value, new: &Value) -> String {
    match (old, new) {
        (Value::Null, _) => format!("`{key}` is now {}", quote(new)),
        (_, Value::Null) => format!("`{key}` was {}, and is gone", quote(old)),
        _ => format!("`{key}` was {}, and is now {}", quote(old), quote(new)),
    }
}

pub(super) fn keyword_gap(key: &str, old: &Value, new: &Value) -> Gap {
    Gap::new(format!("has changed: {}", changed(key, old, new)))
}

/// Finds what a model reads but no validator does, such as descriptions, and new properties.
pub(super) fn annotation_changes(old: &Value, new: &Value) -> Vec<Gap> {
    if old == new || !old.is_object() || !new.is_object() {
        return Vec::new();
    }
    let annotations = ["description", "title", "default", "deprecated", "examples"].into_iter();
    let mut gaps: Vec<_> = (annotations.filter(|key| old[key] != new[key]))
        .map(|key| keyword_gap(key, &old[key], &new[key]))
        .collect();
    let mut descend = |step: &str, old: &Value, new: &Value| {
        gaps.extend(annotation_changes(old, new).into_iter().map(|gap| gap.below(step)));
    };
    descend("[]", &old["items"], &new["items"]);
    descend(".*", &old["additionalProperties"], &new["additionalProperties"]);
    for keyword in ["allOf", "anyOf", "oneOf", "prefixItems"] {
        if let (Some(old), Some(new)) = (old[keyword].as_array(), new[keyword].as_array())
            && old.len() == new.len()
        {
            old.iter().zip(new).for_each(|(old, new)| descend("", old, new));
        }
    }
    let mut added = Vec::new();
    for (keyword, prefix) in [("properties", "."), ("$defs", ".$defs."), ("definitions", ".$defs.")]
    {
        for (name, new) in new[keyword].as_object().into_iter().flatten() {
            let step = format!("{prefix}{name}");
            match old[keyword].get(name) {
                Some(old) => descend(&step, old, new),
                None if keyword == "properties" && old[keyword].is_object() => {
                    added.push(Gap::new(NEW).below(&step))
                }
                None => {}
            }
        }
    }
    gaps.extend(added);
    gaps
}
