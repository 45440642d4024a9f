//! `doctor --log`: each sign, on logs as people export them. The messages are in the programs' own wording.

use std::process::Command;

use super::fixture::{Report, Site, utf16};
use crate::support::run;

/// A message, its finding, and what that must say. Each line of the table is `FINDING | PHRASE | MESSAGE`.
fn messages(table: &str) -> Vec<[&str; 3]> {
    let lines = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| line.splitn(3, " | ").collect::<Vec<_>>().try_into().unwrap()).collect()
}

#[track_caller]
pub fn doctor(log: impl AsRef<[u8]>) -> Report {
    Site::empty().file("rke2.log", log).report(&["doctor", "--log", "rke2.log"])
}

/// What the installer collects on a node whose name is this number.
fn collected(node: usize, events: &str) -> Vec<u8> {
    utf16(&format!("rke2-xtask node logs, format 1\n==> versions <==\nnode: {node}\n==> log: events <==\n{events}"))
}

fn wrapped(message: &str, width: usize) -> String {
    let lines: Vec<_> = message.as_bytes().chunks(width).map(String::from_utf8_lossy).collect();
    lines.join("\n      ")
}

/// Each message is a file of its own node, so that one run judges them all and none bears on another.
#[track_caller]
fn assert_each_is_explained(layout: impl Fn(&str) -> String) {
    assert_table_holds(include_str!("log-messages.txt"), |node, message| collected(node, &layout(message)));
}

#[track_caller]
fn assert_table_holds(table: &str, file: impl Fn(usize, &str) -> Vec<u8>) {
    let mut site = Site::empty();
    for (number, [.., message]) in messages(table).into_iter().enumerate() {
        site = site.file(&format!("logs/{number}"), file(number, message));
    }
    let report = site.report(&["doctor", "--log", "logs"]);
    for (number, [code, phrase, message]) in messages(table).into_iter().enumerate() {
        let own: Vec<_> = report.findings().filter(|finding| finding["file"] == format!("logs/{number}")).collect();
        println!("{message}");
        Report(serde_json::json!({"findings": own})).only(code, &[phrase]);
    }
}

#[test]
fn each_message_is_explained_as_logrus_writes_it() {
    assert_each_is_explained(|message| format!("time=\"2026-01-01T10:00:00Z\" level=error msg={message:?}\n"));
}

#[test]
fn each_message_of_a_linux_node_is_explained() {
    assert_table_holds(include_str!("linux-log-messages.txt"), |node, message| {
        let level = if message.starts_with("yaml") { "fatal" } else { "error" };
        format!("Mar 02 10:00:00 n{node} rke2[70]: time=\"2026-03-02T10:00:00Z\" level={level} msg={message:?}").into()
    });
}

#[test]
fn each_message_is_explained_however_it_is_wrapped() {
    for width in [7, 53] {
        assert_each_is_explained(|message| format!("{{Starting}}\n{{{}}}\n", wrapped(message, width)));
    }
}

#[test]
#[ignore = "needs PowerShell: run scripts/test"]
fn what_powershell_really_writes_is_read_newest_first() {
    let exports = [
        "Format-Table TimeCreated, Message -Wrap | Out-File -Width 70 -Encoding unicode",
        "Format-Table @{e='Message'; width=40}, TimeCreated -Wrap | Out-File -Width 70 -Encoding bigendianunicode",
        "Format-Table TimeCreated, ReplacementStrings -Wrap | Out-File -Width 60",
        "Format-List | Out-File -Width 50 -Encoding utf8BOM",
        "Export-Csv",
    ];
    let newest_first = [
        "Error: the gearbox is missing",
        "Kubelet exited: exec: \"kubelet\": executable file not found in %PATH%",
        "Starting rke2 agent v1.34.2+rke2r1",
        "Waiting to retrieve agent configuration; server is not ready: Node password rejected",
    ];
    let site = Site::empty().file("messages.txt", newest_first.join("\n"));
    let events = "$n = 0; Get-Content messages.txt | % { [pscustomobject]@{ \
                  TimeCreated=([datetime] '2026-03-02 13:01').AddMinutes(-$n++); Message=$_; ReplacementStrings=@($_) } }";
    let script: String =
        exports.iter().enumerate().map(|(file, export)| format!("{events} | {export} {file}.log\n")).collect();
    run(Command::new("pwsh").args(["-NoProfile", "-Command", &script]).current_dir(site.path("")));
    for (file, export) in exports.iter().enumerate() {
        println!("{export}");
        let report = site.report(&["doctor", "--log", &format!("{file}.log")]);
        let report = report.has(&["error log-program-missing", "error log-unexplained", "note log-history"]);
        assert!(!report.says(&["find kubelet,", "gearbox"]).0.to_string().contains("times"));
    }
}

#[test]
fn a_fault_is_explained_once_with_its_count() {
    let log = utf16("Node password rejected\nFelix exited\nNode password rejected\nNode password rejected");
    // Without the byte order mark, too.
    for log in [&log[..], &log[2..]] {
        doctor(log).has(&["error log-node-password", "error log-felix-exited"]).says(&["3 times"]);
    }
}

#[test]
fn a_fatal_line_that_is_not_known_is_quoted() {
    for line in [
        "time=\"2026-03-02T10:00:05Z\" level=fatal msg=\"the gearbox is missing\"",
        "FATA[0003] the gearbox is missing",
        "F0302 10:00:05.000123    4120 server.go:12] the gearbox is missing",
        "2026-03-02 10:00:05.123 [FATAL][88] felix/daemon.go 12: the gearbox is missing",
        "E0302 10:00:05.000123    4120 run.go:72] \"command failed\" err=\"the gearbox is missing\"",
        "level=error msg=\"Shutdown request received: \\\"the gearbox is missing\\\"\"",
        "3/2/2026 10:00:05 AM {Error: the gearbox is missing}",
        "E0302 10:00:05.000123    4120 server.go:302] \"Failed to run kubelet\" err=\"the gearbox is missing\"",
        "  INFO[0000] ready\n  FATA[0003] the gearbox is missing",
        "\x1b[31mFATA\x1b[0m[0003] the gearbox is missing",
        "2026-03-02T10:00:05.000123456Z stderr F F0302 10:00:05.000123    4120 server.go:12] the gearbox is missing",
        ".\\rke2.exe : FATA[0003] the gearbox is missing\nAt line:1 char:1",
        "InstanceId         : 4\nReplacementStrings : {the gearbox is missing}",
    ] {
        doctor(line).only("error log-unexplained", &["the gearbox is missing"]);
    }
    // A known fault does not hide an unknown one.
    doctor("level=error msg=\"Felix exited\"\nlevel=fatal msg=\"the gearbox is missing\"")
        .has(&["error log-felix-exited", "error log-unexplained"]);
}

/// The lines of `secret-lines.txt` that hold a secret, and those that must stay as they are.
pub fn secret_lines() -> (Vec<&'static str>, Vec<&'static str>) {
    let lines = include_str!("../secret-lines.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.partition(|line| line.to_lowercase().contains("hush"))
}

#[test]
fn a_quoted_line_loses_its_secrets_and_nothing_else() {
    let (secret, harmless) = secret_lines();
    let quoted = |lines: &[&str], layout: &dyn Fn(&str) -> String| -> Vec<String> {
        // A file has at most 20 findings of one code.
        let mut site = Site::empty();
        for (number, line) in lines.iter().enumerate() {
            site = site.file(&format!("logs/{number}"), collected(number, &layout(line)));
        }
        let report = site.report(&["doctor", "--log", "logs"]);
        report.findings().map(|finding| finding["cause"].as_str().unwrap().to_owned()).collect()
    };
    let plain = |line: &str| format!("FATA[0001] no gearbox: {line} (twice)");
    let escaped =
        |line: &str| format!("time=\"2026-03-02T10:00:05Z\" level=fatal msg={:?}", format!("no gearbox: {line}"));
    for layout in [&plain as &dyn Fn(&str) -> String, &escaped, &|line| wrapped(&plain(line), 23)] {
        let causes = quoted(&secret, layout);
        assert_eq!(causes.len(), secret.len());
        for cause in causes {
            assert!(cause.contains("<removed>") && !cause.replace(' ', "").to_lowercase().contains("hush"), "{cause}");
        }
    }
    for cause in quoted(&harmless, &plain) {
        assert!(!cause.contains("<removed>"), "{cause}");
    }
    let report = doctor("failed to get sandbox image \"me:hush@depot.example/pause:1\": failed to pull");
    report.only("error log-pause-missing", &["named <removed>@depot.example/pause:1"]);
}

#[test]
fn a_log_that_cannot_be_read_is_refused() {
    let site = Site::empty().file("logs/a.evtx", b"ElfFile\0\0\0").file("new.txt", "rke2-xtask node logs, format 2\n");
    let text = site.text(&["doctor", "--log", "logs/a.evtx"], 1);
    assert!(text.contains("not a text file") && text.contains("-CollectLogs"), "{text}");
    assert!(site.text(&["doctor", "--log", "logs"], 1).contains("holds no text file"));
    let site = site.file("cut/agent.log", b"FATA[0001] no gearbox\n\0\0\0").file("cut/other.log", "ready");
    assert!(site.text(&["doctor", "--log", "cut"], 1).contains("agent.log"));
    assert!(site.text(&["doctor", "--log", "new.txt"], 1).contains("format 2"));
    std::fs::write(site.path("empty.log"), "\r\n").unwrap();
    assert!(site.text(&["doctor", "--log", "empty.log"], 1).contains("is empty"));
    std::fs::write(site.path("huge.log"), "ready\n".repeat(100)).unwrap();
    std::fs::File::options().write(true).open(site.path("huge.log")).unwrap().set_len(257 << 20).unwrap();
    assert!(site.text(&["doctor", "--log", "huge.log"], 1).contains("256 MiB"));
    assert!(site.file("long.log", "\n".repeat(2_000_001)).text(&["doctor", "--log", "long.log"], 1).contains("lines"));
}
