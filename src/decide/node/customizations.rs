//! What a control plane has beyond kubeadm's defaults, read from its host.

use std::collections::{BTreeMap, BTreeSet};

use crate::layout::facts::host::HostFacts;
use crate::layout::kubeadm::manifest_patches;
use crate::layout::kubespray::local_proxy::LocalProxy;
use crate::model::{Value, yaml};

#[derive(Clone, Debug, Default)]
pub struct Manifests {
    /// The text of each of the control plane's own, by pod.
    pub own: BTreeMap<String, String>,
    /// The file names of all others.
    pub extra: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct SharedFiles {
    /// The hash of each, by its path on the host.
    pub hashes: BTreeMap<String, String>,
    /// Those of them, such as /etc/localtime or a CA bundle, that a host may have its own version of.
    pub hosts_own: BTreeSet<String>,
    /// The sockets of programs that they count on, such as a KMS plugin.
    pub sockets: BTreeSet<String>,
}

/// The donor's proxy, which a join copies. Outside Kubespray, a pod of that name may need other files too.
pub fn copied_proxy(donor: &HostFacts) -> Option<LocalProxy> {
    donor.proxy.as_deref().filter(|_| donor.layout.is_kubespray()).and_then(LocalProxy::of)
}

impl Manifests {
    pub fn specs(&self) -> impl Iterator<Item = (&str, Value)> {
        let spec = |text| yaml::parse("", text).ok().map(|pod| pod.value()["spec"].clone());
        self.own.iter().filter_map(move |(pod, text)| Some((pod.as_str(), spec(text).filter(Value::is_object)?)))
    }

    /// What these have that a host made in the likeness of `donor` will lack.
    pub fn beyond(&self, donor: &Self, copied_proxy: Option<&LocalProxy>) -> Vec<String> {
        let theirs: BTreeMap<&str, Value> = donor.specs().collect();
        let lacking = self.specs().flat_map(|(pod, spec)| {
            let carried = theirs.get(pod).map(manifest_patches::settings).unwrap_or_default();
            manifest_patches::settings(&spec)
                .into_iter()
                .filter(move |it| !carried.contains(it))
                .map(move |it| format!("{pod} has {it}"))
        });
        let copied = copied_proxy.map(LocalProxy::manifest_name);
        let extra = self.extra.iter().filter(|name| Some(*name) != copied.as_ref());
        lacking.chain(extra.map(|name| format!("there is an extra static pod, {name}"))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::tests::recorded;

    #[test]
    fn kubesprays_proxy_is_no_difference_if_the_donor_has_one() {
        let proxy = recorded("kubespray-worker").proxy;
        let own = Manifests { extra: vec!["kube-vip.yml".into(), "nginx-proxy.yml".into()], ..Manifests::default() };
        let cases = [
            ("kubespray-control-plane", proxy.clone(), 1),
            ("kubespray-control-plane", None, 2),
            ("kubeadm-control-plane", proxy.clone(), 2),
        ];
        for (name, proxy, count) in cases {
            let copied = copied_proxy(&HostFacts { proxy, ..recorded(name) });
            assert_eq!(own.beyond(&own, copied.as_ref()).len(), count, "{name}");
        }
        assert_eq!(
            copied_proxy(&HostFacts { proxy, ..recorded("kubespray-control-plane") }).unwrap().files(),
            ["/etc/nginx/nginx.conf", "/etc/kubernetes/manifests/nginx-proxy.yml"]
        );
    }
}
