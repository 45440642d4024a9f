//! Questions to git. None of them writes to the repository.

mod files;
pub(crate) mod lfs;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use xshell::cmd;

pub(crate) use files::Committed;

use crate::base::env::{Env, shell_in};
use crate::base::shell::quoted;
use crate::io::session::Session;
use crate::{Error, Result};

/// Set by hooks and wrappers, these would point git at another repository.
const REDIRECTS: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE"];

/// Settings under which git overlooks no edit and starts no daemon.
const STRICT: [&str; 3] = ["core.fsmonitor=false", "core.trustctime=true", "core.checkStat=default"];

#[derive(Clone)]
pub(crate) struct Git {
    program: PathBuf,
    pub env: Env,
    /// What each command gets with `-c`.
    settings: Vec<&'static str>,
    /// The top of the work tree. Paths from git are relative to it.
    pub top: PathBuf,
}

impl Git {
    /// Git, about to run in `folder`, which need not be a repository yet.
    pub fn at(session: &Session, folder: &Path) -> Result<Self> {
        let missing = || Error::new("git is not installed").hint("install it, for example with `apt install git`");
        let program = session.env.programs("git").into_iter().next().ok_or_else(missing)?;
        let mut env = session.env.filtered(|name| !REDIRECTS.contains(&name));
        env.set("LC_ALL", "C");
        env.set("GIT_OPTIONAL_LOCKS", "0");
        // `git replace` would let one clone show other files for a commit than the next.
        env.set("GIT_NO_REPLACE_OBJECTS", "1");
        // An earlier commit is only unpacked to read its build files.
        env.set("GIT_LFS_SKIP_SMUDGE", "1");
        if session.settings.offline {
            // A partial clone would otherwise fetch the objects that it lacks.
            env.set("GIT_ALLOW_PROTOCOL", "none");
        }
        Ok(Self { program, env, settings: STRICT.into(), top: folder.to_owned() })
    }

    /// The repository that tracks `project`. A source export has none, even when it lies inside one.
    pub fn open(session: &Session, project: &Path) -> Result<Option<Self>> {
        let Some(top) = project.ancestors().find(|folder| folder.join(".git").exists()) else { return Ok(None) };
        let git = Self::at(session, project)?;
        let is_tracked = top == project || !git.bytes(&["ls-files", "-z", "--", "."])?.is_empty();
        Ok(is_tracked.then(|| Self { top: top.to_owned(), ..git }))
    }

    pub fn in_submodule(&self, folder: &Path) -> Self {
        Self { top: folder.to_owned(), ..self.clone() }
    }

    pub fn bytes(&self, arguments: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
        self.fed(arguments, &[])
    }

    /// What git prints when it is given `input`.
    fn fed(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>> {
        let shell = shell_in(&self.top)?;
        let git = &self.program;
        let settings = self.settings.iter().flat_map(|setting| ["-c", setting]);
        let output = self.env.run(cmd!(shell, "{git} {settings...} {arguments...}").stdin(input))?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let error = Error::new(format!("git failed in {}", self.top.display()));
        if let Some(complaint) = said.lines().find(|line| line.contains("dubious ownership")) {
            let folder = complaint.split_once('\'').and_then(|(_, rest)| rest.strip_suffix('\''));
            let folder = quoted(folder.unwrap_or("FOLDER"));
            return Err(error.because(complaint).hint(format!(
                "another user owns the repository; if you trust it, \
                 run `git config --global --add safe.directory {folder}`"
            )));
        }
        Err(error.because(said.trim()))
    }

    pub fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments)?).trim_end().to_owned())
    }

    pub fn head(&self) -> Result<String> {
        self.text(&["rev-parse", "--verify", "HEAD^{commit}"]).map_err(|error| {
            let error = error.context("git cannot say which commit this is");
            let is_unborn = self.text(&["symbolic-ref", "HEAD"]).is_ok() && self.text(&["rev-parse", "HEAD"]).is_err();
            if is_unborn { error.hint("a new repository needs a first commit") } else { error }
        })
    }

    /// Only the tags on that very commit: one on a later commit says nothing about this one.
    pub fn tags_at(&self, commit: &str) -> Result<Vec<String>> {
        let mut tags = self.logged_tags(&["--no-walk", commit])?.concat();
        tags.sort();
        Ok(tags)
    }

    /// The tags of each tagged ancestor of HEAD, nearest first.
    pub fn tags_in_history(&self) -> Result<Vec<Vec<String>>> {
        self.logged_tags(&["--date-order", "--simplify-by-decoration", "HEAD"])
    }

    /// Unlike `--points-at`, the log also finds a tag that was made on another tag.
    fn logged_tags(&self, commits: &[&str]) -> Result<Vec<Vec<String>>> {
        let log = ["log", "--no-show-signature", "--decorate=short", "--decorate-refs=refs/tags", "--format=%D"];
        let tags =
            |line: &str| line.split(", ").filter_map(|name| name.strip_prefix("tag: ")).map(str::to_owned).collect();
        Ok(self.text(&[&log, commits, &["--"]].concat())?.lines().map(tags).collect())
    }

    pub fn is_shallow(&self) -> Result<bool> {
        Ok(self.text(&["rev-parse", "--is-shallow-repository"])? == "true")
    }
}

/// `env` for commands in `folder`, under which git finds no repository above it and changes no line endings.
/// In a repository's subfolder, `git apply` would pass over every file of a patch without a word.
pub(crate) fn outside_any_repository(env: &Env, folder: &Path) -> Env {
    let mut env = env.filtered(|name| !REDIRECTS.contains(&name));
    env.set("GIT_CEILING_DIRECTORIES", crate::base::files::folder_of(folder));
    env.set("GIT_CONFIG_PARAMETERS", "'core.autocrlf=false' 'core.eol=lf' 'apply.whitespace=nowarn'");
    env
}
