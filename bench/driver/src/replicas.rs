//! What Redis adds to a call of Tenon's, and how long a notice takes to reach its listeners.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::compile;
use crate::era::Era;
use crate::measure::{Run, cpu_seconds, median};
use crate::options::Options;
use crate::report::number;
use crate::rows::ROWS;
use crate::servers::{Program, Runtime};
use crate::supervisor::{Supervisor, within};
use crate::{Result, http};

const LISTENERS: usize = 1000;
const NOTICES: usize = 20;
/// Longer than the time for which a listener gathers changes after a notice.
const PAUSE: Duration = Duration::from_millis(100);
const LIMIT: Duration = Duration::from_secs(3600);

pub fn run(options: &Options) -> Result<String> {
    let program = compile::required(Program::Binary("costs", "tenon-costs"), options.build)?;
    within(LIMIT, |valkey| {
        let (address, mut command) = (http::free_address()?, Command::new("valkey-server"));
        command.args(["--bind", "127.0.0.1", "--save", "", "--port", &address.port().to_string()]);
        command.stdout(Stdio::null());
        valkey.start(command).map_err(|error| format!("cannot start valkey-server: {error}"))?;
        http::connect(valkey, address)?;

        let alone = || server(&program, None);
        let replica = || server(&program, Some(address));
        Ok(format!(
            "| Era | Backend | Calls/s | Server's CPU for a call (µs) | Valkey's CPU for a call (µs) |\n\
             |---|---|--:|--:|--:|\n{}\n\
             | A notice to {LISTENERS} listeners | Until all have it (ms) |\n|---|--:|\n\
             | In the same process | {} |\n| On another replica | {} |\n\n\
             Medians of {} rounds of {:?}, and of {NOTICES} notices.\n",
            calls(options, valkey, [("memory", &alone), ("Valkey", &replica)])?,
            notices(alone(), None)?,
            notices(replica(), Some(replica()))?,
            options.rounds,
            options.duration,
        ))
    })
}

fn server(program: &Path, valkey: Option<SocketAddr>) -> Command {
    let mut command = Runtime::Default.command(program);
    command.env("BENCH_WITH", "nothing").env("MCP_STATE_KEY", "1".repeat(64));
    command.envs(valkey.map(|address| ("MCP_REDIS_URL", format!("redis://{address}"))));
    command
}

fn calls(
    options: &Options,
    valkey: &Supervisor,
    backends: [(&str, &dyn Fn() -> Command); 2],
) -> Result<String> {
    let row = ROWS.iter().find(|row| row.name == "http").ok_or("there is no row for HTTP")?;
    let mut lines = String::new();
    for &&era in &options.eras {
        let mut samples: [[Vec<f64>; 3]; 2] = Default::default();
        for _ in 0..options.rounds {
            for ((_, command), [rates, cpu, valkey_cpu]) in backends.into_iter().zip(&mut samples) {
                let (before, started) = (cpu_seconds(valkey)?, Instant::now());
                let load = Run { row, era, duration: options.duration, command }.load(&[])?;
                let busy = (cpu_seconds(valkey)? - before) / started.elapsed().as_secs_f64();
                rates.push(load.rate);
                cpu.push(load.cpu_micros);
                valkey_cpu.push(busy * 1e6 / load.rate);
            }
        }
        for ((name, _), figures) in backends.into_iter().zip(samples) {
            lines += &format!(
                "| {} | {name} | {} |\n",
                era.name(),
                figures.map(|all| number(median(&all))).join(" | ")
            );
        }
    }
    Ok(lines)
}

/// The time from a call that causes a notice until all listeners have it.
fn notices(listening: Command, sending: Option<Command>) -> Result<String> {
    within(LIMIT, |one| {
        within(LIMIT, |other| {
            let address = http::serve(one, listening)?;
            let mut sender = match sending {
                Some(command) => http::connect(other, http::serve(other, command)?)?,
                None => http::connect(one, address)?,
            };
            let filter = json!({ "notifications": { "toolsListChanged": true } });
            let mut listeners = Vec::new();
            for _ in 0..LISTENERS {
                let mut listener = BufReader::new(http::connect(one, address)?);
                post(listener.get_mut(), "subscriptions/listen", &filter)?;
                wait_for(&mut listener, "acknowledged")?;
                listeners.push(listener);
            }
            let mut delays = Vec::new();
            for _ in 0..NOTICES {
                std::thread::sleep(PAUSE);
                let started = Instant::now();
                post(&mut sender, "tools/call", &json!({ "name": "touch" }))?;
                for listener in &mut listeners {
                    wait_for(listener, "notifications/tools/list_changed")?;
                }
                delays.push(started.elapsed().as_secs_f64() * 1e3);
            }
            Ok(number(median(&delays)))
        })
    })
}

fn post(stream: &mut TcpStream, method: &str, params: &Value) -> Result<()> {
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": Era::Stateless.with_meta(params) }).to_string();
    let request = format!(
        "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n\
         MCP-Protocol-Version: {}\r\nMcp-Method: {method}\r\nMcp-Name: touch\r\n\
         Content-Length: {}\r\n\r\n{body}",
        Era::Stateless.revision(),
        body.len()
    );
    Ok(stream.write_all(request.as_bytes())?)
}

fn wait_for(stream: &mut BufReader<TcpStream>, text: &str) -> Result<()> {
    for line in stream.lines() {
        if line?.contains(text) {
            return Ok(());
        }
    }
    Err(format!("a stream ended before {text:?}").into())
}
