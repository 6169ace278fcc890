//! An operation's request body: which media type is sent, and how it is written.

use std::collections::HashMap;

use base64::{Engine, engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64};
use indexmap::IndexMap;
use mcp_core::RawJson;
use percent_encoding::percent_decode_str;
use reqwest::{
    RequestBuilder,
    header::CONTENT_TYPE,
    multipart::{Form, Part},
};
use serde_json::Value;

use crate::{
    Result,
    document::{Document, entries, text},
    parameter::header,
    schema::{Direction, Reader, Schema},
    style::{self, Kind, Style},
};

const FILE_ADVICE: &str = "A file's bytes in base64. To give its type and name, write a data URL: \
                           data:image/png;name=a.png;base64,…";
const ANY_BYTES: &str = "application/octet-stream";

/// In the order of preference.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Json,
    Form,
    Multipart,
    Text,
    Binary,
}

impl Format {
    pub fn of(media_type: &str) -> Self {
        let essence = essence(media_type);
        let has_syntax = |syntax| essence.rsplit(['/', '+', '-']).next() == Some(syntax);
        match &*essence {
            _ if has_syntax("json") => Self::Json,
            "application/x-www-form-urlencoded" => Self::Form,
            "multipart/form-data" => Self::Multipart,
            _ if essence.starts_with("text/") => Self::Text,
            _ if ["xml", "yaml", "ndjson", "graphql", "javascript"].into_iter().any(has_syntax) => {
                Self::Text
            }
            _ => Self::Binary,
        }
    }
}

/// Returns a media type without its parameters.
pub fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_lowercase()
}

pub struct Body {
    media_type: String,
    pub format: Format,
    pub is_required: bool,
    /// How the fields of a form are written.
    fields: HashMap<String, Field>,
}

#[derive(Default)]
struct Field {
    style: Option<Style>,
    media_type: Option<String>,
    is_file: bool,
}

impl Body {
    /// Reads a Request Body Object. Returns `None` if it has no content.
    pub fn read(document: &Document, source: &Value) -> Result<Option<(Self, Schema)>> {
        let source = document.resolve(source)?;
        let offered = entries(&source["content"]).min_by_key(|(name, _)| Format::of(name));
        let Some((media_type, media)) = offered else { return Ok(None) };
        let mut schema = Reader::read(document, &media["schema"], Direction::Request)?;
        let is_structured =
            schema.alternatives().iter().any(|it| matches!(it.kind, Some("object" | "array")));
        let media_type = match (&*essence(media_type), Format::of(media_type)) {
            ("*/*", _) if is_structured => "application/json",
            (other, Format::Binary) if other.starts_with("multipart/") => {
                return Err(format!("a body of `{other}` is not supported"));
            }
            (range, Format::Json) if range.contains('*') => "application/json",
            (range, Format::Text) if range.contains('*') => "text/plain",
            (range, _) if range.contains('*') => ANY_BYTES,
            _ => media_type,
        };
        header(CONTENT_TYPE.as_str(), media_type)?;
        let mut body = Self {
            media_type: media_type.to_owned(),
            format: Format::of(media_type),
            is_required: source["required"] == true,
            fields: HashMap::new(),
        };
        match body.format {
            Format::Json => {}
            Format::Form | Format::Multipart => {
                body.read_fields(&mut schema, &media["encoding"])?
            }
            Format::Text => {
                schema = Schema::string();
                schema.describe(&format!("The body, as {media_type}."));
            }
            Format::Binary => {
                schema = Schema::binary();
                schema.describe(FILE_ADVICE);
            }
        }
        text(&source["description"]).inspect(|description| schema.describe(description));
        Ok(Some((body, schema)))
    }

    fn read_fields(&mut self, schema: &mut Schema, encodings: &Value) -> Result<()> {
        for (name, encoding) in entries(encodings) {
            let has_style =
                ["style", "explode", "allowReserved"].iter().any(|it| encoding.get(it).is_some());
            let single = text(&encoding["contentType"]).filter(|it| !it.contains([',', '*']));
            let style = has_style.then(|| Style::read(encoding, Kind::Form)).transpose()?;
            let field = Field { style, media_type: single.map(String::from), is_file: false };
            self.fields.insert(name.clone(), field);
        }
        let of_variants = schema.variants.iter_mut().flat_map(|variant| &mut variant.properties);
        for (name, property) in schema.properties.iter_mut().chain(of_variants) {
            // In OpenAPI 3.1 a file is a property without a type.
            let has_media_type = self.fields.get(name).is_some_and(|it| it.media_type.is_some());
            if property.kind.is_none() && property.variants.is_empty() && has_media_type {
                (property.kind, property.is_binary) = (Some("string"), true);
            }
            if self.format == Format::Multipart && property.holds_files() {
                property.describe(FILE_ADVICE);
                self.fields.entry(name.clone()).or_default().is_file = true;
            }
        }
        Ok(())
    }

    /// Adds `value` to a request. JSON is sent as it came, so that no number is rounded.
    pub fn write(&self, value: &RawJson, request: RequestBuilder) -> Result<RequestBuilder> {
        let as_text = || value.parse::<String>().map_err(|_| "the body has to be a string");
        let as_fields = || {
            let fields = value.parse::<IndexMap<String, Value>>();
            let fields = fields.map_err(|_| "the body has to be an object")?;
            Ok::<_, String>(fields.into_iter().filter(|(_, value)| !value.is_null()))
        };
        let mut media_type = self.media_type.clone();
        let bytes = match self.format {
            Format::Json => value.as_str().into(),
            Format::Text => as_text()?.into_bytes(),
            Format::Binary => {
                let file = File::decode(&as_text()?)?;
                media_type =
                    file.media_type.filter(|_| media_type == ANY_BYTES).unwrap_or(media_type);
                file.bytes
            }
            Format::Form => {
                let pairs = as_fields()?.flat_map(|(name, value)| self.pairs(&name, value));
                style::join(&Vec::from_iter(pairs), "&").into_bytes()
            }
            Format::Multipart => {
                let mut form = Form::new();
                for (name, value) in as_fields()? {
                    let parts = self.parts(&name, value).map_err(|it| format!("`{name}`: {it}"))?;
                    form = parts.into_iter().fold(form, |form, (name, part)| form.part(name, part));
                }
                return Ok(request.multipart(form));
            }
        };
        let (name, value) = header(CONTENT_TYPE.as_str(), &media_type)?;
        Ok(request.header(name, value).body(bytes))
    }

    fn pairs(&self, name: &str, value: Value) -> Vec<(String, String)> {
        match self.fields.get(name).and_then(|field| field.style) {
            Some(style) => style.pairs(name, &value),
            None => {
                let pair = |item| (style::encode(name), style::encode(&style::as_text(&item)));
                self.pieces(name, value).into_iter().map(pair).collect()
            }
        }
    }

    /// Without a style, each item of an array is a field of its own, unless the whole is JSON.
    fn pieces(&self, name: &str, value: Value) -> Vec<Value> {
        let field = self.fields.get(name).filter(|field| !field.is_file);
        let media_type = field.and_then(|field| field.media_type.as_deref());
        match value {
            _ if media_type.is_some_and(|it| Format::of(it) == Format::Json) => {
                vec![value.to_string().into()]
            }
            Value::Array(items) => items,
            _ => vec![value],
        }
    }

    fn parts(&self, name: &str, value: Value) -> Result<Vec<(String, Part)>> {
        let plain = Field::default();
        let field = self.fields.get(name).unwrap_or(&plain);
        if let Some(style) = field.style.filter(|_| !field.is_file) {
            let pairs = style.unencoded().pairs(name, &value).into_iter();
            return Ok(pairs.map(|(name, text)| (name, Part::text(text))).collect());
        }
        let part = |piece: Value| {
            let (part, media_type) = match piece.as_str().filter(|_| field.is_file) {
                Some(text) => {
                    let File { bytes, name: file_name, media_type } = File::decode(text)?;
                    let part =
                        Part::bytes(bytes).file_name(file_name.unwrap_or_else(|| name.to_owned()));
                    (part, media_type.or(field.media_type.clone()).or(Some(ANY_BYTES.to_owned())))
                }
                None => {
                    let json = (piece.is_object() || piece.is_array())
                        .then(|| "application/json".to_owned());
                    (Part::text(style::as_text(&piece)), field.media_type.clone().or(json))
                }
            };
            let typed = media_type.into_iter().try_fold(part, |part, it| part.mime_str(&it));
            Ok((name.to_owned(), typed.map_err(|_| "its media type is not valid")?))
        };
        self.pieces(name, value).into_iter().map(part).collect()
    }
}

struct File {
    bytes: Vec<u8>,
    name: Option<String>,
    media_type: Option<String>,
}

impl File {
    /// Reads base64, alone or in a data URL.
    fn decode(text: &str) -> Result<Self> {
        let in_url = text.strip_prefix("data:").and_then(|url| url.split_once(";base64,"));
        let (head, data) = in_url.unwrap_or(("", text));
        let mut words = head.split(';');
        let media_type = words.next().filter(|it| !it.is_empty()).map(String::from);
        let name = words.find_map(|word| word.strip_prefix("name="));
        let name = name.map(|name| percent_decode_str(name).decode_utf8_lossy().into_owned());
        if name.as_ref().is_some_and(|it| it.contains(['/', '\\']) || it.contains(char::is_control))
        {
            return Err("a file's name cannot have a folder or a control character".to_owned());
        }
        let bytes = BASE64.decode(data.replace(['\r', '\n'], ""));
        Ok(Self { bytes: bytes.map_err(|_| "a file has to be in base64")?, name, media_type })
    }
}
