//! Any template against any address, and any values through a template and back.
#![no_main]

use std::sync::LazyLock;

use mcp_core::{
    Arguments, BuildError, ResourceSpec,
    jsonrpc::Params,
    prelude::*,
    serde_json::{self, Value, json},
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

fn server(spec: ResourceSpec) -> Result<Server, BuildError> {
    let mirror = |variables: Arguments, _| async move { Ok(variables.as_str().to_owned()) };
    Server::builder("fuzz", "1").with_resource(spec.handle(mirror)).build()
}

fn variables(server: &Server, uri: &str) -> Option<Value> {
    let result =
        tenon_fuzz::ask(server, "resources/read", Params::new(&json!({ "uri": uri })).unwrap())
            .ok()?;
    Some(serde_json::from_str(result["contents"][0]["text"].as_str().unwrap()).unwrap())
}

/// Its variables are raw, since a value that could lead out of a folder would otherwise not match.
static FIXED: LazyLock<Server> = LazyLock::new(|| {
    server(ResourceSpec::new("x://{one}/at/{+other}{?again}", "mirror").raw_variables()).unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((one, other)) = text.split_once('\n') else { return };
    if let Ok(server) = server(ResourceSpec::new(one, "mirror")) {
        variables(&server, other);
    }
    if !one.is_empty() && !other.is_empty() {
        let [a, b] = [one, other].map(|value| utf8_percent_encode(value, NON_ALPHANUMERIC));
        let expected = json!({ "one": one, "other": other, "again": one });
        assert_eq!(variables(&FIXED, &format!("x://{a}/at/{b}?again={a}")), Some(expected));
    }
});
