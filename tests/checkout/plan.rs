use serde_json::{Value, json};

use super::fixture::{Style, TAG, Upstream};
use crate::support::Project;

fn plan(project: &Project) -> Value {
    project.tool("plan --offline").json()
}

#[test]
fn the_plan_is_what_the_build_files_say() {
    let upstream = Upstream::empty();
    let (files, depot) = (upstream.files.url(), &upstream.depot);
    for (style, [shim, node, net]) in
        [(Style::Sidecars, [None; 3]), (Style::Inline, upstream.hashes.each_ref().map(Some))]
    {
        let project = upstream.checkout(style);
        let plan = plan(&project);
        let stamps = json!({
            "main.Version": TAG,
            "main.GitCommit": project.git("rev-parse HEAD"),
            "main.UpstreamGolang": "go1.26.8",
            "main.Lens": "fresnel-2",
            "main.DefaultRegistry": depot,
            "main.DefaultPauseImage": format!("{depot}/harbour/pause:7"),
            "main.DefaultRuntimeImage": "harbour/beacon-runtime:v1.40.2-rke2r1-windows-amd64",
        });
        let downloads = json!([
            { "url": format!("{files}/node/v1.40.2/node.exe"), "sha256": node },
            { "url": format!("{files}/helper/main/helper.psm1"), "sha256": null },
            { "url": format!("{files}/shim/shim-5.1.7.tar.gz"), "sha256": shim },
            { "url": format!("{files}/net/net-v2.4.zip"), "sha256": net },
        ]);
        assert_eq!(plan["stamps"], stamps);
        assert_eq!(plan["downloads"], downloads);
        assert_eq!(plan["go"], "go1.26.8");
        assert_eq!(plan["build_tags"], json!(["lantern"]));
        assert_eq!(plan["images"], json!([format!("{depot}/harbour/engine:v5.1.7-windows"), plan["pause_image"]]));
    }
    assert!(upstream.files.requests().is_empty());
}

#[test]
fn a_crlf_checkout_has_the_same_plan() {
    let project = Upstream::empty().checkout(Style::Inline);
    let with_lf = plan(&project);
    project.git("config core.autocrlf true");
    project.git("rm -r --quiet .");
    project.git("reset --quiet --hard");
    assert!(project.read("Dockerfile.windows").contains("\\\r\n") && project.read("scripts/version.sh").contains('\r'));
    assert_eq!(plan(&project), with_lf);
}

#[test]
fn an_export_needs_no_git() {
    let project = Upstream::empty().checkout(Style::Inline);
    let (with_git, commit) = (plan(&project), project.git("rev-parse HEAD"));
    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    assert_eq!(project.tool(&format!("plan --offline --tag {TAG} --commit {commit}")).json(), with_git);
}

#[test]
fn the_scripts_overrides_apply_and_other_variables_do_not() {
    let project = Upstream::empty().checkout(Style::Sidecars);
    let with = |variables: &[(&str, &str)]| {
        variables.iter().fold(project.tool("plan --offline"), |run, (name, value)| run.env(name, value)).json()
    };
    let incidental = [("GOARCH", "arm64"), ("GOOS", "plan9"), ("GOFLAGS", "-v"), ("CC", "cc"), ("suffix", "-x")];
    assert_eq!(with(&incidental), plan(&project));

    let renamed = with(&[("REPO", "mine"), ("REGISTRY", "localhost:1"), ("LENS", "flat"), ("MORE_TAGS", "fog")]);
    assert_eq!(renamed["runtime_image"], "mine/beacon-runtime:v1.40.2-rke2r1-windows-amd64");
    assert_eq!(renamed["stamps"]["main.DefaultRegistry"], "localhost:1");
    assert_eq!(renamed["stamps"]["main.Lens"], "flat");
    assert_eq!(renamed["build_tags"], json!(["lantern", "fog"]));

    // Other files must not go out under the release's name.
    let bumped = with(&[("KUBERNETES_VERSION", "v1.40.3")]);
    assert!(bumped["downloads"][0]["url"].as_str().unwrap().ends_with("/node/v1.40.3/node.exe"));
    assert!(bumped["version"].as_str().unwrap().starts_with("v1.40.3+dev."));
}

#[test]
fn an_override_that_the_tree_refuses_is_named() {
    let project = Upstream::empty().checkout(Style::Inline);
    let run = project.tool("plan --offline").env("KUBERNETES_VERSION", "v1.40.3");
    run.fails().says(&["Dockerfile.windows:21:", "No hash for v1.40.3", "KUBERNETES_VERSION is set"]);
}

#[test]
fn a_fork_may_bump_pins_and_add_stamps_and_downloads() {
    let upstream = Upstream::empty();
    let (project, url) = (upstream.checkout(Style::Sidecars), upstream.files.url());
    project.edit("Dockerfile", "v1.26.8b3", "v1.27.3b1");
    project.edit("Dockerfile", "v5.1.7", "v5.2.0");
    project.edit("scripts/build-windows-binary", "-X main.Lens", "-X main.Keeper=$NAME-$release -X main.Lens");
    project.edit(
        "Dockerfile.windows",
        "RUN unzip",
        &format!("RUN wget -qO- {url}/x.tgz | tar xz -C loot x.exe\nRUN unzip"),
    );
    project.edit("scripts/build-windows-binary", "-X main.Lens", "-X main.Short=${head_commit:0:8} -X main.Lens");
    let plan = plan(&project);
    assert_eq!(plan["stamps"]["main.Short"], project.git("rev-parse HEAD")[..8]);
    assert_eq!([&plan["go"], &plan["stamps"]["main.UpstreamGolang"]], ["go1.27.3"; 2]);
    assert_eq!(plan["stamps"]["main.Keeper"], format!("beacon-{}", plan["version"].as_str().unwrap()));
    assert_eq!(plan["stamps"]["main.GitCommit"], format!("{}.dirty", project.git("rev-parse HEAD")));
    let paths =
        ["node/v1.40.2/node.exe", "helper/main/helper.psm1", "shim/shim-5.2.0.tar.gz", "x.tgz", "net/net-v2.4.zip"];
    assert_eq!(plan["downloads"], json!(paths.map(|path| json!({ "url": format!("{url}/{path}"), "sha256": null }))));
    assert_eq!(plan["stamps"].as_object().unwrap().len(), 9);
}

#[test]
fn what_is_not_understood_has_a_line_and_a_way_out() {
    for (file, old, new, said) in [
        ("scripts/build-windows-binary", "$LENS", "$started", ["scripts/version.sh:19:", "`uptime`"]),
        ("scripts/version.sh", "fresnel-2", "$(touch ran)", ["scripts/version.sh:8:", "`touch`"]),
        ("Dockerfile.windows", "RUN unzip", "RUN ./polish loot\nRUN unzip", ["Dockerfile.windows:29:", "`polish`"]),
        ("Dockerfile", "v1.26.8b3", "latest", ["Dockerfile:2:", "Go"]),
    ] {
        let project = Upstream::empty().checkout(Style::Sidecars);
        let recipe = project.sandbox.write("saved.toml", project.tool("recipe").succeeds().stdout);
        project.edit(file, old, new);
        project.tool("plan --offline").fails().says(&said).says(&["rke2-xtask recipe", "--recipe"]);
        assert_eq!(project.git("status --porcelain --ignored"), format!("M {file}"));
        assert_eq!(project.tool("plan --offline --recipe").arg(recipe).json()["stamps"]["main.Lens"], "fresnel-2");
    }
}

#[test]
fn missing_mingw_is_named_before_anything_is_fetched() {
    let upstream = Upstream::empty();
    let project = upstream.checkout(Style::Inline);
    let path = project.sandbox.path("only");
    std::fs::create_dir(&path).unwrap();
    for name in ["git", "go"] {
        let on_path = std::env::split_paths(&std::env::var_os("PATH").unwrap())
            .map(|folder| folder.join(name))
            .find(|file| file.is_file());
        std::os::unix::fs::symlink(on_path.unwrap(), path.join(name)).unwrap();
    }
    project.tool("build-windows").env("PATH", path).fails().says(&["x86_64-w64-mingw32-gcc", "gcc-mingw-w64-x86-64"]);
    assert!(upstream.files.requests().is_empty());
}
