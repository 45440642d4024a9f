//! The pinned Go, exactly.

use std::path::Path;
use std::process::Command;

use super::{EXE, path_with, program};
use crate::support::{Project, Run, Server, run, sha256, tar_gz, wait_until, write_script, zip_of};

fn built_with(project: &Project) -> String {
    let said = run(Command::new("go").arg("version").arg(project.artifact(EXE)));
    said.split_whitespace().last().unwrap().to_owned()
}

/// A machine with git and nothing else.
fn without_go(project: &Project, arguments: &str) -> Run {
    let bin = project.sandbox.path("bin");
    if std::fs::create_dir(&bin).is_ok() {
        std::os::unix::fs::symlink(program("git"), bin.join("git")).unwrap();
    }
    let build_cache = run(Command::new("go").args(["env", "GOCACHE"]));
    let run = project.tool(arguments).env("PATH", bin).env("HOME", project.sandbox.path("home"));
    run.env("GOMODCACHE", project.sandbox.path("modules")).env("GOCACHE", build_cache.trim())
}

/// A script that stands for the `go` of a toolchain, and hands over to the real go1.26.8.
fn handing_over() -> String {
    let root = run(Command::new("go").args(["env", "GOROOT"]).env("GOTOOLCHAIN", "go1.26.8"));
    format!("#!/bin/sh\nexec '{}' \"$@\"\n", Path::new(root.trim()).join("bin/go").display())
}

fn host() -> String {
    format!("linux-{}", run(Command::new("go").args(["env", "GOHOSTARCH"])).trim())
}

/// An archive shaped like the official one, and its path on the server.
fn official_archive() -> (String, Vec<u8>) {
    let archive = tar_gz(&[("go/bin/go", handing_over().as_bytes()), ("go/VERSION", b"go1.26.8")]);
    (format!("/go1.26.8.{}.tar.gz", host()), archive)
}

#[test]
fn an_installed_go_brings_the_pinned_one() {
    let project = Project::tiny();
    project.tool("build-windows --only agent").succeeds();
    assert_eq!(built_with(&project), "go1.26.8");

    project.edit_recipe("go1.26.8", "go1.27.3");
    let report = project.tool("build-windows --only agent").env("GOTOOLCHAIN", "local").json();
    assert_eq!(built_with(&project), "go1.27.3");
    assert_eq!(report["stamps"]["main.UpstreamGolang"], "go1.27.3");

    project.git("checkout --quiet .");
    let report = project.tool("build-windows --go 1.27.3 --offline").json();
    assert_eq!(built_with(&project), "go1.27.3");
    assert_eq!(report["stamps"]["main.UpstreamGolang"], "go1.27.3");
}

#[test]
fn a_go_that_cannot_be_had_is_explained_and_the_proxy_setting_is_used() {
    let project = Project::tiny();
    project.edit_recipe("go1.26.8", "go1.99.1");
    let proxy = Server::files::<&str>([]);
    let saved = project.sandbox.write("go.env", format!("GOPROXY={}\n", proxy.url()));
    let explanation =
        ["cannot get go1.99.1", "`go` in images/rke2-runtime.toml", "found go1.", "put go1.99.1 on PATH", "--go"];
    let build = format!("build-windows --mirror https://dl.google.com/go={}/official", proxy.url());
    let outcome = project.tool(&build).env("GOPROXY", "").env("GOENV", &saved).fails();
    outcome.says(&explanation).says(&["could not fetch it", ".tar.gz.sha256"]);
    let asked = proxy.requests().len();
    assert!(proxy.count("GET", "toolchain/@v/v0.0.1-go1.99.1") > 0);
    project.tool("build-windows --offline").env("GOPROXY", proxy.url()).fails().says(&explanation).says(&["--offline"]);
    assert_eq!(proxy.requests().len(), asked);
}

#[test]
fn with_no_go_the_official_archive_is_downloaded_and_checked() {
    let project = Project::tiny();
    let (path, archive) = official_archive();
    let build = |server: &Server| {
        without_go(&project, &format!("build-windows --mirror https://dl.google.com/go={}", server.url()))
    };

    let tampered =
        Server::files([(format!("{path}.sha256"), sha256("other").into_bytes()), (path.clone(), archive.clone())]);
    build(&tampered).fails().says(&["no Go on PATH", "checksum", &sha256("other"), &sha256(&archive)]);

    let honest = Server::files([(format!("{path}.sha256"), sha256(&archive).into_bytes()), (path, archive)]);
    build(&honest).succeeds();
    assert_eq!(built_with(&project), "go1.26.8");
    project.write("notes.txt", "changed\n");
    without_go(&project, "build-windows --offline").succeeds();

    let file = project.sandbox.path("cache/v1/toolchains/go1.26.8/VERSION");
    for damage in ["removed", "emptied"] {
        if damage == "removed" { std::fs::remove_file(&file) } else { std::fs::write(&file, "") }.unwrap();
        project.write("notes.txt", damage);
        build(&honest).succeeds();
        assert_eq!(std::fs::read(&file).unwrap(), b"go1.26.8");
    }
}

#[test]
fn the_official_archive_serves_when_an_installed_go_cannot_fetch_the_pinned_one() {
    let project = Project::tiny();
    let (path, archive) = official_archive();
    let server = Server::files([(format!("{path}.sha256"), sha256(&archive).into_bytes()), (path, archive)]);
    let other_go = "[ $1 = version ] || { echo 'checksum database disabled by GOSUMDB=off' >&2; exit 1; }\n\
                    echo go version go1.22.1 linux/amd64";
    let build = without_go(&project, &format!("build-windows --mirror https://dl.google.com/go={}", server.url()));
    write_script(&project.sandbox.path("bin/go"), other_go);
    build.succeeds();
    assert_eq!(built_with(&project), "go1.26.8");
}

#[test]
fn a_damaged_toolchain_in_the_module_cache_is_unpacked_again() {
    let project = Project::tiny();
    let (version, go) = (format!("v0.0.1-go1.26.8.{}", host()), handing_over());
    let folder = format!("golang.org/toolchain@{version}");
    let zip = zip_of(&[(&format!("{folder}/bin/go"), go.as_bytes()), (&format!("{folder}/VERSION"), b"go1.26.8")]);
    project.sandbox.write(&format!("modules/cache/download/golang.org/toolchain/@v/{version}.zip"), zip);
    let damaged_go = "[ $1 = version ] && echo go version go1.26.8 linux/amd64";
    write_script(&project.sandbox.path(&format!("modules/{folder}/bin/go")), damaged_go);
    without_go(&project, "build-windows --offline").succeeds();
    assert_eq!(built_with(&project), "go1.26.8");
}

#[test]
fn a_failed_compile_gets_the_hint_that_fits() {
    let project = Project::tiny();
    let build = || project.tool("build-windows --offline").fails();
    project.write("agent/bad.go", "package main\n\nvar x int = \"requires go >= GOPROXY=off\"\n");
    build().says(&["bad.go:3"]).never_says(&["hint"]);
    project.write("agent/bad.go", "package main\n\nimport _ \"example.test/absent\"\n");
    build().says(&["go get example.test/absent"]).never_says(&["hint"]);
    project.write("agent/go.mod", project.read("agent/go.mod") + "require example.test/absent v1.0.0\n");
    let sum = "h1:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=";
    project
        .write("agent/go.sum", format!("example.test/absent v1.0.0 {sum}\nexample.test/absent v1.0.0/go.mod {sum}\n"));
    build().says(&["use --vendor"]);
    project.git("checkout --quiet agent/go.mod");
    project.edit("agent/go.mod", "go 1.21", "go 1.26.99");
    build().says(&["raise the Go version in `go` in images/rke2-runtime.toml"]);
}

#[test]
#[ignore = "needs MinGW: run scripts/test"]
fn c_files_outside_a_package_are_never_stale() {
    let project = Project::tiny();
    project.edit_recipe("[agent]", "[agent]\ncgo = true");
    let code = "package main\n\n// #cgo LDFLAGS: ${SRCDIR}/../lib/mark.o\n// #include \"inc/mark.h\"\nimport \"C\"\n\n\
                func init() { println(C.GoString(C.included()), C.GoString(C.linked())) }\n";
    project.write("agent/c.go", code);
    let build_with = |included: &str, linked: &str| {
        project.write(
            "agent/inc/mark.h",
            format!("const char *linked(void);\nstatic const char *included(void) {{ return \"{included}\"; }}\n"),
        );
        let source = project.sandbox.write("mark.c", format!("const char *linked(void) {{ return \"{linked}\"; }}\n"));
        project.write("lib/mark.o", "");
        run(Command::new("x86_64-w64-mingw32-gcc")
            .arg("-c")
            .arg(source)
            .arg("-o")
            .arg(project.root.join("lib/mark.o")));
        project.tool("build-windows --only agent").succeeds();
        let exe = String::from_utf8_lossy(&std::fs::read(project.artifact(EXE)).unwrap()).into_owned();
        assert!(exe.contains(included) && exe.contains(linked), "{included} {linked}");
    };
    build_with("HEADER_ONE", "OBJECT_ONE");
    build_with("HEADER_TWO", "OBJECT_ONE");
    build_with("HEADER_TWO", "OBJECT_TWO");
}

#[test]
fn sigterm_ends_go_and_its_compilers_too() {
    let project = Project::tiny();
    let pids = project.sandbox.path("pids");
    let slow_go = format!("[ $1 = build ] || exec \"$REAL\" \"$@\"\nsleep 400 &\necho $$ $! >{pids:?}\nwait");
    let mut build = project.tool("build-windows").env("PATH", path_with(&project, "go", &slow_go)).spawn();
    let started = || std::fs::read_to_string(&pids).unwrap_or_default();
    wait_until("Go runs", || started().ends_with('\n'));
    run(Command::new("sh").args(["-c", &format!("kill -TERM {}", build.id())]));
    assert!(!build.wait().unwrap().success());
    for pid in started().split_whitespace() {
        let status = || std::fs::read_to_string(format!("/proc/{pid}/status"));
        wait_until("Go's processes end", || status().map_or(true, |status| status.contains("zombie")));
    }
}
