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
    /// Whether the server offers the scheme `DPoP`, and not `Bearer`.
    pub requires_dpop: bool,
}

impl Challenge {
    /// Returns the challenge of `response`, or `None` if another token could not help.
    pub fn of(response: &Response, sent_proof: bool) -> Option<Self> {
        let is_step_up = match response.status() {
            StatusCode::UNAUTHORIZED => false,
            StatusCode::FORBIDDEN => true,
            _ => return None,
        };
        let header = Header::of(response);
        let requires_dpop =
            header.schemes.contains(&Scheme::Dpop) && !header.schemes.contains(&Scheme::Bearer);
        let parameter = |name| header.value(name, sent_proof || requires_dpop);
        if is_step_up && parameter("error")? != "insufficient_scope" {
            return None;
        }
        let scopes = parameter("scope").unwrap_or_default();
        let scopes = scopes.split_whitespace().map(String::from).collect();
        // The metadata is the same for every scheme (RFC 9728, section 5.1).
        let metadata_url = parameter("resource_metadata")
            .or_else(|| header.value_in(Scheme::Dpop, "resource_metadata"))
            .or_else(|| header.value_in(Scheme::Other, "resource_metadata"))
            .and_then(|it| it.split_whitespace().next().map(String::from));
        Some(Self { is_step_up, scopes, metadata_url, requires_dpop })
    }
}

/// Returns the server's words if it refuses a DPoP proof, and not the token (RFC 9449, section 7.1).
pub(super) fn proof_error(response: &Response) -> Option<String> {
    if !matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::BAD_REQUEST) {
        return None;
    }
    let header = Header::of(response);
    let error = header.value("error", true);
    let error = error.filter(|error| matches!(*error, "use_dpop_nonce" | "invalid_dpop_proof"))?;
    let words = [error].into_iter().chain(header.value("error_description", true));
    Some(Vec::from_iter(words).join(": "))
}

#[derive(Clone, Copy, PartialEq)]
enum Scheme {
    Bearer,
    Dpop,
    Other,
}

/// All challenges of a response.
#[derive(Default)]
struct Header {
    schemes: Vec<Scheme>,
    parameters: Vec<Parameter>,
}

struct Parameter {
    scheme: Scheme,
    name: String,
    value: String,
    is_quoted: bool,
}

impl Header {
    fn of(response: &Response) -> Self {
        let mut all = Self::default();
        for line in response.headers().get_all(WWW_AUTHENTICATE) {
            let Self { schemes, parameters } = parse(&String::from_utf8_lossy(line.as_bytes()));
            all.schemes.extend(schemes);
            all.parameters.extend(parameters);
        }
        all
    }

    /// Returns a parameter of `Bearer`, or with `prefers_dpop` that of `DPoP` if it has one.
    fn value(&self, name: &str, prefers_dpop: bool) -> Option<&str> {
        let of_dpop = self.value_in(Scheme::Dpop, name).filter(|_| prefers_dpop);
        of_dpop.or_else(|| self.value_in(Scheme::Bearer, name))
    }

    fn value_in(&self, scheme: Scheme, name: &str) -> Option<&str> {
        let is_it = |it: &&Parameter| it.scheme == scheme && it.name.eq_ignore_ascii_case(name);
        self.parameters.iter().find(is_it).map(|it| &*it.value)
    }
}

/// Parses the challenges in one header (RFC 9110, section 11.6.1).
///
/// Many servers put the header together by hand, with no commas, no quotes around a URL, or text
/// that is not ASCII. A parser that keeps to the grammar loses all that follows such a flaw.
fn parse(header: &str) -> Header {
    let is_separator =
        |character: char| character.is_whitespace() || matches!(character, ',' | ';');
    let mut all = Vec::<Parameter>::new();
    let mut rest = header;
    let mut schemes = Vec::new();
    loop {
        let start = rest.trim_start_matches(is_separator);
        if start.is_empty() {
            return Header { schemes, parameters: all };
        }
        let follows_comma = rest[..rest.len() - start.len()].contains(',');
        let end = start.find(|character| is_separator(character) || character == '=');
        let (word, after) = start.split_at(end.unwrap_or(start.len()));
        if let Some(after) = after.trim_start().strip_prefix('=') {
            let (value, is_quoted, after) = value(after.trim_start());
            let scheme = schemes.last().copied().unwrap_or(Scheme::Bearer);
            all.push(Parameter { scheme, name: word.to_owned(), value, is_quoted });
            rest = after;
            continue;
        }
        let is_named = |scheme| word.trim_end_matches(':').eq_ignore_ascii_case(scheme);
        let is_first = rest.len() == header.len();
        let has_parameters =
            after.trim_start().split(is_separator).next().is_some_and(|it| it.contains('='));
        match all.last_mut() {
            _ if is_named("Bearer") => schemes.push(Scheme::Bearer),
            _ if is_named("DPoP") && (is_first || follows_comma) => schemes.push(Scheme::Dpop),
            _ if is_first || (follows_comma && has_parameters) => schemes.push(Scheme::Other),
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
