//! A kill at any point leaves a node that the next run can finish or undo.

use super::node::{AGENT, IMAGES, Node, SERVER, Site};
use super::releases::{JULY, JUNE};

/// Runs the script, and gives the number of states that a kill could have left.
fn record(node: &Node, arguments: &str) -> usize {
    node.run(&format!("/rig/moments.sh record sh /media/july/install-node.sh {arguments}")).parse().unwrap()
}

/// Whether the archives that RKE2 imports last, and so believes, are those of this kit.
fn has_archives_of(node: &Node, kit: &str) -> bool {
    node.run(&format!("cat {IMAGES}/rke2-kit-* | sha256sum"))
        == node.run(&format!("cat /media/{kit}/*/*.zst | sha256sum"))
}

#[track_caller]
fn finishes(node: &Node, moment: usize) {
    node.run(&format!("/rig/moments.sh restore {moment}"));
    node.script("july", "agent").succeeds();
    assert_eq!(node.releases(), [JULY, JULY], "moment {moment}");
    assert!(has_archives_of(node, "july") && node.archives(IMAGES).len() == 2, "moment {moment}");
}

#[track_caller]
fn undoes(node: &Node, moment: usize) {
    node.run(&format!("/rig/moments.sh restore {moment}"));
    let outcome = node.script("july", "agent --rollback").outcome();
    assert_eq!(node.releases(), [JUNE, JUNE], "moment {moment}: {}", outcome.stderr);
    // Until the record is there, the kit was only staged.
    if !outcome.stderr.contains("nothing to undo") {
        assert_eq!(outcome.code, Some(0), "moment {moment}: {}", outcome.stderr);
        assert!(has_archives_of(node, "june"), "moment {moment}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_killed_upgrade_is_finished_or_undone() {
    let site = Site::new();
    let node = site.node("node", "dash", AGENT);
    node.script("june", "agent").succeeds();
    let moments = record(&node, "agent");
    assert!(moments > 10, "{moments}");
    for moment in 1..=moments {
        finishes(&node, moment);
        undoes(&node, moment);
    }
}

#[test]
#[ignore = "needs user namespaces and busybox"]
fn a_killed_server_keeps_a_snapshot_of_its_old_release() {
    let site = Site::new();
    let node = site.node("node", "busybox", SERVER);
    node.script("june", "server").succeeds();
    let moments = record(&node, "server");
    assert!(moments > 10, "{moments}");
    for moment in 1..=moments {
        // The kill may be a power cut, after which the node starts whichever program it has.
        node.run(&format!("/rig/moments.sh restore {moment} && systemctl restart rke2-server"));
        if node.releases() == [JULY, JULY] {
            node.unchanged_by("july", "server --rollback", 1).says(&["--cluster-reset"]);
        }
        node.script("july", "server").succeeds();
        assert_eq!(node.releases(), [JULY, JULY], "moment {moment}");
        let steps = node.script("july", "server --rollback").fails().stdout;
        let snapshot = steps.lines().find_map(|line| line.split_once("--cluster-reset-restore-path=")).unwrap().1;
        assert_eq!(node.run(&format!("cat {snapshot}")), JUNE, "moment {moment}");
    }
}

#[test]
#[ignore = "needs user namespaces and busybox"]
fn a_killed_rollback_is_finished_or_undone() {
    let site = Site::new();
    let node = site.node("node", "busybox", AGENT);
    node.script("june", "agent").succeeds();
    node.script("july", "agent").succeeds();
    let moments = record(&node, "agent --rollback");
    assert!(moments > 8, "{moments}");
    for moment in 1..=moments {
        finishes(&node, moment);
        undoes(&node, moment);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_kill_while_the_program_is_written_leaves_no_lock() {
    let site = Site::new();
    let node = site.node("node", "dash", AGENT);
    node.script("june", "agent").succeeds();
    let killer = "#!/bin/sh\n[ \"$1\" = -xzf ] || exec /tools/bin/tar \"$@\"\necho half >/usr/local/bin/rke2\n\
                  sh /media/july/install-node.sh agent 2>/tmp/second\nkill -9 0\n";
    for (arguments, release) in [("agent --rollback", JUNE), ("agent", JULY)] {
        node.write("/usr/local/bin/tar", killer);
        node.run("chmod +x /usr/local/bin/tar");
        node.shell("/usr/bin/setsid sh /media/july/install-node.sh agent; exit").exits(137);
        assert!(node.run("rm /usr/local/bin/tar && cat /tmp/second").contains("another install-node.sh is running"));
        node.script("july", arguments).succeeds();
        assert_eq!(node.releases(), [release, release]);
    }
}
