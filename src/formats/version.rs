//! Version numbers, and the image tags that hold them.

use crate::model::fault::{Fault, Result};

/// Without a patch number it stands for a minor version, and sorts before each version of that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    pub patch: Option<u32>,
}

impl Version {
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self { major, minor, patch: Some(patch) }
    }

    pub const fn minor(major: u32, minor: u32) -> Self {
        Self { major, minor, patch: None }
    }

    pub const fn without_patch(self) -> Self {
        Self::minor(self.major, self.minor)
    }

    /// Reads the last word of `Kubernetes v1.34.3+vendor` and the like.
    fn read(text: &str) -> Option<Self> {
        let mut numbers = text.split_whitespace().last()?.trim_start_matches('v').split('.');
        let major = numbers.next()?.parse().ok()?;
        let minor = numbers.next()?.parse().ok()?;
        let patch = numbers.next().and_then(|rest| rest.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok());
        Some(Self { major, minor, patch })
    }

    /// `None` unless the text has all three numbers.
    pub fn find(text: &str) -> Option<Self> {
        Self::read(text).filter(|version| version.patch.is_some())
    }

    pub fn find_minor(text: &str) -> Option<Self> {
        Self::read(text).map(Self::without_patch)
    }

    /// As an operator types it.
    pub fn parse(text: &str) -> Result<Self> {
        let is_exact = |version: &Self| version.to_string()[1..] == *text.trim().trim_start_matches('v');
        Self::find(text).filter(is_exact).ok_or_else(|| {
            Fault::new(format!("`{text}` is not a full Kubernetes version"))
                .hint("give all three numbers, as in 1.34.3")
        })
    }

    /// Whether this Kubernetes' kubelet can drive Docker by itself.
    pub fn has_dockershim(self) -> bool {
        self < Self::minor(1, 24)
    }
}

/// As Kubernetes writes them: `1.34`, and `v1.34.3`.
impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.patch {
            Some(patch) => write!(f, "v{}.{}.{patch}", self.major, self.minor),
            None => write!(f, "{}.{}", self.major, self.minor),
        }
    }
}

/// An image's tag; empty if it has none.
pub fn tag(image: &str) -> &str {
    let name = image.split('@').next().and_then(|name| name.rsplit('/').next());
    name.and_then(|name| name.split_once(':')).map_or("", |(_, tag)| tag)
}
