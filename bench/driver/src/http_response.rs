//! Finds the JSON-RPC message in an HTTP/1.1 response, whether plain or an event stream.

use std::borrow::Cow;

use httparse::Status;

use crate::Result;

pub struct Response<'a> {
    pub session: Option<&'a str>,
    pub message: Cow<'a, [u8]>,
    /// Bytes on the wire, with the head.
    pub length: usize,
}

/// Gives `None` until the whole response has arrived. A status outside 2xx is an error.
pub fn parse(bytes: &[u8]) -> Result<Option<Response<'_>>> {
    let mut headers = [httparse::EMPTY_HEADER; 24];
    let mut head = httparse::Response::new(&mut headers);
    let Status::Complete(head_length) = head.parse(bytes)? else {
        return Ok(None);
    };
    let header = |name: &str| {
        let mut headers = head.headers.iter();
        let found = headers.find(|it| it.name.eq_ignore_ascii_case(name))?;
        str::from_utf8(found.value).ok()
    };

    let rest = &bytes[head_length..];
    let body = if header("transfer-encoding").is_some() {
        join_chunks(rest)?.map(|(body, length)| (Cow::Owned(body), length))
    } else {
        let length = header("content-length").map_or(Ok(0), str::parse)?;
        rest.get(..length).map(|body| (Cow::Borrowed(body), length))
    };
    let Some((mut message, body_length)) = body else {
        return Ok(None);
    };

    let status = head.code.unwrap_or_default();
    if !(200..300).contains(&status) {
        return Err(format!("HTTP {status}: {:.200}", String::from_utf8_lossy(&message)).into());
    }
    if header("content-type").is_some_and(|it| it.starts_with("text/event-stream")) {
        message = Cow::Owned(only_event(&message)?.to_vec());
    }
    Ok(Some(Response {
        session: header("mcp-session-id"),
        message,
        length: head_length + body_length,
    }))
}

/// The body, and the number of bytes that it took on the wire.
fn join_chunks(bytes: &[u8]) -> Result<Option<(Vec<u8>, usize)>> {
    let mut body = Vec::new();
    let mut rest = bytes;
    loop {
        let status = httparse::parse_chunk_size(rest).map_err(|_| "bad chunk size")?;
        let Status::Complete((start, size)) = status else {
            return Ok(None);
        };
        let Some((chunk, [b'\r', b'\n', after @ ..])) =
            rest[start..].split_at_checked(usize::try_from(size)?)
        else {
            return Ok(None);
        };
        body.extend_from_slice(chunk);
        rest = after;
        if chunk.is_empty() {
            return Ok(Some((body, bytes.len() - rest.len())));
        }
    }
}

/// Events without data only keep a stream alive, so they do not count.
fn only_event(stream: &[u8]) -> Result<&[u8]> {
    let mut events = stream
        .split(|&byte| byte == b'\n')
        .filter_map(|line| Some(line.strip_prefix(b"data:")?.trim_ascii()))
        .filter(|data| !data.is_empty());
    match (events.next(), events.next()) {
        (Some(event), None) => Ok(event),
        _ => Err("the event stream does not hold exactly one message".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &[u8] = b"HTTP/1.1 200 OK\r\nMcp-Session-Id: s\r\nContent-Length: 2\r\n\r\n{}";
    const STREAM: &[u8] = b"HTTP/1.1 200 OK\r\nmcp-session-id: s\r\n\
        content-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n\
        7\r\ndata:\n\n\r\n7\r\ndata: {\r\n3\r\n}\n\n\r\n0\r\n\r\n";

    #[test]
    fn a_response_is_parsed_only_once_it_is_whole() {
        for bytes in [PLAIN, STREAM] {
            assert!((0..bytes.len()).all(|end| parse(&bytes[..end]).unwrap().is_none()));
            let response = parse(bytes).unwrap().unwrap();
            assert_eq!(*response.message, *b"{}");
            assert_eq!(response.session, Some("s"));
            assert_eq!(response.length, bytes.len());
        }
    }

    #[test]
    fn an_error_status_is_refused() {
        assert!(parse(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 2\r\n\r\n{}").is_err());
    }

    #[test]
    fn a_stream_with_two_replies_is_refused() {
        assert!(only_event(b"data: {}\n\ndata: {}\n\n").is_err());
    }
}
