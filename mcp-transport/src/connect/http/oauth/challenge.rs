//! What a server's refusal asks for.

use http::{StatusCode, header::WWW_AUTHENTICATE};
use http_auth::ChallengeParser;
use reqwest::Response;

use super::record::Scopes;

#[derive(Clone, PartialEq)]
pub(super) struct Challenge {
    /// Whether the token is good, but has too few scopes.
    pub is_step_up: bool,
    pub scopes: Scopes,
    pub metadata_url: Option<String>,
}

impl Challenge {
    /// `None` unless another token could help.
    pub fn of(response: &Response) -> Option<Self> {
        let is_step_up = match response.status() {
            StatusCode::UNAUTHORIZED => false,
            StatusCode::FORBIDDEN => true,
            _ => return None,
        };
        let headers = response.headers().get_all(WWW_AUTHENTICATE).iter();
        let bearer = headers
            .filter_map(|header| header.to_str().ok())
            .flat_map(|header| ChallengeParser::new(header).map_while(Result::ok))
            .find(|challenge| challenge.scheme.eq_ignore_ascii_case("Bearer"));
        let parameter = |wanted: &str| {
            let mut parameters = bearer.as_ref()?.params.iter();
            Some(parameters.find(|(name, _)| name.eq_ignore_ascii_case(wanted))?.1.to_unescaped())
        };
        if is_step_up && parameter("error")? != "insufficient_scope" {
            return None;
        }
        let scopes = parameter("scope").unwrap_or_default();
        let scopes = scopes.split_whitespace().map(String::from).collect();
        Some(Self { is_step_up, scopes, metadata_url: parameter("resource_metadata") })
    }
}
