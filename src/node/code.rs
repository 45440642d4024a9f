//! Every kind of finding. The tables of `docs/reference/findings.md` are made from this file.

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
    ($([$group:literal] $($(#[doc = $meaning:literal])+ $constant:ident $name:literal $severity:ident $fix:expr;)*)*) => {
        $($(
            $(#[doc = $meaning])+
            pub(crate) const $constant: Code = Code { name: $name, severity: Severity::$severity, fix: $fix };
        )*)*
        const ALL: &[Code] = &[$($($constant,)*)*];
        #[cfg(test)]
        const MEANINGS: &[(&str, &[(Code, &str)])] = &[$(($group, &[$(($constant, concat!($($meaning),+))),*])),*];
    };
}

const COPY_AGAIN: &str = "copy or download the file again";
const REPACK: &str = "pack the images again with `rke2-xtask build-windows` or `rke2-xtask airgap`";
const REBUILD: &str = "build it again with `rke2-xtask build-windows`";
const UPGRADE: &str = "use a release that mends it";
const ONE_BUILD: &str = "take all files from one build";

codes! {
    ["Files and checksums"]
    /// The file cannot be opened or decoded.
    FILE_UNREADABLE "file-unreadable" Error "make the file readable, or copy it again";
    /// A file of a kit or a set is absent, or one that a build's node needs, or the numbers of the parts have a gap.
    FILE_MISSING "file-missing" Error "copy it along";
    /// A file that you named is of no known kind, and has no checksum.
    FILE_UNCHECKED "file-unchecked" Warning "name an exe, a bundle, an image archive or a folder of them";
    /// The file's SHA-256 differs from the listed one, or from that of its slices.
    CHECKSUM_MISMATCH "checksum-mismatch" Error "copy the file and the checksum file again, from the same build";
    /// No checksum file lists this file. This is an error for the bundle, for an archive in a kit or set that does not
    /// list it, and under `--key`.
    CHECKSUM_UNLISTED "checksum-unlisted" Warning "use the checksum file that was published with this file";
    /// There is a bundle but no checksum file. This is an error for a Linux tarball, and under `--key`.
    CHECKSUMS_MISSING "checksums-missing" Warning "copy sha256sum-amd64.txt along with the other files";
    /// The checksum file is empty, a line of it is invalid or repeated, or `install.ps1` would misread the line.
    CHECKSUMS_MALFORMED "checksums-malformed" Error "write one line a file, as `sha256sum` does: the hash, two spaces, the name";
    /// You gave `--key`, or the kit says that it is signed, but there is no `.sig` file.
    SIGNATURE_MISSING "signature-missing" Error "copy the .sig file along with the checksum file";
    /// The key did not sign this checksum file.
    SIGNATURE_INVALID "signature-invalid" Error "check that this is the publisher's key; if it is, do not use these files";
    /// A bundle has a name that `install.ps1` does not look for.
    INSTALLER_NAME "installer-name" Warning "rename it to rke2.windows-amd64.tar.gz";

    ["Archives"]
    /// The file is empty, is an HTML page, or is otherwise not a tar file.
    NOT_AN_ARCHIVE "not-an-archive" Error COPY_AGAIN;
    /// The archive is cut short, even if the cut falls between two tar entries or compressed frames.
    ARCHIVE_TRUNCATED "archive-truncated" Error COPY_AGAIN;
    /// The compressed data or a tar header is damaged.
    ARCHIVE_CORRUPT "archive-corrupt" Error COPY_AGAIN;
    /// A node ignores a file with this name.
    ARCHIVE_IGNORED "archive-ignored" Error "give it a name that ends in .tar, .tar.gz or .tar.zst, and that compression";
    /// The archive is there only as the slices that `airgap --slice` cut.
    ARCHIVE_SLICED "archive-sliced" Warning "for a node, join the slices with `cat`";
    /// The path is an OCI layout folder, which a node does not read. It is checked only for damage.
    LAYOUT_FOLDER "layout-folder" Note "for a node, make an archive of it with `rke2-xtask airgap`";
    /// The suffix names a compression other than the file's.
    WRONG_SUFFIX "wrong-suffix" Error "rename the file to match its content";
    /// A zstd frame needs a larger window than the 32 MiB that a node allows.
    ZSTD_WINDOW "zstd-window" Error "compress it again with `zstd --long=25` or a smaller window";
    /// The archive is beyond the tool's limits.
    OVER_LIMIT "over-limit" Error "split it into smaller archives or images";
    /// The archive has no `manifest.json`. This is a warning for an OCI layout that holds no runtime image.
    MANIFEST_MISSING "manifest-missing" Error REPACK;
    /// A manifest, index or config cannot be read.
    DOCUMENT_INVALID "document-invalid" Error REPACK;
    /// A name in the archive starts with `./`, stands for two files, or is a hard link.
    MEMBER_NAME "member-name" Error REPACK;
    /// A manifest, config or layer is absent.
    BLOB_MISSING "blob-missing" Error REPACK;
    /// A manifest, config or layer does not match its digest or its size.
    BLOB_DIGEST "blob-digest" Error COPY_AGAIN;
    /// An unpacked layer does not have the digest that the image's config gives.
    DIFF_ID "diff-id" Error REPACK;
    /// A reader would take a compressed layer as uncompressed.
    LAYER_COMPRESSION "layer-compression" Error REPACK;
    /// A Windows image lacks its base layer, which is often a foreign layer.
    BASE_LAYER_MISSING "base-layer-missing" Error "pack it again with `rke2-xtask airgap`, which includes foreign layers";
    /// An index lists platforms that the archive does not hold.
    PLATFORM_LEFT_OUT "platform-left-out" Note "nothing, unless a node needs one of those platforms";
    /// An image has no name, so no pod can ask for it. This is a warning if other images in the archive have names.
    IMAGE_UNNAMED "image-unnamed" Error "name it with `rke2-xtask airgap ARCHIVE --name IMAGE --out FILE`";
    /// An item of `RepoTags` is not a valid tag, which stops the node's search for the runtime image.
    TAG_INVALID "tag-invalid" Error REPACK;
    /// `manifest.json` and `index.json` give an image different names, or give one name different content.
    INDEX_DISAGREES "index-disagrees" Error REPACK;
    /// `index.json` lacks the full name that containerd looks up.
    CONTAINERD_NAME "containerd-name" Error REPACK;
    /// One node would get two different images under the same tag.
    TAG_CONFLICT "tag-conflict" Error "keep only one of them on the node";

    ["The exe and its names"]
    /// The exe is not a complete Go program for windows/amd64, or the bundle holds no exe.
    EXE_UNREADABLE "exe-unreadable" Error COPY_AGAIN;
    /// RKE2 was built without the stamps that name its images.
    EXE_UNSTAMPED "exe-unstamped" Error REBUILD;
    /// The exe does not show which of its stamps names which image, or in which registry it looks, or a Linux binary
    /// cannot be read.
    EXE_UNKNOWN "exe-unknown" Warning "set the image in the node's config.yaml, and pass that with --config";
    /// Two exes, or an exe and a bundle, come from different builds.
    EXE_DIFFERS "exe-differs" Error ONE_BUILD;
    /// The exe demands a Go release other than the one that compiled it, or has no Go stamp.
    GO_MISMATCH "go-mismatch" Error REBUILD;
    /// `50-runtime-image.yaml` names a runtime image other than the one in the exe.
    DROP_IN_DIFFERS "drop-in-differs" Error ONE_BUILD;
    /// The image list lacks an image that the exe asks for.
    LIST_DIFFERS "list-differs" Error ONE_BUILD;
    /// A line of a list is not an image name.
    LIST_INVALID "list-invalid" Error "write one image name a line";
    /// A node would try to pull the images that a `.txt` file lists, because the file is in its images folder or
    /// `install.sh` would copy it there.
    LIST_IN_IMAGES_FOLDER "list-in-images-folder" Warning "keep only archives in that folder";
    /// A list, a Linux binary or the site's config needs an image that no archive holds for the nodes' platform.
    IMAGE_MISSING "image-missing" Error "add the image with `rke2-xtask airgap`";
    /// Pods of a kit's workloads ask a registry at each start.
    REGISTRY_NEEDED "registry-needed" Warning "load the kit into a registry with `rke2-xtask push`, or set imagePullPolicy to IfNotPresent";
    /// Pods of a kit's workloads may need images that it lacks.
    WORKLOAD_UNCHECKED "workload-unchecked" Warning "if the site needs more images, give them to `kit` with --images";

    ["Runtime and pause images"]
    /// An image's name is invalid, or the runtime image's tag does not start with `v` and a digit, or the exe's default
    /// registry has a path.
    IMAGE_REJECTED "image-rejected" Error "write a valid image name; a runtime image's tag starts with `v` and a digit, and has `-` for `+`";
    /// No archive holds the runtime image under the name that the node asks for. This is a warning for a build that is
    /// an exe alone, unless the exe asks for a dev version's image.
    RUNTIME_MISSING "runtime-missing" Error "add the image archive that was built with this exe";
    /// The runtime image has no `bin/`, keeps its files under `Files/`, or has a name that Windows refuses.
    RUNTIME_LAYOUT "runtime-layout" Error REBUILD;
    /// The runtime image lacks a program that RKE2 or its network plugin needs. This is a warning for Calico's `confd`.
    RUNTIME_FILE_MISSING "runtime-file-missing" Error "build it again with those files: see --cni and --add";
    /// A Windows runtime image gives Linux as its platform.
    RUNTIME_PLATFORM "runtime-platform" Warning "nothing for a node; move it with `rke2-xtask push` rather than Docker";
    /// The runtime image has no `charts/`, so the node extracts the image again at every start.
    CHARTS_MISSING "charts-missing" Error REBUILD;
    /// `charts/` is not the last thing in the image, so older RKE2 releases would not retry an interrupted extraction.
    CHARTS_NOT_LAST "charts-not-last" Note "after an interrupted first start, delete the node's data folder";
    /// No archive holds a pause image.
    PAUSE_MISSING "pause-missing" Error "add the archive for this Windows build";
    /// The archive has the pause image under a name other than the one that the node asks for, as in most of RKE2's
    /// releases.
    PAUSE_NAME "pause-name" Error "set pause-image in the node's config.yaml";
    /// The pause image is for another platform or Windows build. This is a warning for Server 2022's archive on Server
    /// 2025.
    PAUSE_BUILD "pause-build" Error "use an archive with the pause image for this Windows build";

    ["Linux nodes and whole sites"]
    /// The Linux binary comes from another release than the archives or the lists. This is a warning for an older
    /// Windows agent, or for architectures that differ.
    RELEASE_MIXED "release-mixed" Error "take all files from one release";
    /// The Windows agent is of a later minor version than the Linux binary. This is a warning for a later patch
    /// version.
    AGENT_NEWER "agent-newer" Error "upgrade the servers first, or use the agent of their release";
    /// No archive holds the images of the site's network plugin.
    CNI_MISSING "cni-missing" Error "add that group's archive, or give the servers' config with --config if it sets another `cni`";
    /// `install.sh` would install no images and exit with 0, because `rke2-images.linux-ARCH.tar.zst` is absent or not
    /// listed. Or the script would leave behind an archive that the nodes need. This is a warning for an archive beside
    /// the tarball that is not known to be needed.
    INSTALL_SKIPS_IMAGES "install-skips-images" Error "make the folder with `rke2-xtask kit`, or copy the archives to each node's images folder";
    /// `install.sh` is cut short or has Windows line ends, so it would install nothing.
    INSTALL_SCRIPT_BROKEN "install-script-broken" Error COPY_AGAIN;
    /// `install.sh` would stop, because it finds no usable line for a file, or several.
    INSTALL_CHECKSUM "install-checksum" Error "list each file once, as `sha256sum` does, and no file whose name holds another's";
    /// RKE2 refuses a setting, such as `cni` or `ingress-controller`, and exits at start.
    SITE_INVALID "site-invalid" Error "correct the config";
    /// RKE2 does not accept the `system-default-registry`, for example because it starts with `https://`. For a path
    /// after the host, which only newer releases accept, this is a warning unless you name an exe.
    REGISTRY_REJECTED "registry-rejected" Error "write only HOST or HOST:PORT; a scheme, a login or a path belongs in registries.yaml";
    /// The config sets `container-runtime-endpoint`, so RKE2 imports no archive. The answer for those nodes is
    /// "unknown".
    OWN_RUNTIME "own-runtime" Warning "`rke2-xtask push` them to a registry that the runtime pulls from, or import each archive with its own tool";
    /// From v1.36, `ingress-controller` is unset and ingress-nginx is absent. Only a new cluster does without it.
    INGRESS_UNKNOWN "ingress-unknown" Warning "add the images of ingress-nginx, or set `ingress-controller`";
    /// A chart in the runtime image cannot be read, so only the release's list speaks for it.
    CHART_UNREADABLE "chart-unreadable" Warning "nothing, if the release's lists are right about that chart";
    /// No config was given, so the site is taken to use the plugin whose images are there.
    SITE_UNKNOWN "site-unknown" Note "give the servers' config.yaml with --config";
    /// The add-ons' images were not looked for. This is a warning if only some of the lists are there.
    LISTS_MISSING "lists-missing" Note "put the release's rke2-images-GROUP.linux-ARCH.txt files in a subfolder";

    ["The build machine"]
    /// git does not run.
    GIT_MISSING "git-missing" Error "install git";
    /// The pinned Go is not on this machine. This is an error under `--offline`.
    GO_NOT_INSTALLED "go-not-installed" Warning "nothing if this machine is online: the first build fetches the pinned Go";
    /// The agent uses cgo, and the C compiler is missing. This is a warning outside a project.
    MINGW_MISSING "mingw-missing" Error "install MinGW";
    /// The cache cannot be written.
    CACHE_UNUSABLE "cache-unusable" Error "name a folder that you can write to with --cache-dir";
    /// Less than 5 GiB is free.
    DISK_LOW "disk-low" Warning "free some space, or use another disk with --cache-dir or --out";
    /// The recipe or checkout cannot be read.
    PROJECT_UNREADABLE "project-unreadable" Error "correct the file that is named";

    ["RKE2's known faults"]
    /// Pods lose their network when Calico's Felix exits.
    FELIX_NOT_RESTARTED "felix-not-restarted" Warning UPGRADE;
    /// RKE2's runtime image has no `charts/`, so the node extracts the image again at every start.
    EXTRACTS_EVERY_START "extracts-every-start" Warning UPGRADE;
    /// A restart leaves kube-proxy without a source VIP.
    FLANNEL_SOURCE_VIP "flannel-source-vip" Warning UPGRADE;
    /// RKE2's archives misname the pause image. An exe that was compiled with `-trimpath`, as this tool's are, is not
    /// blamed for faults in RKE2's archives.
    OFFICIAL_PAUSE_NAME "official-pause-name" Warning UPGRADE;

    ["A site's config"]
    /// The config names a runtime image other than that of the exe or the project. The finding says so if that image is
    /// older than the exe.
    RUNTIME_IMAGE_DIFFERS "runtime-image-differs" Warning "unless that is meant, remove the line, and install the build with its installer";
    /// The config selects Canal, which is the default, or Cilium, and neither runs on Windows. This is a note for a
    /// joining node that sets no `cni`.
    CNI_UNSUPPORTED "cni-unsupported" Error "set `cni: calico` or `cni: flannel` on the servers, before the cluster first starts";
    /// A policy change resets a pod's TCP connections.
    CALICO_RESETS "calico-resets" Note "have clients reconnect, or use flannel if you need no network policies";
    /// Flannel enforces no network policies.
    FLANNEL_NO_POLICY "flannel-no-policy" Note "use calico if you need them";
    /// cloud-controller-manager can fail its startup probe in a loop.
    SERVICELB_WITH_PROVIDER "servicelb-with-provider" Warning "turn enable-servicelb off, and use the provider's load balancer or another";

    ["A node's logs"]
    /// The agent extracted its image over a program that was still running.
    LOG_FILE_IN_USE "log-file-in-use" Error UPGRADE;
    /// The log says "incorrect golang build version", or that the exe has no Go stamp.
    LOG_WRONG_GO "log-wrong-go" Error "build it with `rke2-xtask build-windows`, which uses and stamps the pinned Go";
    /// The runtime image was in no archive. This is a warning unless pulling the image failed too.
    LOG_RUNTIME_NOT_FOUND "log-runtime-not-found" Error "copy this release's archive to agent/images in the data folder; `rke2-xtask verify` checks the pair";
    /// host-local refused to reserve kube-proxy's address a second time.
    LOG_DUPLICATE_ALLOCATION "log-duplicate-allocation" Error UPGRADE;
    /// Felix exited and stayed down.
    LOG_FELIX_EXITED "log-felix-exited" Error UPGRADE;
    /// The log shows no known failure. This is an error if the log has a fatal line, which the finding quotes.
    LOG_UNEXPLAINED "log-unexplained" Note "export the log with whole lines";
    /// A program, or the agent itself, keeps exiting, or has exited and not come back.
    LOG_PROGRAM_EXITS "log-program-exits" Error "the reason is in that program's log in agent/logs in the data folder";
    /// A fault was logged, and the node has since started again or got further.
    LOG_HISTORY "log-history" Note "nothing, unless it comes back";
    /// The server knows this node's name with another password.
    LOG_NODE_PASSWORD "log-node-password" Error "on a server, run `kubectl -n kube-system delete secret NODE.node-password.rke2`, or give this node another node-name";
    /// The token is missing, malformed, refused, or for another cluster.
    LOG_BAD_TOKEN "log-bad-token" Error "copy /var/lib/rancher/rke2/server/node-token from a server to `token` in the node's config";
    /// The node does not accept the server's certificate.
    LOG_BAD_CERTIFICATE "log-bad-certificate" Error "add the name in `server` to the servers' tls-san, and let no proxy or load balancer end TLS on the way";
    /// The agent cannot reach its server, or `server` names the wrong port.
    LOG_SERVER_UNREACHABLE "log-server-unreachable" Error "check `server` in the node's config, and that ports 9345 and 6443 are open to the node";
    /// The agent is waiting to join for another reason, which the finding quotes.
    LOG_NOT_JOINED "log-not-joined" Error "read the server's log for the same time";
    /// The cluster uses Canal or Cilium.
    LOG_CNI_UNSUPPORTED "log-cni-unsupported" Error "join a cluster that was created with `cni: calico` or `cni: flannel`";
    /// The node lacks the pause image and cannot pull it.
    LOG_PAUSE_MISSING "log-pause-missing" Error "copy an archive that holds it under that name to agent/images in the data folder, or set pause-image; `rke2-xtask verify` prints the line";
    /// An image is for another Windows build than the node's.
    LOG_OS_MISMATCH "log-os-mismatch" Error "use the archive and the images for this node's Windows build";
    /// The agent could not extract its runtime image, or containerd could not unpack a layer.
    LOG_UNPACK_FAILED "log-unpack-failed" Error "check the disk for room, and the archive with `rke2-xtask verify`";
    /// The agent cannot find or start containerd, the kubelet or another of its programs.
    LOG_PROGRAM_MISSING "log-program-missing" Error "check the files with `rke2-xtask verify`, and have the runtime image extracted again";
    /// The node lacks an image and cannot pull it.
    LOG_PULL_FAILED "log-pull-failed" Error "copy an archive that holds the image to agent/images in the data folder, or mend the way to the registry in registries.yaml";
    /// containerd could not import an archive.
    LOG_IMPORT_FAILED "log-import-failed" Error "check the archive with `rke2-xtask verify` and the disk for room, and restart the service";
    /// A program or an image is for another architecture than the node's.
    LOG_WRONG_ARCHITECTURE "log-wrong-architecture" Error "use the files and images for the node's architecture; `rke2-xtask inspect` shows what a file is for";
    /// RKE2 or one of its programs refuses the config.
    LOG_CONFIG_REFUSED "log-config-refused" Error "correct config.yaml or its drop-in; `rke2-xtask doctor --site` checks them before a restart";
    /// The machine lacks a default route or what `profile: cis` demands, or forbids running the programs.
    LOG_HOST_UNFIT "log-host-unfit" Error "prepare the machine as RKE2's requirements say";
    /// The server is waiting for etcd or its API, and the logs do not show why.
    LOG_SERVER_NOT_READY "log-server-not-ready" Error "give `doctor --log` agent/logs/kubelet.log and agent/containerd/containerd.log from the data folder too, and the logs of etcd and kube-apiserver in /var/log/pods";
    /// A Go program panicked, Go's runtime crashed, or the service ended without a word.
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
    use std::fmt::Write;

    #[test]
    fn the_manual_lists_every_code() {
        const MARK: &str = "<!-- The rest is generated from src/node/code.rs. -->\n";
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/findings.md");
        let page = std::fs::read_to_string(path).unwrap();
        let mut expected = format!("{}{MARK}", page.split_once(MARK).unwrap().0);
        for (group, codes) in super::MEANINGS {
            writeln!(expected, "\n## {group}\n\n| Code | Severity | Meaning | Usual fix |\n|---|---|---|---|").unwrap();
            for (code, meaning) in *codes {
                let severity = format!("{:?}", code.severity).to_lowercase();
                writeln!(expected, "| `{}` | {severity} |{meaning} | {} |", code.name, code.fix).unwrap();
            }
        }
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, &expected).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == expected, "{path} is stale: run UPDATE_DOCS=1 cargo test");
    }
}
