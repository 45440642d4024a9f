//! A site is a user and network namespace, and each of its nodes a mount and process namespace inside that.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::releases;
use crate::support::{Daemon, Outcome, Run, Sandbox, repository, run, wait_until};

pub const IMAGES: &str = "/var/lib/rancher/rke2/agent/images";
pub const SERVER: &str = "cni: calico\n";
pub const AGENT: &str = "server: https://127.0.0.1:9345\ntoken: s3cret\n";

/// The default route leads to a device whose other end is in the same namespace.
const NETWORK: &str = "ip link set lo up && ip link add eth0 type veth peer name eth1 && ip link set eth0 up && \
                       ip link set eth1 up && ip route add default dev eth0 && echo ready && read -r _";

/// Keeps namespaces alive. They end with its standard input, so also when the tests are killed.
struct Holder(Child);

impl Holder {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n", "{command:?} failed; these tests need user namespaces");
        Self(child)
    }

    fn enter(&self) -> Command {
        let mut nsenter = Command::new(on_path("nsenter"));
        nsenter.args(["--target", &self.0.id().to_string(), "--user", "--preserve-credentials", "--net"]);
        nsenter
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.wait();
    }
}

fn on_path(program: &str) -> PathBuf {
    let folders = std::env::var_os("PATH").unwrap();
    let found = std::env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{program} is missing; scripts/test installs the outside tools"))
}

pub struct Site {
    /// The API server and etcd, if the site has them.
    cluster: Vec<Daemon>,
    holder: Holder,
    sandbox: Sandbox,
}

impl Site {
    pub fn new() -> Self {
        let mut unshare = Command::new("unshare");
        unshare.args(["--user", "--map-root-user", "--net", "sh", "-c", NETWORK]);
        Self { cluster: Vec::new(), holder: Holder::start(&mut unshare), sandbox: Sandbox::new() }
    }

    /// With a real API server, at which each of these nodes has a kubelet's rights and no more.
    pub fn with_cluster(nodes: &[&str]) -> Self {
        let mut site = Self::new();
        let mut tokens = "admin,admin,admin,system:masters\n".to_owned();
        tokens.extend(nodes.iter().map(|name| format!("{name},system:node:{name},{name},system:nodes\n")));
        site.sandbox.write("tokens.csv", tokens);
        run(site.command("openssl").args(["ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", "key.pem"]));
        let etcd = Daemon::start(&mut site.command("etcd"), &site.sandbox.path("etcd.log"));
        let mut server = site.command("kube-apiserver");
        server.args(["--etcd-servers=http://127.0.0.1:2379", "--cert-dir=.", "--endpoint-reconciler-type=none"]);
        server.args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"]);
        server.args(["--token-auth-file=tokens.csv", "--authorization-mode=Node,RBAC"]);
        server.args(["--service-account-key-file=key.pem", "--service-account-signing-key-file=key.pem"]);
        server.args(["--service-account-issuer=rig", "--disable-admission-plugins=ServiceAccount"]);
        server.args(["--watch-cache=false", "--enable-priority-and-fairness=false"]);
        site.cluster = vec![Daemon::start(&mut server, &site.sandbox.path("api.log")), etcd];
        for path in ["/readyz", "/api/v1/namespaces/kube-node-lease"] {
            wait_until("the API server is ready", || {
                std::thread::sleep(std::time::Duration::from_millis(200));
                let log = std::fs::read_to_string(site.sandbox.path("api.log")).unwrap();
                assert!(!log.contains("command failed"), "{log}");
                site.request(path).output().unwrap().status.success()
            });
        }
        site
    }

    fn command(&self, program: &str) -> Command {
        let mut command = self.holder.enter();
        command.arg(on_path(program)).current_dir(self.sandbox.path(""));
        command
    }

    /// Changes the site's own network.
    pub fn ip(&self, arguments: &str) {
        run(self.command("ip").args(arguments.split(' ')));
    }

    fn request(&self, path: &str) -> Command {
        let mut curl = self.command("curl");
        curl.args(["--silent", "--fail-with-body", "--insecure", "--noproxy", "*"]);
        curl.args(["--header", "Authorization: Bearer admin", &format!("https://127.0.0.1:6443{path}")]);
        curl
    }

    /// Puts a node into the cluster that exists nowhere else, in place of any of that name.
    pub fn register(&self, node: &serde_json::Value) {
        self.unregister(node["metadata"]["name"].as_str().unwrap());
        run(self.request("/api/v1/nodes").args(["--json", &node.to_string()]));
    }

    pub fn unregister(&self, name: &str) {
        self.request(&format!("/api/v1/nodes/{name}")).args(["--request", "DELETE"]).output().unwrap();
    }

    /// `shell` is dash or busybox. The kits of [`releases`] are in the node's `/media`.
    pub fn node(&self, name: &str, shell: &str, config: &str) -> Node {
        let root = self.sandbox.path(name);
        std::fs::create_dir_all(&root).unwrap();
        let kubectl = if self.cluster.is_empty() { PathBuf::new() } else { on_path("kubectl") };
        let mut unshare = self.command("unshare");
        unshare.args(["--mount", "--uts", "--pid", "--fork", "sh"]).arg(repository().join("tests/linux/rig/boot.sh"));
        unshare.arg(name).arg(root).arg(releases::media()).arg(shell).arg(kubectl);
        let node = Node(Holder::start(&mut unshare));
        node.write("/etc/rancher/rke2/config.yaml", config);
        node
    }
}

pub struct Node(Holder);

impl Node {
    /// A command line, with only the programs that the script may count on.
    pub fn shell(&self, line: &str) -> Run {
        let mut command = self.0.enter();
        command.args(["--mount", "--uts", &format!("--pid=/proc/{}/ns/pid_for_children", self.0.0.id())]);
        command.args(["/tools/bin/sh", "-ec", line]).stdin(Stdio::null());
        command.env_clear().env("PATH", "/usr/local/bin:/rig/bin:/tools/bin").env("HOME", "/root");
        Run(command)
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        self.shell(line).succeeds().stdout.trim_end().to_owned()
    }

    pub fn write(&self, path: &str, text: &str) {
        let folder = Path::new(path).parent().unwrap().display();
        self.shell(&format!("mkdir -p '{folder}' && printf %s \"$0\" >'{path}'")).arg(text).succeeds();
    }

    /// The script of one of the kits in `/media`.
    pub fn script(&self, kit: &str, arguments: &str) -> Run {
        self.shell(&format!("sh /media/{kit}/install-node.sh {arguments}"))
    }

    /// Runs the script, which must exit with `code` and leave every file as it was.
    #[track_caller]
    pub fn unchanged_by(&self, kit: &str, arguments: &str, code: i32) -> Outcome {
        let before = self.files();
        let outcome = self.script(kit, arguments).exits(code);
        assert_eq!(self.files(), before, "{}{}", outcome.stdout, outcome.stderr);
        outcome
    }

    /// Installs a kit as its `linux-amd64` folder alone allows.
    pub fn install_by_hand(&self, kit: &str, role: &str) {
        self.run(&format!(
            "INSTALL_RKE2_ARTIFACT_PATH=/media/{kit}/linux-amd64 sh /media/{kit}/linux-amd64/install.sh
             systemctl enable rke2-{role} && systemctl restart rke2-{role}"
        ));
    }

    /// Makes the node look as if it had a release, with a program that does nothing else.
    pub fn pretend(&self, release: &str) {
        self.write("/usr/local/bin/rke2", &format!("#!/bin/sh\necho 'rke2 version {release} (0123456)'\n"));
        self.run("chmod +x /usr/local/bin/rke2");
    }

    pub fn fault(&self, name: &str) {
        self.write(&format!("/etc/faults/{name}"), "");
    }

    pub fn mend(&self) {
        self.run("rm -r /etc/faults");
    }

    fn files(&self) -> String {
        let folders = "/data /etc /opt /root /tmp /usr/local /var/lib/rancher /var/log/events";
        self.run(&format!("/usr/bin/find {folders} ! -type d -printf '%p %s %T@\n' 2>/dev/null | /usr/bin/sort"))
    }

    /// The release of the program, and the one that last started.
    pub fn releases(&self) -> [String; 2] {
        let version = self.run("PATH=$PATH:/opt/rke2/bin rke2 --version");
        [version.split(' ').nth(2).unwrap().to_owned(), self.run("cat /run/rke2/release")]
    }

    /// The snapshots, restarts and starts since the last call.
    pub fn events(&self) -> String {
        self.run("touch /var/log/events && cat /var/log/events && : >/var/log/events").replace('\n', ", ")
    }

    /// The names in a folder of archives, up to their platform.
    pub fn archives(&self, folder: &str) -> Vec<String> {
        let names = self.run(&format!("LC_ALL=C ls -A '{folder}' | sed 's/.linux-amd64.*//'"));
        names.lines().map(str::to_owned).collect()
    }

    /// The digest that the node's containerd has under a name.
    pub fn digest_of(&self, image: &str) -> String {
        let ctr = "/usr/bin/ctr --address /run/k3s/containerd/containerd.sock --namespace k8s.io";
        self.run(&format!("{ctr} images list name=={image} | awk 'NR == 2 {{ print $3 }}'"))
    }
}
