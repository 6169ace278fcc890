//! Runs MCP servers side by side under load, checks every reply and prints a table.

mod builds;
mod clients;
mod compile;
mod costs;
mod era;
mod expected;
mod gateway;
mod http;
mod http_response;
mod inbox;
mod ledger;
mod measure;
mod options;
mod replicas;
mod report;
mod rounds;
mod rows;
mod servers;
mod stdio;
mod supervisor;
mod workload;

use std::process::ExitCode;

use options::Options;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments.iter().any(|it| it == "--help" || it == "-h") {
        print!("{}", options::usage());
        return ExitCode::SUCCESS;
    }
    let options = match Options::parse(&arguments) {
        Ok(options) => options,
        Err(error) => {
            eprintln!("{error}\n\n{}", options::usage());
            return ExitCode::from(2);
        }
    };

    if let Some(study) = options.study {
        return match study(&options) {
            Ok(table) => {
                print!("{table}");
                ExitCode::SUCCESS
            }
            Err(error) => {
                eprintln!("FAILED: {error}");
                ExitCode::FAILURE
            }
        };
    }
    let comparisons = rounds::run(&options);
    print!("{}", report::render(&options, &comparisons));
    if comparisons.iter().any(rounds::Comparison::has_failure) {
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
