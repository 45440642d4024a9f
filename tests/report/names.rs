//! Odd names stay text: in a command that is pasted, and in a job's log.

use std::process::Command;

use crate::checks::fixture::{Image, Tar};
use crate::checks::kits::release::Release;
use crate::support::{Sandbox, run};

const ODD: &str = "-it's $HOME; a (b)";

#[test]
fn the_commands_that_init_prints_can_be_pasted() {
    let sandbox = Sandbox::new();
    let printed = sandbox.tool("--offline init").arg(format!("--sample-releases={ODD}")).succeeds().stdout;
    let commands = Vec::from_iter(printed.lines().filter(|line| line.starts_with("  rke2-xtask ")).take(2));
    // The tool itself would make the kit large.
    let script = format!("rke2-xtask() {{ \"$0\" --offline \"$@\"; }}\n{} --no-tool &&\n{}", commands[0], commands[1]);
    sandbox.wrapped(&["bash", "-c", &script], "").succeeds().says(&["No findings."]);

    let printed = sandbox.tool("init").arg(format!("--sample={ODD}2")).succeeds().stdout;
    let folder = printed.rsplit_once("--source ").unwrap().1.trim_end();
    run(Command::new("sh").args(["-c", &format!("test -d {folder}/.git")]).current_dir(sandbox.path("")));
}

/// As the runner reads a log: a line ends at either character, and the old form of a command may stand anywhere.
fn commands_in(log: &str) -> Vec<&str> {
    log.split(['\n', '\r']).filter(|line| line.trim_start().starts_with("::") || line.contains("##[")).collect()
}

#[test]
fn no_name_becomes_a_workflow_command() {
    for name in
        ["::notice::own", "a\n::notice::own", "a\r\u{a0}::notice::own", "a##[notice]own", ":\x1b[0m:notice::own"]
    {
        let sandbox = Sandbox::new();
        Release::new().copy_to(&sandbox, "release", |_| true);
        sandbox.write("config.yaml", "cni: calico");
        sandbox.write(&format!("{name}.tar"), Tar::of(&[Image::new("docker.io/a/app:v1", "linux", &["app"])]).bytes());
        sandbox.write(&format!("loose/{name}"), "text");
        let summary = sandbox.write("summary.md", "");
        for (command, code) in [
            ("kit release --site config.yaml --no-tool --images NAME.tar --out NAME", 0),
            ("verify NAME", 0),
            ("inspect NAME", 0),
            ("inspect NAME.tar", 0),
            ("inspect NAME.absent", 1),
            ("doctor NAME", 0),
            ("seal NAME", 0),
            ("seal loose", if name.contains(['\n', '\r']) { 1 } else { 0 }),
            ("airgap NAME.tar --out NAME.tar.zst", 0),
            ("diff NAME.tar NAME.tar.zst", 0),
            ("delta NAME.tar NAME.tar --out NAME.delta", 0),
            ("apply NAME.tar NAME.delta --out NAME.FORM.tar", 0),
            ("cache --cache-dir NAME.cache", 0),
            ("plan NAME", 2),
        ] {
            for form in ["--verbose", "--json"] {
                let mut run = sandbox.tool("--offline").arg(form).env("GITHUB_ACTIONS", "true");
                run.0.args(command.split(' ').map(|word| word.replace("NAME", name).replace("FORM", form)));
                let outcome = run.env("GITHUB_STEP_SUMMARY", &summary).outcome();
                let log = format!("{}{}", outcome.stdout, outcome.stderr);
                // A checksum file cannot hold a line break, so some commands refuse such a name.
                assert!(outcome.code == Some(code) || name.contains(char::is_control), "{command}: {log}");
                for line in commands_in(&log) {
                    assert!(line.starts_with("::error::") || line.starts_with("::warning::"), "{command}: {line}");
                }
            }
        }
        let written = std::fs::read_to_string(summary).unwrap();
        assert!(written.contains("### Kit"));
        for line in written.split(['\n', '\r']).filter(|line| line.contains("notice")) {
            assert!(line.starts_with("    "), "{line}");
        }
        let inspected = sandbox.tool("inspect").arg(format!("{name}.tar")).env("GITHUB_ACTIONS", "true").json();
        assert_eq!(inspected["file"], format!("{name}.tar"));
    }
}
