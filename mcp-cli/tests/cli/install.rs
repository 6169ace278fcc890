//! `tenon install` and `tenon uninstall`. The step `hosts` of CI has real hosts read the result.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
};

use serde_json::{Value, json};

use crate::support::{Folder, Outcome, run};

const DESKTOP: &str = match cfg!(target_os = "macos") {
    true => "Library/Application Support/Claude/claude_desktop_config.json",
    false => ".config/Claude/claude_desktop_config.json",
};
/// Each host that reads JSON, with its file and the key of its servers.
const JSON_HOSTS: [(&str, &str, &str); 6] = [
    ("claude-desktop", DESKTOP, "mcpServers"),
    ("claude-code", ".claude.json", "mcpServers"),
    ("cursor", ".cursor/mcp.json", "mcpServers"),
    ("vscode", ".vscode/mcp.json", "servers"),
    ("gemini", ".gemini/settings.json", "mcpServers"),
    ("opencode", ".config/opencode/opencode.json", "mcp"),
];
const CODEX: &str = ".codex/config.toml";

/// Runs `tenon` with `home` as the home folder, and as the current one.
fn at(home: &Folder, args: &[&str]) -> Outcome {
    let mut command = home.tenon(args);
    for name in ["XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"] {
        command.env_remove(name);
    }
    run(command.env("HOME", &home.path).env("MINE", "copied"))
}

fn install(home: &Folder, host: &str, flags: &[&str]) -> Outcome {
    at(home, &[&["install", host, "--name", "new"], flags, &["--", "/bin/sh", "-e"]].concat())
}

fn uninstall(home: &Folder, host: &str) -> Outcome {
    at(home, &["uninstall", host, "--name", "new"])
}

fn read_json(home: &Folder, file: &str) -> Value {
    serde_json::from_str(&home.read(file)).unwrap()
}

#[test]
fn each_host_gets_its_own_form_in_a_private_file() {
    let home = Folder::new();
    let flags = ["--env", "KEY=a=b", "--env", "MINE"];
    let env = json!({ "KEY": "a=b", "MINE": "copied" });
    for (host, file, list) in JSON_HOSTS {
        assert_eq!(install(&home, host, &flags).ok().stdout, "");
        let expected = match host {
            "opencode" => {
                json!({ "type": "local", "command": ["/bin/sh", "-e"], "environment": env })
            }
            "claude-desktop" | "gemini" => {
                json!({ "command": "/bin/sh", "args": ["-e"], "env": env })
            }
            _ => json!({ "type": "stdio", "command": "/bin/sh", "args": ["-e"], "env": env }),
        };
        assert_eq!(read_json(&home, file), json!({ list: { "new": expected } }), "{host}");
        assert_eq!(fs::metadata(home.join(file)).unwrap().mode() & 0o777, 0o600);
    }
    install(&home, "codex", &flags).ok();
    let expected = "[mcp_servers.new]\ncommand = \"/bin/sh\"\nargs = [\"-e\"]\n\n\
        [mcp_servers.new.env]\nKEY = \"a=b\"\nMINE = \"copied\"\n";
    assert_eq!(home.read(CODEX), expected);
}

/// The ways in which editors and Windows save a text.
const SAVINGS: [fn(&str) -> Vec<u8>; 5] = [
    |text| text.into(),
    |text| text.trim_end().replace("  ", "\t").into(),
    |text| text.replace('\n', "\r\n").into(),
    |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
    |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
];

#[test]
fn installing_and_uninstalling_leaves_a_file_as_it_was() {
    let json = |list| {
        format!(
            "// Mine\n{{\n  \"z\": 1.50, /* é */\n  \"{list}\": {{\n    // Why\n    \
            \"old\": {{ \"command\": \"C:\\\\a\" }}, // After\n  }},\n  \"a\": 12345678901234567890123\n}}\n"
        )
    };
    let toml = "# Mine\nz = 1_0 # é\na.b = 1\nm = 2\na.c = 3\n\n# Why\n[mcp_servers.old]\n  command = 'C:\\a'\n\n[last]\nx = 1\n";
    let files = JSON_HOSTS.map(|(host, file, list)| (host, file, json(list)));
    for (host, file, text) in files.into_iter().chain([("codex", CODEX, toml.to_owned())]) {
        for save in SAVINGS {
            let (home, before) = (Folder::new(), save(&text));
            home.write(file, &before);
            fs::set_permissions(home.join(file), Permissions::from_mode(0o640)).unwrap();
            assert_eq!(install(&home, host, &["--json"]).json()["outcome"], "added");
            assert_eq!(install(&home, host, &["--json"]).json()["outcome"], "unchanged");
            let with_entry = fs::read(home.join(file)).unwrap();
            let count = |byte| with_entry.iter().filter(|found| **found == byte).count();
            assert!([0, count(b'\n')].contains(&count(b'\r')), "{host} has mixed line ends");

            uninstall(&home, host).ok();
            let after = fs::read(home.join(file)).unwrap();
            assert!(after == before, "{host}: {}", String::from_utf8_lossy(&after));
            assert_eq!(fs::metadata(home.join(file)).unwrap().mode() & 0o777, 0o640);
        }
    }
}

#[test]
fn an_entry_keeps_its_other_settings_and_loses_its_url() {
    let home = Folder::new();
    let old =
        json!({ "type": "http", "url": "https://a.example", "timeout": 5, "env": { "A": "1" } });
    home.write(".claude.json", json!({ "mcpServers": { "new": old } }).to_string());
    assert_eq!(
        install(&home, "claude-code", &["--json", "--env=B=2"]).json()["outcome"],
        "updated"
    );
    let env = json!({ "A": "1", "B": "2" });
    let new =
        json!({ "type": "stdio", "command": "/bin/sh", "args": ["-e"], "timeout": 5, "env": env });
    assert_eq!(read_json(&home, ".claude.json")["mcpServers"]["new"], new);

    for old in [
        "[mcp_servers.new] # Mine\nurl = 'x'\nrequired = true\n",
        "mcp_servers.new.url = 'x'\nmodel = 'm' # Mine\nmcp_servers.new.required = true\n",
        "mcp_servers = { new = { url = 'x', required = true } } # Mine\n",
    ] {
        home.write(CODEX, old);
        install(&home, "codex", &[]).ok();
        let text = home.read(CODEX);
        let file: toml_edit::DocumentMut = text.parse().unwrap();
        let entry = file["mcp_servers"]["new"].as_table_like().unwrap();
        let mut keys = Vec::from_iter(entry.iter().map(|(key, _)| key));
        keys.sort_unstable();
        assert!(keys == ["args", "command", "required"] && text.contains("# Mine"), "{text}");
    }
}

#[test]
fn a_file_that_cannot_be_parsed_is_left_alone() {
    for (host, file, bytes, cause) in [
        ("cursor", ".cursor/mcp.json", &b"{\n\"a\": \"s3cret\" \"b\": 2}"[..], "line 2, column"),
        ("cursor", ".cursor/mcp.json", b"[]", "it is no JSON object"),
        ("cursor", ".cursor/mcp.json", b"{\"mcpServers\": []}", "`mcpServers` is not an object"),
        ("cursor", ".cursor/mcp.json", b"{\"a\": \"\xe9\"}", "save it as UTF-8"),
        ("codex", CODEX, b"a = 1\nkey = \"s3cret\n", "line 2"),
        ("codex", CODEX, b"mcp_servers = 1", "`mcp_servers` is not a table"),
    ] {
        let home = Folder::new();
        home.write(file, bytes);
        let outcome = install(&home, host, &[]);
        outcome.fails(1, cause);
        assert!(!outcome.stderr.contains("s3cret"), "{outcome:?}");
        assert_eq!(fs::read(home.join(file)).unwrap(), bytes);
    }
}

#[test]
fn a_dry_run_writes_nothing_and_a_link_stays_a_link() {
    let home = Folder::new();
    let dry = install(&home, "claude-code", &["--dry-run", "--env=KEY=s3cret"]).ok();
    assert!(dry.stdout.contains("/bin/sh") && !format!("{dry:?}").contains("s3cret"), "{dry:?}");
    assert!(uninstall(&home, "claude-code").ok().stderr.contains("has no server `new`"));
    assert_eq!(fs::read_dir(&home.path).unwrap().count(), 0);

    home.write("dotfiles/claude.json", "");
    symlink("dotfiles/claude.json", home.join(".claude.json")).unwrap();
    install(&home, "claude-code", &[]).ok();
    assert!(home.join(".claude.json").is_symlink());
    assert!(read_json(&home, "dotfiles/claude.json")["mcpServers"]["new"].is_object());
}

#[test]
fn paths_are_made_absolute() {
    let home = Folder::with_project("minimal");
    home.write("server.py", "");
    let entry = |words: &[&str]| {
        home.run(&[&["install", "claude-code", "--project"], words].concat()).ok();
        let entry = read_json(&home, ".mcp.json")["mcpServers"]["tiny"].take();
        let text = json!([entry["command"], entry["args"]]).to_string();
        text.replace(home.path.to_str().unwrap(), "HERE")
    };
    let words = ["--name=tiny", "--", "sh", "server.py", "--data=./new.db", "a/b", "src"];
    let found = entry(&words);
    assert!(
        found.ends_with(r#"/sh",["HERE/server.py","--data=HERE/new.db","a/b","src"]]"#),
        "{found}"
    );
    let found = entry(&["--", "tenon", "dev"]);
    assert!(found.ends_with(r#"/tenon",["dev","--manifest-path","HERE/Cargo.toml"]]"#), "{found}");
    assert_eq!(entry(&[]), r#"["HERE/target/release/tiny",[]]"#);
    assert!(home.join("target/release/tiny").exists());

    at(&home, &["install", "cursor", "--name=a", "--", "no-such"]).fails(2, "no command `no-such`");
    at(&home, &["install", "cursor", "--name=a b", "--", "sh"]).fails(2, "only letters, digits");
}
