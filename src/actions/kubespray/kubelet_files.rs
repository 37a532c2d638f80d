//! The two files from which Kubespray's unit starts kubelet, in place of kubeadm's.

use crate::cluster::likeness::is_anywhere;

pub const PATHS: [&str; 2] = ["/etc/kubernetes/kubelet.env", "/etc/kubernetes/kubelet-config.yaml"];

/// A donor's file with the newcomer's node name and address. Only known keys change: a host also holds addresses that
/// all share, such as that of the DNS cache.
pub fn adapted(text: &str, name: &str, address: &str) -> String {
    let is_separator = |c: char| c.is_whitespace() || "\"'=".contains(c);
    let mut key = String::new();
    let adapt = |piece: &str| {
        let word = piece.trim_end_matches(is_separator);
        if word.is_empty() {
            return piece.to_owned();
        }
        let own = match std::mem::replace(&mut key, word.to_owned()).as_str() {
            "--hostname-override" => name,
            "--node-ip" | "address:" | "healthzBindAddress:" if !is_anywhere(word) => address,
            _ => word,
        };
        format!("{own}{}", &piece[word.len()..])
    };
    text.split_inclusive(is_separator).map(adapt).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_nodes_own_name_and_address_change() {
        let file = |name: &str, node_ip: &str, address: &str| {
            format!(
                "A=\"--node-ip={node_ip}\"\nB=\"--hostname-override={name}\"\naddress: \"{address}\"\n\
                 healthzBindAddress: 127.0.0.1\nclusterDNS:\n- 10.0.0.2\n"
            )
        };
        let donors = file("cp2", "10.0.0.2,fd00::2", "10.0.0.2");
        assert_eq!(super::adapted(&donors, "n", "10.0.0.4"), file("n", "10.0.0.4", "10.0.0.4"));
    }
}
