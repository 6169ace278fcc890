//! The items of the four lists, and how one page of them is read.

use std::borrow::Cow;

use serde_json::Value;

use super::{
    ClientError, Result,
    lenient::{self, Lenient},
};
use crate::{
    protocol::{Method, model::*},
    util::{
        Limits, Object, RawJson, at_limit, excerpt,
        json::{Members, decoded_bytes, has_more_values, items, member, unquote},
    },
};

/// An item of a list.
pub(super) trait Listed: Lenient + Clone + Send + 'static {
    const METHOD: Method;
    /// The member of the result that holds the items.
    const MEMBER: &'static str;
    /// What error messages call one item.
    const NOUN: &'static str;
    /// The member that tells one item from another.
    const KEY: &'static str;

    fn key(&self) -> &str;

    fn key_mut(&mut self) -> &mut String;

    fn meta_mut(&mut self) -> &mut Option<Object>;

    /// The item, if it is a tool.
    fn as_tool(&mut self) -> Option<&mut ToolInfo> {
        None
    }
}

macro_rules! listed {
    ($($name:ty: $method:expr, $member:literal, $noun:literal, $key:literal, $field:ident { $($more:item)? })*) => {$(
        impl Listed for $name {
            const METHOD: Method = $method;
            const MEMBER: &'static str = $member;
            const NOUN: &'static str = $noun;
            const KEY: &'static str = $key;

            fn key(&self) -> &str {
                &self.$field
            }

            fn key_mut(&mut self) -> &mut String {
                &mut self.$field
            }

            fn meta_mut(&mut self) -> &mut Option<Object> {
                &mut self.meta
            }

            $($more)?
        }
    )*};
}

listed! {
    ToolInfo: Method::ListTools, "tools", "tool", "name", name {
        fn as_tool(&mut self) -> Option<&mut ToolInfo> {
            Some(self)
        }
    }
    PromptInfo: Method::ListPrompts, "prompts", "prompt", "name", name {}
    ResourceInfo: Method::ListResources, "resources", "resource", "uri", uri {}
    ResourceTemplateInfo: Method::ListResourceTemplates, "resourceTemplates", "resource template",
        "uriTemplate", uri_template {}
}

/// The memory that an item takes apart from its JSON: its struct, and its entries in tables.
const BYTES_PER_ITEM: usize = 1 << 10;

/// Reads the pages of one list, within [`Limits::list_bytes`].
pub(super) struct PageReader {
    limits: Limits,
    bytes: usize,
}

impl PageReader {
    pub fn new(limits: &Limits) -> Self {
        Self { limits: *limits, bytes: 0 }
    }

    /// Returns each item of a page, or why that item cannot be read.
    pub fn read<T: Listed>(&mut self, page: &RawJson) -> Result<Vec<Result<T>>> {
        let list = match member(page.as_str(), T::MEMBER) {
            // Go's JSON encoder writes a nil slice as `null`.
            Some("null") => "[]",
            list => list.unwrap_or_default(),
        };
        let (method, limit) = (T::METHOD.name(), self.limits.list_bytes);
        let count = items(list).map(Iterator::count).ok_or_else(|| {
            let message = format!("the result of `{method}` has no list `{}`", T::MEMBER);
            ClientError::invalid_response(message)
        })?;
        self.bytes += decoded_bytes(page.as_str()) + count * BYTES_PER_ITEM;
        if self.bytes > limit {
            at_limit("list_bytes");
            return Err(ClientError::invalid_response(format!(
                "the list of `{method}` takes more than the limit of {limit} bytes (`list_bytes`)"
            )));
        }
        Ok(items(list).into_iter().flatten().map(|item| read_item(item, &self.limits)).collect())
    }
}

fn read_item<T: Listed>(json: &str, limits: &Limits) -> Result<T> {
    let read = || {
        if has_more_values(json, limits.json_values) {
            return Err(format!(
                "it has more than {} JSON values (`json_values`)",
                limits.json_values
            ));
        }
        let mut item: T = lenient::read_or_explain(json)?;
        item.as_tool().map_or(Ok(()), check_schemas)?;
        Ok(item)
    };
    read().map_err(|cause| {
        let item = match member(json, T::KEY).and_then(unquote) {
            Some(key) => format!("the {} `{}`", T::NOUN, excerpt(&key)),
            None => format!("a {}", T::NOUN),
        };
        ClientError::invalid_response(format!("{item} cannot be read: {cause}"))
    })
}

/// Refuses a tool whose `inputSchema` is not for an object. `ToolInfo` takes any JSON there, but
/// hosts and model APIs refuse all tools because of one such schema.
fn check_schemas(tool: &mut ToolInfo) -> Result<(), String> {
    tool.output_schema.take_if(|schema| !schema.is_object());
    let kind = tool.input_schema.as_object().map(|schema| schema.get("type"));
    match kind {
        Some(Some(Value::String(kind))) if kind != "object" => {
            Err(format!("its `inputSchema` has the type `{}`, not `object`", excerpt(kind)))
        }
        Some(_) => Ok(()),
        None => Err("its `inputSchema` is not an object".to_owned()),
    }
}

/// Returns `nextCursor`. A number counts as its digits, or the rest of the list would be lost.
pub(super) fn next_cursor<'a>(page: &Members<'a>) -> Option<Cow<'a, str>> {
    let json = page.get("nextCursor")?;
    unquote(json).or_else(|| json.parse::<u64>().is_ok().then_some(json.into()))
}
