//! Reads what can be read of a broken or cut message, so that its error carries its id.

use std::fmt;

use serde::{
    Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{Malformed, RequestId, RpcError};
use crate::json::Text;

pub(super) fn salvage(bytes: &[u8], error: RpcError) -> Malformed {
    let mut found = Found::default();
    let _broken = serde_json::Deserializer::from_slice(bytes).deserialize_map(&mut found);
    let id = found.id.or_else(|| trailing_id(bytes)).and_then(|id| RequestId::from_json(id.get()));
    Malformed { id, error, is_response: found.outcome && !found.method }
}

/// The id of a message that ends in `,"id":…}`, as those of the TypeScript clients do.
fn trailing_id(bytes: &[u8]) -> Option<&RawValue> {
    let key = b"\"id\":";
    let start = memchr::memmem::rfind(bytes, key)?;
    bytes[..start].trim_ascii_end().strip_suffix(b",")?;
    serde_json::from_slice(bytes[start + key.len()..].trim_ascii_end().strip_suffix(b"}")?).ok()
}

#[derive(Default)]
struct Found<'a> {
    id: Option<&'a RawValue>,
    method: bool,
    outcome: bool,
}

impl<'de> Visitor<'de> for &mut Found<'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(Text(key)) = map.next_key()? {
            self.method |= key == "method";
            self.outcome |= key == "result" || key == "error";
            if key == "id" {
                self.id = Some(map.next_value()?);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
