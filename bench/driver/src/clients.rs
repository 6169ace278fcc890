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
    let clients = [&tenon, &rmcp]
        .map(|program| [(program, Runtime::Default), (program, Runtime::CurrentThread)])
        .concat();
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
            let rates: [f64; 4] = interleaved(options.rounds, measure)?;
            let [(ours, our_mark), (theirs, their_mark)] =
                [0, 2].map(|first| better(rates[first], rates[first + 1]));
            let (era, ratio) = (era.name(), ours / theirs);
            table += &format!(
                "| {title}, {in_flight} in flight | {era} | {}{our_mark} | {}{their_mark} | {ratio:.2} |\n",
                number(ours),
                number(theirs)
            );
        }
    }
    Ok(table)
}

/// The program that uses a client chooses the runtime, so each client counts with its better one.
fn better(on_threads: f64, on_one_thread: f64) -> (f64, &'static str) {
    if on_one_thread > on_threads { (on_one_thread, "†") } else { (on_threads, "") }
}
