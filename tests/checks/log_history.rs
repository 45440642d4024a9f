//! `doctor --log`: which faults are over, in one log and across several.

use super::fixture::{EXE, Exe, Site};
use super::logs::doctor;

const START: &str = "Starting rke2 agent v1.34.2+rke2r1";
const KUBELET: &str = "Running RKE2 kubelet [--v=0]";
const CANAL: &str = "Error: unsupported CNI canal";

/// Each line is the minutes and seconds after ten o'clock, and a message.
fn log(lines: &[(&str, &str)]) -> String {
    let line =
        |(time, message): &(&str, &str)| format!("time=\"2026-03-02T10:{time}+01:00\" level=info msg={message:?}\n");
    lines.iter().map(line).collect()
}

#[test]
fn a_fault_before_the_latest_start_is_history_whichever_way_the_log_runs() {
    let mut lines = vec![("00:00", START), ("00:05", CANAL), ("20:00", START)];
    for _ in 0..2 {
        doctor(log(&lines)).only("note log-history", &["latest start", "uses canal", "collect the logs again"]);
        lines.reverse();
    }
    doctor(log(&[("00:05", CANAL), ("00:00", START)])).has(&["error log-cni-unsupported"]);
    doctor(format!("FATA[0001] no gearbox\nINFO[0000] {START}")).only("note log-history", &["no gearbox"]);
    // Events without their times could be in either order.
    for events in [[START, CANAL], [CANAL, START]] {
        doctor(events.map(|event| format!("{{{event}}}\n")).concat()).has(&["error log-cni-unsupported"]);
    }
}

#[test]
fn one_more_start_in_a_crash_loop_cures_nothing() {
    let mut lines = vec![("00:00", START), ("00:05", CANAL), ("00:35", START), ("00:40", CANAL), ("01:10", START)];
    doctor(log(&lines)).only("error log-cni-unsupported", &["2 times"]);
    lines.push(("01:20", KUBELET));
    doctor(log(&lines)).has(&["note log-history"]);
    let slow = [("00:00", START), ("00:05", CANAL), ("05:00", START), ("05:05", CANAL), ("10:00", START)];
    doctor(log(&slow)).only("error log-cni-unsupported", &["2 times"]);
    doctor(log(&[("00:00", START), ("00:35", START), ("01:10", START)]))
        .only("error log-program-exits", &["again and again"]);
}

#[test]
fn a_fault_that_the_agent_got_past_is_history() {
    let waiting = "failed to get CA certs: Get \"https://127.0.0.1:6444/cacerts\": EOF";
    doctor(log(&[("00:00", START), ("00:01", waiting), ("00:30", KUBELET)])).only("note log-history", &["got further"]);
    doctor(log(&[("00:00", "Calico exited: exit status 1. Retrying"), ("00:09", "Felix Envs: []")]))
        .has(&["note log-history"]);
}

#[test]
fn a_program_that_is_restarted_is_a_fault_only_while_it_loops() {
    let exit = "Kubelet exited: exit status 1";
    let mut lines = vec![("00:00", exit), ("00:05", KUBELET)];
    doctor(log(&lines)).has(&["note log-history"]);
    lines.extend([("00:06", exit), ("00:11", KUBELET), ("00:12", exit), ("00:17", KUBELET)]);
    doctor(log(&lines)).only("error log-program-exits", &["3 times", "exit status 1"]);
    lines.push(("30:00", "Tunnel authorizer set Kubelet Port"));
    doctor(log(&lines)).has(&["note log-history"]);

    let felix = |times: [&'static str; 3]| log(&times.map(|time| (time, "Felix exited, restarting...")));
    doctor(felix(["00:00", "00:01", "00:02"])).only("error log-program-exits", &["Felix keeps exiting"]);
    doctor(felix(["00:00", "20:00", "40:00"])).has(&["note log-unexplained"]);
}

#[test]
fn a_start_in_one_file_dates_the_faults_in_the_others() {
    let pause = |time| {
        format!("E0302 10:{time}.000001  77 pod.go:1] failed to get sandbox image \"a/pause:1\": failed to pull\n")
    };
    let site = |kubelet: &str| {
        let site = Site::empty().file("logs/events.txt", log(&[("10:00", START)])).file("logs/old.evtx", b"Elf\0\0");
        site.file("logs/agent/kubelet.log", kubelet)
    };
    site(&pause("09:59")).report(&["doctor", "--log", "logs"]).has(&["note log-history"]);
    // A panic has no time, so it may be from any time after the line before it.
    site(&(pause("09:59") + "panic: no gearbox\n"))
        .report(&["doctor", "--log", "logs"])
        .has(&["error log-crash", "note log-history"]);

    let site = site(&pause("10:01")).exe(&Exe::other());
    assert!(site.text(&["doctor", "--log", "logs"], 1).contains("old.evtx, which is not text"));
    for words in [["logs/events.txt", "logs/agent/kubelet.log", EXE], ["logs/events.txt", "--log", "logs/agent"]] {
        site.report(&[&["doctor", "--log"], &words[..]].concat()).only("error log-pause-missing", &["kubelet.log"]);
    }
}

#[test]
fn one_nodes_start_cures_nothing_on_another() {
    let collected = |node: &str, line| {
        format!("rke2-xtask node logs, format 1\n==> versions <==\nnode: {node}\n==> log: events <==\n{}", log(&[line]))
    };
    for (second, finding) in [("win-1", "note log-history"), ("win-2", "error log-cni-unsupported")] {
        let site = Site::empty().file("a", collected("win-1", ("00:00", CANAL)));
        let report = site.file("b", collected(second, ("20:00", START))).report(&["doctor", "--log", "a", "b"]);
        assert_eq!(report.codes()[0], finding);
    }
}
