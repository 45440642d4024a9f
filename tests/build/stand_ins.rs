//! What only stands in for a file never ships as that file.

use super::downloads::{build, project_with};
use crate::support::{Project, Response, Server, sha256};

fn pointer() -> String {
    format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 40000\n", sha256("content"))
}

#[test]
fn a_git_lfs_pointer_is_refused_in_the_image_the_bundle_and_a_program() {
    let said = ["is a Git LFS pointer", "git lfs pull"];
    let project = Project::tiny_with("[bundle]\nfiles = [{ to = 'share/manual.pdf', path = 'manual.pdf' }]");
    project.write("manual.pdf", pointer());
    project.tool("build-windows --only agent").fails().says(&said).says(&["share/manual.pdf"]);
    project.tool("build-windows --only images --add bin/a.exe=manual.pdf").fails().says(&said);
    project.write("notes.txt", pointer());
    project.tool("build-windows --only images").fails().says(&said).says(&["bin/notes.txt"]);

    let project = Project::tiny();
    project.write("agent/data.bin", pointer());
    project.commit();
    project.tool("build-windows").succeeds();
    project.write("agent/data.go", "package main\n\nimport _ \"embed\"\n\n//go:embed data.bin\nvar data string\n");
    project.tool("build-windows").fails().says(&said).says(&["project/agent/data.bin"]);
}

#[test]
fn a_sign_in_page_is_neither_shipped_nor_locked_nor_kept() {
    let project = project_with(&["bin/module.psm1 | module |"]);
    for (page, kind) in [
        ("\u{feff}\n<!-- gateway -->\n<!DOCTYPE HTML><title>Sign in</title>", "application/octet-stream"),
        ("Please <a href=/login>sign in</a>", "text/html; charset=utf-8"),
    ] {
        let server = Server::start(move |_| Response::new(200, page).with("Content-Type", kind));
        build(&project, &server).fails().says(&["/module", "sign-in page", ".netrc"]);
        build(&project, &server).fails();
        assert_eq!(server.count("GET", "/module"), 2);
        project.tool(&format!("lock --mirror https://downloads.test={}", server.url())).fails().says(&["sign-in"]);
    }
    build(&project, &Server::files([("/module", b"<# Makes <html> #>".into())])).succeeds();

    let wanted = project_with(&[&format!("bin/page | page | sha256 = '{}'", sha256("<html>"))]);
    build(&wanted, &Server::files([("/page", b"<html>".into())])).succeeds();
}
