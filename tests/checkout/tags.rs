//! A fork's own tags, and the exe-only build on top of an earlier release.

use crate::support::Project;

/// The tiny project one commit after RKE2's release, with these tags.
fn patched(tags: &str) -> Project {
    let project = Project::tiny();
    project.git("tag v1.34.2-rc1+rke2r1");
    project.git("tag --annotate --message=release v1.34.2+rke2r1");
    project.commit();
    for tag in tags.split_whitespace() {
        project.git(&format!("tag {tag}"));
    }
    project
}

fn earlier_image(project: &Project) -> String {
    project.tool("version --runtime-image release").json()["runtime_image"].as_str().unwrap().to_owned()
}

#[test]
fn a_version_with_metadata_is_a_release_and_not_its_own_earlier_one() {
    for tag in ["v1.34.2+acme.1", "v1.34.2+rke2r1-hotfix", "v1.34.2+rke2r1.acme1", "v1.34.2+rke2r101", "v1.34.2-rc1+a"]
    {
        let project = patched(tag);
        let outcome = project.tool("plan --release --json").succeeds().never_says(&["warning"]);
        assert_eq!(outcome.json()["version"], tag);
        assert_eq!(earlier_image(&project), "example/rke2-runtime:v1.34.2-rke2r1-windows-amd64");
    }
}

#[test]
fn the_first_release_of_a_kubernetes_version_is_its_own_earlier_one() {
    let project = patched("v1.34.3-rc1+rke2r1");
    project.edit_recipe("v1.34.2", "v1.34.3");
    project.commit();
    project.git("tag v1.34.3+rke2r1");
    assert_eq!(earlier_image(&project), "example/rke2-runtime:v1.34.3-rke2r1-windows-amd64");
}

#[test]
fn a_tag_that_is_passed_over_is_named_with_the_rule() {
    let project = patched("v1.34.2-acme.1 v1.33.0+acme.1");
    let said = ["v1.34.2-acme.1 is passed over", "with a `+`", "v1.33.0+acme.1 is passed over", "version, v1.34.2"];
    project.tool("version").succeeds().says(&said).says(&["v1.34.2+dev."]);
    project.tool("plan --release").fails().says(&said);

    let project = patched("v1.34.2+acme.9 v1.34.2+acme.10 v1.34.2-rc1+acme.10 v1.34.2+rke2r2");
    let outcome = project.tool("version --json").succeeds();
    assert_eq!(outcome.json()["version"], "v1.34.2+acme.10");
    assert_eq!(
        outcome.stderr,
        "warning: the tag v1.34.2+acme.9 is passed over: the highest tag wins, which is v1.34.2+acme.10\n"
    );
}

#[test]
fn another_commits_tag_is_refused() {
    let project = patched("v1.34.2+acme.1");
    let said = format!("belongs to another commit, {}", &project.git("rev-parse HEAD~1")[..8]);
    for tag in ["v1.34.2+rke2r1", "v1.34.2-rc1+rke2r1"] {
        project.tool(&format!("plan --release --tag {tag}")).fails().says(&[&said]);
        project.tool("plan").env("GITHUB_ACTION_TAG", tag).fails().says(&["error: GITHUB_ACTION_TAG", &said]);
    }
    project.tool("plan --tag v1.34.2-rke2r1").fails().says(&["v1.34.2+rke2r1, which names the same image", &said]);
    for tag in ["v1.34.2+acme.1", "v1.34.2+acme.2"] {
        project.tool(&format!("plan --release --tag {tag}")).succeeds().never_says(&["warning"]);
    }
}

#[test]
fn an_exe_alone_can_be_released_for_a_released_image() {
    let project = patched("v1.34.2+rke2r101");
    let image = "example/rke2-runtime:v1.34.2-rke2r1-windows-amd64";
    project.tool("build-windows --release --runtime-image release").succeeds().says(&["must have", image]);
    let verdict = project.tool("verify dist/artifacts").succeeds();
    verdict.says(&["warning[runtime-missing]", &format!("the node must have {image}"), "unknown"]);
    // This exe asks for the image of its own tag, which nobody has built.
    project.tool("build-windows --only agent").succeeds();
    project.tool("verify dist/artifacts").fails().says(&["error[runtime-missing]"]);
    project.tool(&format!("plan --release --runtime-image {image}")).succeeds();
    project.tool("plan --release --runtime-image a/b:v1.34.2-rke2r7-windows-amd64").fails().says(&["ancestors"]);
}

#[test]
fn a_tag_on_a_candidates_tag_is_on_the_candidates_commit() {
    let project = patched("");
    project.git("tag --annotate --message=candidate v1.34.2-rc1+acme.1");
    project.git("tag --annotate --message=release v1.34.2+acme.1 v1.34.2-rc1+acme.1");
    assert_eq!(project.tool("version --release").json()["version"], "v1.34.2+acme.1");
}
