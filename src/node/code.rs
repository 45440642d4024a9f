//! Every kind of finding. `docs/findings.md` explains each.

use serde::{Deserialize, Serialize};

/// How much a finding matters. Only an error fails a check.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

/// A stable name, with the severity and the fix that usually go with it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Code {
    pub name: &'static str,
    pub severity: Severity,
    pub fix: &'static str,
}

macro_rules! codes {
    ($($constant:ident $name:literal $severity:ident $fix:expr;)*) => {
        $(pub(crate) const $constant: Code = Code { name: $name, severity: Severity::$severity, fix: $fix };)*
        const ALL: &[Code] = &[$($constant),*];
    };
}

const COPY_AGAIN: &str = "copy or download the file again";
const REPACK: &str = "pack the images again with `rke2-xtask build-windows` or `rke2-xtask airgap`";
const REBUILD: &str = "build it again with `rke2-xtask build-windows`";
const UPGRADE: &str = "use a release that mends it";
const ONE_BUILD: &str = "take all files from one build";

codes! {
    FILE_UNREADABLE "file-unreadable" Error "make the file readable, or copy it again";
    FILE_MISSING "file-missing" Error "copy it along";
    FILE_UNCHECKED "file-unchecked" Warning "name an exe, a bundle, an image archive or a folder of them";
    CHECKSUM_MISMATCH "checksum-mismatch" Error "copy the file and the checksum file again, from the same build";
    CHECKSUM_UNLISTED "checksum-unlisted" Warning "use the checksum file that was published with this file";
    CHECKSUMS_MISSING "checksums-missing" Warning "copy sha256sum-amd64.txt along with the other files";
    CHECKSUMS_MALFORMED "checksums-malformed" Error "write one line a file, as `sha256sum` does: the hash, two spaces, the name";
    SIGNATURE_MISSING "signature-missing" Error "copy the .sig file along with the checksum file";
    SIGNATURE_INVALID "signature-invalid" Error "check that this is the publisher's key; if it is, do not use these files";
    INSTALLER_NAME "installer-name" Warning "rename it to rke2.windows-amd64.tar.gz";

    NOT_AN_ARCHIVE "not-an-archive" Error COPY_AGAIN;
    ARCHIVE_TRUNCATED "archive-truncated" Error COPY_AGAIN;
    ARCHIVE_CORRUPT "archive-corrupt" Error COPY_AGAIN;
    ARCHIVE_IGNORED "archive-ignored" Error "give it a name that ends in .tar, .tar.gz or .tar.zst, and that compression";
    ARCHIVE_SLICED "archive-sliced" Warning "for a node, join the slices with `cat`";
    LAYOUT_FOLDER "layout-folder" Note "for a node, make an archive of it with `rke2-xtask airgap`";
    WRONG_SUFFIX "wrong-suffix" Error "rename the file to match its content";
    ZSTD_WINDOW "zstd-window" Error "compress it again with `zstd --long=25` or a smaller window";
    OVER_LIMIT "over-limit" Error "split it into smaller archives or images";
    MANIFEST_MISSING "manifest-missing" Error REPACK;
    DOCUMENT_INVALID "document-invalid" Error REPACK;
    MEMBER_NAME "member-name" Error REPACK;
    BLOB_MISSING "blob-missing" Error REPACK;
    BLOB_DIGEST "blob-digest" Error COPY_AGAIN;
    DIFF_ID "diff-id" Error REPACK;
    LAYER_COMPRESSION "layer-compression" Error REPACK;
    BASE_LAYER_MISSING "base-layer-missing" Error "pack it again with `rke2-xtask airgap`, which includes foreign layers";
    PLATFORM_LEFT_OUT "platform-left-out" Note "nothing, unless a node needs one of those platforms";
    IMAGE_UNNAMED "image-unnamed" Error "name it with `rke2-xtask airgap ARCHIVE --name IMAGE --out FILE`";
    TAG_INVALID "tag-invalid" Error REPACK;
    INDEX_DISAGREES "index-disagrees" Error REPACK;
    CONTAINERD_NAME "containerd-name" Error REPACK;
    TAG_CONFLICT "tag-conflict" Error "keep only one of them on the node";

    EXE_UNREADABLE "exe-unreadable" Error COPY_AGAIN;
    EXE_UNSTAMPED "exe-unstamped" Error REBUILD;
    EXE_UNKNOWN "exe-unknown" Warning "set the image in the node's config.yaml, and pass that with --config";
    EXE_DIFFERS "exe-differs" Error ONE_BUILD;
    GO_MISMATCH "go-mismatch" Error REBUILD;
    DROP_IN_DIFFERS "drop-in-differs" Error ONE_BUILD;
    LIST_DIFFERS "list-differs" Error ONE_BUILD;
    LIST_INVALID "list-invalid" Error "write one image name a line";
    LIST_IN_IMAGES_FOLDER "list-in-images-folder" Warning "keep only archives in that folder";
    IMAGE_MISSING "image-missing" Error "add the image with `rke2-xtask airgap`";
    REGISTRY_NEEDED "registry-needed" Warning "load the kit into a registry with `rke2-xtask push`, or set imagePullPolicy to IfNotPresent";
    WORKLOAD_UNCHECKED "workload-unchecked" Warning "if the site needs more images, give them to `kit` with --images";

    IMAGE_REJECTED "image-rejected" Error "write a valid image name; a runtime image's tag starts with `v` and a digit, and has `-` for `+`";
    RUNTIME_MISSING "runtime-missing" Error "add the image archive that was built with this exe";
    RUNTIME_LAYOUT "runtime-layout" Error REBUILD;
    RUNTIME_FILE_MISSING "runtime-file-missing" Error "build it again with those files: see --cni and --add";
    RUNTIME_PLATFORM "runtime-platform" Warning "nothing for a node; move it with `rke2-xtask push` rather than Docker";
    CHARTS_MISSING "charts-missing" Error REBUILD;
    CHARTS_NOT_LAST "charts-not-last" Note "after an interrupted first start, delete the node's data folder";
    PAUSE_MISSING "pause-missing" Error "add the archive for this Windows build";
    PAUSE_NAME "pause-name" Error "set pause-image in the node's config.yaml";
    PAUSE_BUILD "pause-build" Error "use an archive with the pause image for this Windows build";

    RELEASE_MIXED "release-mixed" Error "take all files from one release";
    AGENT_NEWER "agent-newer" Error "upgrade the servers first, or use the agent of their release";
    CNI_MISSING "cni-missing" Error "add that group's archive, or give the servers' config with --config if it sets another `cni`";
    INSTALL_SKIPS_IMAGES "install-skips-images" Error "make the folder with `rke2-xtask kit`, or copy the archives to each node's images folder";
    INSTALL_SCRIPT_CUT "install-script-cut" Error COPY_AGAIN;
    INSTALL_CHECKSUM "install-checksum" Error "list each file once, as `sha256sum` does, and no file whose name holds another's";
    SITE_INVALID "site-invalid" Error "correct the config";
    REGISTRY_REJECTED "registry-rejected" Error "write only HOST or HOST:PORT; a scheme, a login or a path belongs in registries.yaml";
    OWN_RUNTIME "own-runtime" Warning "`rke2-xtask push` them to a registry that the runtime pulls from, or import each archive with its own tool";
    INGRESS_UNKNOWN "ingress-unknown" Warning "add the images of ingress-nginx, or set `ingress-controller`";
    CHART_UNREADABLE "chart-unreadable" Warning "nothing, if the release's lists are right about that chart";
    SITE_UNKNOWN "site-unknown" Note "give the servers' config.yaml with --config";
    LISTS_MISSING "lists-missing" Note "put the release's rke2-images-GROUP.linux-ARCH.txt files in a subfolder";

    GIT_MISSING "git-missing" Error "install git";
    GO_NOT_INSTALLED "go-not-installed" Warning "nothing if this machine is online: the first build fetches the pinned Go";
    MINGW_MISSING "mingw-missing" Error "install MinGW";
    CACHE_UNUSABLE "cache-unusable" Error "name a folder that you can write to with --cache-dir";
    DISK_LOW "disk-low" Warning "free some space, or use another disk with --cache-dir or --out";
    PROJECT_UNREADABLE "project-unreadable" Error "correct the file that is named";

    FELIX_NOT_RESTARTED "felix-not-restarted" Warning UPGRADE;
    EXTRACTS_EVERY_START "extracts-every-start" Warning UPGRADE;
    FLANNEL_SOURCE_VIP "flannel-source-vip" Warning UPGRADE;
    OFFICIAL_PAUSE_NAME "official-pause-name" Warning UPGRADE;

    RUNTIME_IMAGE_DIFFERS "runtime-image-differs" Warning "unless that is meant, remove the line, and install the build with its installer";
    CNI_UNSUPPORTED "cni-unsupported" Error "set `cni: calico` or `cni: flannel` on the servers, before the cluster first starts";
    CALICO_RESETS "calico-resets" Note "have clients reconnect, or use flannel if you need no network policies";
    FLANNEL_NO_POLICY "flannel-no-policy" Note "use calico if you need them";
    SERVICELB_WITH_PROVIDER "servicelb-with-provider" Warning "turn enable-servicelb off, and use the provider's load balancer or another";

    LOG_FILE_IN_USE "log-file-in-use" Error UPGRADE;
    LOG_WRONG_GO "log-wrong-go" Error "build it with `rke2-xtask build-windows`, which uses and stamps the pinned Go";
    LOG_RUNTIME_NOT_FOUND "log-runtime-not-found" Error "copy this release's archive to agent/images in the data folder; `rke2-xtask verify` checks the pair";
    LOG_DUPLICATE_ALLOCATION "log-duplicate-allocation" Error UPGRADE;
    LOG_FELIX_EXITED "log-felix-exited" Error UPGRADE;
    LOG_UNEXPLAINED "log-unexplained" Note "export the log with whole lines";
    LOG_PROGRAM_EXITS "log-program-exits" Error "the reason is in that program's log in agent/logs in the data folder";
    LOG_HISTORY "log-history" Note "nothing, unless it comes back";
    LOG_NODE_PASSWORD "log-node-password" Error "on a server, run `kubectl -n kube-system delete secret NODE.node-password.rke2`, or give this node another node-name";
    LOG_BAD_TOKEN "log-bad-token" Error "copy /var/lib/rancher/rke2/server/node-token from a server to `token` in the node's config";
    LOG_BAD_CERTIFICATE "log-bad-certificate" Error "add the name in `server` to the servers' tls-san, and let no proxy or load balancer end TLS on the way";
    LOG_SERVER_UNREACHABLE "log-server-unreachable" Error "check `server` in the node's config, and that ports 9345 and 6443 are open to the node";
    LOG_NOT_JOINED "log-not-joined" Error "read the server's log for the same time";
    LOG_CNI_UNSUPPORTED "log-cni-unsupported" Error "join a cluster that was created with `cni: calico` or `cni: flannel`";
    LOG_PAUSE_MISSING "log-pause-missing" Error "copy an archive that holds it under that name to agent/images in the data folder, or set pause-image; `rke2-xtask verify` prints the line";
    LOG_OS_MISMATCH "log-os-mismatch" Error "use the archive and the images for this node's Windows build";
    LOG_UNPACK_FAILED "log-unpack-failed" Error "check the disk for room, and the archive with `rke2-xtask verify`";
    LOG_PROGRAM_MISSING "log-program-missing" Error "check the files with `rke2-xtask verify`, and have the runtime image extracted again";
    LOG_PULL_FAILED "log-pull-failed" Error "copy an archive that holds the image to agent/images in the data folder, or mend the way to the registry in registries.yaml";
    LOG_IMPORT_FAILED "log-import-failed" Error "check the archive with `rke2-xtask verify` and the disk for room, and restart the service";
    LOG_WRONG_ARCHITECTURE "log-wrong-architecture" Error "use the files and images for the node's architecture; `rke2-xtask inspect` shows what a file is for";
    LOG_CONFIG_REFUSED "log-config-refused" Error "correct config.yaml or its drop-in; `rke2-xtask doctor --site` checks them before a restart";
    LOG_HOST_UNFIT "log-host-unfit" Error "prepare the machine as RKE2's requirements say";
    LOG_SERVER_NOT_READY "log-server-not-ready" Error "give `doctor --log` agent/logs/kubelet.log and agent/containerd/containerd.log from the data folder too, and the logs of etcd and kube-apiserver in /var/log/pods";
    LOG_CRASH "log-crash" Error "the first lines of the trace name the code at fault: check your patch there, or report it to RKE2";
}

impl<'de> Deserialize<'de> for Code {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let name = String::deserialize(input)?;
        let code = ALL.iter().copied().find(|code| code.name == name);
        code.ok_or_else(|| serde::de::Error::custom(format!("{name} is no code")))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_code_with_its_severity_and_no_other() {
        let rows = include_str!("../../docs/findings.md").lines().filter_map(|line| line.strip_prefix("| `"));
        let listed: Vec<_> =
            rows.map(|row| row.split(" | ").take(2).collect::<Vec<_>>().join(" ").replace('`', "")).collect();
        let codes = super::ALL.iter().map(|code| format!("{} {:?}", code.name, code.severity).to_lowercase());
        assert_eq!(listed, codes.collect::<Vec<_>>());
    }
}
