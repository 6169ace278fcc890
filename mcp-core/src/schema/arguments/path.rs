//! The position of a value in the arguments or in a result, for error messages.

use std::fmt;

use crate::util::{
    excerpt,
    json::{items, members},
};

/// A path that lives on the stack, and costs nothing until it is printed.
pub(super) struct Path<'a> {
    step: Step<'a>,
    pub depth: usize,
}

enum Step<'a> {
    Root(&'static str),
    Key(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl<'a> Path<'a> {
    pub const ARGUMENTS: Self = Self { step: Step::Root("arguments"), depth: 0 };
    pub const RESULT: Self = Self { step: Step::Root("structuredContent"), depth: 0 };

    pub fn key(&'a self, key: &'a str) -> Self {
        Self { step: Step::Key(self, key), depth: self.depth + 1 }
    }

    pub fn index(&'a self, index: usize) -> Self {
        Self { step: Step::Index(self, index), depth: self.depth + 1 }
    }

    fn write_steps(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.step {
            Step::Root(_) => Ok(()),
            Step::Key(parent, key) => {
                parent.write_steps(f)?;
                write!(f, "{}{}", if parent.depth == 0 { "" } else { "." }, excerpt(key))
            }
            Step::Index(parent, index) => {
                parent.write_steps(f)?;
                write!(f, "[{index}]")
            }
        }
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Step::Root(name) = self.step {
            return write!(f, "`{name}`");
        }
        f.write_str("`")?;
        self.write_steps(f)?;
        f.write_str("`")
    }
}

/// Returns the path and text of the innermost value in `json` that holds the byte at `offset`.
pub(super) fn locate<'a>(json: &'a str, offset: usize, path: &Path<'_>) -> (String, &'a str) {
    let within = |part: &str| {
        let start = part.as_ptr().addr() - json.as_ptr().addr();
        offset.checked_sub(start).filter(|inner| *inner < part.len())
    };
    for (key, value) in members(json).into_iter().flatten() {
        if let Some(inner) = within(value) {
            return locate(value, inner, &path.key(&key));
        }
    }
    for (index, item) in items(json).into_iter().flatten().enumerate() {
        if let Some(inner) = within(item) {
            return locate(item, inner, &path.index(index));
        }
    }
    (path.to_string(), json)
}
