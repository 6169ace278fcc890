//! Gets tokens without a login page: for client credentials, a workload's JWT or an ID-JAG.

use super::{
    Flow, OAuthClient, Result, account::Account, discovery::Issuer, dpop::DpopKey, failed,
    identity::Credential, record::Record, token::Grant,
};

impl Account {
    /// Puts new tokens for the record's scopes into `record`. After a refusal it tries nothing else.
    pub async fn grant_silently(
        &self,
        issuer: &Issuer,
        key: Option<DpopKey>,
        record: &mut Record,
    ) -> Result<()> {
        let client = self.settings.client.as_ref();
        let assertion = match &self.settings.flow {
            Flow::Workload(source) => {
                Some((self.unless_abandoned(source.read()).await??, record.scopes.clone()))
            }
            Flow::Enterprise(provider) => Some(provider.exchange(self, issuer, record).await?),
            Flow::Machine | Flow::User(_) => None,
        };
        let grant = match &assertion {
            Some((assertion, scopes)) => Grant::JwtBearer { assertion, scopes },
            None => check_credentials(client).map(|()| Grant::ClientCredentials(&record.scopes))?,
        };
        let tokens = self.request_tokens(issuer, client, &record.resource, grant, key).await?;
        let mut tokens = tokens.map_err(|refusal| failed(refusal.message))?;
        // A refresh token would keep access after the platform or the provider has withdrawn it.
        if assertion.is_some() {
            tokens.refresh = None;
        }
        record.tokens = Some(tokens);
        Ok(())
    }
}

fn check_credentials(client: Option<&OAuthClient>) -> Result<()> {
    match client.map(|client| &client.credential) {
        None | Some(Credential::None) => {
            Err(failed("client credentials need a secret or a private key"))
        }
        Some(Credential::Secret(secret)) if secret.is_empty() => {
            Err(failed("the client's secret is empty"))
        }
        Some(_) => Ok(()),
    }
}
