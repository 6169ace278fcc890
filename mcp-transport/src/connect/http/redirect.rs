//! Follows redirects in place of `reqwest`, which would send a DPoP proof on to the next URL.

use http::{StatusCode, header::LOCATION};
use mcp_core::client::ClientError;
use reqwest::{Request, RequestBuilder, Response, Url};

/// Sends `request`, and follows up to `max` redirects within its origin. Its client must follow
/// none. `sign` gets the request anew for each URL, and `broken` explains a failure.
pub(super) async fn follow(
    request: RequestBuilder,
    max: usize,
    sign: impl Fn(&mut Request) -> Result<(), ClientError>,
    broken: impl Fn(reqwest::Error) -> ClientError,
) -> Result<Response, ClientError> {
    let (client, request) = request.build_split();
    let mut request = request.map_err(&broken)?;
    let mut redirects = 0;
    loop {
        let unsigned = request.try_clone();
        sign(&mut request)?;
        let response = client.execute(request).await.map_err(&broken)?;
        // The other statuses would turn a POST into a GET.
        let keeps_method = matches!(
            response.status(),
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
        );
        match (unsigned, location_within_origin(&response)) {
            (Some(unsigned), Some(url)) if keeps_method && redirects < max => {
                request = unsigned;
                *request.url_mut() = url;
                redirects += 1;
            }
            _ => return Ok(response),
        }
    }
}

/// Returns the `Location` of `response`, unless that has another origin.
pub(super) fn location_within_origin(response: &Response) -> Option<Url> {
    let location = str::from_utf8(response.headers().get(LOCATION)?.as_bytes()).ok()?;
    response.url().join(location).ok().filter(|url| url.origin() == response.url().origin())
}
