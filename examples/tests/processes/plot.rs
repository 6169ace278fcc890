//! The `plot` example, as a host without views sees it.

use mcp_core::serde_json::json;

use crate::host::*;

#[test]
fn the_text_alone_describes_the_graph() {
    let mut host = Host::start(&mut example("plot"));
    let reply = host.call("plot", json!({ "expression": "-x^2 + 2*x", "from": -4, "to": 6 }));
    assert_eq!(
        text(&reply),
        "y = -x^2 + 2*x, for x from -4 to 6.\n\
         Of 601 points, the lowest is (-4, -24) and the highest is (1, 1).\n\
         Some points: (-4, -24) (-3, -15) (-2, -8) (-1, -3) (0, 0) (1, 1) (2, 0) (3, -3) (4, -8) (5, -15) (6, -24)"
    );
    assert_eq!(reply["result"]["_meta"]["plot/curve"]["values"][300], 1.0);
}

#[test]
fn a_function_has_its_values_and_a_gap_where_it_is_undefined() {
    let mut host = Host::start(&mut example("plot"));
    for (expression, first, middle) in [
        ("1 / x", json!(-0.5), json!(null)),
        ("sqrt(x)", json!(null), json!(0.0)),
        ("2^x^2", json!(16.0), json!(1.0)),
        ("2^-x * cos(0*pi) + ln(e) * abs(x)", json!(6.0), json!(1.0)),
    ] {
        let reply = host.call("sample", json!({ "expression": expression, "from": -2, "to": 2 }));
        let values = &reply["result"]["structuredContent"]["values"];
        assert_eq!([&values[0], &values[300]], [&first, &middle], "{expression}");
    }
}

#[test]
fn a_mistake_is_named() {
    let mut host = Host::start(&mut example("plot"));
    for (arguments, error) in [
        (json!({ "expression": "2 * y" }), "Error at position 5: unknown name `y`."),
        (json!({ "expression": "sin x" }), "Error at position 5: expected `(`, found `x`."),
        (
            json!({ "expression": "x^".repeat(101) + "x" }),
            "Error at position 202: powers nest deeper than 100 levels.",
        ),
        (
            json!({ "expression": "x", "from": 10 }),
            "`from` must be less than `to`, by a finite amount.",
        ),
        (
            json!({ "expression": "x", "from": -1e308, "to": 1e308 }),
            "`from` must be less than `to`, by a finite amount.",
        ),
    ] {
        let reply = host.call("plot", arguments);
        assert_eq!((text(&reply), &reply["result"]["isError"]), (error, &json!(true)));
    }
}
