//! The spelling rules for names and scopes.

/// Returns true if `name` has 1 to `longest` characters, all recommended by the specification.
pub(crate) fn is_plain_name(name: &str, longest: usize) -> bool {
    (1..=longest).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}

/// Refuses the names that the specification discourages.
pub(crate) fn check_name(name: &str) -> Result<(), String> {
    let rule = "a name must be 1 to 128 of the characters A-Z, a-z, 0-9, `_`, `-` and `.`";
    is_plain_name(name, 128).then_some(()).ok_or_else(|| rule.to_owned())
}

/// Checks that `scope` is a valid OAuth scope, which also makes it safe inside a header.
///
/// # Errors
///
/// If `scope` is empty, or has a space, `"`, `\` or a character that is not printable ASCII.
pub fn check_scope(scope: &str) -> Result<(), String> {
    let is_token = !scope.is_empty()
        && scope.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte));
    let rule = r#"is not one word such as "notes:write"; give each of several on its own"#;
    is_token.then_some(()).ok_or_else(|| format!("the scope {scope:?} {rule}"))
}
