//! CoreDNS's Corefile. kubeadm keeps an edited one, but replaces any that has the shape of one of its own, whatever its
//! upstream server and its zones.

/// What all of kubeadm's Corefiles say, besides `forward` and `kubernetes`.
const COMMON: [&str; 12] = [
    ".:53",
    "cache 30",
    "errors",
    "fallthrough in-addr.arpa ip6.arpa",
    "health",
    "loadbalance",
    "loop",
    "pods insecure",
    "prometheus :9153",
    "ready",
    "reload",
    "ttl 30",
];
/// Older versions did without these, so their removal does not save a Corefile either.
const LATER: [&str; 2] = ["lameduck 5s", "max_concurrent 1000"];
const FORWARD: &str = "forward . /etc/resolv.conf";

/// Its lines without comments, braces and spacing.
fn statements(corefile: &str) -> Vec<String> {
    let statement = |line: &str| {
        let code = line.split('#').next().unwrap_or_default();
        code.split_whitespace().filter(|word| !["{", "}"].contains(word)).collect::<Vec<_>>().join(" ")
    };
    corefile.lines().map(statement).filter(|statement| !statement.is_empty()).collect()
}

/// What is lost when kubeadm replaces it; `None` if kubeadm keeps it.
pub fn lost(corefile: &str, domain: &str) -> Option<Vec<String>> {
    let all = statements(corefile);
    let forward = all.iter().find(|it| it.starts_with("forward . ") && it.split(' ').count() == 3)?;
    let zones = all.iter().find(|it| it.starts_with("kubernetes "))?;
    let has = |statement: &str| all.iter().any(|it| it == statement);
    let removed: Vec<&str> = LATER.into_iter().filter(|it| !has(it)).collect();
    let has_nothing_else = all.len() == COMMON.len() + LATER.len() - removed.len() + [forward, zones].len();
    // No version had the second without the first.
    if !COMMON.into_iter().all(has) || !has_nothing_else || removed == LATER[..1] {
        return None;
    }
    let own = [FORWARD.to_owned(), format!("kubernetes {domain} in-addr.arpa ip6.arpa")];
    let changed = [forward, zones].into_iter().filter(|it| !own.contains(it));
    let mut lost: Vec<String> = changed.map(|it| format!("the Corefile has `{it}`")).collect();
    lost.extend(removed.iter().map(|it| format!("the Corefile does not have `{it}`")));
    Some(lost)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_corefile_of_kubeadms_shape_is_replaced() {
        let others = COMMON.iter().chain(&LATER).map(|statement| format!("  {statement}\n")).collect::<String>();
        let stock = format!("{others}{FORWARD} {{\n}}\nkubernetes cluster.local in-addr.arpa ip6.arpa {{ # ours\n}}");
        for (from, to, expected) in [
            ("", "", Some("")),
            ("/etc/resolv.conf", "10.0.0.53", Some("the Corefile has `forward . 10.0.0.53`")),
            ("cluster.local", "a.b", Some("the Corefile has `kubernetes a.b in-addr.arpa ip6.arpa`")),
            ("max_concurrent 1000", "", Some("the Corefile does not have `max_concurrent 1000`")),
            ("/etc/resolv.conf", "10.0.0.53 10.0.0.54", None),
            ("lameduck 5s", "", None),
            ("cache 30", "cache 60", None),
            ("errors", "errors\nlog", None),
        ] {
            let lost = lost(&stock.replace(from, to), "cluster.local").map(|lines| lines.concat());
            assert_eq!(lost.as_deref(), expected, "{to}");
        }
    }
}
