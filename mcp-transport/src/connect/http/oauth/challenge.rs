//! Parses the `WWW-Authenticate` challenge of a 401 or 403 response.

use http::{StatusCode, header::WWW_AUTHENTICATE};
use reqwest::Response;

use super::record::Scopes;

#[derive(Clone, PartialEq)]
pub(super) struct Challenge {
    /// Whether the token is valid, but has too few scopes.
    pub is_step_up: bool,
    pub scopes: Scopes,
    pub metadata_url: Option<String>,
}

impl Challenge {
    /// Returns the challenge of `response`, or `None` if another token could not help.
    pub fn of(response: &Response) -> Option<Self> {
        let is_step_up = match response.status() {
            StatusCode::UNAUTHORIZED => false,
            StatusCode::FORBIDDEN => true,
            _ => return None,
        };
        let headers = response.headers().get_all(WWW_AUTHENTICATE).iter();
        let parameters: Vec<_> = headers
            .flat_map(|header| parameters(&String::from_utf8_lossy(header.as_bytes())))
            .collect();
        let all = |name| parameters.iter().filter(move |it| it.name.eq_ignore_ascii_case(name));
        let parameter = |name| all(name).find(|it| it.in_bearer);
        if is_step_up && parameter("error")?.value != "insufficient_scope" {
            return None;
        }
        let scopes = parameter("scope").map_or("", |it| &it.value);
        let scopes = scopes.split_whitespace().map(String::from).collect();
        // The metadata is the same for every scheme (RFC 9728, section 5.1).
        let metadata_url = parameter("resource_metadata")
            .or_else(|| all("resource_metadata").next())
            .and_then(|it| it.value.split_whitespace().next().map(String::from));
        Some(Self { is_step_up, scopes, metadata_url })
    }
}

struct Parameter {
    in_bearer: bool,
    name: String,
    value: String,
    is_quoted: bool,
}

/// Returns the parameters of all challenges in the header (RFC 9110, section 11.6.1).
///
/// Many servers put the header together by hand, with no commas, no quotes around a URL, or text
/// that is not ASCII. A parser that keeps to the grammar loses all that follows such a flaw.
fn parameters(header: &str) -> Vec<Parameter> {
    let is_separator =
        |character: char| character.is_whitespace() || matches!(character, ',' | ';');
    let mut all = Vec::<Parameter>::new();
    let mut rest = header;
    let mut in_bearer = true;
    loop {
        let start = rest.trim_start_matches(is_separator);
        if start.is_empty() {
            return all;
        }
        let follows_comma = rest[..rest.len() - start.len()].contains(',');
        let end = start.find(|character| is_separator(character) || character == '=');
        let (word, after) = start.split_at(end.unwrap_or(start.len()));
        if let Some(after) = after.trim_start().strip_prefix('=') {
            let (value, is_quoted, after) = value(after.trim_start());
            all.push(Parameter { in_bearer, name: word.to_owned(), value, is_quoted });
            rest = after;
            continue;
        }
        let is_bearer = word.trim_end_matches(':').eq_ignore_ascii_case("Bearer");
        let has_parameters =
            after.trim_start().split(is_separator).next().is_some_and(|it| it.contains('='));
        match all.last_mut() {
            _ if is_bearer => in_bearer = true,
            // The name of another scheme.
            _ if rest.len() == header.len() || (follows_comma && has_parameters) => {
                in_bearer = false;
            }
            // A further word of a value such as `scope=read write`.
            Some(last) if !last.is_quoted && !follows_comma => last.value += &format!(" {word}"),
            _ => {}
        }
        rest = after;
    }
}

/// Returns the value at the start of `text`, whether it is quoted, and the text after it.
fn value(text: &str) -> (String, bool, &str) {
    let mut characters = text.chars();
    let Some(quote @ ('"' | '\'')) = characters.next() else {
        let end = text.find(|character: char| character.is_whitespace() || character == ',');
        let (value, rest) = text.split_at(end.unwrap_or(text.len()));
        return (value.trim_end_matches(';').to_owned(), false, rest);
    };
    let mut value = String::new();
    while let Some(character) = characters.next().filter(|character| *character != quote) {
        value.extend(if character == '\\' { characters.next() } else { Some(character) });
    }
    (value, true, characters.as_str())
}
