//! Which hosts differ from most others.

use crate::model::name::HostName;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sides {
    pub most: Vec<HostName>,
    pub others: Vec<HostName>,
    /// Whether another side is as large.
    pub is_tie: bool,
}

impl Sides {
    /// `None` if all hosts agree.
    pub fn of<T>(values: &[(&HostName, T)], agree: impl Fn(&T, &T) -> bool) -> Option<Self> {
        Self::with_witnesses(values, &[], agree)
    }

    /// `witnesses` are values from elsewhere, which count for the side that they agree with.
    pub fn with_witnesses<T>(
        values: &[(&HostName, T)],
        witnesses: &[T],
        agree: impl Fn(&T, &T) -> bool,
    ) -> Option<Self> {
        let all = || values.iter().map(|(_, value)| value).chain(witnesses);
        let support = |value: &T| all().filter(|other| agree(value, other)).count();
        let (_, usual) = values.iter().rev().max_by_key(|(_, value)| support(value))?;
        let (most, others): (Vec<_>, Vec<_>) = values.iter().partition(|(_, value)| agree(usual, value));
        let names = |side: &[&(&HostName, T)]| side.iter().map(|(host, _)| (*host).clone()).collect();
        let is_tie = others.iter().any(|(_, value)| support(value) == support(usual));
        (!others.is_empty()).then(|| Self { most: names(&most), others: names(&others), is_tie })
    }
}
