//! A client on a terminal, whose child prompts on `/dev/tty` as `ssh`, `sudo` and `git` do.

use std::{env, fs, os::fd::IntoRawFd, path::Path, process::Command, thread, time::Duration};

use mcp_core::{
    client::{Client, ClientError},
    serde_json::json,
};
use mcp_transport::connect::Process;
use rustix::{
    fs::{Mode, OFlags},
    process::{ioctl_tiocsctty, setsid},
    pty,
};

use crate::host::{HANG, path};

const PROMPTED: &str = "`sh` or a program that it started tried to prompt on the terminal \
    (/dev/tty), which a server cannot do; give it what it asks for in another way, such as \
    ssh-agent, a credential helper or a variable";

/// Runs `test` with a controlling terminal. That belongs to a whole process, so the calling test
/// runs again in one of its own.
fn on_a_terminal(test: impl Future<Output = ()>) {
    if env::var_os("ON_A_TERMINAL").is_none() {
        let mut again = Command::new(env::current_exe().unwrap());
        again.args(["--exact", thread::current().name().unwrap()]).env("ON_A_TERMINAL", "1");
        let report = String::from_utf8(again.output().unwrap().stdout).unwrap();
        return assert!(report.contains("ok. 1 passed"), "{report}");
    }
    let flags = pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY | pty::OpenptFlags::CLOEXEC;
    let keyboard = pty::openpt(flags).unwrap();
    pty::grantpt(&keyboard).and(pty::unlockpt(&keyboard)).unwrap();
    let name = pty::ptsname(&keyboard, []).unwrap();
    let terminal = rustix::fs::open(&name, OFlags::RDWR | OFlags::CLOEXEC, Mode::empty()).unwrap();
    setsid().and(ioctl_tiocsctty(&terminal)).unwrap();
    // Closing it would hang up on this process before it has reported.
    let _stays_open = keyboard.into_raw_fd();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(async { tokio::time::timeout(HANG, test).await }).expect("it hangs");
}

/// In `script`, `$0` is the fixture. The test fails if the client waits for a grace to pass.
async fn connect(script: &str) -> Result<Client, ClientError> {
    let child = Process::new("sh").args(["-c", script]).args([path("test-fixture")]);
    Client::builder("tester", "1").connect(child.grace(Duration::from_secs(3600))).await
}

#[test]
fn a_prompt_at_the_start_is_named_in_the_error() {
    on_a_terminal(async {
        for prompt in [
            "read -r answer </dev/tty",
            "exec stty -echo </dev/tty",
            "sh -c 'head -n 1 /dev/tty; true'",
            "sh -c 'stty -echo </dev/tty; true'",
        ] {
            let error = connect(&format!(r#"{prompt}; exec "$0""#)).await.unwrap_err();
            assert_eq!(error.to_string(), PROMPTED, "{prompt}");
        }
    });
}

#[test]
fn a_child_that_has_prompted_can_tidy_up_and_its_stderr_is_shown() {
    on_a_terminal(async {
        let mark = Path::new(env!("CARGO_TARGET_TMPDIR")).join("prompting-tidied");
        let _was_there = fs::remove_file(&mark);
        let tidy = format!(r#"trap 'echo term >"{}"; exit' TERM"#, mark.display());
        let error = connect(&format!("{tidy}; echo Password: >&2; read -r answer </dev/tty")).await;
        let message = format!(r#"{PROMPTED}; its stderr ends with "Password:""#);
        assert_eq!(error.unwrap_err().to_string(), message);
        assert!(mark.exists());
    });
}

#[test]
fn a_prompt_during_a_call_fails_it_and_the_next_call_starts_the_child_again() {
    on_a_terminal(async {
        let client = connect(r#"exec "$0""#).await.unwrap();
        let shell = |script| client.call_tool("shell", json!({ "script": script }));
        let error = shell("read -r answer </dev/tty").await.unwrap_err();
        assert_eq!(error.to_string(), PROMPTED);
        assert!(matches!(error, ClientError::Connection(lost) if lost.may_have_run));
        assert_eq!(shell("echo again").await.unwrap().text(), "again\n");
        client.close().await;
    });
}

#[test]
fn a_child_may_write_to_the_terminal_and_be_paused() {
    on_a_terminal(async {
        // The pause is long enough for the client to see it.
        let pause = "(sleep 0.6; kill -CONT $$) & kill -STOP $$";
        let script = format!(r#"set -e; echo start >/dev/tty; {pause}; exec "$0""#);
        connect(&script).await.unwrap().close().await;
    });
}
