//! Which nodes a file is meant for, or a finding concerns.

use super::WindowsBuild;

/// Nothing in a variant stands for every node of that system.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Nodes {
    All,
    /// With their build number.
    Windows(Option<u32>),
    /// With their architecture.
    Linux(Option<String>),
    None,
}

impl Nodes {
    pub fn windows(build: Option<WindowsBuild>) -> Self {
        Self::Windows(build.map(|build| build.number))
    }

    pub fn linux(architecture: &str) -> Self {
        Self::Linux(Some(architecture.to_owned()))
    }

    /// Whether some node is among both.
    pub fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::None, _) | (_, Self::None) => false,
            (Self::All, _) | (_, Self::All) => true,
            (Self::Windows(one), Self::Windows(other)) => one.is_none() || other.is_none() || one == other,
            (Self::Linux(one), Self::Linux(other)) => one.is_none() || other.is_none() || one == other,
            _ => false,
        }
    }
}
