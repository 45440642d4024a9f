//! go.work: above the project, in it, and in a component.

use super::{ARCHIVE, exe_holds, holds, version_of};
use crate::support::{Project, digests_in, runtime_files, write};

const RELEASE: &str = "v1.34.2+rke2r1";
const USES_LIB: &str = "package main\n\nimport \"example.test/lib\"\n\nfunc init() { println(lib.Mark) }\n";

fn write_library(folder: &std::path::Path, mark: &str) {
    write(&folder.join("go.mod"), "module example.test/lib\n\ngo 1.21\n");
    write(&folder.join("lib.go"), format!("package lib\n\nvar Mark = \"{mark}\"\n"));
}

fn manifest(name: &str) -> String {
    format!("module {name}\n\ngo 1.21\n\nrequire example.test/lib v0.0.0\n\nreplace example.test/lib => ../stock\n")
}

/// A release whose agent and component use a stock library. A patched copy lies beside the project.
fn released() -> Project {
    let project = Project::tiny_with("[[image.files]]\nto = 'bin/felix.exe'\ngo = '.'\nmodule = 'felix'");
    write_library(&project.root.join("stock"), "LIB_STOCK");
    write_library(&project.sandbox.path("lib"), "LIB_PATCH");
    project.write("agent/go.mod", manifest("example.test/agent"));
    project.write("agent/use.go", USES_LIB);
    project.write("felix/go.mod", manifest("example.test/felix"));
    project.write("felix/main.go", format!("{USES_LIB}\nfunc main() {{}}\n"));
    project.write(".gitignore", "/dist/\ngo.work*\n");
    project.commit();
    project.git(&format!("tag {RELEASE}"));
    project
}

fn component_holds(project: &Project, text: &str) -> bool {
    holds(&runtime_files(&project.artifact(ARCHIVE))["bin/felix.exe"], text)
}

#[test]
fn a_workspace_is_built_and_its_modules_count_for_the_version() {
    let project = released();
    let library = project.sandbox.path("lib");
    for (file, text) in [
        ("go.work", "go 1.21\n\nuse (\n\t./project/agent // us\n\t./lib\n)\n".to_owned()),
        // As a newer Go than the pin writes it, and as Windows saves it.
        ("project/go.work", format!("\u{feff}go 1.27.3\r\n\r\nuse ./agent\r\nuse {library:?}\r\n")),
        ("project/agent/go.work", format!("go 1.21\nuse .\nreplace example.test/lib => {}\n", library.display())),
    ] {
        let file = project.sandbox.write(file, &text);
        write_library(&library, "LIB_PATCH");
        let first = project.tool("build-windows").json()["version"].clone();
        assert!(exe_holds(&project, "LIB_PATCH") && component_holds(&project, "LIB_STOCK"), "{text}");
        assert!(first != RELEASE && first == version_of(&project), "{text}");
        write_library(&library, "LIB_AGAIN");
        assert_ne!(project.tool("build-windows --runtime-image release").json()["version"], first);
        assert!(exe_holds(&project, "LIB_AGAIN"));
        project.tool("plan --release").fails().says(&["go.work", "GOWORK=off"]);
        assert_eq!(project.tool("version").env("GOWORK", "off").json()["version"], RELEASE);
        assert_eq!(std::fs::read_to_string(&file).unwrap(), text);
        std::fs::remove_file(file).unwrap();
    }

    let named = project.sandbox.write("mine.work", "go 1.21\nuse ./project/agent\nuse ./lib\n");
    assert_ne!(project.tool("build-windows").env("GOWORK", named).json()["version"], RELEASE);
    assert!(exe_holds(&project, "LIB_AGAIN"));
}

#[test]
fn a_component_has_its_own_workspace() {
    let project = released();
    project.write("felix/go.work", "go 1.21\nuse .\nuse ../../lib\n");
    assert_ne!(project.tool("build-windows").json()["version"], RELEASE);
    assert!(component_holds(&project, "LIB_PATCH") && exe_holds(&project, "LIB_STOCK"));
    project.tool("plan --runtime-image release").fails().says(&["bin/felix.exe"]);
}

#[test]
fn a_committed_workspace_can_be_released_and_gives_the_same_bytes_anywhere() {
    let project = released();
    write_library(&project.root.join("patched"), "LIB_PATCH");
    project.write("go.work", "go 1.21\nuse ./agent\nuse ./patched\n");
    project.git("add --force go.work");
    project.commit();
    project.git("tag v1.34.2+acme.1");
    project.git("clone --quiet . ../clone");
    project.write("go.work.sum", "");
    project.write("agent/unused/unused.go", "package unused\n");
    project.tool("build-windows --release").succeeds();
    assert!(exe_holds(&project, "LIB_PATCH"));
    project.sandbox.tool("build-windows --release --source clone --cache-dir cold").succeeds();
    assert_eq!(digests_in(&project.sandbox.path("clone/dist/artifacts")), digests_in(&project.artifacts()));

    project.tool("version").env("GOWORK", "off").succeeds().says(&["differs from its commit by GOWORK"]);
    project.write("rke2-xtask.toml", "format = 1\nagent.env.GOWORK = 'off'\n");
    project.tool("build-windows --only agent").succeeds();
    assert!(exe_holds(&project, "LIB_STOCK"));
}

#[test]
fn a_workspace_that_cannot_be_honoured_stops_the_build() {
    let project = released();
    project.write("go.work", "go 1.21\nuse ../lib\n");
    project.tool("plan").fails().says(&["does not use the agent's module", "go work use .", "agent, or set"]);
    project.write("go.work", "go 1.21\nuse ./agent\nuse ../gone\n");
    project.tool("plan").fails().says(&["go.work uses a module that is not there", "gone"]);

    project.write("go.work", "go 1.21\nuse ./agent\nuse ../lib\n");
    let export = format!("plan --tag {RELEASE} --commit {}", project.git("rev-parse HEAD"));
    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    project.tool(&export).fails().says(&["the tree has changes", "go.work"]);

    let project = released();
    project.edit_recipe("[agent]", "prepare = [['go', 'work', 'init', 'agent', 'stock']]\n[agent]");
    project.tool("build-windows").fails().says(&["go.work, but the plan is made first"]);
}
