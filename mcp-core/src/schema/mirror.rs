//! Handles `x-mcp-header` (see `Tool.inputSchema` in the schema of revision 2026-07-28), which
//! makes an HTTP client repeat an argument in an `Mcp-Param-*` header.

use std::borrow::Cow;

use http::HeaderMap;
use serde_json::Value;

use super::{all_schemas, arguments::is_blank, named};
use crate::{
    protocol::{
        RpcError,
        headers::{decode_header, header_mismatch, header_text},
    },
    util::{
        excerpt,
        json::{as_integer, member, unquote},
    },
};

/// An argument that is repeated in a header.
#[derive(Debug)]
pub(crate) struct Mirror {
    name: String,
    path: Vec<Step>,
}

/// One field on the path from the root of the arguments to a mirrored argument.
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

    /// Finds the mirrored arguments of a published schema, or says why clients must drop the tool.
    pub fn all(schema: &Value) -> Result<Vec<Self>, String> {
        let mut mirrors = Vec::new();
        Self::collect(schema, &[], &mut mirrors)?;
        let annotated = all_schemas(schema).into_iter().filter(|it| it.contains_key(Self::KEYWORD));
        if annotated.count() > mirrors.len() {
            return Err("only a field of the arguments, or of a struct in them, can have a \
                        header: not one inside a list, a map or an enum"
                .to_owned());
        }
        Ok(mirrors)
    }

    fn collect(schema: &Value, path: &[Step], found: &mut Vec<Self>) -> Result<(), String> {
        for (key, property) in schema.as_object().into_iter().flat_map(|o| named(o, "properties")) {
            let default = property.get("default").filter(|default| !default.is_null());
            let step = Step { key: key.clone(), default: default.map(ToString::to_string) };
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

    /// Returns the name and value of the header to send, if `arguments` has this argument.
    #[cfg(feature = "client")]
    pub fn header(&self, arguments: &str) -> Option<(String, String)> {
        let json = self.path.iter().try_fold(arguments, |json, step| step.value_in(json))?;
        let text = unquote(json).or_else(|| as_integer(json)).unwrap_or(json.into());
        Some((self.header_name(), crate::protocol::headers::encode_header(&text)))
    }

    fn header_name(&self) -> String {
        format!("Mcp-Param-{}", self.name)
    }

    /// Compares the header with arguments that failed validation, and so were not converted. The
    /// check passes if conversion could have made the two agree.
    pub fn check_unconverted(&self, headers: &HeaderMap, arguments: &str) -> Result<(), RpcError> {
        let given = decoded_header(headers, &self.header_name())?;
        let mut json = arguments;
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

    /// Compares the header with the value that the handler is about to get.
    pub fn check(&self, headers: &HeaderMap, arguments: &str) -> Result<(), RpcError> {
        let header = self.header_name();
        let mut path = self.path.iter();
        let Some(given) = decoded_header(headers, &header)? else {
            let sent = path.try_fold(arguments, |json, step| step.value_in(json));
            return sent.map_or(Ok(()), |_| Err(header_mismatch(&header, "is missing")));
        };
        let value =
            path.try_fold(arguments, |json, step| step.value_in(json).or(step.default.as_deref()));
        let agrees = value.is_some_and(|json| match unquote(json) {
            Some(text) => text == given,
            None => json == given || as_integer(&given).is_some_and(|digits| digits == json),
        });
        if agrees {
            return Ok(());
        }
        let (given, value) = (excerpt(&given), excerpt(value.unwrap_or("absent")));
        Err(header_mismatch(&header, format_args!("is `{given}`, but the argument is {value}")))
    }
}

fn decoded_header<'a>(map: &'a HeaderMap, name: &str) -> Result<Option<Cow<'a, str>>, RpcError> {
    header_text(map, name)?.map(|text| decode_header(name, text)).transpose()
}
