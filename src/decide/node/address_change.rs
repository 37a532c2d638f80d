//! Which address a node was set up with, and its files with another.

use std::net::IpAddr;

use crate::layout::facts::host::HostFacts;

/// The addresses that its own files tie the node to.
pub fn configured(facts: &HostFacts) -> Vec<IpAddr> {
    let member = facts.etcd.as_ref().and_then(|etcd| etcd.peer_listener()).map(|it| it.host);
    let api = facts.api.as_ref().map(|api| api.address.host.clone());
    let of_kubelet = facts.kubelet_flags.get("node-ip").into_iter().flat_map(|list| list.split(',')).map(str::to_owned);
    let all = member.into_iter().chain(api).chain(of_kubelet).filter_map(|it| it.parse::<IpAddr>().ok());
    all.filter(|address| !address.is_unspecified() && !address.is_loopback()).collect()
}

/// Replaces the address wherever it stands whole.
pub fn replace(text: &str, from: IpAddr, to: IpAddr) -> String {
    let is_part = |it: char| it.is_ascii_alphanumeric() || it == '.' || it == ':' && from.is_ipv6();
    let words = text.split_inclusive(|it: char| !is_part(it)).map(|piece| {
        let word = piece.trim_end_matches(|it: char| !is_part(it));
        if word.parse() == Ok(from) { format!("{to}{}", &piece[word.len()..]) } else { piece.to_owned() }
    });
    words.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_address_is_replaced() {
        for (from, to, text) in [
            ("10.0.0.1", "10.0.0.9", "a=https://@:2380,b=https://10.0.0.11:2380 110.0.0.1 10.0.0.1.nip.io\r\nhost: @"),
            ("fd00::1", "fd00::9", "https://[@]:6443 fd00::10 fd00::1:2 --node-ip=10.0.0.1,@\""),
        ] {
            let moved = replace(&text.replace('@', from), from.parse().unwrap(), to.parse().unwrap());
            assert_eq!(moved, text.replace('@', to));
        }
    }
}
