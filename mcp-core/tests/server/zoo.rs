//! Laws over many `serde` and `schemars` attributes, with the crate `jsonschema` as the judge.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
    num::NonZeroU8,
};

use mcp_core::{
    Revision, ToolSpec,
    prelude::*,
    schemars::{JsonSchema, generate::SchemaSettings},
    serde::{Deserialize, Serialize, Serializer, de::DeserializeOwned},
};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};
use serde_json::{Value, json};

use crate::{
    fixtures::builder,
    properties::{cases, pointers},
    support::{Peer, outcome},
};

/// Values that are near to what the types below take.
fn odd_values() -> Vec<Value> {
    let values = json!([
        null, true, "true", 0, 1, 2, "3", 4.0, 9, 10, 11, 50, 300, -1, 0.5, "", "null", "a", "ab", "AB", "abcd",
        "1.2.3.4", "low", "hi", "high", "rm", "remove", "keep", [], [1], [1, 1], [11, 2], ["2", 3], "[1]", {},
        { "n": 5 }, { "n": 50 }, { "n": 5, "why": "a" }, { "a": 11 }, { "7": 1 }, "{\"n\":1}",
    ]);
    values.as_array().unwrap().clone()
}

const KEYS: [&str; 16] = [
    "n", "why", "top", "limit", "admin", "page", "size", "op", "path", "dry_run", "a", "b", "c",
    "old", "note", "x",
];

/// Replaces, adds or removes one value.
fn mutate(value: &mut Value, (place, action, key, odd): (Index, u8, &str, Value)) {
    let mut all = Vec::new();
    pointers(value, String::new(), &mut all);
    match (value.pointer_mut(place.get::<String>(&all)).unwrap(), action) {
        (Value::Object(members), 0 | 1) => drop(members.insert(key.to_owned(), odd)),
        (Value::Object(members), 2) if !members.is_empty() => {
            let key = members.keys().nth(place.index(members.len())).unwrap().clone();
            members.remove(&key);
        }
        (part, _) => *part = odd,
    }
}

/// Sends mutations of `samples` to a tool that takes a `T`, and returns it as its result.
async fn laws_hold<T>(samples: Value, is_within_bounds: fn(&T) -> bool)
where
    T: DeserializeOwned + Serialize + JsonSchema + Send + 'static,
{
    let exact = SchemaSettings::draft2020_12().into_generator().into_root_schema_for::<T>();
    let exact = jsonschema::validator_for(exact.as_value()).unwrap();
    let tool = ToolSpec::new("t").input::<T>().handle(move |arguments, _| async move {
        let value: T = arguments.parse()?;
        assert!(is_within_bounds(&value), "the handler got {}", arguments.as_str());
        Ok(Json(value))
    });
    let mut peer = Peer::start(builder().with_tool(tool), Revision::V2025_11_25).await;
    let listed = peer.result("tools/list", json!({})).await["tools"][0].take();
    assert!(!listed.to_string().contains("x-tenon"), "{listed}");
    let published = jsonschema::validator_for(&listed["outputSchema"]).unwrap();
    let is_wrapped = listed["outputSchema"]["required"] == json!(["result"]);

    let mutation = (any::<Index>(), 0..5_u8, select(&KEYS[..]), select(odd_values()));
    let inputs = (select(samples.as_array().unwrap().clone()), vec(mutation, 0..3));
    let (total, mut accepted) = (600, 0);
    for (mut arguments, mutations) in cases(total, inputs) {
        let is_sample = mutations.is_empty();
        mutations.into_iter().for_each(|mutation| mutate(&mut arguments, mutation));
        let response = peer.call("t", arguments.clone()).await;
        let told = outcome(&response);
        if told.starts_with("isError: Invalid arguments") && !is_sample {
            continue;
        }
        accepted += 1;
        let result = &response["result"]["structuredContent"];
        assert!(published.is_valid(result), "{arguments} gave {told}");
        let written = if is_wrapped { &result["result"] } else { result };
        assert!(exact.is_valid(written), "{arguments} became {written}");
    }
    assert!(
        (total / 4..total * 9 / 10).contains(&accepted),
        "{accepted} accepted: the cases are lopsided"
    );
}

#[tokio::test]
async fn bounds_names_and_defaults() {
    #[data]
    #[serde(rename_all = "lowercase")]
    enum Level {
        Low,
        #[serde(alias = "hi")]
        High,
    }
    #[data]
    #[serde(rename_all = "camelCase")]
    struct Fields {
        #[arg(min = 1, max = 10, default = 2)]
        #[serde(alias = "top")]
        limit: u8,
        #[arg(min_length = 1, max_length = 3, pattern = "^[a-z]+$")]
        short_name: Option<String>,
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        #[schemars(inner(range(max = 10)))]
        set: BTreeSet<u8>,
        by_number: BTreeMap<u8, bool>,
        pair: (NonZeroU8, char),
        address: Option<Ipv4Addr>,
        level: Level,
        due: Patch<u8>,
        next: Option<Box<Fields>>,
    }
    let least = json!({ "byNumber": {}, "pair": [1, "a"], "level": "low" });
    let most = json!({
        "limit": 3, "shortName": "ab", "set": [1, 2], "byNumber": { "1": true }, "pair": [1, "a"],
        "address": "1.2.3.4", "level": "high", "due": null, "next": least,
    });
    laws_hold::<Fields>(json!([least, most]), |fields| (1..=10).contains(&fields.limit)).await;
}

#[data]
#[serde(untagged)]
enum Amount {
    Small {
        #[arg(max = 10)]
        n: u8,
    },
    Big {
        n: u16,
        why: Option<String>,
    },
    Code(#[arg(max_length = 2)] String),
    Text(String),
    Few(#[arg(min_length = 2, max_length = 2)] Vec<u8>),
    Many(Vec<u8>),
}

impl Amount {
    /// The schema of the whole enum allows more than that of each variant.
    fn is_within_bounds(&self) -> bool {
        match self {
            Self::Small { n } => *n <= 10,
            Self::Code(code) => code.len() <= 2,
            Self::Few(items) => items.len() == 2,
            _ => true,
        }
    }
}

#[tokio::test]
async fn enums_in_each_representation() {
    #[data]
    #[serde(tag = "op", rename_all = "lowercase")]
    enum Internal {
        #[serde(alias = "rm")]
        Remove { path: String },
        Keep {
            amount: Amount,
            #[arg(default)]
            dry_run: bool,
        },
    }
    #[data]
    #[serde(tag = "op", content = "c", rename_all = "lowercase")]
    enum Adjacent {
        Keep,
        Remove(#[arg(max = 9)] u8),
    }
    #[data]
    #[serde(rename_all = "lowercase")]
    enum External {
        Low,
        #[serde(alias = "old")]
        A(#[arg(max = 9)] u8),
        B {
            n: Option<u8>,
        },
    }
    #[data]
    struct Enums {
        #[serde(flatten)]
        internal: Internal,
        adjacent: Option<Adjacent>,
        external: Vec<External>,
        amounts: Vec<Amount>,
    }
    let samples = json!([
        { "op": "remove", "path": "a", "external": ["low", { "a": 1 }], "amounts": [{ "n": 1 }, "ab", [1, 2]] },
        {
            "op": "keep", "amount": { "n": 300, "why": "a" }, "adjacent": { "op": "remove", "c": 1 },
            "external": [{ "b": {} }], "amounts": [],
        },
    ]);
    laws_hold::<Enums>(samples, |enums| {
        let is_fine = |amount: &Amount| amount.is_within_bounds();
        enums.amounts.iter().all(is_fine)
            && !matches!(&enums.internal, Internal::Keep { amount, .. } if !is_fine(amount))
    })
    .await;
}

#[tokio::test]
async fn own_derives_flattening_and_wrappers() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    #[serde(crate = "mcp_core::serde")]
    #[schemars(crate = "mcp_core::schemars")]
    struct Own {
        #[serde(alias = "top")]
        #[schemars(range(max = 10))]
        limit: Option<u8>,
        #[serde(default, skip_serializing)]
        #[schemars(skip)]
        admin: bool,
    }
    #[data]
    struct Page {
        page: u8,
        #[arg(max = 10)]
        size: u8,
    }
    #[data]
    #[serde(transparent)]
    struct Name(#[arg(max_length = 2)] String);

    fn even<S: Serializer>(n: &u8, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_u8(n / 2 * 2)
    }
    #[data]
    #[serde(deny_unknown_fields)]
    struct Closed {
        name: Name,
        #[serde(serialize_with = "even")]
        n: u8,
    }
    #[data]
    struct Parts {
        #[serde(flatten)]
        own: Own,
        #[serde(flatten)]
        paging: Option<Page>,
        inner: Vec<Own>,
        closed: Option<Closed>,
    }
    let samples = json!([
        { "inner": [{}] },
        { "limit": 1, "page": 1, "size": 2, "inner": [{ "limit": 2 }], "closed": { "name": "a", "n": 1 } },
    ]);
    laws_hold::<Parts>(samples, |parts| {
        parts.inner.iter().chain([&parts.own]).all(|own| !own.admin)
    })
    .await;
}
