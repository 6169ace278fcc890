//! Converts the values that handlers return into results of the protocol.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::{
    protocol::{
        Error, Result,
        model::{
            CallToolResult, Content, GetPromptResult, PromptMessage, ReadResourceResult,
            ResourceContents,
        },
    },
    schema::{exact_output, publish_output},
    util::RawJson,
};

/// A structured result.
///
/// A tool that returns it has an `outputSchema`, and sends `structuredContent` and the same JSON as
/// text. A resource that returns it sends `application/json` text.
///
/// `T` needs [`#[data]`](crate::data), whose page also covers types from other crates.
///
/// - 2025-06-18 and 2025-11-25 take only an object, so their clients get any other `T`, such as a
///   `Vec`, as `{"result": ..}`, with a schema to match. An `Option` is wrapped like that on
///   2026-07-28 too, since some hosts take `null` for a missing result.
/// - A tool's result is checked against its schema. JSON has no NaN and no infinity, so those give
///   an error that names the field. In an `Option` they become `null`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Json<T>(pub T);

/// What a tool can return.
///
/// | Type | Result |
/// |---|---|
/// | `String`, `&str`, a number, `bool` | One text block. |
/// | `()` | No content. |
/// | [`Json<T>`] | Structured content, with its schema. |
/// | `(Json<T>, C)`, where `C` is text or content | The same, followed by the blocks of `C`, such as an image or a link. |
/// | `Vec<String>`, `serde_json::Value` | One text block with the JSON, and no schema. |
/// | `Option<String>`, `Option<Content>` | The block, or no content. |
/// | [`Content`] | An image, audio, a link or an embedded resource. |
/// | `Vec<Content>`, `[Content; N]` | Several blocks. |
/// | [`CallToolResult`] | As it is. |
/// | `Result<T, E>` of these | On `Err`, see [`Error`]. |
#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    label = "not a tool result",
    note = "return text, a number, `()`, `Content`, `Vec<Content>`, `Vec<String>`, `Option<String>`, `Value`, or a `Result` of one of these",
    note = "for structured data, return `mcp_core::Json<T>`, where `T` has `#[data]`, or `Serialize` and `JsonSchema`",
    note = "to add an image or a link to that, return `(Json<T>, Content)` or `(Json<T>, [Content; N])`",
    note = "for a `T` from another crate, see \"Types from other crates\" in the documentation of `#[data]`",
    note = "if all that holds, look at the error of the `Result`: it can be a `String`, an `anyhow::Error` or any `std::error::Error` that is `Send + Sync`, such as `Box<dyn Error + Send + Sync>`"
)]
pub trait IntoToolResult {
    /// Converts the value into the result.
    ///
    /// # Errors
    ///
    /// If the value is a failure, or does not serialize. [`Error`] says what the client gets.
    fn into_tool_result(self) -> Result<CallToolResult>;

    /// Returns the schema of the result's structured content. By default there is none.
    fn output_schema() -> Option<Value> {
        None
    }
}

/// What a resource can return: a `String` or `&str`, bytes as a `Vec<u8>` or `&[u8]`, [`Json<T>`],
/// a `serde_json::Value`, one or several [`ResourceContents`], an `Option` of these for "not found", or a `Result`.
#[diagnostic::on_unimplemented(
    message = "a resource cannot return `{Self}`",
    label = "not the contents of a resource",
    note = "return `String`, `Vec<u8>`, `mcp_core::Json<T>` with `#[data]` on `T`, or an `Option` or `Result` of one of these"
)]
pub trait IntoResourceResult {
    /// Converts the value into the result, or `None` if there is no such resource.
    ///
    /// # Errors
    ///
    /// If the value is a failure, or does not serialize. [`Error`] says what the client gets.
    fn into_resource_result(self) -> Result<Option<ReadResourceResult>>;
}

/// What a prompt can return: a `String`, `&str` or [`Content`] as one message from the user, one
/// or several [`PromptMessage`]s, or a `Result` of these.
#[diagnostic::on_unimplemented(
    message = "a prompt cannot return `{Self}`",
    label = "not the messages of a prompt",
    note = "return `String`, `PromptMessage`, `Vec<PromptMessage>`, or a `Result` of one of these"
)]
pub trait IntoPromptResult {
    /// Converts the value into the result.
    ///
    /// # Errors
    ///
    /// If the value is a failure. [`Error`] says what the client gets.
    fn into_prompt_result(self) -> Result<GetPromptResult>;
}

macro_rules! convert {
    ($name:ident::$method:ident -> $output:ty { $($($source:ty),+ => |$value:pat_param| $body:expr;)* }) => {$($(
        #[diagnostic::do_not_recommend]
        impl $name for $source {
            fn $method(self) -> Result<$output> {
                let $value = self;
                Ok($body)
            }
        }
    )+)*};
}

convert!(IntoToolResult::into_tool_result -> CallToolResult {
    CallToolResult => |result| result;
    () => |()| CallToolResult::new([]);
    Content => |block| CallToolResult::new([block]);
    Vec<Content> => |blocks| CallToolResult::new(blocks);
    String, &str, Cow<'_, str> => |text| CallToolResult::new([Content::text(text)]);
    Option<Content> => |block| CallToolResult::new(Vec::from_iter(block));
    Option<String>, Option<&str> => |text| text.map(Content::text).into_tool_result()?;
    // Some hosts join text blocks with nothing between them, so a list is one block.
    Vec<String>, Vec<&str>, Value => |value| serde_json::to_string(&value)?.into_tool_result()?;
    bool, char, i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize
        => |value| CallToolResult::new([Content::text(value.to_string())]);
    // Like JavaScript: whole numbers have no `.0`, and only extremes have an exponent.
    f32, f64 => |number| CallToolResult::new([Content::text(match number.abs() {
        0.0 => "0".to_owned(),
        // An integer is much quicker to write, and every one of this size is exact.
        ..1e7 if (number as i32) as Self == number => (number as i32).to_string(),
        1e-7..1e21 => number.to_string(),
        _ => format!("{number:e}"),
    })]);
});

convert!(IntoResourceResult::into_resource_result -> Option<ReadResourceResult> {
    ReadResourceResult => |result| Some(result);
    ResourceContents => |contents| Some(ReadResourceResult::new([contents]));
    Vec<ResourceContents> => |parts| Some(ReadResourceResult::new(parts));
    String, &str, Cow<'_, str> => |text| Some(ReadResourceResult::new([ResourceContents::new("").with_text(text)]));
    &[u8] => |bytes| Some(ReadResourceResult::new([ResourceContents::new("").with_bytes(bytes)]));
    Value => |value| Json(value).into_resource_result()?;
    Vec<u8> => |bytes| bytes.as_slice().into_resource_result()?;
});

convert!(IntoPromptResult::into_prompt_result -> GetPromptResult {
    GetPromptResult => |result| result;
    PromptMessage => |message| GetPromptResult::new([message]);
    Vec<PromptMessage> => |messages| GetPromptResult::new(messages);
    String, &str, Content => |content| GetPromptResult::new([PromptMessage::user(content)]);
});

#[diagnostic::do_not_recommend]
impl<const N: usize> IntoToolResult for [Content; N] {
    fn into_tool_result(self) -> Result<CallToolResult> {
        Ok(CallToolResult::new(self))
    }
}

#[diagnostic::do_not_recommend]
impl<const N: usize> IntoPromptResult for [PromptMessage; N] {
    fn into_prompt_result(self) -> Result<GetPromptResult> {
        Ok(GetPromptResult::new(self))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + JsonSchema> IntoToolResult for Json<T> {
    fn into_tool_result(self) -> Result<CallToolResult> {
        let json = RawJson::new(&self.0)?;
        Ok(CallToolResult::new([Content::text(json.as_str())]).with_structured_content(json))
    }

    fn output_schema() -> Option<Value> {
        Some(publish_output(exact_output::<T>()))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + JsonSchema, C: IntoToolResult> IntoToolResult for (Json<T>, C) {
    fn into_tool_result(self) -> Result<CallToolResult> {
        let (typed, mut more) = (self.0.into_tool_result()?, self.1.into_tool_result()?);
        more.content.splice(..0, typed.content);
        Ok(CallToolResult { structured_content: typed.structured_content, ..more })
    }

    fn output_schema() -> Option<Value> {
        Json::<T>::output_schema()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> IntoResourceResult for Json<T> {
    fn into_resource_result(self) -> Result<Option<ReadResourceResult>> {
        let text = serde_json::to_string(&self.0)?;
        let contents = ResourceContents::new("").with_text(text);
        contents.with_mime_type("application/json").into_resource_result()
    }
}

#[diagnostic::do_not_recommend]
impl<T: IntoResourceResult> IntoResourceResult for Option<T> {
    fn into_resource_result(self) -> Result<Option<ReadResourceResult>> {
        self.map_or(Ok(None), T::into_resource_result)
    }
}

#[diagnostic::do_not_recommend]
impl<T: IntoToolResult, E: Into<Error>> IntoToolResult for Result<T, E> {
    fn into_tool_result(self) -> Result<CallToolResult> {
        self.map_err(Into::into)?.into_tool_result()
    }

    fn output_schema() -> Option<Value> {
        T::output_schema()
    }
}

#[diagnostic::do_not_recommend]
impl<T: IntoResourceResult, E: Into<Error>> IntoResourceResult for Result<T, E> {
    fn into_resource_result(self) -> Result<Option<ReadResourceResult>> {
        self.map_err(Into::into)?.into_resource_result()
    }
}

#[diagnostic::do_not_recommend]
impl<T: IntoPromptResult, E: Into<Error>> IntoPromptResult for Result<T, E> {
    fn into_prompt_result(self) -> Result<GetPromptResult> {
        self.map_err(Into::into)?.into_prompt_result()
    }
}
