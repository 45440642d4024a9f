//! What a go.mod file says. It is read by hand, because `version` must work without Go.

use std::path::{Path, PathBuf};

use crate::base::files::{read_text, relative, write_whole};
use crate::project::snapshot::Snapshot;
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct GoMod {
    /// With no link in it.
    pub folder: PathBuf,
    /// The module's path, such as `github.com/rancher/rke2`.
    pub path: String,
    /// The paths of the modules that it requires.
    pub requirements: Vec<String>,
    /// The local folders that `replace` lines name, as the file spells them.
    replacements: Vec<String>,
    /// The version on the `go` line.
    pub(super) least_go: String,
}

impl GoMod {
    pub fn read(folder: &Path) -> Result<Self> {
        if !folder.join("go.mod").is_file() {
            return Err(no_module(folder, "set `module` in the recipe to the folder that has"));
        }
        let mut module = Self {
            folder: fs_err::canonicalize(folder)?,
            path: String::new(),
            requirements: Vec::new(),
            replacements: Vec::new(),
            least_go: String::new(),
        };
        for Directive { verb, rest } in directives(&read_text(&folder.join("go.mod"))?) {
            let first_word = unquoted(rest.split_whitespace().next().unwrap_or_default()).to_owned();
            match verb {
                "module" => module.path = first_word,
                "go" => module.least_go = first_word,
                "require" => module.requirements.push(first_word),
                "replace" => module.replacements.extend(local_replacement(rest).map(|(_, to)| to.to_owned())),
                _ => {}
            }
        }
        Ok(module)
    }

    /// The local folders that `replace` lines name.
    pub(super) fn replacements(&self) -> impl Iterator<Item = PathBuf> {
        self.replacements.iter().map(|target| self.folder.join(target))
    }

    /// Points each `replace` line that has an absolute path at the snapshot, in which this module lies.
    pub(super) fn confine_to(&self, snapshot: &Snapshot) -> Result<()> {
        if !self.replacements.iter().any(|target| target.starts_with('/')) {
            return Ok(());
        }
        let file = self.folder.join("go.mod");
        let mut text = String::new();
        for line in read_text(&file)?.lines() {
            text += &confined_replacement(line, &self.folder, snapshot);
            text += "\n";
        }
        write_whole(&file, text.as_bytes())
    }
}

/// One line of a go.mod or go.work file, without its comment. A line of a block has the block's verb.
pub(super) struct Directive<'t> {
    pub verb: &'t str,
    pub rest: &'t str,
}

pub(super) fn directives(text: &str) -> Vec<Directive<'_>> {
    let mut directives = Vec::new();
    let mut block = None;
    for line in text.lines().map(without_comment).filter(|line| !line.is_empty()) {
        if let Some(verb) = block {
            if line == ")" {
                block = None;
            } else {
                directives.push(Directive { verb, rest: line });
            }
        } else if let Some(verb) = line.strip_suffix('(') {
            block = Some(verb.trim_end());
        } else if let Some((verb, rest)) = line.split_once(char::is_whitespace)
            && !rest.trim_start().starts_with('(')
        {
            directives.push(Directive { verb, rest: rest.trim_start() });
        }
    }
    directives
}

fn without_comment(line: &str) -> &str {
    line.split("//").next().unwrap_or_default().trim()
}

pub(super) fn unquoted(word: &str) -> &str {
    word.trim().trim_matches(['"', '`'])
}

/// The two sides of a line that replaces a module with a local folder.
pub(super) fn local_replacement(line: &str) -> Option<(&str, &str)> {
    let (module, target) = without_comment(line).split_once("=>")?;
    let target = unquoted(target);
    target.starts_with(['.', '/']).then_some((module, target))
}

/// `line`, of a file in the snapshot's `folder`. If it replaces a module with an absolute path, it names the copy.
pub(super) fn confined_replacement(line: &str, folder: &Path, snapshot: &Snapshot) -> String {
    match local_replacement(line) {
        Some((module, target)) if target.starts_with('/') => {
            format!("{module}=> {}", spelt(&snapshot.place(Path::new(target)), folder))
        }
        _ => line.to_owned(),
    }
}

/// The way from `folder` to `target`, as these files spell it.
pub(super) fn spelt(target: &Path, folder: &Path) -> String {
    format!("{:?}", Path::new(".").join(relative(target, folder)))
}

/// Whether a `go` line, such as `1.24.6`, asks for more than the release, such as `go1.24.5`.
pub(super) fn is_later(line: &str, release: &str) -> bool {
    fn numbers(text: &str) -> Vec<u32> {
        text.split('.').skip(1).map_while(|number| number.parse().ok()).collect()
    }
    numbers(line) > numbers(release)
}

/// Git keeps no empty folders, so one stands for a submodule that is not checked out.
pub(super) fn no_module(folder: &Path, hint: &str) -> Error {
    let error = Error::new(format!("{} has no go.mod", folder.display()));
    let nearest = folder.ancestors().find_map(|above| Some((above, above.read_dir().ok()?.count())));
    match nearest {
        Some((submodule, 0)) => error
            .because(format!("{} is empty, like a submodule that is not checked out", submodule.display()))
            .hint("run `git submodule update --init --recursive`; a source export must hold the submodule's files too"),
        _ => error.hint(hint),
    }
}

#[cfg(test)]
mod tests {
    use super::directives;

    #[test]
    fn blocks_and_comments_are_read_as_go_reads_them() {
        let text = "go 1.24 // floor\n\nuse(\n\t. // us\n\t\"../a b\"\n)\nuse ()\n// use ./not\nuse\t./c\n";
        let read: Vec<_> = directives(text).iter().map(|line| (line.verb, line.rest)).collect();
        assert_eq!(read, [("go", "1.24"), ("use", "."), ("use", "\"../a b\""), ("use", "./c")]);
    }
}
