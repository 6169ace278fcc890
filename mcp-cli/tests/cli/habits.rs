//! What all commands share: help, completions and colours.

use crate::{
    host::{example, tenon},
    support::run,
};

fn help(command: &str) -> String {
    run(&mut tenon(&[command, "--help"])).ok().stdout
}

#[test]
fn each_command_has_examples_and_completions() {
    let overview = run(&mut tenon(&["--help"])).ok().stdout;
    let lines = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = lines.map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = names.filter(|name| *name != "help").collect();
    assert!(commands.contains(&"uninstall"), "{overview}");
    let scripts = ["bash", "fish", "zsh", "powershell"];
    let scripts = scripts.map(|shell| run(&mut tenon(&["completions", shell])).ok().stdout);
    for command in commands {
        assert!(help(command).contains(&format!("\n  tenon {command}")), "{command}");
        assert!(scripts.iter().all(|script| script.contains(command)), "{command}");
    }
}

#[test]
fn a_command_that_serves_has_every_flag_of_a_server() {
    let of_server = run(example("minimal").arg("--help")).ok().stdout;
    let flags = of_server.lines().filter_map(|line| line.split_whitespace().next());
    let flags: Vec<_> = flags.filter(|word| word.starts_with("--")).collect();
    assert!(flags.contains(&"--tool-search"), "{of_server}");
    let help = help("gateway");
    for flag in flags.into_iter().filter(|flag| *flag != "--version") {
        assert!(help.contains(flag), "{flag}");
    }
}

#[test]
fn a_pipe_gets_colours_only_on_request() {
    let error = |force| run(tenon(&["list", "--", "no-such"]).env("CLICOLOR_FORCE", force)).stderr;
    assert!(error("0").starts_with("error: cannot start"));
    assert!(error("1").starts_with('\u{1b}'));
}
