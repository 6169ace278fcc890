//! Where in the arguments a value stands.

use std::fmt;

use crate::{
    json::{Members, items},
    text::excerpt,
};

/// A path that lives on the stack, and costs nothing until it is printed.
pub(super) struct Path<'a> {
    last: Option<(&'a Path<'a>, Step<'a>)>,
    pub depth: usize,
}

enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl<'a> Path<'a> {
    pub const ROOT: Self = Self { last: None, depth: 0 };

    pub fn key(&'a self, key: &'a str) -> Self {
        Self { last: Some((self, Step::Key(key))), depth: self.depth + 1 }
    }

    pub fn index(&'a self, index: usize) -> Self {
        Self { last: Some((self, Step::Index(index))), depth: self.depth + 1 }
    }

    fn write_steps(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((parent, step)) = &self.last else { return Ok(()) };
        parent.write_steps(f)?;
        match step {
            Step::Key(key) if parent.depth == 0 => f.write_str(&excerpt(key)),
            Step::Key(key) => write!(f, ".{}", excerpt(key)),
            Step::Index(index) => write!(f, "[{index}]"),
        }
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.depth == 0 {
            return f.write_str("`arguments`");
        }
        f.write_str("`")?;
        self.write_steps(f)?;
        f.write_str("`")
    }
}

/// The path and text of the innermost value in `json` that holds the byte at `offset`.
pub(super) fn locate<'a>(json: &'a str, offset: usize, path: &Path<'_>) -> (String, &'a str) {
    let within = |part: &str| {
        let start = part.as_ptr().addr() - json.as_ptr().addr();
        offset.checked_sub(start).filter(|inner| *inner < part.len())
    };
    for (key, value) in Members::parse(json).unwrap_or_default().0 {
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
