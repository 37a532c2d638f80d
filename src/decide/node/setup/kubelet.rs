//! The peer's kubelet: its unit, its flags, its configuration and the files that they name.

use serde_json::json;

use super::configz::OWN_SETTINGS;
use super::host_setup::{NodeSetup, file_name};
use super::kubelet_flags::{PER_HOST, SERVING_FILES, SET_BY_JOIN, is_same_family, named_paths};
use super::plan::{Comparison, SetupPlan};
use crate::decide::hand_edits;
use crate::formats::address::is_anywhere;
use crate::formats::allow_list;
use crate::formats::flags::Flags;
use crate::layout::paths::{ADMIN_UNITS, KUBELET_CONFIG, KUBELET_DROP_INS, KUBELET_EXTRA_FLAGS, KUBELET_FLAGS};
use crate::model::text::boolean;
use crate::model::{Value, yaml};

const MASK: &str = "# This hides the drop-in of the same name, which would override the unit.\n";

/// The file that the running kubelet was given.
pub fn config(setup: &NodeSetup) -> Value {
    let text = setup.kubelet_flags().get("config").and_then(|path| setup.text(path)).unwrap_or_default();
    yaml::parse("", text).map(|root| root.value()).unwrap_or_default()
}

/// The serving certificate and key that the peer was given, which a new host must have at the same paths.
pub fn own_files(peer: &NodeSetup) -> Vec<String> {
    let flags = peer.kubelet_flags();
    let config = config(peer);
    let of_flags = SERVING_FILES.iter().filter_map(|name| flags.get(name));
    let of_config = ["tlsCertFile", "tlsPrivateKeyFile"].into_iter().filter_map(|key| config[key].as_str());
    of_flags.chain(of_config).map(str::to_owned).collect()
}

/// Kubespray sets this only in the peer's own file, and not in the ConfigMap.
fn allows_swap(seen: &Comparison<'_>, flags: &Flags) -> bool {
    let own = config(seen.peer);
    let settings = if own.is_object() { &own } else { seen.shared_config };
    flags.get("fail-swap-on").and_then(boolean).or(settings["failSwapOn"].as_bool()) == Some(false)
}

pub fn add(plan: &mut SetupPlan, seen: &Comparison<'_>) {
    let flags = seen.peer.kubelet_flags();
    plan.allows_swap = allows_swap(seen, &flags);
    add_config(plan, seen, &flags);
    for path in named_paths(&flags).iter().filter(|path| flags.get("config") != Some(path)) {
        for inner in seen.peer.files.keys().filter(|inner| std::path::Path::new(inner).starts_with(path)) {
            plan.bring(seen, inner);
        }
    }
    let given = add_unit(plan, seen);
    add_flags(plan, seen, &flags, &given);
    require_own_parts(plan, seen, &flags);
}

fn add_config(plan: &mut SetupPlan, seen: &Comparison<'_>, flags: &Flags) {
    let Some((path, text)) = flags.get("config").and_then(|path| Some((path, seen.peer.text(path)?))) else { return };
    let adapted = seen.new.adapt_config(text);
    if path != KUBELET_CONFIG || seen.shared_config.is_null() {
        return plan.write(seen, path, &seen.peer.files[path].mode, adapted);
    }
    // kubeadm writes this file from the ConfigMap, so the peer's edits of it become a patch.
    let wanted = yaml::parse("", &adapted).map(|root| root.value()).unwrap_or_default();
    let (Some(settings), Some(shared)) = (wanted.as_object(), seen.shared_config.as_object()) else { return };
    let is_edited = |(key, value): &(&String, &Value)| {
        !hand_edits::of_kubelet(&json!({*key: value}), seen.shared_config).is_empty()
    };
    let is_removed = |key: &&String| !settings.contains_key(*key) && !OWN_SETTINGS.contains(&key.as_str());
    let edits = settings.iter().filter(is_edited);
    let edits = edits.map(|(key, value)| json!({"op": "add", "path": format!("/{key}"), "value": value}));
    // Adding it first makes the removal work even where this kubeadm does not write the key.
    let removals = shared.keys().filter(is_removed).flat_map(|key| {
        ["add", "remove"].map(|operation| json!({"op": operation, "path": format!("/{key}"), "value": null}))
    });
    let patch: Vec<Value> = edits.chain(removals).collect();
    if seen.can_patch_kubelet {
        plan.config_patch = patch;
    } else if let Some(first) = patch.first() {
        let problem = format!(
            "{KUBELET_CONFIG} was edited on the peer at {}, and this kubeadm version cannot patch that file",
            first["path"]
        );
        let fix = "make the same edit in the ConfigMap: kubectl -n kube-system edit cm kubelet-config (before 1.24, \
            the ConfigMap's name ends in the version)";
        plan.differs(seen, problem, fix.to_owned());
    }
}

/// Gives the flags that the host's unit and files will hold, apart from kubeadm's.
fn add_unit(plan: &mut SetupPlan, seen: &Comparison<'_>) -> Flags {
    let host = seen.host;
    let peer = seen.peer;
    let unit = peer.unit.as_ref().filter(|_| peer.has_admins_unit());
    let has_drop_in =
        |setup: &NodeSetup, path: &str| setup.drop_ins.iter().any(|own| file_name(own) == file_name(path));
    let drop_in = |path: &str| format!("{KUBELET_DROP_INS}/{}", file_name(path));
    let is_shared = |path: &&String| *path != KUBELET_FLAGS && !KUBELET_EXTRA_FLAGS.contains(&path.as_str());

    // The files come before the unit that reads them, as a blank host's kubelet keeps restarting.
    let mut brought: Vec<(&String, String)> =
        peer.environment_files.iter().filter(is_shared).map(|it| (it, it.clone())).collect();
    let is_needed = |path: &&String| path.starts_with(ADMIN_UNITS) || unit.is_some() && !has_drop_in(host, path);
    brought.extend(peer.drop_ins.iter().filter(is_needed).map(|path| (path, drop_in(path))));
    brought.extend(unit.map(|path| (path, path.clone())));
    let mut texts = String::new();
    for (from, to) in &brought {
        let Some(text) = peer.text(from) else { continue };
        let text = allow_list::edited(&seen.new.adapt_flags(text, seen.all_peers), seen.new.addresses, &[]);
        if let Some(binary) = peer.kubelet_command.first().filter(|binary| text.contains(binary.as_str())) {
            plan.provide_binary(seen, binary);
        }
        texts += &format!("{text}\n");
        plan.write(seen, to, &peer.files[*from].mode, text);
    }

    let mut reads_operators_file = unit.is_none() || peer.environment_files.iter().any(|path| !is_shared(&path));
    for path in host.drop_ins.iter().filter(|path| brought.iter().all(|(_, to)| *to != drop_in(path))) {
        let text = host.text(path).unwrap_or_default();
        if unit.is_some() && !has_drop_in(peer, path) && text.contains("ExecStart=") {
            plan.write(seen, &drop_in(path), "644", MASK.to_owned());
        } else {
            reads_operators_file |= KUBELET_EXTRA_FLAGS.iter().any(|file| text.contains(file));
            texts += &format!("{text}\n");
        }
    }
    for path in KUBELET_EXTRA_FLAGS.iter().filter(|_| reads_operators_file) {
        texts += &format!("{}\n", host.text(path).unwrap_or_default());
    }
    Flags::of_text(&texts)
}

/// `given` are the flags that the node gets from files. The join adds the rest.
fn add_flags(plan: &mut SetupPlan, seen: &Comparison<'_>, peers: &Flags, given: &Flags) {
    let host = seen.new.host;
    let peer = seen.peer_name;
    for (name, value) in peers.0.iter().filter(|(name, _)| !SET_BY_JOIN.contains(&name.as_str())) {
        match seen.new.value_of(name, value, seen.all_peers) {
            Some(own) if given.get(name).is_none() => drop(plan.kubelet_args.insert(name.clone(), own)),
            Some(_) => {}
            // That is refused, since a Node's provider ID cannot be changed later.
            None if name == "provider-id" => {}
            None => plan.follow_ups.push(format!(
                "kubelet on {peer} has --{name}={value}, which was not copied because it may be specific to that host. \
                 Apply whatever is needed from it to the Node of {host}"
            )),
        }
    }
    if let Some(addresses) = peers.get("node-ip") {
        plan.kubelet_args.insert("node-ip".to_owned(), seen.new.own_addresses(addresses));
    }
    let is_free = |name: &str| SET_BY_JOIN.contains(&name) || PER_HOST.contains(&name) || name == "v";
    for (name, own) in given.0.iter().filter(|(name, own)| !is_free(name) && !own.contains(['$', '%'])) {
        let wanted = peers.get(name).and_then(|value| seen.new.value_of(name, value, seen.all_peers));
        if seen.new.own_flags.get(name) == Some(own) && wanted.as_ref() != Some(own) {
            let fix = format!("remove --{name} from {} there", KUBELET_EXTRA_FLAGS.join(" or "));
            plan.differs(seen, format!("its kubelet configuration files set --{name}={own}"), fix);
        }
    }
}

/// What the peer's kubelet has of its own, and no copy can stand in for.
fn require_own_parts(plan: &mut SetupPlan, seen: &Comparison<'_>, flags: &Flags) {
    let host = seen.new.host;
    let has_own =
        |address: &&str| is_anywhere(address) || seen.new.addresses.iter().any(|own| is_same_family(own, address));
    if let Some(address) = flags.get("node-ip").into_iter().flat_map(|list| list.split(',')).find(|it| !has_own(it)) {
        let variable = if address.contains(':') { "ip6" } else { "ip" };
        let fix = format!(
            "add an address, for example with `ip address add ADDRESS/PREFIX dev INTERFACE`, and set `{variable}` for \
             {host} in the inventory"
        );
        plan.differs(seen, format!("it has no address in the network of {address}"), fix);
    }
    let has_provider_id = flags.get("provider-id").is_some() || config(seen.peer)["providerID"].is_string();
    if has_provider_id && seen.new.own_flags.get("provider-id").is_none() {
        let file = seen.host.environment_files.iter().find(|path| KUBELET_EXTRA_FLAGS.contains(&path.as_str()));
        let file = file.map_or(KUBELET_EXTRA_FLAGS[0], String::as_str);
        let fix = format!(
            "edit {file} there, and add --provider-id=ID with the host's provider ID to KUBELET_EXTRA_ARGS; keep any \
             flags that it already has"
        );
        plan.differs(seen, "its kubelet has no provider ID".to_owned(), fix);
    }
    for path in own_files(seen.peer).iter().filter(|path| !seen.host.files.contains_key(*path)) {
        let fix = format!("issue a serving certificate for {host}, and install it with: install -D -m 600 FILE {path}");
        plan.differs(seen, format!("{path} is missing, and kubelet needs it to serve TLS"), fix);
    }
    if let (Some(wanted), Some(own)) = (seen.peer.systemd_cgroup, seen.host.systemd_cgroup)
        && wanted != own
    {
        let fix = format!(
            "run this there: config=$(containerd config dump) && mkdir -p /etc/containerd && echo \"$config\" | \
  sed 's/SystemdCgroup = {own}/SystemdCgroup = {wanted}/' > /etc/containerd/config.toml && systemctl restart containerd"
        );
        plan.differs(seen, format!("its containerd has SystemdCgroup = {own}"), fix);
    }
}
