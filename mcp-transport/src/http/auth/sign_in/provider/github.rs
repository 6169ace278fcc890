//! Finds out who a user is at GitHub, which has an API in the place of OpenID Connect.

use http::{StatusCode, header::RETRY_AFTER};
use mcp_core::serde_json::Value;

use super::{Endpoints, connection::Remote, identity::subject, refused};
use crate::http::auth::sign_in::{User, failure::Result};

const PROFILE: [&str; 5] = ["id", "login", "name", "avatar_url", "html_url"];

pub(super) fn endpoints(base: &str) -> Endpoints {
    // GitHub Enterprise Server has its API on the same host.
    let api = match base.strip_prefix("https://") {
        Some(host) if host == "github.com" || host.ends_with(".ghe.com") => {
            format!("https://api.{host}")
        }
        _ => format!("{base}/api/v3"),
    };
    Endpoints::new(
        format!("{base}/login/oauth/authorize"),
        format!("{base}/login/oauth/access_token"),
    )
    .user_info(format!("{api}/user"))
    .secret_in_body()
}

pub(super) async fn user(
    api: &Remote,
    token: &str,
    issuer: &str,
    organizations: &[String],
) -> Result<User> {
    let Value::Object(mut profile) = get(api, "", token).await? else {
        return Err(refused("GitHub does not show the user"));
    };
    profile.retain(|name, _| PROFILE.contains(&name.as_str()));
    // A login can be given up and taken by somebody else. The number cannot.
    let id = subject(&profile, "id").ok_or_else(|| api.failed("the user has no `id`"))?;

    // The profile's own `email` is whatever the user has chosen to show.
    let addresses = get(api, "/emails?per_page=100", token).await?;
    let addresses = addresses.as_array().into_iter().flatten();
    let mut verified = Vec::from_iter(addresses.filter(|address| address["verified"] == true));
    verified.sort_by_key(|address| address["primary"] != true);
    let emails = verified.iter().filter_map(|address| address["email"].as_str()).map(String::from);

    let mut user = User::new(issuer, &id, profile, emails.collect());
    for name in organizations {
        // Somebody who has only been invited is `pending`.
        if get(api, &format!("/memberships/orgs/{name}"), token).await?["state"] == "active" {
            user.organizations.push(name.clone());
        }
    }
    Ok(user)
}

/// Returns null for what does not exist, or is hidden from this application.
async fn get(api: &Remote, suffix: &str, token: &str) -> Result<Value> {
    let answer = api.get(suffix, token).await?;
    // GitHub reports its rate limits with 403 too, and those must sign nobody out.
    let is_limited = answer.headers.contains_key(RETRY_AFTER)
        || answer.headers.get("x-ratelimit-remaining").is_some_and(|left| left == "0")
        || answer.body["message"].as_str().is_some_and(|text| text.contains("rate limit"));
    match answer.status {
        StatusCode::OK if !answer.body.is_null() => Ok(answer.body),
        StatusCode::UNAUTHORIZED => Err(refused("GitHub does not take the token")),
        StatusCode::FORBIDDEN if !is_limited => Ok(Value::Null),
        StatusCode::NOT_FOUND => Ok(Value::Null),
        status => Err(api.failed(&format!("HTTP {status}"))),
    }
}
