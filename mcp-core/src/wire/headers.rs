//! The parts of a stateless request that HTTP repeats in headers, for gateways to route on.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::{
    Arguments,
    arguments::{as_integer, is_blank},
    json::{ObjectExt, member, shown, unquote},
    jsonrpc::{Request, RpcError},
    schema::{named, visit_schemas},
    text::excerpt,
};

/// A request's `Mcp-Param-*` headers: the rest of each name in lower case, and the value.
#[derive(Clone, Default)]
pub struct ParamHeaders(pub Vec<(String, Vec<u8>)>);

impl std::fmt::Debug for ParamHeaders {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(name, _)| name)).finish()
    }
}

/// What `Mcp-Name` must say, for the methods that have it.
pub fn mirrored_name(request: &Request) -> Option<Cow<'_, str>> {
    let key = match &*request.method {
        "tools/call" | "prompts/get" => "name",
        "resources/read" => "uri",
        "tasks/get" | "tasks/update" | "tasks/cancel" => "taskId",
        _ => return None,
    };
    unquote(request.params.raw(key)?.as_str())
}

/// The error for a header that does not say what the body does.
pub fn header_mismatch(header: &str, fault: impl std::fmt::Display) -> RpcError {
    RpcError::new(RpcError::HEADER_MISMATCH, format!("Header mismatch: `{header}` {fault}."))
}

/// The text of a header that may come once at most.
pub fn header_text<'a>(
    header: &str,
    mut values: impl Iterator<Item = &'a [u8]>,
) -> Result<Option<&'a str>, RpcError> {
    let Some(value) = values.next() else { return Ok(None) };
    // A gateway might read one of two, and we the other.
    if values.next().is_some() {
        return Err(header_mismatch(header, "is given twice"));
    }
    let is_plain = |text: &&str| text.bytes().all(|byte| matches!(byte, b'\t' | b' '..=b'~'));
    let text = str::from_utf8(value).ok().filter(is_plain);
    text.map(Some).ok_or_else(|| header_mismatch(header, "has characters that need `=?base64?…?=`"))
}

/// Undoes `=?base64?…?=`.
pub fn decode_header<'a>(header: &str, text: &'a str) -> Result<Cow<'a, str>, RpcError> {
    let Some(encoded) = text.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?="))
    else {
        return Ok(text.into());
    };
    let decoded = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| bytes.try_into().ok());
    decoded.map(Cow::Owned).ok_or_else(|| header_mismatch(header, "is not Base64 of UTF-8 text"))
}

/// `text` as a header carries it: as it is where that is safe, and otherwise as `=?base64?…?=`.
#[cfg(feature = "client")]
pub(crate) fn encode_header(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    if is_plain { text.to_owned() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) }
}

/// Holds headers against the arguments as they were given, and as they were converted if valid.
pub(crate) type HeaderCheck =
    Box<dyn Fn(&ParamHeaders, &str, Option<&Arguments>) -> Result<(), RpcError> + Send + Sync>;

/// The check for a tool's `published` schema, if one of its arguments has a header.
pub(crate) fn header_check(published: &Value) -> Result<Option<HeaderCheck>, String> {
    let mirrors = Mirror::all(published)?;
    if mirrors.is_empty() {
        return Ok(None);
    }
    Ok(Some(Box::new(move |headers, given, arguments| {
        mirrors.iter().try_for_each(|mirror| match arguments {
            Some(arguments) => mirror.check(headers, arguments.as_str()),
            None => mirror.check_unconverted(headers, given),
        })
    })))
}

/// An argument that has a header of its own.
#[derive(Debug)]
pub(crate) struct Mirror {
    name: String,
    path: Vec<Step>,
}

/// One of the fields that lead to a mirrored argument.
#[derive(Debug, Clone)]
struct Step {
    key: String,
    default: Option<String>,
}

impl Step {
    fn value_in<'a>(&self, object: &'a str) -> Option<&'a str> {
        member(object, &self.key).filter(|json| *json != "null")
    }
}

impl Mirror {
    pub const KEYWORD: &str = "x-mcp-header";

    /// Those of a published input schema, or why clients would have to drop the tool.
    pub fn all(schema: &Value) -> Result<Vec<Self>, String> {
        let (mut mirrors, mut marks) = (Vec::new(), 0);
        Self::collect(schema, &[], &mut mirrors)?;
        visit_schemas(&mut schema.clone(), &mut |schema| {
            marks += usize::from(schema.has(Self::KEYWORD));
        });
        if marks > mirrors.len() {
            return Err("only a field of the arguments, or of a struct in them, can have a \
                        header: not one inside a list, a map or an enum"
                .to_owned());
        }
        Ok(mirrors)
    }

    fn collect(schema: &Value, path: &[Step], found: &mut Vec<Self>) -> Result<(), String> {
        for (key, property) in schema.as_object().into_iter().flat_map(|o| named(o, "properties")) {
            let default = property.get("default").filter(|default| !default.is_null());
            let step = Step { key: key.clone(), default: default.map(shown) };
            let path = [path, &[step]].concat();
            Self::collect(property, &path, found)?;
            let Some(name) = property.get(Self::KEYWORD) else { continue };
            let is_token =
                |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
            let name = name.as_str().filter(|name| !name.is_empty() && name.bytes().all(is_token));
            let name =
                name.ok_or(format!("the header of `{key}` needs a name such as `Region`"))?;
            if !matches!(property["type"].as_str(), Some("string" | "integer" | "boolean")) {
                return Err(format!(
                    "`{key}` has a header, so it must be a string, an integer or a `bool`"
                ));
            }
            if found.iter().any(|other| other.name.eq_ignore_ascii_case(name)) {
                return Err(format!("two arguments have the header `{name}`"));
            }
            found.push(Self { name: name.to_owned(), path });
        }
        Ok(())
    }

    /// The header that a client sends with `arguments`, if they have the value.
    #[cfg(feature = "client")]
    pub fn header(&self, arguments: &str) -> Option<(String, String)> {
        let json = self.path.iter().try_fold(arguments, |json, step| step.value_in(json))?;
        let text = unquote(json).or_else(|| as_integer(json)).unwrap_or(json.into());
        Some((format!("Mcp-Param-{}", self.name), encode_header(&text)))
    }

    /// The header's name, and its text if it was sent.
    fn given<'a>(
        &self,
        headers: &'a ParamHeaders,
    ) -> Result<(String, Option<Cow<'a, str>>), RpcError> {
        let header = format!("Mcp-Param-{}", self.name);
        let values = headers.0.iter().filter(|(name, _)| name.eq_ignore_ascii_case(&self.name));
        let given = header_text(&header, values.map(|(_, value)| &**value))?;
        let given = given.map(|text| decode_header(&header, text)).transpose()?;
        Ok((header, given))
    }

    /// Holds the header against invalid arguments, as they were sent. It passes if converting them
    /// could have made the two agree.
    fn check_unconverted(&self, headers: &ParamHeaders, arguments: &str) -> Result<(), RpcError> {
        let ((_, given), mut json) = (self.given(headers)?, arguments);
        for step in &self.path {
            if !json.starts_with('{') {
                return Ok(());
            }
            let Some(value) = step.value_in(json) else { return self.check(headers, arguments) };
            json = value;
        }
        let text = unquote(json).unwrap_or(json.into());
        let text = text.trim_ascii();
        let is_alike = |given: Cow<'_, str>| {
            given == text
                || as_integer(text).is_some_and(|digits| as_integer(&given) == Some(digits))
        };
        if is_blank(json) || json.starts_with(['{', '[']) || given.is_some_and(is_alike) {
            return Ok(());
        }
        self.check(headers, arguments)
    }

    /// Holds the header against the value that the handler is about to get.
    pub fn check(&self, headers: &ParamHeaders, arguments: &str) -> Result<(), RpcError> {
        let (header, given) = self.given(headers)?;
        let mut path = self.path.iter();
        let Some(given) = given else {
            let sent = path.try_fold(arguments, |json, step| step.value_in(json));
            return sent.map_or(Ok(()), |_| Err(header_mismatch(&header, "is missing")));
        };
        let value =
            path.try_fold(arguments, |json, step| step.value_in(json).or(step.default.as_deref()));
        let agrees = value.is_some_and(|json| match unquote(json) {
            Some(text) => text == given,
            None => json == given || as_integer(&given).is_some_and(|digits| digits == json),
        });
        agrees.then_some(()).ok_or_else(|| {
            let value = excerpt(value.unwrap_or("absent"));
            header_mismatch(
                &header,
                format_args!("is `{}`, but the argument is {value}", excerpt(&given)),
            )
        })
    }
}
