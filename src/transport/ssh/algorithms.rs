//! The algorithms that are offered, and ssh_config's say in them.

use russh::keys::Algorithm;
use russh::{Preferred, cipher, kex};

use super::config::{Settings, matches_list};
use crate::model::fault::Result;

pub(super) fn preferred(settings: &Settings) -> Result<Preferred> {
    let mut ours = Preferred::default();
    // The pseudo-algorithms are no one's choice: one of them is the defence against prefix truncation.
    let (marks, mut exchanges): (Vec<kex::Name>, Vec<_>) = ours
        .kex
        .iter()
        .partition(|name| name.as_ref().starts_with("ext-info") || name.as_ref().starts_with("kex-strict"));
    let first_slow = exchanges.iter().position(|name| name.as_ref().starts_with("diffie")).unwrap_or(exchanges.len());
    exchanges
        .splice(first_slow..first_slow, [kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521]);
    ours.kex = [choose(settings, "KexAlgorithms", exchanges, |name| name.try_into().ok())?, marks].concat().into();
    let ciphers = [&ours.cipher[..], &[cipher::AES_128_GCM]].concat();
    ours.cipher =
        choose(settings, "Ciphers", ciphers, |name| name.try_into().ok().filter(|_| name.contains('-')))?.into();
    ours.mac =
        choose(settings, "MACs", ours.mac.to_vec(), |name| name.try_into().ok().filter(|_| name != "none"))?.into();
    let plain = |name: &str| {
        name.replace("-cert-v01@openssh.com", "").parse::<Algorithm>().ok().filter(|it| ours.key.contains(it))
    };
    ours.key = choose(settings, "HostKeyAlgorithms", ours.key.to_vec(), plain)?.into();
    Ok(ours)
}

/// A list replaces the usual one. With `+` it is added, with `^` put first, and with `-` taken out.
fn choose<T: AsRef<str> + Clone + PartialEq>(
    settings: &Settings,
    key: &str,
    usual: Vec<T>,
    named: impl Fn(&str) -> Option<T>,
) -> Result<Vec<T>> {
    let Some(line) = settings.line(key) else { return Ok(usual) };
    let patterns = line.word().trim_start_matches(['+', '-', '^']).split(',');
    let matching =
        |pattern| usual.iter().filter(move |it| matches_list(std::iter::once(pattern), it.as_ref())).cloned();
    let listed: Vec<T> = patterns.flat_map(|pattern| matching(pattern).chain(named(pattern))).collect();
    let all = match line.word().chars().next() {
        Some('+') => [usual, listed].concat(),
        Some('^') => [listed, usual].concat(),
        Some('-') => usual.into_iter().filter(|it| !listed.contains(it)).collect(),
        _ => listed,
    };
    let chosen: Vec<T> =
        all.iter().enumerate().filter(|(at, it)| !all[..*at].contains(it)).map(|(_, it)| it.clone()).collect();
    Some(chosen)
        .filter(|it| !it.is_empty())
        .ok_or_else(|| line.bad("a supported algorithm; none of these is supported"))
}
