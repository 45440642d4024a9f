//! The user's Go settings: each is in the recipe, has no effect on the program, or stops the build.

use super::{ARCHIVE, exe_holds, holds};
use crate::support::{Project, digests_in, runtime_files};

#[test]
fn settings_that_ask_for_no_other_program_do_not_change_the_bytes() {
    let project = Project::tiny();
    project.tool("build-windows --out ../plain").succeeds();
    let mut build = project.tool("build-windows --out ../other --cache-dir ../other-cache");
    build.0.envs([
        ("GOTOOLCHAIN", "go1.27.3"),
        ("GOFLAGS", "-buildvcs=true -mod=mod -count=1 -ldflags=-w -race=false"),
        ("GOAMD64", "v1"),
        ("GOFIPS140", "off"),
        ("GOROOT", "/nowhere"),
        ("GOOS", "plan9"),
        ("GO111MODULE", "off"),
        ("CGO_ENABLED", "0"),
        ("CGO_CFLAGS", "-O3"),
        ("CC", "clang"),
    ]);
    build.succeeds().never_says(&["warning"]);
    assert_eq!(digests_in(&project.sandbox.path("other")), digests_in(&project.sandbox.path("plain")));
}

#[test]
fn a_setting_that_would_change_the_program_stops_and_names_its_key() {
    let project = Project::tiny();
    for (variable, value, said) in [
        ("GOFIPS140", "latest", "`env = { GOFIPS140 = \"latest\" }` under [agent] in images/rke2-runtime.toml"),
        ("GOEXPERIMENT", "boringcrypto", "env = { GOEXPERIMENT"),
        ("GOAMD64", "v3", "env = { GOAMD64"),
        ("GOFLAGS", "-v --tags=fips,debug", "tags = [\"fips\", \"debug\"]"),
        ("GOFLAGS", "'-ldflags=-linkmode external'", "ldflags = [\"-linkmode\", \"external\"]"),
        ("GOFLAGS", "-gcflags=-N", "gcflags = \"-N\""),
        ("GOFLAGS", "-race", "no key for that"),
        ("CGO_ENABLED", "1", "cgo = true"),
    ] {
        project.tool("build-windows").env(variable, value).fails().says(&[variable, said]);
    }
    let saved = project.sandbox.write("go.env", "GOAMD64=v4\n");
    project.tool("plan").env("GOENV", saved).fails().says(&["GOAMD64 asks for v4", "go env -w"]);
    project.tool("plan --only images").env("GOAMD64", "v3").succeeds();

    project.edit_recipe("[agent]", "[agent]\ncgo = true\ntags = ['fips']");
    project.tool("plan").env("GOFLAGS", "-tags=fips").succeeds();
    project.tool("plan").env("CGO_CFLAGS", "-O3").fails().says(&["env = { CGO_CFLAGS"]);
    project.tool("plan").env("CC", "x86_64-w64-mingw32-clang").fails().says(&["env = { CC"]);
}

#[test]
fn each_program_takes_a_setting_from_its_own_key() {
    let project = Project::tiny_with("[[image.files]]\nto = 'bin/twin.exe'\ngo = '.'");
    project.edit_recipe("[agent]", "[agent]\nenv = { GOAMD64 = 'v2' }");
    project.tool("plan").env("GOAMD64", "v2").fails().says(&["in the entry for bin/twin.exe"]);
    project.edit_recipe("go = '.'", "go = '.'\nenv = { GOAMD64 = 'v2' }");
    project.tool("build-windows").env("GOAMD64", "v2").succeeds();
    assert!(exe_holds(&project, "GOAMD64=v2"));
    assert!(holds(&runtime_files(&project.artifact(ARCHIVE))["bin/twin.exe"], "GOAMD64=v2"));
}
