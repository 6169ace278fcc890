//! The client with real child processes: nothing hangs, none is left, and no call runs twice.

use std::{
    env,
    fs::{self, File},
    io::Read,
    path::PathBuf,
    process::Command,
    time::Duration,
};

use mcp_core::{
    Revision,
    client::{Client, ClientBuilder, ClientError, Host},
    serde_json::json,
};
use mcp_transport::connect::{Process, Servers};
use rustix::fs::{Mode, OFlags};

use crate::host::{HANG, example};

/// A folder in which scripts run. All their processes hold one FIFO open, so its end is theirs.
struct Stage {
    folder: PathBuf,
    alive: File,
}

impl Stage {
    fn new(name: &str) -> Self {
        let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("children-{name}"));
        let _was_there = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).unwrap();
        assert!(Command::new("mkfifo").arg(folder.join("alive")).status().unwrap().success());
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Self {
            alive: rustix::fs::open(folder.join("alive"), flags, Mode::empty()).unwrap().into(),
            folder,
        }
    }

    /// In `script`, `$0` is the fixture. Each start adds `start` to the file `log`.
    fn process(&self, script: &str) -> Process {
        Process::new("sh")
            .args(["-c", &format!("exec 9>alive; echo start >>log; {script}")])
            .args([example("test-fixture").get_program()])
            .current_dir(&self.folder)
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.join("log")).unwrap_or_default().replace('\n', " ")
    }

    /// Blocks, so that it works after a runtime has ended too.
    fn expect_no_process(&self) {
        let began = std::time::Instant::now();
        while (&self.alive).read(&mut [0]).is_err() {
            assert!(began.elapsed() < HANG, "a process is left in {:?}", self.folder);
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

async fn soon<T>(work: impl IntoFuture<Output = T>) -> T {
    tokio::time::timeout(HANG, work).await.expect("it hangs")
}

fn builder() -> ClientBuilder {
    Client::builder("tester", "1")
}

async fn shell(client: &Client, script: &str) -> Result<String, ClientError> {
    soon(client.call_tool("shell", json!({ "script": script })).decode()).await
}

#[tokio::test]
async fn a_child_killed_during_a_call_fails_it_and_is_started_again_for_the_next() {
    for revision in [Revision::V2026_07_28, Revision::V2025_11_25] {
        let stage = Stage::new("killed");
        // The grandchild keeps stdout and stderr open.
        let child = stage.process(r#"echo last words >&2; sleep 600 & exec "$0""#);
        let client = builder().revision(revision).connect(child).await.unwrap();
        let (waiting, killing) = tokio::join!(
            soon(client.call_tool("sleep", json!({ "millis": 600_000 }))),
            shell(&client, "echo ran >>log; kill -KILL $PPID"),
        );
        for error in [waiting.unwrap_err(), killing.unwrap_err()] {
            let message =
                r#"`sh` ended with signal: 9 (SIGKILL); its stderr ends with "last words""#;
            assert_eq!(error.to_string(), message);
            assert!(matches!(error, ClientError::Connection(lost) if lost.may_have_run));
        }
        assert_eq!(shell(&client, "echo again").await.unwrap(), "again\n");
        soon(client.close()).await;
        assert_eq!(stage.log(), "start ran start ");
        stage.expect_no_process();
    }
}

#[tokio::test]
async fn a_flood_on_stderr_holds_up_no_call_and_only_its_end_is_kept() {
    let (stage, flood) = (Stage::new("flood"), "yes flood | head -c 30000000 >&2");
    let child = stage.process(&format!(r#"{flood}; {flood} & exec "$0""#));
    let client = soon(builder().connect(child)).await.unwrap();
    for text in (0..100).map(|number| number.to_string()) {
        assert_eq!(
            soon(client.call_tool("echo", json!({ "text": text }))).await.unwrap().text(),
            text
        );
    }
    let error = shell(&client, "kill -KILL $PPID").await.unwrap_err().to_string();
    assert!(error.contains(r"flood\nflood") && error.len() < 3000, "{error}");
    soon(client.close()).await;
    stage.expect_no_process();
}

#[test]
fn a_child_that_ignores_term_is_killed_with_its_grandchild_however_the_client_ends() {
    for ending in ["close", "drop", "failed-start", "close-while-starting", "end-of-runtime"] {
        let (stage, runtime) = (Stage::new(ending), tokio::runtime::Runtime::new().unwrap());
        let serve = if ending.contains("start") { "cat >/dev/null" } else { r#""$0""# };
        let script = format!(
            "trap '' TERM; sleep 600 & trap 'echo term >>log' TERM; {serve}; echo eof >>log; wait; wait"
        );
        let child = stage.process(&script).grace(Duration::from_millis(500));
        let kept = runtime.block_on(soon(async {
            match ending {
                "close" => builder().connect(child).await.unwrap().close().await,
                "drop" => drop(builder().connect(child).await.unwrap()),
                "failed-start" => {
                    let failed = builder()
                        .idle_timeout(Duration::from_millis(200))
                        .total_timeout(HANG)
                        .connect(child);
                    assert!(matches!(failed.await, Err(ClientError::Timeout { .. })));
                }
                "close-while-starting" => {
                    let host = Host::builder(builder()).server("hung", child).start();
                    while stage.log().is_empty() {
                        tokio::time::sleep(Duration::from_millis(5)).await;
                    }
                    host.close().await;
                }
                _ => return Some(builder().connect(child).await.unwrap()),
            }
            None
        }));
        // Only a drop leaves work for the runtime.
        let _runtime = Some(runtime).filter(|_| ending == "drop");
        stage.expect_no_process();
        if kept.is_none() {
            assert_eq!(stage.log(), "start eof term ", "{ending}");
        }
    }
}

#[tokio::test]
async fn a_child_that_dies_of_the_probe_is_started_again_for_a_handshake() {
    let stage = Stage::new("probe");
    let script = r#"echo Welcome; read -r line; case $line in *server/discover*) exit 1;; esac
        { printf '%s\n' "$line"; cat; } | "$0""#;
    let client = soon(builder().connect(stage.process(script))).await.unwrap();
    assert_eq!(client.server_info().await.unwrap().revision, Revision::V2025_11_25);
    assert_eq!(shell(&client, "echo hi").await.unwrap(), "hi\n");
    soon(client.close()).await;
    assert_eq!(stage.log(), "start start ");
    stage.expect_no_process();
}

#[tokio::test]
async fn a_failed_start_says_why_and_repeats_no_argument() {
    let stage = Stage::new("failed");
    for (child, words) in [
        (Process::new("tenon-absent"), "cannot start `tenon-absent`: there is no such command"),
        (Process::new("sh").current_dir("absent"), "cannot start `sh`: there is no folder"),
        (
            stage.process("echo No key >&2; exit 3"),
            r#"exit status: 3; its stderr ends with "No key""#,
        ),
    ] {
        let child = child.args(["hunter2"]).env("KEY", "hunter2");
        let error = soon(builder().connect(child.clone())).await.unwrap_err();
        let shown = format!("{error} {child:?}");
        assert!(shown.contains(words) && !shown.contains("hunter2"), "{shown}");
    }
}

#[tokio::test]
async fn a_child_inherits_all_variables_but_those_that_run_reads() {
    const NAME: &str = "children::a_child_inherits_all_variables_but_those_that_run_reads";
    // Setting a variable of this process is unsafe, so the test runs again in one that has them.
    if env::var_os("MCP_OTHER").is_none() {
        let names = "OTHER TRANSPORT ADDR STATE_KEY ALLOWED_ORIGINS ALLOWED_HOSTS LOG_LEVEL API_KEY ALLOW_ANONYMOUS";
        let variables = names.split(' ').map(|name| (format!("MCP_{name}"), "http"));
        let mut again = Command::new(env::current_exe().unwrap());
        let output = again.args(["--exact", NAME]).env_clear().envs(variables);
        let output = output.env("PATH", env::var_os("PATH").unwrap()).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("ok. 1 passed"), "{report}");
    }
    let child = Process::new(example("test-fixture").get_program()).env("MCP_LOG_LEVEL", "warn");
    let client = soon(builder().connect(child)).await.unwrap();
    let inherited = shell(&client, "env | grep ^MCP_ | sort").await.unwrap();
    assert_eq!(inherited, "MCP_LOG_LEVEL=warn\nMCP_OTHER=http\n");
}

#[tokio::test]
async fn a_child_gets_the_arguments_variables_and_folder_of_its_entry() {
    let stage = Stage::new("entry");
    let entry = json!({
        "command": "sh",
        "args": ["-c", r#"ARGUMENT=$1 exec "$0""#, example("test-fixture").get_program().to_str(), "a b; $c"],
        "env": { "PORT": 80, "FROM": "${CARGO_PKG_NAME} ${workspaceFolderBasename}", "CARGO_PKG_NAME": null },
        "cwd": ".vscode",
    });
    let file = stage.folder.join(".vscode/mcp.json");
    fs::create_dir(file.parent().unwrap()).unwrap();
    fs::write(&file, json!({ "servers": { "s": entry } }).to_string()).unwrap();
    let host = Host::builder(builder()).servers(Servers::read(file).unwrap()).start();
    let script = r#"echo "$ARGUMENT|$PORT|$FROM|$CARGO_PKG_NAME|$(ls)""#;
    let told = soon(host.call_tool("s__shell", json!({ "script": script }))).await.unwrap();
    assert_eq!(told.text(), "a b; $c|80|tenon-examples children-entry||mcp.json\n");
    soon(host.close()).await;
}

#[tokio::test]
async fn a_key_that_is_typed_into_the_command_is_not_repeated() {
    for (command, shown) in [
        ("no-such-npx server --key hunter2", "no-such-npx…"),
        ("API_KEY=hunter2 server", "API_KEY…"),
        ("https://user:hunter2@example.com/mcp", "https…"),
    ] {
        let child = Process::new(command);
        let told =
            format!("{child:?} {}", soon(builder().connect(child.clone())).await.unwrap_err());
        assert!(told.contains(&format!("cannot start `{shown}`")), "{told}");
        assert!(!told.contains("hunter2"), "{told}");
    }
}
