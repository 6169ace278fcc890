//! The spelling rules for names and scopes.

/// Whether `name` has 1 to `longest` characters, all of those that the specification recommends.
pub(crate) fn is_plain_name(name: &str, longest: usize) -> bool {
    (1..=longest).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}

/// Refuses the names that the specification discourages.
pub(crate) fn check_name(name: &str) -> Result<(), String> {
    let rule = "a name must be 1 to 128 of the characters A-Z, a-z, 0-9, `_`, `-` and `.`";
    is_plain_name(name, 128).then_some(()).ok_or_else(|| rule.to_owned())
}

/// Checks the spelling of a scope, which also keeps it safe inside a header.
///
/// # Errors
///
/// If OAuth does not allow it.
pub fn check_scope(scope: &str) -> Result<(), String> {
    let is_token = !scope.is_empty()
        && scope.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte));
    is_token.then_some(()).ok_or_else(|| format!("the scope {scope:?} is not one word such as \"notes:write\"; give each of several on its own"))
}
