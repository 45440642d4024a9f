//! `--runtime-image release` in a fork: the exe asks only for an image that was made and has the tree's files.

use super::fixture::{Style, TAG, Upstream};
use crate::support::{Project, Run, digest};

const STOCK: &str = "harbour/beacon-runtime:v1.40.2-rke2r1-windows-amd64";

fn plan(project: &Project) -> Run {
    project.tool("plan --runtime-image release")
}

#[track_caller]
fn asked(plan: Run) -> String {
    plan.json()["runtime_image"].as_str().unwrap().to_owned()
}

fn release(project: &Project, name: &str) {
    project.write("main.go", project.read("main.go") + "// patched\n");
    project.commit();
    project.git(&format!("tag v1.40.2+{name}"));
}

#[test]
fn releases_of_an_exe_alone_are_passed_over() {
    let project = Upstream::empty().checkout(Style::Inline);
    project.git("tag v1.40.2-rc1+rke2r1");
    for name in ["acme.1", "acme.2"] {
        release(&project, name);
        assert_eq!(asked(plan(&project).arg("--release")), STOCK);
    }
    // Upstream made that image, whatever the fork calls its own.
    assert_eq!(asked(plan(&project).env("REPO", "acme")), STOCK);

    project.edit("Dockerfile.windows", "v2.4", "v2.5");
    project.commit();
    project.git("tag v1.40.2-rc1+acme.3");
    release(&project, "acme.3");
    plan(&project).fails().says(&[&format!("changed since {TAG}: bin/router.exe"), "drop --runtime-image"]);
    release(&project, "acme.4");
    project.write("main.go", "edited");
    assert_eq!(asked(plan(&project).env("REPO", "acme")), "acme/beacon-runtime:v1.40.2-acme.3-windows-amd64");
}

#[test]
fn a_named_image_cannot_be_released_in_place_of_a_changed_one() {
    let project = Upstream::empty().checkout(Style::Inline);
    let named = format!("plan --runtime-image {STOCK}");
    release(&project, "acme.1");
    assert_eq!(asked(project.tool(&named).arg("--release")), STOCK);

    project.edit("Dockerfile.windows", "v2.4", "v2.5");
    release(&project, "acme.2");
    project.tool(&named).arg("--release").fails().says(&["bin/router.exe", "release the image too"]);
    assert_eq!(asked(project.tool(&named)), STOCK);

    // Once a whole release has these inputs, the choice misleads no later build.
    release(&project, "acme.3");
    assert_eq!(asked(project.tool(&named).arg("--release")), STOCK);
}

#[test]
fn a_tag_that_lost_to_another_on_its_commit_has_no_image() {
    let project = Upstream::empty().checkout(Style::Inline);
    project.edit("Dockerfile.windows", "v2.4", "v2.5");
    release(&project, "acme.1");
    project.git("tag v1.40.2+acme.2");
    let made = asked(project.tool("plan"));
    release(&project, "acme.3");
    assert_eq!(asked(plan(&project)), made);
}

#[test]
fn the_image_keeps_the_name_that_its_release_gave_it() {
    let project = Upstream::empty().checkout(Style::Inline);
    project.write("rke2-xtask.toml", "format = 1\n[image]\nrepository = 'acme/runtime'\nregistry = 'depot.test'\n");
    release(&project, "rke2r1.acme1");
    let needed = format!("must have, or be able to pull, depot.test/{STOCK}");
    plan(&project).arg("--release").succeeds().says(&[&needed]).never_says(&["warning"]);

    project.git("rm --quiet rke2-xtask.toml");
    project.edit("Dockerfile.windows", "v2.4", "v2.5");
    release(&project, "rke2r2");
    plan(&project).fails().says(&["no release has a runtime image with this tree's files"]);
    project.commit();
    assert_eq!(asked(plan(&project)), "harbour/beacon-runtime:v1.40.2-rke2r2-windows-amd64");
    plan(&project).env("REPO", "acme").fails().says(&["if RKE2 made that release", "--runtime-image REF"]);
}

#[test]
fn of_upstreams_revisions_with_the_same_files_the_latest_is_taken() {
    let project = Upstream::empty().checkout(Style::Inline);
    project.edit("scripts/version.sh", "fresnel-2", "harbour/kubernetes:v1.40.2-rke2r2-build1");
    for name in ["rke2r2", "rke2r101", "rke2r102"] {
        release(&project, name);
        assert_eq!(asked(plan(&project).env("REPO", "acme")), STOCK.replace("rke2r1", "rke2r2"));
    }
}

#[test]
fn every_kind_of_change_to_the_image_stops_it() {
    let project = Upstream::empty().checkout(Style::Inline);
    for (overlay, said) in [
        ("image.remove = ['bin/node.exe']", "bin/node.exe"),
        ("image.remove = ['bin/rules/more']", "bin/rules/more"),
        ("image.cni = 'calico'", "`image.cni`"),
        ("image.pause = 'acme/pause:8'", "the pause image"),
        ("image.files = [{ to = 'bin/own', path = 'kit' }]", "bin/own"),
    ] {
        project.write("rke2-xtask.toml", format!("format = 1\n{overlay}\n"));
        plan(&project).fails().says(&[said]);
    }
    release(&project, "acme.1");
    project.git("mv kit/doc/linux.txt kit/doc/renamed.txt");
    plan(&project).fails().says(&["changed since v1.40.2+acme.1: bin/own"]);
}

#[test]
fn a_download_that_moved_between_two_locks_is_a_change() {
    let upstream = Upstream::empty();
    let project = upstream.checkout(Style::Inline);
    let url = format!("{}/helper/main/helper.psm1", upstream.files.url());
    project.edit("Dockerfile.windows", "v2.4", "v2.5");
    project.write("rke2-xtask.lock", format!("format = 1\ngo = 'go1.26.8'\ndownloads.'{url}' = '{}'\n", digest("a")));
    release(&project, "acme.1");
    project.commit();
    plan(&project).succeeds();
    project.edit("rke2-xtask.lock", &digest("a"), &digest("b"));
    plan(&project).fails().says(&[&format!("changed since v1.40.2+acme.1: {url}")]);
}

#[test]
fn without_upstreams_tag_for_this_kubernetes_it_stops() {
    let project = Upstream::empty().checkout(Style::Inline);
    release(&project, "acme.1");
    release(&project, "acme.2");
    project.git(&format!("clone --quiet --depth=2 file://{} ../shallow", project.root.display()));
    plan(&project).dir(&project.sandbox.path("shallow")).fails().says(&[TAG, "--unshallow"]);
    project.git(&format!("tag --delete {TAG}"));
    plan(&project).fails().says(&[TAG, "git fetch --tags"]);

    let project = Upstream::empty().checkout(Style::Sidecars);
    project.edit("scripts/version.sh", "v1.40.2", "v1.40.3");
    plan(&project).fails().says(&["v1.40.3+rke2r1 is not among"]);
}
