//! The flags with which a client gets tokens.

use std::{
    env, fs,
    io::{self, Write},
    path::PathBuf,
};

use anyhow::Result;
use mcp_transport::connect::{FileStore, OAuth, OAuthClient, Reach};

use crate::mistake;

#[derive(clap::Args)]
#[command(next_help_heading = "Authorization")]
#[command(group = clap::ArgGroup::new("oauth").conflicts_with("command"))]
pub struct Login {
    /// Log in with a browser if the server asks. Tokens are kept in ~/.tenon/tokens
    #[arg(long, group = "oauth")]
    login: bool,
    /// Get tokens without a user, by OAUTH_CLIENT_SECRET or --client-key
    #[arg(long, group = "oauth", requires_all = ["client_id", "issuer"])]
    client_credentials: bool,
    /// The id of a registered client. Its secret, if any, is in OAUTH_CLIENT_SECRET
    #[arg(long, value_name = "ID", requires = "oauth")]
    client_id: Option<String>,
    /// That client's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "client_id")]
    client_key: Option<PathBuf>,
    /// The only authorization server to deal with
    #[arg(long, value_name = "URL", requires = "oauth")]
    issuer: Option<String>,
    /// A scope to ask for
    #[arg(long = "scope", value_name = "SCOPE", requires = "oauth")]
    scopes: Vec<String>,
    /// Where to listen for the browser, such as http://127.0.0.1:3000/callback
    #[arg(long, value_name = "URL", requires = "login")]
    redirect_uri: Option<String>,
    /// Log in although the issuer's metadata does not mention PKCE, as at Entra ID and Cognito
    #[arg(long, requires_all = ["login", "issuer"])]
    assume_pkce: bool,
    /// Do not send the issuer the parameter `resource`, which Entra ID refuses
    #[arg(long, requires_all = ["issuer", "scopes"])]
    omit_resource: bool,
    /// Allow an authorization server on a private network
    #[arg(long, requires = "oauth")]
    allow_private: bool,
}

impl Login {
    /// Acts as `--login` does.
    pub fn assume_login(&mut self) {
        self.login = true;
    }

    /// `name` is what the login page calls this program.
    pub fn oauth(&self, name: &str) -> Result<Option<OAuth>> {
        let mut oauth = match self.client()? {
            Some(client) if self.client_credentials => OAuth::machine(client),
            client if self.login => {
                let user = OAuth::user(name).store(FileStore::in_home(".tenon/tokens"));
                client.into_iter().fold(user.on_login(show), OAuth::client)
            }
            _ => return Ok(None),
        };
        if self.allow_private {
            oauth = oauth.reach(Reach::Private);
        }
        if self.assume_pkce {
            oauth = oauth.assume_pkce();
        }
        if self.omit_resource {
            oauth = oauth.omit_resource();
        }
        oauth = self.issuer.iter().fold(oauth, OAuth::issuer);
        Ok(Some(self.redirect_uri.iter().fold(oauth, OAuth::redirect_uri).scopes(&self.scopes)))
    }

    fn client(&self) -> Result<Option<OAuthClient>> {
        let Some(client) = self.client_id.as_ref().map(OAuthClient::new) else { return Ok(None) };
        Ok(Some(match &self.client_key {
            Some(file) => client
                .private_key(fs::read_to_string(file).map_err(|error| {
                    mistake(format!("cannot read {}: {error}", file.display()))
                })?),
            // Not a flag, which other users of the machine could see.
            None => env::var("OAUTH_CLIENT_SECRET").into_iter().fold(client, OAuthClient::secret),
        }))
    }
}

async fn show(page: String) -> mcp_core::Result<()> {
    let _nobody_reads = writeln!(io::stderr(), "Log in at {page}");
    let _the_user_can_open_it = tokio::task::spawn_blocking(move || webbrowser::open(&page)).await;
    Ok(())
}
