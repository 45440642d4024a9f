//! Programs from source with settings of their own, the recipe's commands, and `--debug`.

use std::process::Command;

use super::{ARCHIVE, EXE, exe_holds, holds, program, version_of};
use crate::support::{Project, digests_in, run, runtime_files, write_script, zip_of};

const RELEASE: &str = "v1.34.2+rke2r1";

/// A project with a second module, whose program has these further keys.
fn with_component(keys: &str) -> Project {
    let project =
        Project::tiny_with(&format!("[[image.files]]\nto = 'bin/felix.exe'\ngo = '.'\nmodule = 'felix'\n{keys}"));
    project.write("felix/go.mod", "module example.test/felix\n\ngo 1.21\n");
    project.write("felix/main.go", "package main\n\nvar Version string\n\nfunc main() { println(Version) }\n");
    project.commit();
    project.git(&format!("tag {RELEASE}"));
    project
}

fn component(project: &Project) -> Vec<u8> {
    runtime_files(&project.artifact(ARCHIVE)).remove("bin/felix.exe").unwrap()
}

/// What Go reads from the component about how it was built.
fn build_info(project: &Project) -> String {
    run(Command::new("go").args(["version", "-m"]).arg(project.sandbox.write("felix.exe", component(project))))
}

fn with_commands(commands: &str) -> Project {
    let project = Project::tiny();
    project.edit_recipe("[agent]", &format!("prepare = {commands}\n[agent]"));
    project.commit();
    project
}

#[test]
fn a_component_is_released_with_its_own_stamps_flags_and_go() {
    let project = with_component(
        "go_version = 'go1.27.3'\nldflags = ['-buildid=OWN_BUILD_ID']\n\
         stamps = { 'main.Version' = 'felix {version} {go}' }",
    );
    assert_eq!(project.tool("lock").json()["other_go"], serde_json::json!(["go1.27.3"]));
    project.tool("build-windows --release --locked").succeeds();
    let exe = component(&project);
    assert!(holds(&exe, "felix v1.34.2+rke2r1 go1.27.3") && holds(&exe, "OWN_BUILD_ID"));
    assert!(build_info(&project).contains("felix.exe: go1.27.3") && !exe_holds(&project, "go1.27.3"));
    assert!(project.read("dist/artifacts/provenance.intoto.json").contains("pkg:generic/go@go1.27.3"));

    project.edit_recipe("go1.27.3", "go1.27.4");
    project.tool("plan --locked").fails().says(&["go1.27.4 is not locked", "go1.27.3 is locked, but no longer used"]);
    project.edit_recipe("go = '.'\nmodule = 'felix'", "path = 'felix'");
    project.tool("plan").fails().says(&["`stamps` and `ldflags` go with `go`"]);
}

#[test]
fn a_stamp_that_a_component_lacks_stops_the_build_even_if_another_has_its_value() {
    for value in ["other", "same"] {
        let project = with_component(&format!("stamps = {{ 'main.Version' = 'same', 'main.Verzion' = '{value}' }}"));
        let outcome = project.tool("build-windows --only images").fails();
        outcome.says(&["bin/felix.exe lacks a variable", "as main.Verzion"]).never_says(&["as main.Version"]);
    }
}

/// A toolchain of one small script, which is quick to pack, and hands over to the real one.
fn small_toolchain(project: &Project, release: &str) -> String {
    let real = run(Command::new("go").args(["env", "GOROOT"]).env("GOTOOLCHAIN", release));
    let script =
        format!("[ \"$*\" = 'env GOROOT' ] && echo \"${{0%/bin/go}}\" && exit\nexec '{}/bin/go' \"$@\"", real.trim());
    write_script(&project.sandbox.path(&format!("{release}/bin/go")), &script);
    project.sandbox.path(&format!("{release}/bin")).display().to_string()
}

#[test]
fn a_vendor_folder_holds_the_second_go_and_the_modules_that_the_commands_bring() {
    let project = with_component("go_version = 'go1.27.3'");
    project.edit_recipe("[agent]", "prepare = [['go', '-C', 'agent', 'get', 'example.test/dep@v1.0.0']]\n[agent]");
    project.write("agent/use.go", "package main\n\nimport _ \"example.test/dep\"\n");
    project.commit();
    let (manifest, code) = ("module example.test/dep\n", "package dep\n\nfunc init() { println(\"FROM_DEP\") }\n");
    let zip = zip_of(&[
        ("example.test/dep@v1.0.0/go.mod", manifest.as_bytes()),
        ("example.test/dep@v1.0.0/dep.go", code.as_bytes()),
    ]);
    for (suffix, bytes) in [("zip", &zip[..]), ("mod", manifest.as_bytes()), ("info", br#"{"Version":"v1.0.0"}"#)] {
        project.sandbox.write(&format!("proxy/example.test/dep/@v/v1.0.0.{suffix}"), bytes);
    }
    let bin = project.sandbox.path("bin");
    std::fs::create_dir(&bin).unwrap();
    std::os::unix::fs::symlink(program("git"), bin.join("git")).unwrap();
    let path = ["go1.26.8", "go1.27.3"].map(|release| small_toolchain(&project, release)).join(":");
    let vendor = project.tool("vendor ../kit").env("PATH", format!("{path}:{}", bin.display())).env("GOSUMDB", "off");
    vendor.env("GOPROXY", format!("file://{}", project.sandbox.path("proxy").display())).succeeds();

    let build_cache = run(Command::new("go").args(["env", "GOCACHE"]));
    let build = project.tool("build-windows --vendor ../kit --offline --cache-dir ../cold").env("PATH", &bin);
    let modules = project.sandbox.path("modules");
    build.env("HOME", &modules).env("GOMODCACHE", &modules).env("GOCACHE", build_cache.trim()).succeeds();
    run(Command::new("chmod").args(["-R", "u+w"]).arg(modules));
    assert!(exe_holds(&project, "FROM_DEP") && build_info(&project).contains("felix.exe: go1.27.3"));
}

#[test]
#[ignore = "needs MinGW: run scripts/test"]
fn a_component_can_use_cgo_where_the_agent_does_not() {
    let project = with_component("cgo = true");
    let code = "package main\n\n// static const char *text(void) { return \"FROM_C\"; }\nimport \"C\"\n\n\
                func init() { println(C.GoString(C.text())) }\n";
    project.write("felix/c.go", code);
    let report = project.tool("build-windows --only images").json();
    assert!(holds(&component(&project), "FROM_C"));
    assert!(report["c_compiler"].as_str().unwrap().contains("mingw"));
}

#[test]
fn commands_run_on_the_copy_and_leave_nothing_for_the_next_build() {
    let project = with_commands("[['git', 'apply', 'patches/*'], ['go', 'generate', '-C', 'agent'], ['./hack/note']]");
    let patch = |old: &str, new: &str| format!("--- a/notes.txt\n+++ b/notes.txt\n@@ -1 +1 @@\n-{old}\n+{new}\n");
    project.write("patches/1.patch", patch("notes", "once"));
    project.write("patches/2.patch", patch("once", "twice"));
    project.write("agent/gen.go", "package main\n\n//go:generate cp made.txt made.go\n");
    project.write("agent/made.txt", "package main\n\nfunc init() { println(\"GENERATED\") }\n");
    let note = "mkdir left && touch left/over && chmod 500 left && go env GOVERSION >>notes.txt";
    write_script(&project.root.join("hack/note"), note);
    project.commit();
    project.git(&format!("tag {RELEASE}"));
    // Another Go is first on PATH, and the cache lies in the repository, where `git apply` would skip every file.
    write_script(&project.sandbox.path("other/go"), "echo go version go1.22.1 linux/amd64");
    let path = format!("{}:{}", project.sandbox.path("other").display(), std::env::var("PATH").unwrap());
    let build = || project.tool("build-windows --cache-dir cache --out out").env("PATH", &path).json();
    let notes = || runtime_files(&project.root.join("out").join(ARCHIVE)).remove("bin/notes.txt").unwrap();

    assert_eq!(build()["version"], RELEASE);
    assert_eq!(notes(), b"twice\ngo1.26.8\n");
    assert!(holds(&std::fs::read(project.root.join("out").join(EXE)).unwrap(), "GENERATED"));
    let first = digests_in(&project.root.join("out"));
    build();
    assert_eq!(digests_in(&project.root.join("out")), first);
    assert_eq!(project.git("status --porcelain"), "?? out/");

    project.write("patches/3.patch", patch("twice", "thrice"));
    assert_eq!(build()["dirty"], true);
    assert_eq!(notes(), b"thrice\ngo1.26.8\n");
    run(Command::new("chmod").args(["-R", "u+w"]).arg(project.root.join("cache")));
}

#[test]
fn a_command_never_runs_in_a_plan_and_its_failure_stops_the_build() {
    let project = with_commands("[['sh', '-c', 'touch \"$MARK_PATH\"; echo no such hunk $GIT_TOKEN; exit 3']]");
    let mark = project.sandbox.path("ran");
    for command in ["plan", "version", "lock"] {
        project.tool(command).env("MARK_PATH", &mark).succeeds();
    }
    assert!(!mark.exists());
    let outcome = project.tool("build-windows").env("MARK_PATH", &mark).env("GIT_TOKEN", "hunter2").fails();
    outcome.says(&["which `prepare` lists", "exit status: 3", "no such hunk"]).never_says(&["hunter2"]);
    assert!(mark.exists() && !project.artifact(EXE).exists());
    project.edit_recipe("'sh'", "'absent-program'");
    project.tool("build-windows").fails().says(&["absent-program is not installed"]);
}

#[test]
fn a_debug_build_keeps_symbols_under_a_version_of_its_own() {
    let project = with_component("ldflags = ['-s']");
    let version = project.tool("build-windows --debug").json()["version"].clone();
    assert!(version_of(&project) == RELEASE && version != RELEASE);
    assert_eq!(project.tool("version --debug").json()["version"], version);
    assert!(build_info(&project).contains("-gcflags=\"all=-N -l\""));
    for exe in [project.artifact(EXE), project.sandbox.path("felix.exe")] {
        let bytes = std::fs::read(exe).unwrap();
        assert!(holds(&bytes, "debug_info") && holds(&bytes, "runtime.buildVersion"));
    }
    project.tool("verify dist/artifacts").succeeds();
    project.tool("plan --debug --release").fails().says(&["drop --debug"]);
}
