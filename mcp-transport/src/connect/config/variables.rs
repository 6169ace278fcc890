//! `${…}` in a file's strings.

use std::{
    env,
    path::{MAIN_SEPARATOR_STR, Path},
};

use mcp_core::wire::excerpt;

/// Fills in the variables of `text`. Their values are not searched for more.
pub(super) fn expand(text: &str, workspace: &Path) -> Result<String, String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((expression, after)) = after.split_once('}')
    {
        expanded += before;
        expanded += &value(expression, workspace)?;
        rest = after;
    }
    Ok(expanded + rest)
}

fn value(expression: &str, workspace: &Path) -> Result<String, String> {
    let (name, default) = expression
        .split_once(":-")
        .map_or((expression, None), |(name, default)| (name, Some(default)));
    let name = name.strip_prefix("env:").unwrap_or(name);
    let value = match name {
        "workspaceFolder" => Some(workspace.display().to_string()),
        "workspaceFolderBasename" => workspace.file_name().map(|name| name.display().to_string()),
        "userHome" => env::home_dir().map(|home| home.display().to_string()),
        "pathSeparator" | "/" => Some(MAIN_SEPARATOR_STR.to_owned()),
        _ if name.contains(':') => {
            return Err(format!(
                "only an editor can fill in `${{{}}}`: write `${{NAME}}`, and set that variable",
                excerpt(name)
            ));
        }
        _ => env::var(name).ok(),
    };
    let value =
        value.filter(|value| !value.is_empty() || default.is_none()).or(default.map(String::from));
    value.ok_or_else(|| format!("the variable `{}` is not set", excerpt(name)))
}
