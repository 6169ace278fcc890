//! Calls through `tenon gateway -- minimal`, beside direct calls.

use std::path::Path;

use crate::Result;
use crate::compile;
use crate::measure::{Run, interleaved};
use crate::options::Options;
use crate::report::number;
use crate::rows::ROWS;
use crate::servers::{Program, Runtime};

/// A run adds its flags at the end of the command, and the gateway needs them before `--`.
const SCRIPT: &str = r#"exec "$GATEWAY" gateway "$@" -- "$0""#;

pub fn run(options: &Options) -> Result<String> {
    let minimal = compile::required(Program::Example("minimal"), options.build)?;
    let tenon = compile::required(Program::Command, options.build)?;
    let direct = || Runtime::Default.command(&minimal);
    let proxied = || {
        let mut command = Runtime::Default.command(Path::new("/bin/sh"));
        command.args(["-c", SCRIPT]).arg(&minimal).env("GATEWAY", &tenon);
        command
    };
    let commands: [&dyn Fn() -> _; 2] = [&direct, &proxied];
    let mut table =
        "| Calls/s | Era | Direct | Through the gateway | Ratio |\n|---|---|--:|--:|--:|\n"
            .to_owned();
    for row in ROWS.iter().filter(|row| ["pipes", "http"].contains(&row.name)) {
        for &&era in &options.eras {
            let measure = |index: usize| {
                Run { row, era, duration: options.duration, command: commands[index] }.measure()
            };
            let [direct, proxied] = interleaved(options.rounds, measure)?;
            let (title, era, ratio) = (row.title, era.name(), proxied / direct);
            table += &format!(
                "| {title} | {era} | {} | {} | {ratio:.2} |\n",
                number(direct),
                number(proxied)
            );
        }
    }
    Ok(table)
}
