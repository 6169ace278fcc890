//! Questions and progress, on a pseudo-terminal.

use std::{
    fs::File,
    io::{Read, Write},
};

use rustix::{
    fs::{Mode, OFlags},
    pty,
};
use serde_json::json;

use super::*;

/// Runs `tenon call` on `everything` with a terminal as stdin and stderr, on which `keys` are
/// typed. Gives stdout and the screen.
fn typing(keys: &str, args: &[&str]) -> (String, String) {
    let keyboard =
        pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY | pty::OpenptFlags::CLOEXEC)
            .unwrap();
    pty::grantpt(&keyboard).and(pty::unlockpt(&keyboard)).unwrap();
    let name = pty::ptsname(&keyboard, []).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = || rustix::fs::open(&name, flags, Mode::empty()).unwrap();
    let client = Host::start(
        on("everything", &[&["call"], args].concat())
            .env("TERM", "xterm")
            .env_remove("NO_COLOR")
            .stdin(terminal())
            .stderr(terminal()),
    );
    let mut keyboard = File::from(keyboard);
    keyboard.write_all(keys.as_bytes()).unwrap();
    let (stdout, mut screen) = (finish(client).stdout, Vec::new());
    let _ends_with_an_error = keyboard.read_to_end(&mut screen);
    (stdout, String::from_utf8(screen).unwrap())
}

#[test]
fn a_confirmation_needs_a_yes() {
    for revision in ["2025-11-25", "2026-07-28"] {
        for (keys, fate) in [("y\n", "deleted"), ("\n", "kept"), ("\u{4}", "kept")] {
            let (stdout, screen) = typing(
                keys,
                &["confirm_delete", r#"{"filename": "\u001bx"}"#, "--revision", revision],
            );
            assert_eq!(stdout, format!("\\u{{1b}}x would be {fate}."));
            assert!(screen.contains(r"The server asks: Delete \u{1b}x?"), "{screen}");
        }
    }
    let unasked = run(&mut on("everything", &["call", "confirm_delete", r#"{"filename": "x"}"#]));
    assert!(unasked.code == 1 && unasked.stderr.contains("only on a terminal"), "{unasked:?}");
}

#[test]
fn a_form_is_filled_in_by_type_and_asks_again_after_a_mistake() {
    let (stdout, screen) =
        typing("y\n\nold\n41\n\nnone\npending\nn\n", &["test_elicitation_sep1034_defaults"]);
    let answer: Value = serde_json::from_str(&stdout[stdout.find('{').expect(&stdout)..]).unwrap();
    assert_eq!(
        answer,
        json!({ "name": "John Doe", "age": 41, "score": 95.5, "status": "pending", "verified": false })
    );
    assert!(screen.contains("This needs a whole number from 0 up to 255."), "{screen}");
    assert!(screen.contains("This needs one of active, inactive, pending."), "{screen}");
}

#[test]
fn progress_is_a_bar_only_on_a_terminal() {
    let (stdout, screen) = typing("", &["test_tool_with_progress"]);
    assert!(stdout == "Done." && screen.contains(" 50%"), "{screen:?}");
    assert_eq!(run(&mut on("everything", &["call", "test_tool_with_progress"])).stderr, "");
}
