//! The flags with which `inspect` and `gateway` are told of one server.

#[path = "login.rs"]
mod login;

use std::ffi::OsString;

use mcp_core::{Revision, client::ClientBuilder};
use mcp_transport::connect::{Entry, Http, Process};

#[derive(clap::Args)]
pub struct Target {
    /// The server's URL, on Streamable HTTP or HTTP+SSE
    #[arg(long, group = "server")]
    url: Option<String>,
    /// A header to send to that URL
    #[arg(long = "header", value_name = "NAME: VALUE", requires = "url")]
    headers: Vec<String>,
    /// The only protocol revision to speak with the server, such as 2025-11-25
    #[arg(long)]
    revision: Option<Revision>,
    /// The program that serves stdio, with its arguments
    #[arg(last = true, group = "server")]
    command: Vec<OsString>,
    #[command(flatten)]
    pub login: login::Login,
}

impl Target {
    /// `name` is what a login page calls this program.
    pub fn server(&self, name: &str) -> Result<Entry, String> {
        match (&self.url, &self.command[..]) {
            (Some(url), _) => {
                // Not left to clap, whose error would repeat the header and any key in it.
                let add = |http: Http, header: &String| {
                    let (name, value) =
                        header.split_once(':').ok_or("write each `--header` as 'NAME: VALUE'")?;
                    Ok(http.header(name.trim(), value.trim()))
                };
                let http = self.login.oauth(name)?.into_iter().fold(Http::new(url), Http::oauth);
                self.headers.iter().try_fold(http, add).map(Entry::Http)
            }
            (None, [program, args @ ..]) => Ok(Entry::Process(Process::new(program).args(args))),
            (None, []) => Err("name a server, with `--url URL` or `-- COMMAND…`".to_owned()),
        }
    }

    pub fn pin(&self, client: ClientBuilder) -> ClientBuilder {
        self.revision.into_iter().fold(client, ClientBuilder::revision)
    }
}
