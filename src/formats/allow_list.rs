//! The addresses that a hardened kubelet unit accepts connections from.

use std::net::IpAddr;

const KEY: &str = "IPAddressAllow=";

fn entries(unit: &str) -> impl Iterator<Item = &str> {
    unit.lines().filter_map(|line| line.trim().strip_prefix(KEY)).flat_map(str::split_whitespace)
}

fn covers(entry: &str, address: IpAddr) -> bool {
    let bits = |address: IpAddr| match address {
        IpAddr::V4(address) => u128::from(address.to_bits()) << 96,
        IpAddr::V6(address) => address.to_bits(),
    };
    let (network, length) = entry.split_once('/').unwrap_or((entry, "128"));
    match (network.parse::<IpAddr>(), length.parse::<u32>()) {
        (Ok(network), Ok(length)) => {
            network.is_ipv4() == address.is_ipv4() && (bits(network) ^ bits(address)).leading_zeros() >= length
        }
        _ => entry == "any",
    }
}

/// The unit with `add` allowed, and without the single addresses in `drop`. One that has no list stays as it is.
pub fn edited(unit: &str, add: &[String], drop: &[String]) -> String {
    let stays = |entry: &&str| !drop.iter().any(|dropped| dropped == entry) || add.iter().any(|added| added == entry);
    let is_missing = |added: &&String| {
        added.parse().is_ok_and(|address| !entries(unit).filter(stays).any(|entry| covers(entry, address)))
    };
    let lines: Vec<&str> = unit.split_inclusive('\n').collect();
    let last = lines.iter().rposition(|line| entries(line).next().is_some());
    let edit = |(at, line): (usize, &&str)| {
        let mut wanted: Vec<&str> = entries(line).filter(stays).collect();
        if Some(at) == last {
            wanted.extend(add.iter().filter(is_missing).map(String::as_str));
        }
        // An empty list would clear the lines before it.
        if wanted.is_empty() || wanted.iter().copied().eq(entries(line)) {
            return (*line).to_owned();
        }
        format!("{KEY}{}\n", wanted.join(" "))
    };
    lines.iter().enumerate().map(edit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_added_unless_a_range_covers_it() {
        let unit = |list: &str| format!("[Service]\nIPAddressDeny=any\nIPAddressAllow={list}\nRestart=always\n");
        let add = ["10.0.0.4".to_owned(), "fd00::4".to_owned()];
        let cases = [
            ("localhost 10.0.0.1 10.0.0.2", "localhost 10.0.0.2 10.0.0.4 fd00::4"),
            ("10.0.0.0/24 fd00::/64", "10.0.0.0/24 fd00::/64"),
            ("10.0.0.0/30 ::/0", "10.0.0.0/30 ::/0 10.0.0.4"),
            ("any", "any"),
        ];
        for (before, after) in cases {
            assert_eq!(edited(&unit(before), &add, &["10.0.0.1".to_owned()]), unit(after));
        }
        assert_eq!(edited("[Service]\n", &add, &[]), "[Service]\n");
    }
}
