//! `rke.proxies`

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::confd::Confd;
use crate::actions::{Query, Scope};
use crate::cluster::collect::rke1;
use crate::decide::rke1::{NginxProxy, ProxyProblem};
use crate::formats::address::{API_PORT, Reach};
use crate::formats::{certificate, version};
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::text;
use crate::operations::context::{Reader, require};
use crate::operations::output::Output;
use crate::shell::one_liner;

const SUFFIX: &str = "-confd";

/// Finds the hosts whose nginx-proxy is down because confd has the wrong architecture, and checks that they can be
/// fixed.
#[derive(Deserialize, JsonSchema)]
pub struct Proxies {
    /// The hosts to fix; all that need it by default.
    #[serde(default)]
    only: Vec<HostName>,
    /// A working local confd binary.
    confd: Option<String>,
    /// With `confd`, the new image's name. Without, an image with a working confd.
    image: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The image for all hosts; null if there is nothing to do.
    image: Option<String>,
    /// The hosts to fix.
    broken: Vec<HostName>,
    /// The hosts whose proxy works.
    sound: Vec<HostName>,
}

/// `name` under a tag of its own: RKE compares names, so a mended image under the old one would go unnoticed.
fn successor(name: &str) -> String {
    let name = name.split('@').next().unwrap_or(name);
    format!("{name}{}{SUFFIX}", if version::tag(name).is_empty() { ":latest" } else { "" })
}

impl Proxies {
    /// A repair that was begun on other hosts has chosen the name already.
    fn image(&self, proxies: &BTreeMap<&HostName, &NginxProxy>, broken: &[&HostName]) -> Result<Option<String>> {
        let in_use = |host: &&HostName| Some(proxies[*host].container.as_ref()?.image_name());
        let earlier = proxies.keys().filter_map(in_use).find(|name| name.ends_with(SUFFIX)).map(str::to_owned);
        let name = self.image.clone().or(earlier).or(broken.iter().find_map(in_use).map(successor));
        let is_plain = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c))
        };
        match name {
            Some(name) if !is_plain(&name) => {
                Err(Fault::new(format!("`{name}` is not the name of an image")).hint("write REPOSITORY:TAG"))
            }
            Some(name) if broken.iter().filter_map(in_use).any(|old| old == name) => {
                Err(Fault::new(format!("{name} is the image that is broken")).hint("give -e image= a new tag"))
            }
            name => Ok(name),
        }
    }

    async fn check_means(&self, cx: &Reader<'_>, host: &HostName, proxy: &NginxProxy) -> Result<()> {
        match (&self.confd, &self.image) {
            (Some(path), _) => drop(Confd::read_for(path, host, &proxy.architecture)?),
            (None, Some(_)) => {}
            (None, None) => return Err(Fault::new(proxy.chain(host)).hint(ProxyProblem::WrongConfd.advice())),
        }
        require(!certificate::key_pins(&proxy.ca).is_empty(), || {
            format!("the cluster's CA cannot be read on {host}, so the repair could not be verified")
        })
        .map_err(|fault| fault.hint("add --kubeconfig FILE, or -b"))?;
        let machine = cx.cluster.fleet.host(host)?;
        let calls_api = one_liner!("has_dial_stdio || curl_docker -f http://localhost/_ping");
        let called = machine.inspect(rke1::with_docker(cx.cluster, &machine, calls_api)?).await?;
        require(called.rc == 0, || format!("{host} has a Docker before 18.09, and no curl that can reach its socket"))
            .map_err(|fault| fault.hint("install curl 7.40 or later there, or upgrade Docker"))?;
        let targets = proxy.container.iter().flat_map(|container| container.control_planes()).collect::<Vec<_>>();
        for target in &targets {
            if machine.reach(target, API_PORT).await? == Reach::Open {
                return Ok(());
            }
        }
        Err(Fault::new(format!("{host} reaches port {API_PORT} on none of its CP_HOSTS ({})", text::list(&targets)))
            .hint("bring an API server back, or open that port; a proxy alone would not help"))
    }
}

impl Query for Proxies {
    const NAME: &str = "rke.proxies";
    const SCOPE: Scope = Scope::Local;
    const IS_INTERNAL: bool = true;
    type Outputs = Outputs;

    async fn read(&self, cx: &Reader<'_>) -> Result<Output<Outputs>> {
        let seen = rke1::read_proxies(cx.cluster).await;
        require(!seen.is_empty(), || "no host of the inventory runs RKE's nginx-proxy".to_owned())
            .map_err(|fault| fault.hint("give RKE's cluster.yml with -i"))?;
        Fault::all(self.only.iter().filter_map(|host| match seen.get(host) {
            Some(proxy) => proxy.clone().err(),
            None => Some(Fault::unknown("host with a proxy", host, seen.keys())),
        }))?;
        let proxies: BTreeMap<&HostName, &NginxProxy> =
            seen.iter().filter_map(|(host, proxy)| Some((host, proxy.as_ref().ok()?))).collect();
        let is_chosen = |host: &HostName| self.only.is_empty() || self.only.contains(host);
        let with = |problem| proxies.iter().filter(move |(_, proxy)| proxy.problem() == problem).map(|(host, _)| *host);
        let broken: Vec<_> = with(Some(ProxyProblem::WrongConfd)).filter(|host| is_chosen(host)).collect();
        let sound: Vec<_> = with(None).collect();
        let beyond_us =
            seen.iter().filter(|(host, _)| is_chosen(host) && !broken.contains(host)).filter_map(|(host, proxy)| {
                match proxy {
                    Ok(proxy) => Some(Fault::new(proxy.chain(host)).hint(proxy.problem()?.advice())),
                    Err(fault) => Some(fault.clone()),
                }
            });
        let beyond_us: Vec<Fault> = beyond_us.collect();
        Fault::all(beyond_us.iter().filter(|_| broken.is_empty()).cloned())?;
        let checks =
            futures::future::join_all(broken.iter().map(|host| self.check_means(cx, host, proxies[*host]))).await;
        Fault::all(checks.into_iter().filter_map(Result::err))?;
        let chains: Vec<String> = broken.iter().map(|host| proxies[*host].chain(host)).collect();
        Ok(Output::new(if chains.is_empty() { "every proxy listens".to_owned() } else { chains.join("\n") })
            .with(Outputs {
                image: self.image(&proxies, &broken)?,
                broken: broken.into_iter().cloned().collect(),
                sound: sound.into_iter().cloned().collect(),
            })
            .leaving(
                beyond_us
                    .into_iter()
                    .map(|fault| format!("{} Next: {}", fault.message, fault.hint.unwrap_or_default())),
            ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_new_name_has_a_tag_of_its_own() {
        let names = ["rancher/rke-tools:v0.1.78", "r:5000/tools", "tools:1@sha256:ab"].map(successor);
        assert_eq!(names, ["rancher/rke-tools:v0.1.78-confd", "r:5000/tools:latest-confd", "tools:1-confd"]);
    }
}
