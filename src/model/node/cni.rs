//! The network plugins that a Windows node can run.

use std::fmt;

use crate::base::error::bail;
use crate::{Error, Result};

/// A network plugin that works on Windows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cni {
    Calico,
    Flannel,
}

impl Cni {
    pub(crate) const ALL: [Self; 2] = [Self::Calico, Self::Flannel];

    /// Whether `path` belongs to another plugin, so that an image for this one can do without it.
    pub(crate) fn leaves_out(self, path: &str) -> bool {
        let others = Self::ALL.into_iter().filter(|other| *other != self);
        others.flat_map(Self::files).any(|file| std::path::Path::new(path).starts_with(file))
    }

    /// The files and folders of the runtime image that only this plugin uses.
    pub(crate) fn files(self) -> &'static [&'static str] {
        match self {
            Self::Calico => &["bin/calico-node.exe", "bin/calico.exe", "bin/calico-ipam.exe", "bin/confd"],
            Self::Flannel => &["bin/flanneld.exe", "bin/flannel.exe", "bin/win-overlay.exe", "bin/host-local.exe"],
        }
    }
}

impl fmt::Display for Cni {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Calico => "calico",
            Self::Flannel => "flannel",
        })
    }
}

impl std::str::FromStr for Cni {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match Self::ALL.into_iter().find(|cni| cni.to_string() == name) {
            Some(cni) => Ok(cni),
            None => bail!("Windows nodes can use calico or flannel"),
        }
    }
}
