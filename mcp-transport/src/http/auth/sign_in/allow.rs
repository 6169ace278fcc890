//! Decides who may enter.

use std::{sync::Arc, time::Duration};

use mcp_core::BoxFuture;
use tokio::time::timeout;

use super::{
    SignIn, User,
    failure::{Failure, Result, invalid_grant},
    provider::{Kind, is_tenant_id},
};

const FUNCTION_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) const NOT_ALLOWED: Failure = invalid_grant("This account may not use this server.");

type Function = Arc<dyn Fn(User) -> BoxFuture<'static, mcp_core::Result<bool>> + Send + Sync>;

#[derive(Clone)]
enum Rule {
    Anyone,
    Address(String),
    Domain(String),
    Tenant(String),
    Organization(String),
    Function(Function),
}

#[derive(Clone, Default)]
pub(super) struct Rules {
    rules: Vec<Rule>,
    /// Google verifies the address of any private account, which then outlives the mailbox. Only
    /// `hd` shows that the domain's owner manages the account.
    domains_need_hd: bool,
}

impl SignIn {
    fn allow(mut self, rule: Rule) -> Self {
        self.rules.rules.push(rule);
        self
    }

    /// Lets in the user with this email address, if the provider has verified it. The case of ASCII
    /// letters is ignored.
    pub fn allow_address(self, address: impl Into<String>) -> Self {
        self.allow(Rule::Address(address.into()))
    }

    /// Lets in users with a verified address at exactly this domain, such as `example.com`. At
    /// Google the account must also belong to a Workspace.
    pub fn allow_domain(self, domain: impl Into<String>) -> Self {
        self.allow(Rule::Domain(domain.into()))
    }

    /// Lets in the users of the Entra ID tenant with this id, including its guests.
    pub fn allow_tenant(self, id: impl Into<String>) -> Self {
        self.allow(Rule::Tenant(id.into()))
    }

    /// Lets in the members of this GitHub organization.
    pub fn allow_organization(self, name: impl Into<String>) -> Self {
        self.allow(Rule::Organization(name.into()))
    }

    /// Lets in a user for whom `allows` returns true. It runs at the sign-in and at each refresh.
    /// If it fails or takes over 10 s, the client is told to try again, and stays signed in.
    ///
    /// ```
    /// # use mcp_transport::http::SignIn;
    /// let sign_in = SignIn::openid("https://login.example.com", "id", "secret")
    ///     .allow_if(async |user| Ok(user.claims()["department"] == "research"));
    /// ```
    pub fn allow_if<F>(self, allows: impl Fn(User) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = mcp_core::Result<bool>> + Send + 'static,
    {
        self.allow(Rule::Function(Arc::new(move |user| Box::pin(allows(user)))))
    }

    /// Lets in everybody who can sign in at the provider. At Google or GitHub, that is the world.
    pub fn allow_anyone(self) -> Self {
        self.allow(Rule::Anyone)
    }
}

impl Rules {
    /// Refuses rules that could never match at this provider.
    pub fn checked(&self, provider: &Kind) -> Result<Self, String> {
        if self.rules.is_empty() {
            return Err("it does not say who may enter: call `allow_address`, `allow_domain`, `allow_tenant`, `allow_organization`, `allow_if` or `allow_anyone`".to_owned());
        }
        let is_name = |text: &str| {
            !text.is_empty() && text.chars().all(|it| it.is_alphanumeric() || "-._".contains(it))
        };
        let is_domain = |text: &str| is_name(text) && !text.starts_with('.');
        let is_address = |text: &str| {
            let parts = text.rsplit_once('@').filter(|_| !text.contains([' ', ',', '*']));
            parts.is_some_and(|(name, domain)| !name.is_empty() && is_domain(domain))
        };
        let is_entra = matches!(provider, Kind::Entra(_));
        for rule in &self.rules {
            return Err(match rule {
                Rule::Address(_) | Rule::Domain(_) if is_entra => {
                    "Entra ID does not verify addresses, so go by the tenant".to_owned()
                }
                Rule::Address(text) if !is_address(text) => {
                    format!("{text:?} is not an address such as \"ada@example.com\"")
                }
                Rule::Domain(text) if !is_domain(text) => {
                    format!("{text:?} is not a domain such as \"example.com\"")
                }
                Rule::Tenant(_) if !is_entra => "`allow_tenant` needs Entra ID".to_owned(),
                Rule::Tenant(text) if !is_tenant_id(text) => {
                    format!("{text:?} is not a tenant's id, which is a GUID")
                }
                Rule::Organization(_) if !matches!(provider, Kind::GitHub) => {
                    "`allow_organization` needs GitHub".to_owned()
                }
                Rule::Organization(text) if !is_domain(text) => {
                    format!("{text:?} is not the name of an organization")
                }
                _ => continue,
            });
        }
        Ok(Self { rules: self.rules.clone(), domains_need_hd: matches!(provider, Kind::Google) })
    }

    pub fn organizations(&self) -> Vec<String> {
        let name = |rule: &Rule| match rule {
            Rule::Organization(name) => Some(name.clone()),
            _ => None,
        };
        self.rules.iter().filter_map(name).collect()
    }

    pub async fn admit(&self, user: &User) -> Result<()> {
        if self.rules.iter().any(|rule| self.matches(rule, user) == Some(true)) {
            return Ok(());
        }
        for rule in &self.rules {
            let Rule::Function(allows) = rule else { continue };
            let failed = |cause| Failure::Unavailable(format!("`allow_if` failed: {cause}"));
            let verdict = timeout(FUNCTION_TIMEOUT, allows(user.clone())).await;
            let verdict = verdict.map_err(|late| failed(late.to_string()))?;
            if verdict.map_err(|error| failed(error.to_string()))? {
                return Ok(());
            }
        }
        let has_verified_address = user.email().is_some();
        tracing::info!(user = user.key(), has_verified_address, "no rule lets a user in");
        Err(NOT_ALLOWED)
    }

    /// Returns true if no rule can match, as after a restart with fewer rules. It calls no function.
    pub fn exclude(&self, user: &User) -> bool {
        self.rules.iter().all(|rule| self.matches(rule, user) == Some(false))
    }

    /// Returns `None` for a function.
    fn matches(&self, rule: &Rule, user: &User) -> Option<bool> {
        // Unicode's case folding would make different mailboxes equal, such as with the Kelvin sign.
        let same = |one: &str, other: &str| one.eq_ignore_ascii_case(other);
        Some(match rule {
            Rule::Anyone => true,
            Rule::Address(address) => user.emails.iter().any(|email| same(email, address)),
            Rule::Domain(domain) => {
                let is_managed = user.claims["hd"].is_string() || same(domain, "gmail.com");
                let mut domains = user.emails.iter().filter_map(|email| email.rsplit_once('@'));
                (is_managed || !self.domains_need_hd) && domains.any(|(_, it)| same(it, domain))
            }
            Rule::Tenant(id) => user.claims["tid"].as_str().is_some_and(|tid| same(tid, id)),
            Rule::Organization(name) => user.organizations.iter().any(|it| same(it, name)),
            Rule::Function(_) => return None,
        })
    }
}
