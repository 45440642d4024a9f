//! One node at a time, with faults.

use super::node::{AGENT, IMAGES, SERVER, Site};
use super::releases::{JULY, JUNE, MAY};

#[test]
#[ignore = "needs user namespaces and busybox"]
fn only_the_archives_of_earlier_kits_are_retired() {
    let site = Site::new();
    let node = site.node("node", "busybox", AGENT);
    node.install_by_hand("may", "agent");
    let theirs = ["ours.tar", "rke2-images-shop.linux-amd64.tar.zst", "rke2-kit-notes.txt"];
    for name in theirs {
        node.run(&format!("cp /media/may/linux-amd64/*workloads* {IMAGES}/{name}"));
    }
    let environment = "/usr/local/lib/systemd/system/rke2-agent.env";
    node.write(environment, "NO_PROXY=.svc");
    let before = node.archives(IMAGES);
    node.events();

    node.script("june", "agent --stage").succeeds();
    node.unchanged_by("june", "agent --stage", 0);
    assert!(before.iter().all(|name| node.archives(IMAGES).contains(name)));
    assert_eq!((node.releases(), node.events()), ([MAY, MAY].map(String::from), String::new()));
    node.unchanged_by("june", "server", 1).says(&["runs rke2-agent"]);

    node.script("june", "agent").succeeds().says(&["rke2-images-shop.linux-amd64.tar.zst alone"]);
    let own = ["rke2-kit-0001-rke2-images-workloads", "rke2-kit-0001-rke2-images"];
    let left = node.archives(IMAGES);
    assert_eq!(left.iter().filter(|name| !own.contains(&name.as_str())).count(), theirs.len(), "{left:?}");
    assert_eq!(left.len(), own.len() + theirs.len());
    assert_eq!(node.run(&format!("cat {environment}")), "NO_PROXY=.svc");

    node.script("june", "agent --rollback").succeeds();
    let mut after = node.archives(IMAGES);
    after.retain(|name| !name.starts_with("rke2-held-"));
    assert_eq!(after, before);
    assert_eq!(node.run("head -n 1 /run/systemd/rke2-agent.service"), format!("# {MAY}"));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_kit_of_the_same_release_needs_no_restart() {
    let site = Site::new();
    let node = site.node("node", "dash", SERVER);
    node.script("july", "server").succeeds();
    node.unchanged_by("july", "server --rollback", 1).says(&["first release"]);
    node.unchanged_by("june", "server --rollback", 1).says(&["nothing to undo"]);
    node.events();
    node.script("july-2", "server --stage").succeeds();
    node.unchanged_by("july", "server", 0);
    node.script("july-2", "server").succeeds();
    assert_eq!(node.events(), "");
    assert_eq!(node.archives(IMAGES), ["rke2-kit-0002-rke2-images-workloads", "rke2-kit-0002-rke2-images"]);
    assert_eq!(
        node.run(&format!("cat {IMAGES}/*workloads* | sha256sum")),
        node.run("cat /media/july-2/*/*workloads* | sha256sum")
    );
}

#[test]
#[ignore = "needs user namespaces"]
fn a_failed_server_keeps_its_datastore_and_its_first_snapshot() {
    let site = Site::new();
    let node = site.node("node", "dash", SERVER);
    node.script("may", "server").succeeds();
    node.events();

    node.fault("install");
    node.script("june", "server").fails().says(&["install.sh did not install", &format!("back on {MAY}")]);
    assert_eq!((node.releases(), node.events()), ([MAY, MAY].map(String::from), "snapshot".into()));
    node.mend();

    node.run("sleep 1");
    node.fault("network");
    let failure = node.script("june", "server --timeout 6").fails().says(&["is not Ready", "Upgrade no other server"]);
    assert_eq!(node.releases(), [JUNE, JUNE]);
    assert_eq!(node.archives(IMAGES).len(), 5);
    let snapshot = failure.stdout.lines().find_map(|line| line.strip_prefix("The snapshot is ")).unwrap();
    let restore = format!("--cluster-reset-restore-path={snapshot}\n");
    assert!(failure.stdout.contains(&restore));
    node.unchanged_by("june", "server --check", 0).says(&["unfinished"]);
    node.unchanged_by("june", "agent --rollback", 1);
    node.events();

    node.mend();
    node.run("systemctl stop rke2-server");
    node.fault("cluster");
    node.script("july", "server").fails().says(&["cannot ask the cluster"]);
    node.mend();
    node.script("july", "server").succeeds();
    assert_eq!(node.events(), format!("restart rke2-server, start {JULY}"));
    node.unchanged_by("july", "server --rollback", 1).says(&[&restore, &format!("back to {MAY}")]);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_new_cluster_with_its_own_network_plugin_need_not_be_ready() {
    let site = Site::new();
    let node = site.node("node", "dash", "cni: none\n");
    node.fault("network");
    node.script("june", "server").succeeds().says(&["when you have installed a network plugin"]);
    node.script("july", "server --timeout 4").fails().says(&["is not Ready"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_node_with_rpms_is_told_which_to_install() {
    let site = Site::new();
    let node = site.node("node", "dash", SERVER);
    node.install_by_hand("may", "server");
    node.write("/usr/local/bin/rpm", "#!/bin/sh\n[ \"$*\" = '-q rke2-common' ]\n");
    node.run("chmod +x /usr/local/bin/rpm");
    node.events();
    let rpms = "rke2-common-1.34.2~rke2r1 and rke2-server-1.34.2~rke2r1";
    for (job, code) in [("--check", 0), ("--stage", 0), ("", 1)] {
        node.script("june", &format!("server {job}")).exits(code).says(&[rpms]).never_says(&["uninstall"]);
    }
    assert_eq!((node.releases(), node.events()), ([MAY, MAY].map(String::from), "snapshot".into()));
    assert_eq!(node.archives(IMAGES).len(), 5);

    node.run("sleep 1 && tar -xzf /media/june/linux-amd64/rke2.linux-amd64.tar.gz -C /usr/local");
    node.script("june", "server").succeeds();
    assert_eq!(node.events(), format!("snapshot, restart rke2-server, start {JUNE}"));
    assert_eq!(node.archives(IMAGES).len(), 2);
    node.unchanged_by("june", "server --rollback", 1).says(&["rke2-server-1.33.10~rke2r1"]).never_says(&["uninstall"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_server_that_came_up_after_the_script_gave_up_gets_a_new_snapshot() {
    let site = Site::new();
    let node = site.node("node", "dash", SERVER);
    node.fault("network");
    node.script("may", "server --timeout 2").fails();
    node.script("june", "server --timeout 2").fails().says(&["The snapshot is", &format!("back to {MAY}")]);
    node.mend();
    node.events();
    node.unchanged_by("july", "server --check", 0).says(&[&format!("from {JUNE} to {JULY}")]);
    node.script("july", "server").succeeds();
    assert_eq!(node.events(), format!("snapshot, restart rke2-server, start {JULY}"));
    node.unchanged_by("july", "server --rollback", 1).says(&["snapshots/before-v1.34.3", &format!("back to {JUNE}")]);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_rollback_undoes_only_its_own_kit() {
    let site = Site::new();
    let node = site.node("node", "dash", AGENT);
    node.script("may", "agent").succeeds();
    node.script("june", "agent").succeeds();
    node.install_by_hand("july", "agent");
    node.unchanged_by("june", "agent --rollback", 1).says(&["without this script"]);
    node.install_by_hand("june", "agent");

    node.script("july", "agent").succeeds();
    node.script("july-2", "agent").succeeds();
    node.unchanged_by("july", "agent --rollback", 1).says(&["not by this kit"]);
    node.script("july-2", "agent --rollback").succeeds();
    node.unchanged_by("july-2", "agent --rollback", 0).says(&["already"]);
}

#[test]
#[ignore = "needs user namespaces and busybox"]
fn the_eleventh_kit_sorts_after_the_tenth() {
    let site = Site::new();
    let node = site.node("node", "busybox", AGENT);
    node.write(&format!("{IMAGES}/rke2-kit-0010-rke2-images.linux-amd64.0123456789ab.tar.zst"), "");
    node.script("june", "agent --stage").succeeds();
    assert_eq!(node.archives(IMAGES).last().unwrap(), "rke2-kit-0011-rke2-images");
}
