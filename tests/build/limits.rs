//! A build writes nothing that its own `verify` rejects.

use super::ARCHIVE;
use crate::support::{Project, windows_exe};

#[test]
fn an_image_may_have_as_many_files_as_verify_checks_and_no_more() {
    let project = Project::tiny_with("[[image.files]]\nto = 'bin/many'\npath = 'many'");
    // With bin, bin/many, bin/notes.txt and charts, that makes 10,000.
    for number in 0..9996 {
        project.write(&format!("many/{number}"), "");
    }
    project.tool("build-windows --only images --compression fast").succeeds();
    project.tool(&format!("verify dist/artifacts/{ARCHIVE}")).succeeds();
    project.write("many/one-more", "");
    project.tool("build-windows --only images").fails().says(&["10001 files and folders", "no more than 10000"]);
}

#[test]
fn a_release_may_give_the_agent_another_name_in_the_bundle() {
    let bundle = "[bundle]\nexe = 'bin/node-agent.exe'\nfiles = [{ to = 'bin/helper.exe', path = 'helper' }]";
    let project = Project::tiny_with(bundle);
    project.write("helper", windows_exe("helper"));
    project.commit();
    project.git("tag v1.34.2+rke2r1");
    project.tool("build-windows --release").succeeds();
    project.tool("verify dist/artifacts").succeeds();
    project.tool("inspect dist/artifacts/rke2.windows-amd64.tar.gz").succeeds().says(&["v1.34.2+rke2r1"]);
    project.edit_recipe("node-agent.exe", "node-agent");
    project.tool("build-windows").fails().says(&["`bundle.exe`", "end that name with .exe"]);
}

#[test]
fn an_image_without_the_programs_that_rke2_runs_is_refused() {
    let project = Project::tiny();
    project.edit("agent/go.mod", "example.test/agent", "github.com/rancher/rke2");
    for build in ["build-windows", "build-windows --only images"] {
        project.tool(build).fails().says(&["error: the runtime image has no bin/containerd.exe", "bin/kubelet.exe"]);
    }
    project.edit("agent/go.mod", "github.com/rancher", "example.test");
    project.write("exe", windows_exe("containerd"));
    let with_containerd = project.tool("build-windows --only images --add bin/containerd.exe=exe").fails();
    with_containerd.says(&["has no bin/containerd-shim-runhcs-v1.exe, bin/kubelet.exe, bin/kube-proxy.exe"]);
    project.edit_recipe("[image]", "[image]\nremove = ['bin/kubelet.exe']");
    project.edit_recipe("[[image.files]]", "[[image.files]]\nto = 'bin/kubelet.exe'\npath = 'exe'\n[[image.files]]");
    project.tool("build-windows --only images").fails().says(&["error: the recipe removes bin/kubelet.exe"]);
}
