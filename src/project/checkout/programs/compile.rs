//! `go build` in a Dockerfile's stage. Its program is noted, so that an error can print the overlay's entry for it.

use std::rc::Rc;

use super::Call;
use crate::model::node::is_exe;
use crate::project::checkout::disk::Node;
use crate::project::checkout::go_build::GoBuild;
use crate::project::checkout::path::{join, split};
use crate::project::checkout::shell::Shell;

/// Puts the program on the stage's disk. False if the command is not understood.
pub(super) fn in_stage(shell: &mut Shell, call: &Call) -> bool {
    let (module, below) = find_module(shell, &call.folder).unwrap_or(("FOLDER-WITH-ITS-GO-MOD".into(), ""));
    let Ok(mut build) = GoBuild::read(shell.reader, call, &module) else { return false };
    let package = &mut build.settings.package;
    if package.starts_with('.') {
        *package = format!(".{}", join(below, package)).trim_end_matches('/').to_owned();
    }
    if !is_exe(&build.output) {
        // Go names a program after its package when `-o` is a folder, or is not given.
        let is_folder = build.output == call.folder || call.arguments.iter().any(|word| word.ends_with('/'));
        if !is_folder || package == "." {
            return false;
        }
        build.output = join(&build.output, &format!("{}.exe", split(package).1));
    }
    shell.disk.make_folder(split(&build.output).0);
    shell.write(&build.output.clone(), Node::Compiled(Rc::new(build)));
    true
}

/// The checkout's folder whose go.mod was copied to `folder` or above it, and the path from there down to `folder`.
fn find_module<'f>(shell: &Shell, folder: &'f str) -> Option<(String, &'f str)> {
    let mut top = folder;
    loop {
        if let Some(Node::Tree(file)) = shell.disk.get(&format!("{top}/go.mod")) {
            let module = if file == "go.mod" { "." } else { split(&file).0 };
            return Some((module.to_owned(), &folder[top.len()..]));
        }
        top = top.rsplit_once('/')?.0;
    }
}
