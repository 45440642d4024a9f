//! What an RKE2 node does with the files that it is given.

mod cni;
mod nodes;
mod path;
mod windows;

pub use cni::Cni;
pub(crate) use nodes::Nodes;
pub(crate) use path::{check_path, is_exe};
pub use windows::WindowsBuild;

use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::bail;
use crate::model::name::ImageName;

/// The base-2 logarithm of the largest zstd window that a node decodes: 32 MiB.
pub(crate) const ZSTD_WINDOW_LOG: u32 = 25;

/// What RKE2 runs on Windows with any network plugin.
pub(crate) const AGENT_FILES: [&str; 4] =
    ["bin/containerd.exe", "bin/containerd-shim-runhcs-v1.exe", "bin/kubelet.exe", "bin/kube-proxy.exe"];

/// What RKE2 runs on Linux.
pub(crate) const LINUX_AGENT_FILES: [&str; 2] = ["bin/containerd", "bin/kubelet"];

/// The Go version that an agent compares with its stamp. RKE2 cuts what Go reports at the first space, so the suffix
/// in `go1.25.1 X:boringcrypto` is dropped and the one in `go1.26.1-X:boringcrypto` is not.
pub(crate) fn compared_go(reported: &str) -> &str {
    reported.split(' ').next().unwrap_or(reported)
}

/// The folder that a node extracts a runtime image to. It fails for a reference that a node rejects.
///
/// Only the reference goes into the name, so a node never extracts other content under one it has seen.
pub(crate) fn data_dir(runtime_image: &ImageName) -> Result<String> {
    match (runtime_image.digest, runtime_image.tag.as_deref().unwrap_or_default()) {
        (Some(digest), _) => Ok(digest.hex()),
        (None, tag) if matches!(tag.as_bytes(), [b'v', b'0'..=b'9', ..]) => {
            Ok(format!("{tag}-{}", Digest::of(runtime_image.as_written()).short(12)))
        }
        (None, tag) => bail!(
            "a node rejects the runtime image {runtime_image}, because of its tag {tag:?}";
            "use a digest, or a tag that starts with `v` and a digit"
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_folders_match_the_logs_of_real_nodes() {
        for (tag, hash) in
            [("v1.24.9-rke2r2-windows-amd64", "bc939b774232"), ("v1.22.13-rke2r1-windows-amd64", "273269a46386")]
        {
            let image = format!("rancher/rke2-runtime:{tag}").parse().unwrap();
            assert_eq!(data_dir(&image).unwrap(), format!("{tag}-{hash}"));
        }
    }

    #[test]
    fn a_node_takes_digests_and_version_tags_only() {
        let digest = Digest::of("image");
        assert_eq!(data_dir(&format!("a/b@{digest}").parse().unwrap()).unwrap(), digest.hex());
        for rejected in ["a/b", "a/b:dev", "a/b:vx", "a/b:1.34"] {
            assert!(data_dir(&rejected.parse().unwrap()).is_err(), "{rejected}");
        }
    }
}
