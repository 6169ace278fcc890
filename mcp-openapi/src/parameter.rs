//! An operation's parameters, and how their values get into a request.

use std::collections::HashMap;

use reqwest::{
    Url,
    header::{COOKIE, HeaderMap, HeaderName, HeaderValue},
};
use serde_json::Value;

use crate::{
    Result,
    document::{Document, entries, items, text},
    schema::{Direction, Reader, Schema},
    style::{self, Kind, Style},
};

/// The specification has the first three ignored. The others decide where a request goes or ends.
const OWN_HEADERS: [&str; 14] = [
    "accept",
    "authorization",
    "content-type",
    "accept-encoding",
    "connection",
    "content-length",
    "cookie",
    "expect",
    "host",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Location {
    Path,
    Query,
    Header,
    Cookie,
}

impl Location {
    pub fn read(source: &Value) -> Option<Self> {
        let all = [Self::Path, Self::Query, Self::Header, Self::Cookie];
        all.into_iter().find(|location| source["in"] == location.word())
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
            Self::Header => "header",
            Self::Cookie => "cookie",
        }
    }
}

pub struct Parameter {
    pub name: String,
    pub location: Location,
    pub is_required: bool,
    style: Style,
    /// It has a JSON media type in the place of a style.
    is_json: bool,
}

impl Parameter {
    /// Returns the parameters of an operation and of its path item, each with its schema.
    pub fn all_of(
        document: &Document,
        path: &str,
        sources: [&Value; 2],
    ) -> Result<Vec<(Self, Schema)>> {
        let mut all: Vec<(Self, Schema)> = Vec::new();
        for source in sources.into_iter().flat_map(|it| items(&it["parameters"])) {
            let new = Self::read(document, document.resolve(source)?)?;
            all.retain(|(old, _)| !old.is(new.0.location, &new.0.name));
            all.push(new);
        }
        let variables: Vec<_> = variables(path).collect();
        all.retain(|(Self { name, location, .. }, _)| match location {
            Location::Path => variables.contains(&&**name),
            Location::Header => !is_own_header(name),
            _ => true,
        });
        for name in variables {
            if !all.iter().any(|(known, _)| known.is(Location::Path, name)) {
                all.push(Self::read(document, &serde_json::json!({ "name": name, "in": "path" }))?);
            }
        }
        Ok(all)
    }

    fn read(document: &Document, source: &Value) -> Result<(Self, Schema)> {
        let name = text(&source["name"]).ok_or("a parameter has no `name`")?;
        let fault = |cause: &str| format!("its parameter `{name}`: {cause}");
        let location = Location::read(source)
            .ok_or_else(|| fault("`in` is not `path`, `query`, `header` or `cookie`"))?;
        if location == Location::Header && HeaderName::try_from(name).is_err() {
            return Err(fault("no header can have that name"));
        }
        let style = match location {
            Location::Path => Style::read(source, Kind::Simple),
            Location::Header => Style::read(source, Kind::Simple).map(Style::unencoded),
            Location::Query | Location::Cookie => Style::read(source, Kind::Form),
        };
        let content = entries(&source["content"]).next();
        let mut schema = match &content.map_or(source, |(_, media)| media)["schema"] {
            Value::Null => Schema::string(),
            schema => {
                Reader::read(document, schema, Direction::Request).map_err(|it| fault(&it))?
            }
        };
        // A null leaves the parameter out.
        schema.is_nullable = false;
        text(&source["description"]).inspect(|description| schema.describe(description));
        let parameter = Self {
            name: name.to_owned(),
            location,
            is_required: location == Location::Path || source["required"] == true,
            style: style.map_err(|it| fault(&it))?,
            is_json: content.is_some_and(|(media_type, _)| media_type.contains("json")),
        };
        Ok((parameter, schema))
    }

    pub fn is(&self, location: Location, name: &str) -> bool {
        let is_header = location == Location::Header;
        self.location == location
            && (self.name == name || (is_header && self.name.eq_ignore_ascii_case(name)))
    }
}

pub fn is_own_header(name: &str) -> bool {
    OWN_HEADERS.iter().any(|own| own.eq_ignore_ascii_case(name))
}

/// Returns the names in braces.
pub fn variables(template: &str) -> impl Iterator<Item = &str> {
    template.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

/// Replaces each name in braces, in one pass.
pub fn fill_in(template: &str, value_of: impl Fn(&str) -> Result<String>) -> Result<String> {
    let mut pieces = template.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('}').ok_or(format!("`{template}` lacks a `}}`"))?;
        filled += &(value_of(name)? + rest);
    }
    Ok(filled)
}

/// The parts of a request that parameters and credentials fill in. All are encoded.
#[derive(Default)]
pub struct Head {
    path: HashMap<String, String>,
    query: Vec<(String, String)>,
    cookies: Vec<(String, String)>,
    pub headers: HeaderMap,
}

impl Head {
    /// Adds an argument. `is_taken` recognizes the names of other parameters and of credentials.
    pub fn add(
        &mut self,
        parameter: &Parameter,
        value: Value,
        is_taken: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let Parameter { name, location, style, .. } = parameter;
        let value = if parameter.is_json { value.to_string().into() } else { value };
        match location {
            Location::Path => {
                let text = style.expand(name, &value);
                // Some servers decode `%2F` before they resolve `..`, or drop what follows a `;`.
                let mut pieces = text.split("%2F").flat_map(|piece| piece.split("%5C"));
                if text.is_empty() || pieces.any(|it| it.split("%3B").next() == Some("..")) {
                    return Err("it goes into the path, so it cannot be empty or have `..`".into());
                }
                self.path.insert(name.clone(), text);
            }
            Location::Header => self.set_header(name, &style.expand(name, &value))?,
            Location::Query | Location::Cookie => {
                // An exploded object's keys become parameters.
                let keys = entries(&value).filter(|_| style.kind != Kind::DeepObject);
                let pairs = style.pairs(name, &value);
                let is_sent = |key: &str| pairs.iter().any(|(sent, _)| *sent == style::encode(key));
                if let Some((key, _)) =
                    keys.into_iter().find(|(key, _)| is_taken(key) && is_sent(key))
                {
                    return Err(format!("its key `{key}` is the name of another parameter"));
                }
                let is_query = *location == Location::Query;
                if is_query { &mut self.query } else { &mut self.cookies }.extend(pairs);
            }
        }
        Ok(())
    }

    pub fn add_secret(&mut self, location: Location, name: &str, secret: &str) -> Result<()> {
        match location {
            Location::Header => return self.set_header(name, secret),
            // A server compares a cookie with the text that it has issued.
            Location::Cookie => self.cookies.push((name.to_owned(), secret.replace(';', "%3B"))),
            _ => self.query.push((style::encode(name), style::encode(secret))),
        }
        Ok(())
    }

    fn set_header(&mut self, name: &str, value: &str) -> Result<()> {
        let (name, value) = header(name, value)?;
        self.headers.insert(name, value);
        Ok(())
    }

    /// Returns the URL and the headers. Only the path and the query of `server` are changed.
    pub fn finish(mut self, server: &Url, template: &str) -> Result<(Url, HeaderMap)> {
        // Documents tell operations on one path apart with a fragment, or with a fixed query.
        let template = template.split('#').next().unwrap_or_default();
        let filled = fill_in(template, |name| {
            self.path.get(name).cloned().ok_or(format!("`{name}` is needed for the path"))
        })?;
        let (path, fixed) = filled.split_once('?').unwrap_or((&filled, ""));
        if path.split('/').any(|segment| matches!(segment, "." | "..")) {
            return Err("a segment of the path cannot be `.` or `..`".to_owned());
        }
        let mut url = server.clone();
        url.set_path(&format!(
            "{}/{}",
            server.path().trim_end_matches('/'),
            path.strip_prefix('/').unwrap_or(path)
        ));
        let own = style::join(&self.query, "&");
        let queries = [server.query().unwrap_or_default(), fixed, &own];
        let query = Vec::from_iter(queries.into_iter().filter(|it| !it.is_empty())).join("&");
        url.set_query(Some(&*query).filter(|query| !query.is_empty()));
        if !self.cookies.is_empty() {
            let cookies = style::join(&self.cookies, "; ");
            let fixed = self.headers.get(COOKIE).and_then(|fixed| fixed.to_str().ok());
            let all = fixed.map(|fixed| format!("{fixed}; ")).unwrap_or_default() + &cookies;
            self.set_header(COOKIE.as_str(), &all)?;
        }
        Ok((url, self.headers))
    }
}

/// Returns a header whose value no log shows.
pub fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    let parsed = HeaderName::try_from(name).map_err(|_| "a header's name is not valid")?;
    let mut value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| {
        format!("the header `{name}` cannot hold a line break or a control character")
    })?;
    value.set_sensitive(true);
    Ok((parsed, value))
}
