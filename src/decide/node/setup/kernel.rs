//! The peer's sysctls and kernel modules, now and after a reboot.

use super::host_setup::Module;
use super::plan::{Comparison, Item, SetupPlan};
use crate::model::shell::quote;

/// It sorts before Kubespray's own file, which so has the last word once Kubespray has run.
pub const SYSCTL_FILE: &str = "/etc/sysctl.d/98-kubernetes.conf";
pub const MODULES_FILE: &str = "/etc/modules-load.d/kubernetes.conf";
/// A node needs these even if the peer has them from no file under /etc.
pub const REQUIRED_SYSCTLS: [&str; 1] = ["net.ipv4.ip_forward"];
/// Each host has its own.
const OWN_SYSCTLS: [&str; 2] = ["kernel.hostname", "kernel.domainname"];
/// Other modules may be drivers for the peer's hardware.
const KUBERNETES_MODULES: [&str; 4] = ["br_netfilter", "overlay", "ip_vs", "nf_conntrack"];

fn append(plan: &mut SetupPlan, seen: &Comparison<'_>, path: &str, lines: &[String]) {
    if !lines.is_empty() {
        let present = seen.host.text(path).unwrap_or_default().lines().map(str::to_owned);
        plan.write(seen, path, "644", present.chain(lines.iter().cloned()).map(|line| line + "\n").collect());
    }
}

pub fn add_modules(plan: &mut SetupPlan, seen: &Comparison<'_>) {
    let mut unsaved = Vec::new();
    for name in seen.peer.saved_modules.iter().filter(|name| seen.peer.modules.get(*name) == Some(&Module::Loaded)) {
        match seen.host.modules.get(name) {
            Some(Module::Loaded) => {}
            Some(Module::Available) => plan.items.push(Item::LoadModule(name.clone())),
            None if KUBERNETES_MODULES.iter().any(|start| name.starts_with(start)) => {
                let fix = format!("install the kernel modules package on that host, then run there: modprobe {name}");
                plan.differs(seen, format!("it cannot load the kernel module {name}"), fix);
                continue;
            }
            None => continue,
        }
        if !seen.host.saved_modules.contains(name) {
            unsaved.push(name.clone());
        }
    }
    append(plan, seen, MODULES_FILE, &unsaved);
}

pub fn add_sysctls(plan: &mut SetupPlan, seen: &Comparison<'_>) {
    let loads_bridge = plan.items.contains(&Item::LoadModule("br_netfilter".to_owned()));
    let mut unsaved = Vec::new();
    // These are the peer's saved ones and the required ones, at the values that are in force there.
    for (key, wanted) in seen.peer.live_sysctls.iter().filter(|(key, _)| !OWN_SYSCTLS.contains(&key.as_str())) {
        let value = &wanted.value;
        let own = seen.host.live_sysctls.get(key);
        // The peer has another kernel, or an interface of another name.
        if own.is_none() && !(loads_bridge && key.starts_with("net.bridge.")) {
            continue;
        }
        let setting = quote(&format!("{key}={value}"));
        let saved = seen.peer.saved_sysctls.get(key).unwrap_or(value);
        match seen.host.saved_sysctls.get(key) {
            None => unsaved.push(format!("{key} = {saved}")),
            Some(other) if other != saved => {
                let fix = format!(
                    "remove that line from /etc/sysctl.conf or /etc/sysctl.d there, and run: sysctl -w {setting}"
                );
                plan.differs(seen, format!("its sysctl files set {key} to {other}, not {saved}"), fix);
                continue;
            }
            Some(_) => {}
        }
        match own {
            Some(own) if own.value == *value => {}
            Some(own) if !own.is_writable => {
                let fix = format!("run this on the underlying machine whose kernel the host uses: sysctl -w {setting}");
                plan.differs(seen, format!("{key} is {}, not {value}, and is read-only", own.value), fix);
            }
            _ => plan.items.push(Item::SetSysctl { key: key.clone(), value: value.clone() }),
        }
    }
    append(plan, seen, SYSCTL_FILE, &unsaved);
}
