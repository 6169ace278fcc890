//! Keeps the URLs that a server names from leading into the client's own network.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    time::Duration,
};

use reqwest::{
    Client, ClientBuilder, Url,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect::Policy,
};
use tokio::{net::lookup_host, time::timeout};

use super::{Flow, OAuth, Result, failed, unavailable};
use crate::{
    issuer::{client_builder, secure_url},
    outbound::{client_for, is_loopback, origin, root_cause},
};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

/// Limits the networks to which a server can direct the client during a login.
///
/// The origins of the server, of an [`issuer`](OAuth::issuer) and of an identity provider are your
/// own choice, and always allowed. Link-local and reserved addresses never are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Reach {
    /// Allows only the public internet.
    Public,
    /// Also allows private networks, such as 10.0.0.0/8 and fc00::/7.
    Private,
    /// Allows both of those, and this machine too.
    Loopback,
}

impl Reach {
    /// Returns the narrowest reach that allows `address`, or `None` if none does.
    fn of(address: IpAddr) -> Option<Self> {
        let embedded_v4 = |high: u16, low: u16| {
            Self::of(Ipv4Addr::from_bits((u32::from(high) << 16) | u32::from(low)).into())
        };
        match address.to_canonical() {
            address if address.is_loopback() => Some(Self::Loopback),
            IpAddr::V4(address) => match address.octets() {
                [0 | 224.., ..] | [192, 0, 0, _] => None,
                _ if address.is_link_local() || address.is_documentation() => None,
                [100, 64..=127, ..] | [198, 18..=19, ..] => Some(Self::Private),
                _ => Some(if address.is_private() { Self::Private } else { Self::Public }),
            },
            IpAddr::V6(address) => match address.segments() {
                // NAT64 and 6to4 lead to the IPv4 address that they hold.
                [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                    embedded_v4(high, low)
                }
                [0x2001, 0..0x200 | 0xdb8, ..] => None,
                [0x2000..0x4000, ..] => Some(Self::Public),
                _ => address.is_unique_local().then_some(Self::Private),
            },
        }
    }
}

/// A host's socket addresses, or why the lookup failed. A proxy may still reach such a host.
type Addresses = Result<Vec<SocketAddr>, String>;

pub(crate) struct UrlGuard {
    pub reach: Reach,
    pub chosen_origins: Vec<String>,
}

impl UrlGuard {
    pub fn new(settings: &OAuth, server: &Url) -> Self {
        let default_reach = if is_loopback(server) { Reach::Loopback } else { Reach::Public };
        let provider = match &settings.flow {
            Flow::Enterprise(provider) => Some(&provider.issuer),
            _ => None,
        };
        let issuers = settings.issuer.iter().chain(provider).filter_map(|it| Url::parse(it).ok());
        Self {
            reach: settings.reach.unwrap_or(default_reach),
            chosen_origins: issuers.map(|url| origin(&url)).chain([origin(server)]).collect(),
        }
    }

    /// Returns the URL if it is allowed, and the socket addresses that were checked, if any.
    pub async fn check(&self, text: &str) -> Result<(Url, Option<Addresses>)> {
        let url = secure_url(text).map_err(failed)?;
        if self.chosen_origins.contains(&origin(&url)) {
            return Ok((url, None));
        }
        // The URL parser has normalized octal, hexadecimal and short IP addresses.
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let addresses: Addresses = match timeout(LOOKUP_TIMEOUT, lookup_host((host, 0))).await {
            Ok(found) => found.map(Iterator::collect).map_err(|error| error.to_string()),
            Err(_) => Err("the name server does not answer".to_owned()),
        };
        for address in addresses.iter().flatten().map(SocketAddr::ip) {
            let advice = match Reach::of(address) {
                Some(needed) if needed <= self.reach => continue,
                Some(needed) => format!(
                    "not public; if that is right, name the issuer or allow `Reach::{needed:?}`"
                ),
                None => "link-local or reserved".to_owned(),
            };
            let origin = origin(&url);
            return Err(failed(format!("{origin} is at the address {address}, which is {advice}")));
        }
        Ok((url, Some(addresses)))
    }

    /// Checks the URL, and returns it with a client that connects only to the checked addresses,
    /// whatever the name server answers later.
    pub async fn client(&self, text: &str) -> Result<(Url, Client)> {
        self.pinned(text, client_builder).await
    }

    /// Is like `client`, but the client leaves redirects to its caller.
    pub async fn client_for_post(&self, text: &str) -> Result<(Url, Client)> {
        self.pinned(text, |url| client_for(url).redirect(Policy::none())).await
    }

    async fn pinned(
        &self,
        text: &str,
        builder: fn(&Url) -> ClientBuilder,
    ) -> Result<(Url, Client)> {
        let (url, addresses) = self.check(text).await?;
        let mut client = builder(&url);
        if let (Some(name), Some(addresses)) = (url.domain(), addresses) {
            client = client.dns_resolver(PinnedResolver(name.to_owned(), addresses));
        }
        Ok((url, client.build().map_err(|error| unavailable(root_cause(&error)))?))
    }
}

struct PinnedResolver(String, Addresses);

impl Resolve for PinnedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let pinned = (name.as_str() == self.0).then(|| self.1.clone());
        Box::pin(async move {
            let addresses = match pinned {
                Some(addresses) => addresses?,
                // Any other name is a proxy's.
                None => lookup_host((name.as_str(), 0)).await?.collect(),
            };
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

// These tests use no client, which would contact these addresses if the guard were broken.
#[cfg(test)]
mod tests {
    use super::{Reach::*, *};

    #[test]
    fn each_range_needs_its_reach() {
        for (needed, addresses) in [
            (
                Some(Public),
                "1.2.3.4 172.32.0.1 100.128.0.1 2a00::1 ::ffff:1.2.3.4 64:ff9b::102:304",
            ),
            (Some(Private), "10.0.0.1 172.16.0.1 172.31.255.255 192.168.0.1 100.64.0.1 198.18.0.1"),
            (Some(Private), "fc00::1 fdff::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::"),
            (Some(Loopback), "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1"),
            (None, "169.254.0.1 0.0.0.0 0.1.2.3 192.0.0.1 192.0.2.1 224.0.0.1 255.255.255.255"),
            (None, ":: fe80::1 ff02::1 2001::1 2001:db8::1 ::ffff:169.254.0.1 ::10.0.0.1"),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(Reach::of(address.parse().unwrap()), needed, "{address}");
            }
        }
    }

    /// `check` connects to nothing, and needs no name server for these.
    #[tokio::test]
    async fn a_url_needs_https_and_an_address_within_the_reach() {
        for (reach, url, fault) in [
            (Public, "https://1.2.3.4", None),
            (Private, "https://10.0.0.1", None),
            (Public, "https://10.0.0.1", Some("allow `Reach::Private`")),
            (Public, "https://[fc00::1]", Some("allow `Reach::Private`")),
            (Loopback, "https://192.0.2.1", Some("reserved")),
            (Loopback, "http://10.0.0.1", Some("needs https")),
        ] {
            let outcome = UrlGuard { reach, chosen_origins: Vec::new() }.check(url).await;
            match (outcome, fault) {
                (Err(error), Some(fault)) => assert!(error.to_string().contains(fault), "{error}"),
                (outcome, _) => assert!(outcome.is_ok() && fault.is_none(), "{url}"),
            }
        }
    }

    #[test]
    fn only_a_server_on_loopback_has_more_than_public_reach() {
        for (server, reach) in [
            ("https://mcp.example.com", Public),
            ("https://localhost.example.com", Public),
            ("https://10.0.0.1", Public),
            ("http://localhost:8080", Loopback),
            ("http://[::1]:8080", Loopback),
        ] {
            assert_eq!(UrlGuard::new(&OAuth::user("x"), &server.parse().unwrap()).reach, reach);
        }
    }
}
