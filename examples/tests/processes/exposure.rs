//! Who gets in when a program listens beyond loopback.

use std::net::{Ipv4Addr, SocketAddr};

use mcp_core::serde_json::json;

use crate::{
    host::{Host, example},
    web::{Client, listen, message},
};

const EVERYWHERE: [&str; 2] = ["--http", "0.0.0.0:0"];

fn status(address: SocketAddr, headers: &[&str]) -> u16 {
    let loopback = SocketAddr::from((Ipv4Addr::LOCALHOST, address.port()));
    Client::connect(loopback).post(headers, &message("ping", json!({}))).status
}

#[test]
fn a_server_without_authorization_does_not_start() {
    let open = "set MCP_API_KEY, or pass `--allow-anonymous`";
    for (variable, cause) in [
        (None, open),
        (Some(("MCP_ALLOW_ANONYMOUS", "false")), open),
        (Some(("MCP_ALLOW_ANONYMOUS", "")), open),
        (Some(("MCP_API_KEY", " ")), "MCP_API_KEY is set, but empty"),
    ] {
        let mut server = Host::start(example("minimal").args(EVERYWHERE).envs(variable));
        assert_eq!(server.exit_code(), Some(1));
        let told = server.stderr.rest();
        assert!(matches!(&told[..], [line] if line.contains(cause)), "{told:?}");
    }
}

#[test]
fn a_flag_or_a_variable_opens_it() {
    let (mut by_flag, mut by_variable) = (example("minimal"), example("minimal"));
    by_flag.arg("--allow-anonymous");
    by_variable.env("MCP_ALLOW_ANONYMOUS", "1");
    for mut command in [by_flag, by_variable] {
        let (_server, address) = listen(command.args(EVERYWHERE));
        assert_eq!(status(address, &[]), 200);
    }
}

#[test]
fn a_key_in_a_variable_guards_it_even_with_that_flag() {
    let mut command = example("minimal");
    command.args(EVERYWHERE).arg("--allow-anonymous").env("MCP_API_KEY", "sesame\n");
    let (_server, address) = listen(&mut command);
    assert_eq!(status(address, &[]), 401);
    assert_eq!(status(address, &["Authorization: Bearer sesame"]), 200);
}
