//! Tenon's client beside rmcp's, against the `minimal` example.

use std::process::Stdio;
use std::time::Duration;

use crate::measure::interleaved;
use crate::options::Options;
use crate::report::number;
use crate::servers::{Program, Runtime};
use crate::{Result, compile, http, supervisor};

pub fn run(options: &Options) -> Result<String> {
    let build = |program| compile::required(program, options.build);
    let minimal = build(Program::Example("minimal"))?;
    let tenon = build(Program::Binary("tenon-client", "tenon-client"))?;
    let rmcp = build(Program::Binary("rmcp-client", "rmcp-client"))?;
    let clients =
        [(&tenon, Runtime::Default), (&rmcp, Runtime::Default), (&rmcp, Runtime::CurrentThread)];
    let mut table = "| Calls/s | Era | Tenon | rmcp | Ratio |\n|---|---|--:|--:|--:|\n".to_owned();
    for (title, is_http, in_flight) in
        [("pipes", false, 64), ("pipes", false, 1), ("HTTP", true, 32)]
    {
        for era in &options.eras {
            let measure = |index: usize| {
                supervisor::within(options.duration + Duration::from_secs(10), |supervisor| {
                    let (program, runtime) = clients[index];
                    let mut command = runtime.command(program);
                    if is_http {
                        let address = http::serve(supervisor, Runtime::Default.command(&minimal))?;
                        http::connect(supervisor, address)?;
                        command.arg(format!("http://{address}/mcp"));
                    } else {
                        command.arg(&minimal);
                    }
                    command.args([
                        era.revision(),
                        &in_flight.to_string(),
                        &options.duration.as_secs_f64().to_string(),
                    ]);
                    let output = command.stderr(Stdio::inherit()).output()?;
                    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
                })
            };
            let [ours, on_threads, on_one] = interleaved(options.rounds, measure)?;
            let (theirs, mark) =
                if on_one > on_threads { (on_one, "†") } else { (on_threads, "") };
            let (era, ratio) = (era.name(), ours / theirs);
            table += &format!(
                "| {title}, {in_flight} in flight | {era} | {} | {}{mark} | {ratio:.2} |\n",
                number(ours),
                number(theirs)
            );
        }
    }
    Ok(table)
}
