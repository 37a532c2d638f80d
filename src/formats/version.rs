//! Version numbers, and the image tags that hold them.

use crate::model::fault::{Fault, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// The major and minor numbers in `Kubernetes v1.34.3` and the like.
    pub fn find(text: &str) -> Option<Self> {
        let mut numbers = text.split_whitespace().last()?.trim_start_matches('v').split('.').map(str::parse);
        Some(Self(numbers.next()?.ok()?, numbers.next()?.ok()?))
    }

    /// Whether its kubelet can drive Docker by itself.
    pub fn has_dockershim(self) -> bool {
        self < Self(1, 24)
    }

    /// The ConfigMap that holds the kubelets' configuration.
    pub fn kubelet_config(self) -> String {
        if self < Self(1, 24) { format!("kubelet-config-{self}") } else { "kubelet-config".to_owned() }
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// An image's tag; empty if it has none.
pub fn tag(image: &str) -> &str {
    let name = image.split('@').next().and_then(|name| name.rsplit('/').next());
    name.and_then(|name| name.split_once(':')).map_or("", |(_, tag)| tag)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub Version, pub u32);

impl Release {
    /// `v1.34.3`, with any vendor's suffix.
    pub fn find(text: &str) -> Option<Self> {
        let patch = text.split('.').nth(2)?.split(|it: char| !it.is_ascii_digit()).next()?;
        Some(Self(Version::find(text)?, patch.parse().ok()?))
    }

    /// As an operator types it.
    pub fn parse(text: &str) -> Result<Self> {
        let is_exact = |release: &Self| release.to_string()[1..] == *text.trim().trim_start_matches('v');
        Self::find(text.trim()).filter(is_exact).ok_or_else(|| {
            Fault::new(format!("`{text}` is not a release of Kubernetes")).hint("give all three numbers, as in 1.34.3")
        })
    }
}

impl std::fmt::Display for Release {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "v{}.{}", self.0, self.1)
    }
}
