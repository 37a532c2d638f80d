//! What a pod requests against what a node has left.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, Node, PodSpec, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::Resident;
use crate::model::text::mebibytes;

/// In thousandths, by the resource's name.
pub type Amounts = BTreeMap<String, i128>;

/// A quantity in thousandths, rounded up as the scheduler rounds it.
fn thousandths(quantity: &str) -> Option<i128> {
    let (number, suffix) =
        quantity.split_at(quantity.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(quantity.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let rank = |units: &[&str]| units.iter().position(|unit| *unit == suffix).map(|at| at as i32);
    let (twos, tens) = match rank(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        Some(rank) => (10 * (rank + 1), 0),
        None => match rank(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
            Some(rank) => (0, 3 * (rank - 3)),
            None => (0, suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into()),
        },
    };
    let digits = format!("{whole}{fraction}").parse::<u128>().ok()?.checked_mul(1 << twos)?;
    let tens = tens + 3 - i32::try_from(fraction.len()).ok()?;
    let scale = 10_u128.checked_pow(tens.unsigned_abs())?;
    if tens >= 0 { digits.checked_mul(scale)? } else { digits.div_ceil(scale) }.try_into().ok()
}

/// A quantity too large to count is more than any node has.
fn amounts(quantities: Option<&BTreeMap<String, Quantity>>) -> Amounts {
    const MOST: i128 = i64::MAX as i128 * 1000;
    let amount = |quantity: &Quantity| thousandths(&quantity.0).map_or(MOST, |amount| amount.min(MOST));
    quantities.into_iter().flatten().map(|(name, quantity)| (name.clone(), amount(quantity))).collect()
}

fn merge(into: &mut Amounts, from: &Amounts, how: fn(i128, i128) -> i128) {
    for (name, amount) in from {
        let own = into.entry(name.clone()).or_default();
        *own = how(*own, *amount);
    }
}

pub fn is_sidecar(container: &Container) -> bool {
    container.restart_policy.as_deref() == Some("Always")
}

/// The most that the pod needs at one time. An init container runs beside the sidecars before it.
pub fn requests(pod: &PodSpec) -> Amounts {
    let of = |resources: &Option<ResourceRequirements>| amounts(resources.as_ref().and_then(|it| it.requests.as_ref()));
    let mut lasting = Amounts::new();
    let mut peak = Amounts::new();
    for container in pod.init_containers.iter().flatten() {
        let mut now = of(&container.resources);
        merge(&mut now, &lasting, i128::saturating_add);
        merge(&mut peak, &now, i128::max);
        if is_sidecar(container) {
            lasting = now;
        }
    }
    pod.containers.iter().for_each(|container| merge(&mut lasting, &of(&container.resources), i128::saturating_add));
    merge(&mut peak, &lasting, i128::max);
    peak.extend(of(&pod.resources));
    merge(&mut peak, &amounts(pod.overhead.as_ref()), i128::saturating_add);
    peak.insert("pods".to_owned(), 1000);
    peak
}

fn shown(name: &str, amount: i128) -> String {
    match name {
        "cpu" => format!("{amount}m"),
        _ if matches!(name, "memory" | "ephemeral-storage") || name.starts_with("hugepages-") => {
            mebibytes(i64::try_from(amount / 1000).unwrap_or(i64::MAX))
        }
        _ => (amount / 1000).to_string(),
    }
}

pub fn refusals(pod: &PodSpec, node: &Node, residents: &[&Resident]) -> Vec<String> {
    let mut free = amounts(node.status.as_ref().and_then(|status| status.allocatable.as_ref()));
    residents.iter().for_each(|resident| merge(&mut free, &resident.requests, i128::saturating_sub));
    let lack = |(name, wanted): (String, i128)| {
        let left = free.get(&name).copied().unwrap_or(0).max(0);
        (wanted > left).then(|| format!("{name}: {} requested, {} free", shown(&name, wanted), shown(&name, left)))
    };
    requests(pod).into_iter().filter_map(lack).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_exact() {
        for (text, amount) in [
            ("100m", 100),
            ("0.1", 100),
            ("1.5Ki", 1_536_000),
            ("2k", 2_000_000),
            ("12e2", 1_200_000),
            ("1n", 1),
            ("1E", 10_i128.pow(21)),
        ] {
            assert_eq!(thousandths(text), Some(amount), "{text}");
        }
        assert!(["", "Mi", "1e999", "1x", "-1", "1.é"].iter().all(|text| thousandths(text).is_none()));
    }
}
