//! `-CollectLogs`, and what `doctor --log` makes of its file.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::assert_mentions;
use super::builds::CLEAN;
use super::machine::Machine;
use super::wine::Process;
use crate::checks::logs::secret_lines;

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn one_file_holds_the_logs_versions_and_config_and_no_secret() {
    let machine = Machine::running(&CLEAN);
    let full_token = format!("K10{}::server:hush-1", "ab".repeat(32));
    let yaml = "# token: hush-2\nnode-name: win-7 # hush-3\ntoken: |\n  hush-4\nnew-key:\n  - hush-5\n\
                node-label:\n  - zone=a\nserver: https://me:hush-6@site.invalid\nruntime-image: example/old:v1.33.0";
    machine.write("etc/config.yaml.d/10-site.yaml", yaml);
    let rancher = json!({"token": "hush-7", "agent-token": "hush-8", "node-ip": ["10.0.0.7"]});
    machine.write("etc/config.yaml.d/50-rancher.yaml", &format!("{rancher:#}"));
    let variables = "RKE2_TOKEN=hush-9\nCLOUD_KEY=hush-10\nHTTPS_PROXY=me:hush-11@site.invalid";
    fs::write(machine.service_file("environment"), variables).unwrap();
    let old_lines = "an early line\n".to_owned() + &"filler\n".repeat(400_000);
    let kubelet = format!("{old_lines}joining with hush-7 and {full_token}\nrun --token hush-12 password=hush-13\n");
    machine.write("rke2/agent/logs/kubelet.log", &kubelet);
    machine.write("rke2/agent/containerd/containerd.log", "\0\0containerd successfully booted");
    fs::write(machine.service_file("log"), "error: the gearbox is missing\n").unwrap();
    fs::write(machine.service_file("crashed"), "once").unwrap();
    let before = machine.snapshot();

    // The script works alone, as it must when someone sends it to an operator.
    let alone = CLEAN.without(&["build.json", "sha256sum-amd64.txt"]);
    machine.install(&alone, "-CollectLogs -LogFile node.txt").succeeds();
    let text = fs::read_to_string(machine.path("node.txt")).unwrap();
    let shown = text.replace("filler\n", "");
    for expected in [
        &format!("exe: agent version {}", CLEAN.value("version")),
        "node-name: win-7",
        "- zone=a",
        "node-ip: 10.0.0.7",
        "new-key: <removed>",
        "managed by Rancher: True",
        "level=fatal msg=\"error: the gearbox is missing\"",
        "terminated unexpectedly",
        "joining with <removed> and <removed>",
        "successfully booted",
    ] {
        assert_mentions(&shown, expected);
    }
    assert!(!shown.contains("hush") && !shown.contains("an early line"), "{shown}");
    assert_eq!((machine.snapshot(), machine.take_calls()), (before, vec![]));
    machine.install(&alone, "-CollectLogs -LogFile node.txt").fails_with("exists already");

    let mut doctor = Command::new(env!("CARGO_BIN_EXE_rke2-xtask"));
    let output = Process::spawn(doctor.args(["doctor", "--log"]).arg(machine.path("node.txt"))).fails_with("gearbox");
    assert_mentions(&output, "10-site.yaml sets runtime-image to example/old:v1.33.0, which is older than the exe");
    assert_mentions(&output, "1 error, 1 warning.");
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn a_node_with_nothing_installed_gives_a_file_too() {
    let machine = Machine::new();
    machine.install(&CLEAN, "-CollectLogs").succeeds();
    let names = machine.names("");
    assert!(names.len() == 2 && names[1].starts_with("rke2-logs-"), "{names:?}");
    assert_mentions(&fs::read_to_string(machine.path(&names[1])).unwrap(), "service: none");
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn a_secret_is_removed_wherever_it_was_set_and_the_headings_stay() {
    let machine = Machine::new();
    let yaml = "token: rke2\nagent-token: versions\nnode-name: a token: hush-1\nnode-label:\n- b key: hush-2";
    machine.write("etc/config.yaml.d/a.yaml", yaml);
    machine.write("etc/config.yaml.d/b.yaml", "{node-ip: 10.0.0.7, # hush-3\n debug: true token: hush-4}");
    machine.write("by-variable", "hush-5\n");
    machine.write("by-flag", "hush-6");
    let variables = format!(
        "HTTPS_PROXY=http://me:hush/7@site.invalid\nRKE2_AGENT_TOKEN=hush-8\nRKE2_TOKEN_FILE={}",
        machine.path("by-variable").display()
    );
    fs::write(machine.service_file("environment"), variables).unwrap();
    let [exe, config, token] = ["a.exe", "etc/config.yaml", "by-flag"].map(|path| machine.path(path));
    let command_line = format!("{exe:?} agent --config {config:?} --token-file {token:?}");
    fs::write(machine.service_file("command-line"), command_line).unwrap();
    let kept = "failed to validate token: not authorized for https://site.invalid:5000/pause@sha256:ab";
    machine.set_events(&[
        "hush-1 hush-4 hush-5 hush-6 hush/7 hush-8",
        "{Username:me Password:hush-9 Auth:hush-10} https://you:hush/11@site.invalid",
        kept,
    ]);

    machine.install(&CLEAN, "-CollectLogs -LogFile node.txt").succeeds();
    let text = fs::read_to_string(machine.path("node.txt")).unwrap();
    assert!(text.starts_with("rke2-xtask node logs, format 1\r\n==> versions <==") && !text.contains("hush"), "{text}");
    for expected in [kept, "node-ip: 10.0.0.7", "HTTPS_PROXY=http://<removed>@site.invalid"] {
        assert_mentions(&text, expected);
    }
}

#[test]
#[ignore = "needs PowerShell and Wine: run scripts/test"]
fn the_installer_removes_the_same_secrets_as_doctor() {
    let (secret, harmless) = secret_lines();
    let machine = Machine::new();
    let escaped: Vec<_> = secret.iter().map(|line| format!("msg={line:?}")).collect();
    machine.write("rke2/agent/logs/kubelet.log", &[secret.join("\n"), escaped.join("\n")].join("\n"));
    machine.set_events(&harmless);

    machine.install(&CLEAN, "-CollectLogs -LogFile node.txt").succeeds();
    let text = fs::read_to_string(machine.path("node.txt")).unwrap();
    assert!(!text.to_lowercase().contains("hush"), "{text}");
    assert_eq!(text.lines().filter(|line| line.contains("<removed>")).count(), 2 * secret.len(), "{text}");
    for line in harmless {
        assert_mentions(&text, line);
    }
}
