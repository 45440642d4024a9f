//! The documented release workflow: its steps run here as they are written.

use super::{PASSWORD, TAG, Upstream, cosign};
use crate::support::*;

/// The script of each `run:` key, in order.
fn steps() -> Vec<String> {
    let text = std::fs::read_to_string(repository().join("docs/release-workflow.yml")).unwrap();
    let script = |after_key: &str| {
        let (first, rest) = after_key.split_once('\n').unwrap();
        if first != "|" {
            return first.to_owned();
        }
        rest.lines().take_while(|line| line.starts_with("          ")).collect::<Vec<_>>().join("\n")
    };
    text.split("        run: ").skip(1).map(script).collect()
}

#[test]
#[ignore = "needs curl, cosign and docker-registry: run scripts/test"]
fn the_release_workflow_builds_what_the_committed_lock_pins() {
    let project = Project::tiny();
    let (sandbox, upstream, own) = (&project.sandbox, Upstream::feeding(&project), Registry::start());
    project.tool("lock").succeeds();
    project.commit();
    project.git(&format!("tag {TAG}"));
    run(&mut cosign(&project, "generate-key-pair"));
    let read = |name: &str| std::fs::read_to_string(sandbox.path(name)).unwrap();
    let tool = format!("#!/bin/sh\nexec '{}' \"$@\"\n", env!("CARGO_BIN_EXE_rke2-xtask"));
    let releases = Server::files([("/rke2-xtask", tool.clone().into_bytes())]);
    // These three would change the machine or reach GitHub, so they only record their arguments.
    for program in ["sudo", "docker", "gh"] {
        let record = format!(
            "echo {program} \"$@\" >>{:?}\n[ $1 != login ] || cat >/dev/null\n[ $2 != view ]",
            sandbox.path("calls")
        );
        write_script(&sandbox.path(&format!("stubs/{program}")), &record);
    }

    sandbox.write("added-paths", "");
    let shell = |step: &str| {
        let path = format!(
            "{}{}:{}",
            read("added-paths").replace('\n', ":"),
            sandbox.path("stubs").display(),
            std::env::var("PATH").unwrap()
        );
        let mut shell = sandbox.wrapped(&["bash", "-e", "-c", step], "").dir(&project.root).env("PATH", path);
        shell.0.env("RUNNER_TEMP", sandbox.path("temp")).env("GITHUB_PATH", sandbox.path("added-paths")).envs([
            ("GITHUB_REF_NAME", TAG),
            ("URL", &format!("{}/rke2-xtask", releases.url())),
            ("no_proxy", "127.0.0.1"),
            ("SHA256", &sha256(&tool)),
            ("COSIGN_KEY", &read("cosign.key")),
            ("COSIGN_PASSWORD", PASSWORD),
            ("COSIGN_PUBLIC_KEY", &read("cosign.pub")),
            ("REGISTRY", &own.host),
            ("REGISTRY_USER", "me"),
            ("REGISTRY_PASSWORD", PASSWORD),
        ]);
        shell
    };
    for step in steps() {
        shell(&step).succeeds().never_says(&[PASSWORD]);
    }

    assert!(own.manifest("example/rke2-runtime:v1.34.2-rke2r1-windows-amd64").is_some());
    let calls = read("calls");
    assert!(calls.contains(&format!("gh release create {TAG}")) && !calls.contains(PASSWORD), "{calls}");
    for name in ["rke2-windows-amd64.exe", "sha256sum-amd64.txt.sig"] {
        assert!(calls.lines().last().unwrap().contains(&format!("temp/release/{name}")), "{calls}");
    }
    project.tool("build-windows --release --locked").succeeds();
    assert_eq!(project.read("dist/artifacts/build.json"), read("temp/release/build.json"));

    *upstream.download.lock().unwrap() = "changed";
    let build = steps().into_iter().find(|step| step.contains("build-windows")).unwrap();
    shell(&build).env("RKE2_XTASK_CACHE", sandbox.path("next-runner")).fails().says(&["/module", &sha256("changed")]);
    project.tool("lock --lock ../fresh.lock").succeeds();
    project.tool("plan --release --lock ../fresh.lock").fails().says(&["the project's own", "pin different inputs"]);
}
