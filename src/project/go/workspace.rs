//! A go.work file: which one Go takes for a module, and which local modules it brings in.

use std::path::{Path, PathBuf};

use super::gomod::{self, Directive, GoMod};
use crate::Result;
use crate::base::env::Env;
use crate::base::error::Context;
use crate::base::files::{folder_of, read_text, write_whole};
use crate::model::go_version::GoVersion;
use crate::project::snapshot::Snapshot;

/// What the variable GOWORK says.
#[derive(Clone, Default, PartialEq)]
pub(crate) enum WorkspaceChoice {
    #[default]
    Nearest,
    Off,
    File(PathBuf),
}

impl WorkspaceChoice {
    pub fn of(env: &Env) -> Self {
        match env.get("GOWORK") {
            None | Some("auto") => Self::Nearest,
            Some("off") => Self::Off,
            Some(file) => Self::File(file.into()),
        }
    }

    /// The file that Go would read in `module`, whether or not the file uses that module.
    pub fn file_for(&self, module: &Path) -> Result<Option<PathBuf>> {
        match self {
            Self::Off => Ok(None),
            Self::File(file) => {
                let folder = fs_err::canonicalize(folder_of(file)).context(|| "GOWORK names no file")?;
                Ok(Some(folder.join(file.file_name().unwrap_or_default())))
            }
            Self::Nearest => {
                let module = GoMod::read(module)?.folder;
                Ok(module.ancestors().map(|folder| folder.join("go.work")).find(|file| file.is_file()))
            }
        }
    }
}

pub(crate) struct Workspace {
    pub file: PathBuf,
    /// The folders of the `use` lines.
    pub members: Vec<PathBuf>,
    /// The local folders that its own `replace` lines name.
    pub replacements: Vec<PathBuf>,
}

impl Workspace {
    pub fn read(file: &Path) -> Result<Self> {
        let folder = folder_of(file);
        let mut workspace = Self { file: file.to_owned(), members: Vec::new(), replacements: Vec::new() };
        for Directive { verb, rest } in gomod::directives(&read_text(file)?) {
            match (verb, gomod::local_replacement(rest)) {
                ("use", _) => workspace.members.push(folder.join(gomod::unquoted(rest))),
                ("replace", Some((_, target))) => workspace.replacements.push(folder.join(target)),
                _ => {}
            }
        }
        Ok(workspace)
    }

    pub fn uses(&self, module: &Path) -> bool {
        let Ok(module) = module.canonicalize() else { return false };
        self.members.iter().any(|member| member.canonicalize().is_ok_and(|member| member == module))
    }

    pub(super) fn modules(&self) -> Result<Vec<GoMod>> {
        let mut modules = Vec::new();
        for member in &self.members {
            if !member.join("go.mod").is_file() {
                let error = gomod::no_module(member, "correct that `use` line, or take it out");
                return Err(error.context(format!("{} uses a module that is not there", self.file.display())));
            }
            modules.push(GoMod::read(member)?);
        }
        Ok(modules)
    }

    /// Where Go keeps the checksums that no member's go.sum has.
    pub(super) fn sums(&self) -> PathBuf {
        let mut name = self.file.clone().into_os_string();
        name.push(".sum");
        name.into()
    }

    /// What `go work vendor` wrote. In a workspace, Go takes no other vendor folder.
    pub(super) fn vendor_folder(&self) -> Option<PathBuf> {
        let folder = self.file.with_file_name("vendor");
        let list = std::fs::read(folder.join("modules.txt")).ok()?;
        list.starts_with(b"## workspace").then_some(folder)
    }

    /// Rewrites this file, which lies in the snapshot, so that it names only the snapshot's folders and lets `go` run.
    pub fn confine_to(&self, snapshot: &Snapshot, go: &GoVersion) -> Result<()> {
        let folder = folder_of(&self.file);
        let is_vendored = self.vendor_folder().is_some();
        let release = go.to_string();
        let mut text = String::new();
        for Directive { verb, rest } in gomod::directives(&read_text(&self.file)?) {
            let rest = match verb {
                // `go work init` writes the version of whichever Go the developer has, and the pin may be older.
                "go" if gomod::is_later(rest, &release) => release.trim_start_matches("go").to_owned(),
                "use" => {
                    let member = snapshot.place(&folder.join(gomod::unquoted(rest)));
                    gomod::spelt(&fs_err::canonicalize(member)?, folder)
                }
                "replace" if !is_vendored => gomod::confined_replacement(rest, folder, snapshot),
                _ => rest.to_owned(),
            };
            text += &format!("{verb} {rest}\n");
        }
        write_whole(&self.file, text.as_bytes())
    }
}
