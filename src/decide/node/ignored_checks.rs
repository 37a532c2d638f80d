//! The list of preflight checks that kubeadm is told to skip.

use indexmap::IndexSet;

/// `named` is the operator's list, separated by commas. kubeadm refuses `all` beside any other name.
pub fn combine(named: Option<&str>, needed: &[&str]) -> Vec<String> {
    let named = named.unwrap_or_default().split(',').map(str::trim).filter(|name| !name.is_empty());
    let names: IndexSet<&str> = named.chain(needed.iter().copied()).collect();
    if names.iter().any(|name| name.eq_ignore_ascii_case("all")) {
        return vec!["all".to_owned()];
    }
    names.into_iter().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_check_is_named_once_and_all_stands_alone() {
        for (named, needed, expected) in [
            (None, vec![], ""),
            (Some(""), vec!["A"], "A"),
            (Some("Mem, A,"), vec!["A", "B"], "Mem,A,B"),
            (Some("Mem,All"), vec!["A"], "all"),
        ] {
            assert_eq!(combine(named, &needed).join(","), expected);
        }
    }
}
