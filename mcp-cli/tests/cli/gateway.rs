//! `tenon gateway`.

use std::{
    env, fs,
    path::PathBuf,
    process::{self, Command},
    sync::atomic::{AtomicUsize, Ordering},
};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{
    host::*,
    web::{Client, listen, tool},
};

/// An `mcpServers` file in a folder of its own.
struct Config(PathBuf);

impl Config {
    fn new(servers: Value) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("gateway-{}-{}", process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let config = Self(env::temp_dir().join(name));
        fs::create_dir(&config.0).unwrap();
        fs::write(config.0.join("mcp.json"), json!({ "mcpServers": servers }).to_string()).unwrap();
        config
    }

    fn gateway(&self, args: &[&str]) -> Command {
        let mut command = tenon(&["gateway"]);
        command.args(args).arg("--config").arg(self.0.join("mcp.json"));
        command
    }
}

impl Drop for Config {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.0).unwrap();
    }
}

fn two_servers() -> Config {
    Config::new(
        json!({ "calc": { "command": path("calculator") }, "mini": { "command": path("minimal") } }),
    )
}

/// A server that runs `script`, in which `$0` is the example `minimal`.
fn scripted(script: &str) -> Value {
    json!({ "command": "sh", "args": ["-c", script, path("minimal")], "cwd": "." })
}

fn tools(gateway: &mut Host) -> Vec<String> {
    let reply = gateway.ask(&request(1, "tools/list", json!({})));
    let tools = reply["result"]["tools"].as_array().unwrap_or_else(|| panic!("{reply}"));
    tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_slow_server_is_waited_for_and_broken_ones_are_logged() {
    let config = Config::new(json!({
        "absent": { "command": "no-such-server" },
        "pasted": { "type": " HTTP ", "url": "http://127.0.0.1:1", "headers": { "Key": "s3cret\u{a0}" } },
        "slow": scripted("sleep 0.3; exec \"$0\""),
    }));
    let mut gateway = Host::start(&mut config.gateway(&[]));
    assert_eq!(text(&gateway.call("slow__add", json!({ "a": 1, "b": 2 }))), "3");
    assert_eq!(tools(&mut gateway), ["slow__add", "slow__echo"]);
    let log = gateway.finish().join("\n");
    assert!(log.contains("cannot start `no-such-server`"), "{log}");
    assert!(log.contains("line 1, server `pasted`: the header `Key` has a character"), "{log}");
    assert!(!log.contains("s3cret"), "{log}");
}

#[test]
fn tools_that_are_not_allowed_are_neither_listed_nor_called() {
    let config = two_servers();
    for (args, expected) in [
        (&[][..], &["calc__calculate", "calc__add", "mini__add", "mini__echo"][..]),
        (&["--allow", "calc__calculate, mini__*"], &["calc__calculate", "mini__add", "mini__echo"]),
        (&["--deny=*__add"], &["calc__calculate", "mini__echo"]),
        (
            &["--allow", "calc__*", "--log-level", "warn", "--deny", "calc__add"],
            &["calc__calculate"],
        ),
    ] {
        let mut gateway = Host::start(&mut config.gateway(args));
        assert_eq!(tools(&mut gateway), expected);
        let reply = gateway.call("calc__add", json!({ "a": 1, "b": 2 }));
        assert_eq!(reply["error"]["code"] == -32602, !expected.contains(&"calc__add"), "{reply}");
        gateway.finish();
    }
}

#[test]
fn mistakes_are_named_and_start_no_server() {
    let config = Config::new(json!({ "s": scripted("touch started") }));
    for (args, cause) in [
        (&["--deny", "add"][..], "write SERVER__add"),
        (&["--denny", "s__add"], "a similar argument exists: '--deny'"),
        (&["--url", "http://127.0.0.1:1"], "cannot be used with"),
    ] {
        let mut gateway = Host::start(&mut config.gateway(args));
        assert_ne!(gateway.exit_code(), Some(0));
        assert!(gateway.stderr.rest().concat().contains(cause), "{args:?}");
    }
    assert!(!config.0.join("started").exists());
}

#[test]
fn its_servers_end_in_good_order_before_it_does() {
    let server = scripted("\"$0\"; sleep 0.1; touch ended");
    let config = Config::new(json!({ "s": server }));
    let mut gateway = Host::start(&mut config.gateway(&[]));
    tools(&mut gateway);
    gateway.finish();
    fs::remove_file(config.0.join("ended")).unwrap();

    // The child must not take this variable for its own.
    let (mut gateway, address) =
        listen(config.gateway(&[]).envs([("MCP_TRANSPORT", "http"), ("MCP_ADDR", "0")]));
    assert_eq!(
        Client::connect(address).post(&[], &tool("s__echo", json!({ "text": "hi" }))).text(),
        "hi"
    );
    gateway.signal(Signal::TERM);
    assert_eq!(gateway.exit_code(), Some(0));
    assert!(config.0.join("ended").exists());
}

#[test]
fn a_rule_takes_a_fitted_name_or_the_full_one_and_the_files_own_rules_hold() {
    let config = Config::new(json!({
        "my.server": { "command": path("minimal") },
        "calc": { "command": path("calculator"), "excludeTools": ["add"] },
    }));
    let mut gateway = Host::start(&mut config.gateway(&["--deny", "my.server__echo"]));
    let mut listed = tools(&mut gateway);
    listed.sort();
    let [calculate, add] = &listed[..] else { panic!("{listed:?}") };
    assert_eq!((&**calculate, &add[..15]), ("calc__calculate", "my_server__add_"));
    assert_eq!(text(&gateway.call(add, json!({ "a": 1, "b": 2 }))), "3");
    assert_eq!(gateway.call("calc__add", json!({ "a": 1, "b": 2 }))["error"]["code"], -32602);
    gateway.finish();

    let mut gateway = Host::start(&mut config.gateway(&["--allow", add]));
    assert_eq!(tools(&mut gateway), [&**add]);
    gateway.finish();
}

/// What the child of `entry` has been given: its folder, its arguments, and `A` and `B`. It is
/// `~/server`, and `save` makes the bytes of `file`.
fn given_to_child(
    config: &Config,
    file: &str,
    entry: Value,
    save: fn(String) -> Vec<u8>,
) -> String {
    let (home, file) = (&config.0, config.0.join(file));
    let script = r#"printf '%s|' "$PWD" "$@" "$A" "$B" > "$HOME/given"; exec "$MINIMAL""#;
    fs::write(home.join("server"), script).unwrap();
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, save(entry.to_string())).unwrap();
    let mut command = tenon(&["gateway"]);
    command.arg("--config").arg(file).current_dir("/").env("HOME", home);
    command.env_remove("A").env_remove("B");
    command.envs([("SET", "set"), ("MCP_INPUT_API_KEY", "typed")]).env("MINIMAL", path("minimal"));
    let mut gateway = Host::start(&mut command);
    let listed = tools(&mut gateway);
    let log = gateway.finish();
    assert_eq!(listed, ["s__add", "s__echo"], "{log:?}");
    fs::read_to_string(home.join("given")).unwrap().replace(home.to_str().unwrap(), "HOME")
}

#[test]
fn a_child_starts_as_its_own_host_would_start_it() {
    let config = Config::new(json!({}));
    let variables =
        "\u{feff}# Mine\r\nexport A = pa$s#1 C:\\new # why\r\n\r\nB=\"two\r\nlines\"\r\n";
    fs::write(config.0.join(".env"), variables).unwrap();
    fs::write(config.0.join("key"), "from a file\n").unwrap();
    let sh = |args: Value, mut entry: Value| {
        (entry["command"], entry["args"]) = ("sh".into(), args);
        json!({ "s": entry })
    };
    let remote = json!({ "env": { "A": "Bearer k", "B": "$SET", "SET": "${SET}" } });
    for (file, entry, expected) in [
        (
            ".vscode/mcp.json",
            json!({ "servers": sh(json!(["server", "~/x", "a~", "${input:api-key}"]), json!({ "envFile": ".env" })) }),
            "HOME|HOME/x|a~|typed|pa$s#1 C:\\new|two\nlines|",
        ),
        (
            ".cursor/mcp.json",
            json!({ "mcpServers": sh(json!(["~/server"]), json!({ "envFile": "~/.env", "env": { "A": 1, "B": null } })) }),
            "/|1||",
        ),
        (
            ".mcp.json",
            sh(json!(["${CLAUDE_PLUGIN_ROOT}/server", "Authorization:${A}", "${SET}"]), remote),
            "/|Authorization:${A}|set|Bearer k|set|",
        ),
        (
            ".gemini/settings.json",
            json!({ "mcpServers": sh(json!(["server", "$SET/x", "$unset", "-c", "$SET"]), json!({ "cwd": "." })) }),
            "HOME|set/x|$unset|-c|$SET|||",
        ),
        (
            "opencode.json",
            json!({ "mcp": { "s": {
                "type": "local",
                "command": [" sh ", "~/server", "a b "],
                "environment": { "A": "{env:SET}", "B": "{file:key}" },
            } } }),
            "/|a b |set|from a file|",
        ),
    ] {
        let utf_16 = |text: String| {
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
        };
        for save in [String::into_bytes, utf_16] {
            assert_eq!(given_to_child(&config, file, entry.clone(), save), expected, "{file}");
        }
    }
}

const ASKS: &str = "test_input_required_result_elicitation";

#[test]
fn a_handshake_childs_question_reaches_the_single_caller_on_stdio() {
    let mut gateway = Host::start(
        tenon(&["gateway"]).args(["--revision", "2025-11-25", "--"]).arg(path("everything")),
    );
    let mut round =
        |params| gateway.ask(&request_from(json!({ "elicitation": {} }), 1, "tools/call", params));
    let asked = round(json!({ "name": ASKS }))["result"].take();
    let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let answers = json!({ key: { "action": "accept", "content": { "name": "Ada" } } });
    let reply = round(
        json!({ "name": ASKS, "requestState": asked["requestState"], "inputResponses": answers }),
    );
    assert_eq!(text(&reply), "Hello, Ada!");

    let error = gateway.call(ASKS, json!({}))["error"].take();
    assert_eq!(error["code"], -32021);
    assert_eq!(error["data"]["requiredCapabilities"], json!({ "elicitation": { "form": {} } }));
}

#[test]
fn a_handshake_child_is_offered_no_questions_over_http() {
    let flags = ["--http", "0", "--revision", "2025-11-25", "--"];
    let (_gateway, address) = listen(tenon(&["gateway"]).args(flags).arg(path("everything")));
    let call = request_from(json!({ "elicitation": {} }), 1, "tools/call", json!({ "name": ASKS }));
    let headers = [
        "MCP-Protocol-Version: 2026-07-28",
        "Mcp-Method: tools/call",
        &format!("Mcp-Name: {ASKS}"),
        "Accept: application/json",
    ];
    let reply = Client::connect(address).post(&headers, &call.parse().unwrap()).json();
    assert_eq!(reply["result"]["isError"], true, "{reply}");
    assert!(text(&reply).contains("elicitation"), "{reply}");
}

#[test]
fn the_log_names_a_server_that_dies_at_its_list() {
    // `sed` ends the server's input in place of that request.
    let config = Config::new(json!({
        "frail": scripted("sed -u -n '/tools.list/q;p' | \"$0\""),
        "mini": { "command": path("minimal") },
    }));
    let mut gateway = Host::start(&mut config.gateway(&[]));
    assert_eq!(tools(&mut gateway), ["mini__add", "mini__echo"]);
    let log = gateway.finish();
    let warnings: Vec<_> = log.iter().filter(|line| line.contains("cannot fetch a list")).collect();
    assert!(
        matches!(warnings[..], [only] if only.contains("frail") && only.contains("tools")),
        "{log:?}"
    );
}

#[test]
fn a_servers_name_is_a_tag_and_the_search_reaches_every_server() {
    let config = two_servers();
    let mut gateway = Host::start(&mut config.gateway(&["--tags", "mini"]));
    assert_eq!(tools(&mut gateway), ["mini__add", "mini__echo"]);
    assert_eq!(gateway.call("calc__calculate", json!({}))["error"]["code"], -32602);
    gateway.finish();

    let mut gateway = Host::start(config.gateway(&["--read-only"]).env("MCP_TOOL_SEARCH", "on"));
    assert_eq!(tools(&mut gateway), ["search_tools", "call_read_only_tool"]);
    let found = gateway.call("search_tools", json!({ "query": "calculate or add" }));
    let found = found["result"]["structuredContent"]["tools"].as_array().unwrap().clone();
    assert_eq!(
        Vec::from_iter(found.iter().map(|tool| &tool["name"])),
        ["calc__add", "calc__calculate"]
    );
    let call = json!({ "name": "calc__calculate", "arguments": { "expression": "6*7" } });
    assert!(text(&gateway.call("call_read_only_tool", call)).contains("42"));
    gateway.finish();

    let mut gateway = Host::start(&mut config.gateway(&["--tags", "mni"]));
    assert_eq!(gateway.exit_code(), Some(1));
    let errors = gateway.stderr.rest().concat();
    assert!(
        errors.contains("the tag `mni`: it is unknown; the tags are `calc` and `mini`"),
        "{errors}"
    );
}
