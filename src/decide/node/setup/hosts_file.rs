//! The API endpoint's name, where the nodes know it only from their hosts file. Up to 2.28, Kubespray writes it there.

use super::host_setup::Content;
use super::plan::{Comparison, SetupPlan};
use crate::formats::address::is_loopback;

pub const HOSTS_FILE: &str = "/etc/hosts";

fn addresses_of(text: &str, name: &str) -> Vec<String> {
    let address = |line: &str| {
        let mut words = line.split('#').next()?.split_whitespace();
        let address = words.next()?;
        words.any(|word| word.eq_ignore_ascii_case(name)).then(|| address.to_owned())
    };
    text.lines().filter_map(address).collect()
}

pub fn add(plan: &mut SetupPlan, seen: &Comparison<'_>) {
    let Some(name) = seen.unresolved_endpoint else { return };
    let file = seen.host.files.get(HOSTS_FILE);
    let mut text = match file.map(|file| &file.content) {
        Some(Content::Text(text)) => text.clone(),
        Some(Content::Binary { .. }) => return,
        None => String::new(),
    };
    let mut addresses = addresses_of(seen.peer.text(HOSTS_FILE).unwrap_or_default(), name);
    // No API server answers on a blank host's own loopback address.
    addresses.retain(|address| !is_loopback(address));
    if addresses.is_empty() || !addresses_of(&text, name).is_empty() {
        return;
    }
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    for address in &addresses {
        text += &format!("{address} {name}\n");
    }
    plan.write(seen, HOSTS_FILE, file.map_or("644", |file| file.mode.as_str()), text);
    plan.added_names.insert(name.to_owned(), addresses);
}
