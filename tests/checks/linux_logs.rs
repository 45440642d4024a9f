//! `doctor --log` on a Linux node: the journal's forms, rotated logs, and the advice.

use std::process::Command;

use serde_json::json;

use super::fixture::Site;
use super::logs::doctor;
use crate::support::run;

const START: &str = "Starting rke2 v1.34.2+rke2r1 (0123abc)";
const UP: &str = "rke2 is up and running";
const KUBELET: &str = "Running kubelet --address=0.0.0.0";
const BAD_IMPORT: &str = "Error encountered while importing /data/agent/images/web.tar: unexpected EOF";
const NO_PULL: &str = "failed to pull and unpack image \"docker.io/acme/web:1\": dial tcp 192.0.2.9:443: i/o timeout";

/// Each line is the minutes after ten o'clock, and a message. One that starts with a program's name is that program's.
fn journal(lines: &[(u32, &str)]) -> String {
    let mut text = String::new();
    for (minute, message) in lines {
        text += &match message.split_once("[1]: ") {
            Some(_) => format!("Mar 02 10:{minute:02}:00 node-1 {message}\n"),
            None => format!("Mar 02 10:{minute:02}:00 node-1 rke2[70]: {}\n", logrus(*minute, message)),
        };
    }
    text
}

fn logrus(minute: u32, message: &str) -> String {
    format!("time=\"2026-03-02T10:{minute:02}:00Z\" level=info msg={message:?}")
}

#[test]
fn every_form_of_the_journal_gives_the_same_answer() {
    let records = [
        ("rke2", logrus(0, BAD_IMPORT)),
        ("rke2", logrus(1, START)),
        ("dockerd", "level=fatal msg=\"not of this cluster\"".into()),
        ("rke2", "panic: no gearbox".into()),
    ];
    let forms = [
        "Mar 02 10:01:00 node-1 PROGRAM[70]: TEXT\n-- Boot 0a1b --\n",
        "Mar  2 10:01:00 node-1 PROGRAM: TEXT\n",
        "mars 02 10:01:00.000123 PROGRAM[70]: TEXT\n",
        "2026-03-02T10:01:00+0100 node-1.example PROGRAM[70]: TEXT\n",
        "2026-03-02T10:01:00.000123+01:00 node-1 PROGRAM[70]: TEXT\n",
        "Mon 2026-03-02 10:01:00 UTC node-1 PROGRAM.service[70]: TEXT\n",
        "[   81.000123] node-1 PROGRAM[70]: TEXT\n",
        "1772445660.000123 node-1 PROGRAM[70]: TEXT\n",
        "__CURSOR=s=0a\nSYSLOG_IDENTIFIER=PROGRAM\nMESSAGE=TEXT\n_HOSTNAME=node-1\n\n",
        "Mon 2026-03-02 10:01:00.000123 UTC [s=0a]\n    _TRANSPORT=stdout\n    MESSAGE=TEXT\n    SYSLOG_IDENTIFIER=PROGRAM\n",
    ];
    let mut logs: Vec<String> = Vec::new();
    for form in forms {
        logs.push(
            records.iter().map(|(program, text)| form.replace("PROGRAM", program).replace("TEXT", text)).collect(),
        );
    }
    let objects = records.each_ref().map(|(program, text)| json!({"MESSAGE": text, "SYSLOG_IDENTIFIER": program}));
    logs.push(objects.iter().map(|object| format!("{object}\n")).collect());
    logs.push(objects.iter().map(|object| format!("{object:#}\n")).collect());
    logs.push(logs[0].lines().rev().map(|line| format!("{line}\n")).collect());
    for log in logs {
        println!("{log}");
        doctor(log).has(&["error log-crash", "note log-history"]).says(&["no gearbox", "web.tar"]);
    }
    let coloured = json!({"MESSAGE": b"\x1b[31mFATA\x1b[0m[0003] no gearbox".to_vec()});
    doctor(coloured.to_string()).only("error log-unexplained", &["no gearbox"]);
}

#[test]
#[ignore = "needs xz: run scripts/test"]
fn rotated_logs_are_read_however_they_are_compressed() {
    for program in ["gzip", "xz", "zstd"] {
        let site = Site::empty().file("messages", journal(&[(9, UP)]));
        let site = site.file("old", journal(&[(0, START), (1, BAD_IMPORT)]));
        let packed = match program {
            "zstd" => super::fixture::archive::zstd(&std::fs::read(site.path("old")).unwrap()),
            _ => {
                run(Command::new(program).args(["-S", ".1", "old"]).current_dir(site.path("")));
                std::fs::read(site.path("old.1")).unwrap()
            }
        };
        let site = site.file("logs/messages.1", &packed).file("cut.gz", &packed[..packed.len() - 9]);
        for rotated in ["logs", "logs/messages.1"] {
            site.report(&["doctor", "--log", "messages", rotated]).only("error log-import-failed", &["web.tar"]);
        }
        assert!(site.text(&["doctor", "--log", "cut.gz"], 1).contains("cannot read cut.gz"));
    }
    let site = Site::empty().file("system.journal", b"LPKSHHRH\0\0\0\0");
    assert!(site.text(&["doctor", "--log", "system.journal"], 1).contains("journalctl"));
}

#[test]
fn the_advice_fits_the_nodes_system() {
    let advice = |log: &str| {
        let report = doctor(log).0.to_string();
        [report.contains("journalctl"), report.contains(".ps1")]
    };
    assert_eq!(advice(&journal(&[(0, START)])), [true, false]);
    assert_eq!(advice(&logrus(0, "Logging containerd to /var/lib/rancher/rke2/agent/containerd")), [true, false]);
    assert_eq!(
        advice(&logrus(0, r"Logging containerd to C:\var\lib\rancher, set in /etc/rancher/rke2")),
        [false, true]
    );
    assert_eq!(advice(&logrus(0, "ready")), [true, true]);
}

#[test]
fn restarts_are_a_loop_only_if_the_node_does_not_come_up() {
    let healthy = [(0, START), (0, KUBELET), (1, UP), (4, START), (4, KUBELET), (5, UP), (8, START)];
    doctor(journal(&healthy)).has(&["note log-unexplained"]);
    doctor(journal(&[(0, START), (1, START), (2, START)])).only("error log-program-exits", &["journalctl -k"]);

    let stop = "systemd[1]: Stopping rke2-server.service - Rancher Kubernetes Engine v2 (server)...";
    let last_words = "rke2[1]: level=fatal msg=\"leaderelection lost\"";
    let by_hand = [(0, START), (1, stop), (1, last_words), (2, START), (3, stop), (3, last_words), (4, START)];
    doctor(journal(&by_hand)).has(&["note log-history"]);
    let exit = "systemd[1]: rke2-server.service: Main process exited, code=exited, status=1/FAILURE";
    doctor(journal(&[(0, START), (1, UP), (2, stop), (2, exit)])).has(&["note log-unexplained"]);
    let restart = "systemd[1]: rke2-server.service: Scheduled restart job, restart counter is at 1.";
    doctor(journal(&[(0, START), (1, UP), (2, exit), (2, restart)])).has(&["error log-program-exits"]);
    // A server starts its kubelet early, so that proves nothing.
    let looping = [(0, START), (1, last_words), (2, START), (3, last_words), (4, START), (4, KUBELET)];
    doctor(journal(&looping)).only("error log-unexplained", &["leaderelection lost"]);
}

#[test]
fn a_pull_or_an_import_is_over_once_that_very_one_succeeds() {
    let imported = |name: &str| format!("Imported images from /data/agent/images/{name} in 2s");
    doctor(journal(&[(0, BAD_IMPORT), (1, &imported("db.tar")), (2, UP)])).has(&["error log-import-failed"]);
    doctor(journal(&[(0, BAD_IMPORT), (1, &imported("web.tar"))])).has(&["note log-history"]);
    doctor(journal(&[(0, NO_PULL), (1, "Imported docker.io/acme/web:12"), (2, UP)])).has(&["error log-pull-failed"]);
    doctor(journal(&[(0, NO_PULL), (1, "PullImage \"acme/web:1\" returns image reference")]))
        .has(&["note log-history"]);
    // The kubelet would have tried again.
    doctor(journal(&[(0, NO_PULL), (30, "ready")])).has(&["note log-history"]);
    let waiting = "Pod for etcd not synced (pod sandbox not found), retrying";
    doctor(journal(&[(0, waiting), (1, "Connection to etcd is ready")])).has(&["note log-unexplained"]);
    doctor(journal(&[(0, NO_PULL), (1, waiting)])).has(&["error log-pull-failed"]);
}

#[test]
fn a_journal_dates_the_other_logs_of_its_node_but_not_another_nodes_journal() {
    let site = Site::empty().file("containerd.log", logrus(0, NO_PULL)).file("a", journal(&[(5, START)]));
    site.report(&["doctor", "--log", "containerd.log", "a"]).has(&["note log-history"]);
    let site = site.file("b", journal(&[(0, BAD_IMPORT)]).replace("node-1", "node-2"));
    assert_eq!(site.report(&["doctor", "--log", "a", "b"]).codes()[0], "error log-import-failed");
}
