//! What `run` does for the process: flags, and logs on stderr.

use mcp_core::serde_json::json;

use crate::host::*;

#[test]
fn a_panics_detail_is_in_the_log_and_not_in_the_reply() {
    let mut host = Host::start(&mut fixture("silent-panics"));
    for tool in ["panic_async", "panic_plain"] {
        let reply = host.call(tool, json!({}));
        assert_eq!(reply["error"]["code"], -32603);
        assert!(!reply.to_string().contains("the detail"), "{reply}");
        let logged = host.stderr.next().unwrap();
        assert!(logged.contains("ERROR") && logged.contains("the detail"), "{logged}");
        assert_eq!(host.ask(PING), pong());
    }
    host.finish();
}

#[test]
fn help_lists_the_flags_and_serves_nothing() {
    for flag in ["--help", "-h"] {
        let mut host = Host::start(example("minimal").arg(flag));
        assert_eq!(host.exit_code(), Some(0));
        let help = host.stdout.rest().join("\n");
        assert!(help.contains("--log-level LEVEL, or MCP_LOG_LEVEL"), "{help}");
        assert_eq!(host.stderr.rest(), [""; 0]);
    }
}

#[test]
fn a_bad_flag_gives_one_line_that_names_it() {
    let cases: [(&[&str], _); 11] = [
        (&["--tags", "maths"], "the tag `maths`: it is unknown, and no item has any tag"),
        (&["--tags", ""], "the list of tags: it is empty"),
        (&["--read-only", "maybe"], "`--read-only` and MCP_READ_ONLY take `on` or `off`"),
        (&["--stdio", "--http"], "give `--stdio` or `--http`, not both"),
        (&["--verbose"], "invalid option '--verbose'; `--help` lists the flags"),
        (&["--log-format", "xml"], "the log format \"xml\" is not text (the default) or json"),
        (&["--log-requests", "all"], "the log requests \"all\" is not on ("),
        (&["--http", "--close-streams-after=-1"], "\"-1\" is not a number of seconds"),
        (&["serve"], "unexpected argument \"serve\""),
        (&["--log-level"], "missing argument for option '--log-level'"),
        (&["--log-level", "loud"], "the log level \"loud\" is not off, error, warn"),
    ];
    for (args, cause) in cases {
        let mut host = Host::start(example("minimal").args(args));
        assert_eq!(host.exit_code(), Some(1), "{args:?}");
        assert_eq!(host.stdout.rest(), [""; 0]);
        let errors = host.stderr.rest();
        assert!(matches!(&errors[..], [line] if line.contains(cause)), "{errors:?}");
    }
}

#[test]
fn the_log_level_comes_from_the_flag_and_else_from_the_variable() {
    let cases: [(&[&str], _, &[&str]); 5] = [
        (&[], "", &["error", "info"]),
        (&["--log-level", "debug"], "", &["error", "info", "debug"]),
        (&["--log-level=off"], "", &[]),
        (&[], "warn", &["error"]),
        (&["--log-level", "info"], "off", &["error", "info"]),
    ];
    for (args, variable, levels) in cases {
        let mut host = Host::start(fixture("").args(args).env("MCP_LOG_LEVEL", variable));
        host.call("log", json!({}));
        let log = host.finish();
        let logged = log.iter().filter_map(|line| Some(line.split_once("test_fixture: at ")?.1));
        assert_eq!(logged.collect::<Vec<_>>(), levels, "{args:?}, {variable:?}");
    }
}

#[test]
fn an_authors_own_subscriber_is_left_alone() {
    // It writes to stdout, in a format and at a level of its own.
    let mut host = Host::start(fixture("subscriber").args(["--log-level", "debug"]));
    host.call("log", json!({}));
    let log = host.finish();
    let told = log.iter().map(|line| (&line[..14], line.rsplit_once("}: ").unwrap().1));
    let (error, info) = ("ERROR request{", " INFO request{");
    assert_eq!(told.collect::<Vec<_>>(), [(error, "at error"), (info, "at info"), (info, "ended")]);
}

#[test]
fn a_programs_own_help_comes_first() {
    let mut host = Host::start(fixture("").arg("--help"));
    assert_eq!(host.exit_code(), Some(0));
    let help = host.stdout.rest().join("\n");
    assert!(help.starts_with("It misbehaves on request.\n\nA Model Context"), "{help}");
}

#[test]
fn the_stdio_flag_wins_over_the_variable() {
    let mut command = example("minimal");
    command.arg("--stdio").env("MCP_TRANSPORT", "http").env("MCP_ADDR", "127.0.0.1:0");
    let mut host = Host::start(&mut command);
    assert_eq!(host.ask(PING), pong());
    host.finish();
}

#[test]
fn the_start_of_a_cancellations_reason_is_logged() {
    let mut host = Host::start(example("minimal").args(["--log-level", "debug"]));
    let params = json!({ "requestId": 1, "reason": "x".repeat(1000) });
    let cancel = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params });
    host.send(&format!("{cancel}\n"));
    let (log, reason) = (host.finish(), format!("reason=\"{}\"", "x".repeat(128)));
    assert!(log.iter().any(|line| line.contains("DEBUG") && line.contains(&reason)), "{log:?}");
}

#[test]
fn flags_and_variables_choose_the_tools() {
    let search = ["search_tools", "call_read_only_tool", "call_tool"];
    let cases: [(&[&str], _, &[&str]); 4] = [
        (&["--read-only"], ("MCP_TAGS", ""), &[]),
        (&[], ("MCP_READ_ONLY", "1"), &[]),
        (&["--tool-search"], ("MCP_READ_ONLY", "off"), &search),
        (&["--tool-search=off"], ("MCP_TOOL_SEARCH", "on"), &["add", "echo"]),
    ];
    for (args, (variable, value), expected) in cases {
        let mut host = Host::start(example("minimal").args(args).env(variable, value));
        let listed = host.ask(&request(1, "tools/list", json!({})));
        let tools = listed["result"]["tools"].as_array().unwrap();
        assert_eq!(Vec::from_iter(tools.iter().map(|tool| &tool["name"])), expected, "{args:?}");
        host.finish();
    }
}

#[test]
fn a_misspelt_variable_is_named() {
    let mut host = Host::start(example("minimal").env("MCP_READONLY", "on"));
    let warning = host.stderr.next().unwrap();
    assert!(
        warning.ends_with("MCP_READONLY is not read; did you mean MCP_READ_ONLY?"),
        "{warning}"
    );
    assert_eq!(host.ask(PING), pong());
    host.finish();
}
