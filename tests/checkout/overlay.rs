//! `rke2-xtask.toml`, and a printed recipe in its place.

use serde_json::{Value, json};

use super::fixture::{Style, TAG, Upstream, expected_files, image_files};
use crate::support::{Project, RECIPE, Response, Server, runtime_files, sha256};

const OVERLAY: &str = "rke2-xtask.toml";

fn with_overlay(upstream: &Upstream, lines: &str) -> Project {
    let project = upstream.checkout(Style::Sidecars);
    project.write(OVERLAY, format!("format = 1\n{lines}\n"));
    project.commit();
    project
}

fn plan(project: &Project) -> Value {
    project.tool("plan --offline").json()
}

#[test]
fn the_overlay_changes_what_it_names_and_nothing_else() {
    let upstream = Upstream::empty();
    let project = with_overlay(
        &upstream,
        r#"go = "go1.27.3"
        [agent]
        tags = ["fog", "lantern"]
        ldflags = ["-linkmode=internal"]
        env = { GOAMD64 = "v2" }
        stamps = { "main.Lens" = "flat", "main.Built" = "{date} {date:%d.%m.%y}" }
        [image]
        registry = "depot.test"
        repository = "acme/runtime"
        remove = ["bin/helper.psm1"]
        files = [{ to = "bin/node.exe", url = "http://own.test/node.exe" }]"#,
    );
    let (ours, stock) = (plan(&project), plan(&upstream.checkout(Style::Sidecars)));
    let (version, commit) = (&ours["version"], &ours["commit"]);
    let mut stamps = stock["stamps"].clone();
    let changed = json!({
        "main.Version": version, "main.GitCommit": commit, "main.UpstreamGolang": "go1.27.3", "main.Lens": "flat",
        "main.Built": "2026-01-01T00:00:00Z 01.01.26", "main.DefaultRegistry": "depot.test",
        "main.DefaultRuntimeImage": format!("acme/runtime:{}-windows-amd64", version.as_str().unwrap().replace('+', "-")),
    });
    stamps.as_object_mut().unwrap().extend(changed.as_object().unwrap().clone());
    assert_eq!(ours["stamps"], stamps);
    assert_eq!((&ours["dirty"], &ours["build_tags"]), (&json!(false), &json!(["lantern", "fog"])));
    let own_node = json!({ "url": "http://own.test/node.exe", "sha256": null });
    assert_eq!(ours["downloads"], json!([stock["downloads"][2], stock["downloads"][3], own_node]));

    // What `recipe` prints has the overlay in it, and stays the same under the overlay.
    let printed = project.tool("recipe").succeeds().says(&["-linkmode=internal", "GOAMD64", "CGO_CFLAGS"]).stdout;
    let saved = project.sandbox.write("saved.toml", &printed);
    assert_eq!(project.tool("plan --offline --recipe").arg(saved).json(), ours);
    project.write(RECIPE, &printed);
    assert_eq!(project.tool("recipe").succeeds().never_says(&["warning"]).stdout, printed);
}

#[test]
fn an_overlay_that_is_not_committed_is_a_change() {
    let project = Upstream::empty().checkout(Style::Sidecars);
    project.write(OVERLAY, "format = 1\n");
    project.tool("version").succeeds().says(&["-dirty.", OVERLAY]);
}

#[test]
fn an_export_takes_its_date_from_the_environment() {
    let project = with_overlay(&Upstream::empty(), "agent.stamps = { 'main.Built' = '{date:%s}' }");
    let options = format!("plan --commit {}", project.git("rev-parse HEAD"));
    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    project.tool(&options).fails().says(&["SOURCE_DATE_EPOCH"]);
    assert_eq!(project.tool(&options).env("SOURCE_DATE_EPOCH", "77").json()["stamps"]["main.Built"], "77");
}

#[test]
fn a_wrong_overlay_is_refused_with_its_cause() {
    let project = Upstream::empty().checkout(Style::Sidecars);
    for (lines, said) in [
        ("[image]\nremov = []", ["rke2-xtask.toml:3", "`remove`"]),
        ("prepare = ['go generate']", ["rke2-xtask.toml:2", "list of words"]),
        ("image.cni = 'cilium'", ["rke2-xtask.toml:2", "calico or flannel"]),
        ("agent.stamps = { 'main.A' = '{date:%Q}' }", ["rke2-xtask.toml:2", "not a date format"]),
        ("mirrors = { 'https://a.test' = 'https://me:s3cret@b.test' }", ["rke2-xtask.toml:2", ".netrc"]),
        ("image.remove = ['bin/nod.ps1']", ["bin/nod.ps1", "bin/helper.psm1"]),
        ("image.remove = ['bin/a']\nimage.files = [{ to = 'bin/a/b', path = 'go.mod' }]", ["bin/a/b", "leaves"]),
        ("agent.stamps = { 'main.DefaultRuntimeImage' = 'a' }", [OVERLAY, "{runtime_image}"]),
        ("image.repository = 'Acme'", [OVERLAY, "lower-case"]),
        ("image.registry = 'depot.test/team'", ["would stop at start", "repository = \"team/beacon-runtime\""]),
        ("image.registry = 'https://depot.test'", ["cannot use", "depot.example:5000"]),
    ] {
        project.write(OVERLAY, format!("format = 1\n{lines}\n"));
        project.tool("plan --offline").fails().says(&said).never_says(&["s3cret"]);
    }
    std::fs::remove_file(project.root.join(OVERLAY)).unwrap();
    project.tool("plan").env("REGISTRY", "depot.test/team").fails().says(&["REGISTRY=depot.test and REPO=team"]);
}

#[test]
fn an_overlay_says_when_it_hides_a_newer_go_or_a_variable() {
    let project = with_overlay(&Upstream::empty(), "go = 'go1.26.9'\nimage.registry = 'depot.test'");
    project.tool("version").succeeds().never_says(&["warning"]);
    project.edit("Dockerfile", "v1.26.8b3", "v1.26.10b1");
    project.tool("version").env("REGISTRY", "depot.test").succeeds().says(&["Dockerfile:2 has moved on to go1.26.10"]);
    project.tool("version").env("REGISTRY", "other.test").fails().says(&["REGISTRY is set in the environment, but"]);
}

#[test]
fn a_host_in_the_images_name_must_be_the_agents_registry() {
    let project = Upstream::empty().checkout(Style::Sidecars);
    let plan = || project.tool("plan").env("REPO", "depot.test/team");
    plan().fails().says(&["the agent drops that host", "REGISTRY=depot.test and REPO=team"]);
    plan().env("REGISTRY", "depot.test").succeeds();
    project.write(OVERLAY, "format = 1\nimage.repository = 'depot.test:5000/a/b/runtime'\n");
    project.tool("plan").fails().says(&["`registry = \"depot.test:5000\"` and `repository = \"a/b/runtime\"`"]);
}

#[test]
fn a_printed_recipe_says_when_it_falls_behind() {
    let project = Upstream::empty().checkout(Style::Sidecars);
    let own_file = "[[image.files]]\nto = 'bin/own.txt'\npath = 'go.mod'\n";
    project.write(RECIPE, project.tool("recipe").succeeds().stdout + own_file);
    project.commit();
    project.tool("plan").succeeds().never_says(&["behind"]);

    project.edit("Dockerfile.windows", "v2.4", "v2.5");
    project.edit("Dockerfile", "v1.26.8b3", "v1.27.3b1");
    project.edit("scripts/version.sh", "fresnel-2", "fresnel-3");
    let said = ["has fallen behind", OVERLAY, "net-v2.5.zip", "Go is go1.27.3", "main.Lens is fresnel-3"];
    for command in ["plan", "recipe", &format!("plan --recipe {RECIPE}")] {
        let outcome = project.tool(command).arg("--verbose").succeeds().says(&said);
        assert_eq!(outcome.stderr.matches("fallen behind").count(), 1);
        assert!(outcome.stdout.contains("net-v2.4.zip"));
    }
    project.edit("scripts/version.sh", "v1.40.2", "v1.40.3");
    project.tool("plan").fails().says(&["is for Kubernetes v1.40.2, but the checkout is for v1.40.3"]);
    project.edit("Dockerfile.windows", "RUN unzip", "RUN ./polish\nRUN unzip");
    project.tool("plan").succeeds().says(&["cannot tell whether", "`polish`"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn files_are_added_replaced_and_removed_wherever_they_come_from() {
    let upstream = Upstream::start(true);
    let lines = format!(
        r#"mirrors = {{ "https://moved.invalid" = "{}/helper" }}
        [image]
        cni = "calico"
        remove = ["bin/engine.exe", "bin/rules/more", "bin/shim.exe"]
        files = [
            {{ to = "bin/helper.psm1", path = "kit/doc/linux.txt" }},
            {{ to = "bin/added.psm1", url = "https://moved.invalid/main/helper.psm1" }},
        ]"#,
        upstream.files.url()
    );
    let project = with_overlay(&upstream, &lines);
    project.edit("Dockerfile.windows", "RUN unzip", "RUN cp loot/node.exe loot/flanneld.exe\nRUN unzip");
    project.commit();
    project.tool("lock").succeeds().says(&["rke2-xtask.lock"]).never_says(&["shim-5.1.7"]);
    project.commit();
    project.git(&format!("tag {TAG}.acme1"));
    project.tool("build-windows --only images --windows ltsc2022 --locked").succeeds().says(&["rke2r1.acme1"]);

    let mut expected = expected_files();
    expected.retain(|name, _| ["bin/node.exe", "bin/router.exe", "bin/rules/base.toml"].contains(&name.as_str()));
    expected.insert("bin/helper.psm1".into(), sha256(project.read("kit/doc/linux.txt")));
    expected.insert("bin/added.psm1".into(), sha256("helper"));
    assert_eq!(image_files(&project), expected);

    // Only the build can see that a wildcard brings no such file.
    project.edit(OVERLAY, "bin/engine.exe", "bin/engin.exe");
    project.tool("build-windows --only images").fails().says(&["bin/engin.exe", "bin/engine.exe"]);
}

#[test]
fn a_download_is_sent_the_headers_that_the_dockerfile_gives_it() {
    let server = Server::start(|request| Response::new(200, format!("as {}", request.header("accept"))));
    let project = Upstream::empty().checkout(Style::Sidecars);
    let curl = format!("curl -n -H 'Accept: text/x-own' -H 'X-Api-Key: s3cret' -o /a {}/a", server.url());
    let stages = format!("FROM alpine\nRUN {curl}\nFROM scratch AS shipped\nCOPY --from=0 /a /bin/a.txt");
    project.write("Dockerfile.windows", stages);
    project.edit("scripts/build-windows-binary", "-X main.DefaultPauseImage=", "-X main.Unused=a#");
    project.edit("scripts/build-windows-binary", "/pause:7", "");
    project.tool("recipe").succeeds().never_says(&["s3cret"]);
    project.tool("build-windows --only images").succeeds();
    let files = runtime_files(&project.artifact("rke2-images.windows-amd64.tar.zst"));
    assert_eq!(files["bin/a.txt"], b"as text/x-own");
}

#[test]
fn a_stamp_that_would_not_reach_the_exe_stops_the_build() {
    let project = Project::tiny();
    for (lines, said) in [
        ("ldflags = ['-X', 'main.Version=1']", "the stamp main.Version would win over `agent.ldflags`"),
        ("ldflags = ['-X', 'main.Nite=x2']", "stamped as main.Nite"),
        ("stamps = { 'main.Nite' = 'x1' }", "stamped as main.Nite"),
        ("stamps = { 'main.Verzion' = '{version}' }", "stamped as main.Verzion"),
    ] {
        project.write(OVERLAY, format!("format = 1\n[agent]\n{lines}\n"));
        project.tool("build-windows").fails().says(&[said]);
    }
    project.write(OVERLAY, "format = 1\nagent.stamps = { 'main.Note' = '{version}' }\n");
    project.tool("build-windows").succeeds();
}

#[test]
fn a_checkout_may_stamp_what_only_its_linux_build_has() {
    let project = Upstream::empty().checkout(Style::Sidecars);
    project.edit("scripts/build-windows-binary", "CGO_ENABLED=1", "CGO_ENABLED=0");
    let variables = "Version, DefaultRegistry, DefaultRuntimeImage, DefaultPauseImage, UpstreamGolang";
    project.write(
        "main.go",
        format!("package main\n\nvar {variables} string\n\nfunc main() {{ println({variables}) }}\n"),
    );
    project.tool("build-windows --only agent").succeeds();
    project.edit("scripts/build-windows-binary", "-w $stamps", "-w $stamps ${MORE_FLAGS:-}");
    project.tool("build-windows --only agent").env("MORE_FLAGS", "-X main.Mine=1").fails().says(&["as main.Mine"]);
    project.write(RECIPE, project.tool("recipe").succeeds().stdout);
    project.tool("build-windows --only agent").succeeds();
    project.edit(RECIPE, "main.Lens", "main.Lenz");
    project.tool("build-windows --only agent").fails().says(&["stamped as main.Lenz"]);
}
