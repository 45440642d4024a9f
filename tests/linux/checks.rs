//! What `--check` refuses. No refusal changes the node, whatever the job.

use super::node::{AGENT, IMAGES, Node, SERVER, Site};
use super::releases::{JUNE, MAY};

const CONFIG: &str = "/etc/rancher/rke2/config.yaml";

#[track_caller]
fn refuses(node: &Node, kit: &str, role: &str, words: &[&str]) {
    node.unchanged_by(kit, &format!("{role} --check"), 1).says(words).says(&["hint: "]).never_says(&["uninstall"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_damaged_kit_is_refused() {
    let site = Site::new();
    let node = site.node("node", "dash", SERVER);
    node.unchanged_by("may", "server --check", 0).says(&[&format!("can be installed with {MAY}"), IMAGES]);
    for (damage, words) in [
        ("echo >>linux-amd64/rke2-images-part2.linux-amd64.tar.zst", "part2.linux-amd64.tar.zst is damaged"),
        ("rm linux-amd64/rke2-images-workloads.linux-amd64.tar.zst", "is not there"),
        ("echo >>linux-amd64/install.sh", "install.sh is damaged"),
        ("echo >>install-node.rules", "install-node.rules is damaged"),
        ("sed -i /part2/d sha256sum.txt", "does not vouch for linux-amd64/rke2-images-part2"),
        (": >sha256sum.txt", "sha256sum.txt is damaged"),
        ("rm sha256sum.txt", "has no sha256sum.txt"),
        ("sed -i '$d' install-node.sh", "cut short"),
    ] {
        node.run(&format!("rm -rf '/tmp/my kit' && cp -r /media/may '/tmp/my kit' && cd '/tmp/my kit' && {damage}"));
        node.shell("sh '/tmp/my kit/install-node.sh' server").fails().says(&[words]);
    }
    assert_eq!(node.run("ls /var/lib"), "");
    for wrong in ["", "worker", "server agent", "server --check --stage", "server --timeout", "server --timeout 1m"] {
        node.script("may", wrong).exits(2).says(&["Usage:"]);
    }
}

#[test]
#[ignore = "needs user namespaces and busybox"]
fn only_a_safe_step_is_taken() {
    let site = Site::new();
    let node = site.node("node", "busybox", SERVER);
    for (installed, role, refusal) in [
        ("v1.32.13+rke2r1", "agent", Some("skips a minor version")),
        ("v1.33.7+rke2r1", "server", Some("3.5.26")),
        ("v1.33.7+rke2r1", "agent", None),
        ("v1.33.7+rke2r2", "server", None),
        ("v1.33.13+rke2r1", "server", None),
        ("v1.34.2-rc1+rke2r1", "server", None),
        ("v1.34.2+rke2r2", "agent", Some("downgrade")),
        ("v1.34.10+rke2r1", "server", Some("downgrade")),
    ] {
        node.pretend(installed);
        match refusal {
            Some(words) => refuses(&node, "june", role, &[installed, words]),
            None => drop(node.script("june", &format!("{role} --check")).succeeds().says(&[installed, JUNE])),
        }
    }
    for job in ["--stage", ""] {
        node.unchanged_by("june", &format!("server {job}"), 1).says(&["downgrade"]);
    }
    node.pretend("v1.33.7+rke2r1");
    node.write(CONFIG, "cni: calico\ndisable-etcd: true\n");
    node.script("june", "server --check").succeeds();
}

#[test]
#[ignore = "needs user namespaces"]
fn a_config_needs_its_images() {
    let site = Site::new();
    let node = site.node("node", "dash", "");
    for (config, words) in [
        ("", "`cni` is canal"),
        ("cni: [multus, calico]", "`cni` is multus"),
        ("cni: calico\ningress-controller: traefik", "`ingress-controller` is traefik"),
        ("cni: calico\ncloud-provider-name: harvester", "is harvester"),
        ("cni: s3cret", "use one of: canal"),
        ("cni: calico\nruntime-image: rancher/rke2-runtime:v1.33.10-rke2r1", "`runtime-image`"),
    ] {
        node.write(CONFIG, config);
        node.unchanged_by("june", "server --check", 1).says(&[words]).never_says(&["s3cret"]);
    }
    for (config, role) in [("cni: none", "server"), ("disable: [rke2-canal]", "server"), (AGENT, "agent")] {
        node.write(CONFIG, config);
        node.script("june", &format!("{role} --check")).succeeds();
    }

    node.write(CONFIG, "cni: calico\ningress-controller: traefik\n");
    refuses(&node, "next", "server", &["installs rke2-metrics-server"]);

    // With no key, a new cluster gets Traefik, and an upgraded one keeps what it has.
    node.write(CONFIG, "cni: calico\ndisable: rke2-metrics-server\n");
    node.script("next", "server --check").succeeds();
    node.pretend("v1.35.7+rke2r1");
    node.write("/var/lib/rancher/rke2/server/manifests/rke2-ingress-nginx.yaml", "kind: HelmChart\n");
    refuses(&node, "next", "server", &["is ingress-nginx"]);
}

#[test]
#[ignore = "needs user namespaces and busybox"]
fn the_host_must_be_fit() {
    let site = Site::new();
    let node = site.node("node", "busybox", "cni: calico\nprofile: cis\n");
    node.write("/proc/sys/vm/panic_on_oom", "0\n");
    refuses(&node, "june", "server", &["lacks: vm.overcommit_memory=1 kernel.panic=10", "groupadd", "useradd"]);
    node.run("cd /proc/sys && echo 1 >vm/overcommit_memory && echo 10 >kernel/panic && echo 1 >kernel/panic_on_oops");
    node.script("june", "agent --check").succeeds().says(&["names no server"]);
    node.unchanged_by("june", "agent", 1).says(&["names no server"]);
    node.run("echo etcd:x:9:9::/: >>/etc/passwd && echo etcd:x:9: >>/etc/group");
    node.script("june", "server --check").succeeds();

    node.write(CONFIG, "cni: calico\nprofile: cis-1.23\n");
    refuses(&node, "june", "server", &["use one of: cis etcd"]);
    node.write(CONFIG, SERVER);

    node.run("mkdir /var/lib/rancher && /usr/bin/mount -t tmpfs -o size=3m small /var/lib/rancher");
    refuses(&node, "may", "server", &["too little space", IMAGES]);
    node.run("/usr/bin/umount /var/lib/rancher");

    site.ip("route del default");
    refuses(&node, "june", "server", &["no default route", "dummy0"]);
    site.ip("route add 0.0.0.0/1 dev eth0");
    refuses(&node, "june", "server", &["no default route"]);
    site.ip("route add default dev eth0");

    node.write("/etc/rancher/rke2/config.yaml.d/50-rancher.yaml", "{\n  \"cni\": \"calico\"\n}");
    refuses(&node, "june", "server", &["Rancher manages", "push"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn staging_says_when_a_release_imports_only_at_its_start() {
    let site = Site::new();
    let node = site.node("node", "dash", AGENT);
    node.run("cp -r /media/june /tmp/kit && cd /tmp/kit && sed -i /^refuse/d install-node.rules");
    node.run("cd /tmp/kit && sha256sum install-node.* linux-amd64/* >sha256sum.txt");
    for (installed, is_too_old) in
        [("v1.29.15", true), ("v1.30.8", true), ("v1.30.9", false), ("v1.31.4", true), ("v1.32.0", false)]
    {
        node.pretend(&format!("{installed}+rke2r1"));
        let said = node.run("sh /tmp/kit/install-node.sh agent --stage");
        assert_eq!(said.contains("too old to import them before a restart"), is_too_old, "{installed}: {said}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_sample_kit_can_be_checked_but_never_installed() {
    let sandbox = crate::support::Sandbox::new();
    sandbox.tool("--offline init --sample-releases demo").succeeds();
    let kit = sandbox.tool("--offline kit demo/may --site demo/config.yaml --no-tool --compression fast --out");
    kit.arg(super::releases::media().join("sample")).succeeds();
    let site = Site::new();
    let node = site.node("one", "dash", SERVER);
    node.unchanged_by("sample", "server --check", 0).says(&["can be installed with v1.34.2+rke2r1.sample"]);
    for job in ["server", "server --stage"] {
        node.unchanged_by("sample", job, 1).says(&["is a sample, and not RKE2"]);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_server_is_never_taken_for_an_agent_or_a_new_node() {
    let site = Site::new();
    let node = site.node("node", "dash", &format!("{SERVER}{AGENT}"));
    node.install_by_hand("may", "server");
    node.run("systemctl enable rke2-agent");
    refuses(&node, "june", "agent", &["runs rke2-server"]);
    node.run("systemctl stop rke2-server && rm /etc/systemd/*.enabled");
    refuses(&node, "june", "agent", &["a server's datastore"]);
    node.run("mv /usr/local/bin/rke2 /opt/old");
    refuses(&node, "june", "server", &["no rke2 to take a snapshot"]);
    node.run("ln -s /opt/old /usr/local/bin/rke2");
    refuses(&node, "june", "server", &["/opt/old, which install.sh would not replace"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn settings_in_a_unit_that_would_be_replaced_are_refused() {
    let site = Site::new();
    let node = site.node("node", "dash", SERVER);
    node.install_by_hand("may", "server");
    let unit = "/usr/local/lib/systemd/system/rke2-server.service";
    for edit in ["s/rke2 server$/& --token s3cret/", "$aEnvironment=A=s3cret", "$aEnvironmentFile=/etc/ours"] {
        node.run(&format!("cp /run/systemd/rke2-server.service {unit} && sed -i '{edit}' {unit}"));
        node.unchanged_by("june", "server", 1).says(&[unit, "systemctl edit"]).never_says(&["s3cret"]);
    }
    node.script("june", "server --stage").succeeds();
    node.run(&format!("mv {unit} /etc/systemd/system"));
    node.script("june", "server --check").succeeds();
    node.run("mkdir /opt/rke2 && mv /usr/local/bin /opt/rke2");
    refuses(&node, "june", "server", &["/etc/systemd/system/rke2-server.service has flags"]);
}
