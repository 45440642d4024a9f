//! Two servers and an agent, with real containerd on each, and a real API server between them.

use serde_json::{Value, json};

use super::node::{AGENT, IMAGES, Node, SERVER, Site};
use super::releases::{APP, JULY, JUNE, MAY};

const JUNE_ARCHIVES: [&str; 2] = ["rke2-kit-0002-rke2-images-workloads", "rke2-kit-0002-rke2-images"];
const JUNE_RUNTIME: &str = "docker.io/rancher/rke2-runtime:v1.34.2-rke2r1";
const ELSEWHERE: &str = "/data/my rke2/agent/images";

#[test]
#[ignore = "needs user namespaces, containerd, etcd and kube-apiserver"]
fn a_cluster_is_installed_upgraded_and_taken_back_under_dash() {
    life_of_a_cluster("dash", asks_about_every_kind_of_node);
}

#[test]
#[ignore = "needs user namespaces, busybox, containerd, etcd and kube-apiserver"]
fn a_cluster_is_installed_upgraded_and_taken_back_under_busybox() {
    life_of_a_cluster("busybox", believes_only_containerd_and_a_living_kubelet);
}

fn life_of_a_cluster(shell: &str, before_the_upgrade: fn(&Site, &Node, &Node)) {
    let site = Site::with_cluster(&["one", "two", "agent"]);
    let one = site.node("one", shell, SERVER);
    let two = site.node("two", shell, &format!("{SERVER}{AGENT}"));
    let agent = site.node("agent", shell, &format!("{AGENT}data-dir: /data/my rke2\n"));
    two.run("/usr/bin/mount -t tmpfs own /usr/local");

    for (node, role) in [(&one, "server"), (&two, "server"), (&agent, "agent")] {
        node.script("may", role).succeeds().says(&[&format!("This {role} is healthy on {MAY}")]);
        assert_eq!(node.events(), format!("restart rke2-{role}, start {MAY}"));
    }
    assert_eq!(agent.archives(ELSEWHERE).len(), 3);
    assert_eq!(agent.run("ls /var/lib"), "containerd");
    let app_of_may = agent.digest_of(APP);

    one.script("june", "server").fails().says(&["agent lacks docker.io/rancher/rke2-runtime", "two lacks", "--stage"]);
    two.script("june", "agent --stage").succeeds().says(&["has imported them"]);
    one.script("june", "server").fails().says(&["agent lacks"]).never_says(&["two lacks"]);
    agent.script("june", "agent --stage").succeeds();
    assert_ne!(agent.digest_of(JUNE_RUNTIME), "");
    before_the_upgrade(&site, &one, &agent);
    assert_eq!([one.events(), two.events(), agent.events()], ["", "", ""]);

    one.script("june", "server").succeeds().says(&["the pod kube-apiserver-one still runs"]);
    two.script("june", "server").succeeds();
    agent.script("june", "agent").succeeds();
    for (node, folder) in [(&one, IMAGES), (&two, IMAGES), (&agent, ELSEWHERE)] {
        assert_eq!(node.releases(), [JUNE, JUNE]);
        assert_eq!(node.archives(folder), JUNE_ARCHIVES);
        assert_ne!(node.digest_of(APP), app_of_may);
    }
    for server in [&one, &two] {
        assert_eq!(server.events(), format!("snapshot, restart rke2-server, start {JUNE}"));
    }
    one.unchanged_by("june", "server", 0).says(&["already"]);

    an_agent_goes_back_by_itself(&agent);
    agent.script("june", "agent --rollback").succeeds().says(&[&format!("back on {MAY}")]);
    assert_eq!(agent.releases(), [MAY, MAY]);
    assert_eq!(agent.digest_of(APP), app_of_may);
    a_server_is_restored_by_the_printed_commands(&two);
    assert_eq!(two.digest_of(APP), app_of_may);
}

fn an_agent_goes_back_by_itself(agent: &Node) {
    let app_of_june = agent.digest_of(APP);
    agent.fault("exits-v1.34.3-rke2r1");
    agent.script("july", "agent").fails().says(&[&format!("not healthy on {JULY}"), &format!("back on {JUNE}")]);
    assert_eq!(agent.releases(), [JUNE, JUNE]);
    assert_eq!(agent.digest_of(APP), app_of_june);
    assert_eq!(agent.archives(ELSEWHERE)[2..], JUNE_ARCHIVES);
    agent.unchanged_by("july", "agent --rollback", 0).says(&["already"]);
}

fn a_server_is_restored_by_the_printed_commands(server: &Node) {
    let steps = server.unchanged_by("june", "server --rollback", 1).says(&["--server=", "from after that upgrade"]);
    let (own, others) = steps.stdout.split_once("\n3. ").unwrap();
    assert!(others.contains("    mv /var/lib/rancher/rke2/server/db "), "{others}");
    server.run(&own.lines().filter(|line| line.starts_with("    ")).collect::<Vec<_>>().join("\n"));
    assert_eq!(server.events(), format!("restore {MAY} with {MAY}, restart rke2-server, start {MAY}"));
    server.script("june", "server --rollback").succeeds();
    assert_eq!(server.releases(), [MAY, MAY]);
}

fn other_node(system: &str, images: &[String]) -> Value {
    let images: Vec<_> = images.iter().map(|name| json!({ "names": [name], "sizeBytes": 1 })).collect();
    json!({
        "metadata": { "name": "other" },
        "status": {
            "conditions": [{ "type": "Ready", "status": "True" }],
            "nodeInfo": { "kubeletVersion": MAY, "operatingSystem": system, "architecture": "amd64" },
            "images": images,
        },
    })
}

/// The snapshot follows the question, so a failing one shows that the answer let the upgrade pass.
fn asks_about_every_kind_of_node(site: &Site, server: &Node, agent: &Node) {
    const PASSES: &str = "cannot take an etcd snapshot";
    server.fault("snapshot");
    let fillers: Vec<_> = (0..50).map(|number| format!("docker.io/acme/app:{number}")).collect();
    let mut unready = other_node("linux", &[]);
    unready["metadata"]["labels"] = json!({ "node-role.kubernetes.io/etcd": "true" });
    let mut behind = unready.clone();
    unready["status"]["conditions"][0]["status"] = "Unknown".into();
    behind["status"]["nodeInfo"]["kubeletVersion"] = "v1.33.5+rke2r1".into();
    for (node, answer) in [
        (other_node("windows", &[]), PASSES),
        (other_node("linux", &[JUNE_RUNTIME.into()]), "other lacks docker.io/rancher/"),
        (other_node("linux", &[&fillers[1..], &[JUNE_RUNTIME.into()]].concat()), PASSES),
        (other_node("linux", &fillers), "among its largest images"),
        (unready, "the server other is not Ready"),
        (behind, "the server other has v1.33.5+rke2r1"),
        (other_node("linux", &[]), "other lists no images"),
    ] {
        site.register(&node);
        let outcome = server.script("june", "server").fails().says(&[answer]);
        assert_eq!(outcome.stderr.contains(PASSES), answer == PASSES);
    }
    server.script("june", "server --skip-cluster-check").fails().says(&[PASSES]);
    site.unregister("other");
    server.mend();

    // The real API server is of v1.34.
    agent.run("cp -r /media/next /tmp/kit && cd /tmp/kit && sed -i /^refuse/d install-node.rules");
    agent.run("cd /tmp/kit && sha256sum install-node.* linux-amd64/* >sha256sum.txt");
    agent.shell("sh /tmp/kit/install-node.sh agent").fails().says(&["must not be ahead of them"]);
    agent.run(&format!("rm -r /tmp/kit '{ELSEWHERE}'/rke2-kit-0003-*"));
}

/// RKE2 only logs a failed import, and a node's status stays Ready for a while after its kubelet has died.
fn believes_only_containerd_and_a_living_kubelet(_: &Site, _: &Node, agent: &Node) {
    agent.fault("import");
    agent.script("july", "agent --stage --timeout 4").fails().says(&["has not imported docker.io/"]);
    agent.mend();
    agent.run(&format!("rm '{ELSEWHERE}'/rke2-kit-0003-*"));

    agent.fault("kubelet");
    agent.run("systemctl stop rke2-agent");
    agent.script("may", "agent --timeout 6").fails().says(&["has not renewed its lease"]);
    agent.mend();
    agent.events();
}
