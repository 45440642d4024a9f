//! Comparing the files on disk with a commit. The number of git processes does not grow with the number of files.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Git;
use crate::Result;
use crate::base::error::{Context, bail};

/// Settings under which an index of our own is one plain file, and writing it has no effect on the repository.
const OWN_INDEX: [&str; 5] = [
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "core.ignoreStat=false",
    "index.sparse=false",
    "core.hooksPath=/dev/null",
];

/// Settings under which only the committed `.gitattributes` can convert a file.
const NO_OWN_CONVERSION: [&str; 3] = ["core.autocrlf=false", "core.eol=lf", "core.attributesFile=/dev/null"];

/// A file, link or submodule of a commit.
pub(crate) struct Committed {
    mode: String,
    pub id: String,
    size: Option<u64>,
}

impl Committed {
    pub fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }

    pub fn is_link(&self) -> bool {
        self.mode == "120000"
    }
}

/// The files that `git status` does not look at.
#[derive(Default)]
pub(crate) struct Unwatched {
    /// Those marked `assume-unchanged` or `skip-worktree`.
    pub all: BTreeSet<PathBuf>,
    /// Those of them that a sparse checkout leaves out on purpose.
    pub sparse: BTreeSet<PathBuf>,
}

impl Git {
    /// Everything in a commit, by its path on disk.
    pub fn files_of(&self, commit: &str) -> Result<BTreeMap<PathBuf, Committed>> {
        let mut files = BTreeMap::new();
        for record in records(&self.bytes(&["ls-tree", "-r", "-z", "--long", commit])?) {
            let mut halves = record.splitn(2, |&byte| byte == b'\t');
            let facts = String::from_utf8_lossy(halves.next().unwrap_or_default());
            let ([mode, _, id, size], Some(path)) = (&*facts.split_whitespace().collect::<Vec<_>>(), halves.next())
            else {
                bail!("git lists a file of {commit} as {facts:?}");
            };
            let file = Committed { mode: (*mode).to_owned(), id: (*id).to_owned(), size: size.parse().ok() };
            files.insert(self.path(path), file);
        }
        Ok(files)
    }

    /// The files and submodules in which two commits differ.
    pub fn differences(&self, one: &str, other: &str) -> Result<Vec<PathBuf>> {
        let names =
            self.bytes(&["diff-tree", "-r", "-z", "--name-only", "--ignore-submodules=none", one, other, "--"])?;
        Ok(records(&names).map(|name| self.path(name)).collect())
    }

    /// The commit at HEAD, and the tracked files that differ from that commit, staged or not.
    pub fn status(&self) -> Result<(String, BTreeSet<PathBuf>)> {
        let status = self.bytes(&[
            "status",
            "--porcelain=v2",
            "-z",
            "--branch",
            "--no-ahead-behind",
            "--no-renames",
            "--untracked-files=no",
            "--ignore-submodules=all",
        ])?;
        let (mut head, mut changed) = (None, BTreeSet::new());
        for record in records(&status) {
            if let Some(commit) = record.strip_prefix(b"# branch.oid ") {
                head = Some(String::from_utf8_lossy(commit).into_owned());
            }
            let fields = match record.first() {
                Some(b'1') => 9,
                Some(b'u') => 11,
                _ => continue,
            };
            changed.extend(record.splitn(fields, |&byte| byte == b' ').last().map(|path| self.path(path)));
        }
        Ok((head.context(|| "git status names no commit")?, changed))
    }

    /// The files below `folder` that git neither tracks nor ignores.
    pub fn untracked(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let list = ["--literal-pathspecs", "ls-files", "-z", "--others", "--exclude-standard", "--"].map(OsStr::new);
        let names = self.bytes(&[&list[..], &[folder.as_os_str()]].concat())?;
        Ok(records(&names).map(|name| self.path(name)).collect())
    }

    pub fn unwatched(&self) -> Result<Unwatched> {
        let mut unwatched = Unwatched::default();
        for record in records(&self.bytes(&["ls-files", "-z", "-v"])?) {
            let [mark, b' ', path @ ..] = record else { continue };
            let skips_worktree = mark.eq_ignore_ascii_case(&b'S');
            if skips_worktree {
                unwatched.sparse.insert(self.path(path));
            }
            if skips_worktree || mark.is_ascii_lowercase() {
                unwatched.all.insert(self.path(path));
            }
        }
        let is_sparse = ["config", "--type=bool", "--default=false", "core.sparseCheckout"];
        if !unwatched.sparse.is_empty() && self.text(&is_sparse)? != "true" {
            unwatched.sparse.clear();
        }
        Ok(unwatched)
    }

    /// Which of `files` differ on disk, judged by their content. `scratch` is an empty folder.
    pub fn differing(&self, files: &[(&PathBuf, &Committed)], scratch: &Path) -> Result<Vec<PathBuf>> {
        let modified = self.with_index_of(files, scratch)?.bytes(&["ls-files", "-z", "--modified"])?;
        Ok(records(&modified).map(|path| self.path(path)).collect())
    }

    /// Of files that git calls unchanged, those whose bytes may be other than in a clone with git's default settings.
    /// Each comes with its size on disk. What a filter such as Git LFS has put in place is taken as it is.
    pub fn maybe_converted<'f>(
        &self,
        files: &[(&'f PathBuf, &'f Committed, u64)],
    ) -> Result<Vec<(&'f PathBuf, &'f Committed)>> {
        let mut names = Vec::new();
        for (path, ..) in files {
            names.extend([self.name(path), b"\0"].concat());
        }
        let answer = self.fed(&["check-attr", "-z", "--stdin", "eol", "filter"], &names)?;
        let words: Vec<&[u8]> = answer.split(|&byte| byte == 0).collect();
        let mut converted = Vec::new();
        for (&(path, file, size), attributes) in files.iter().zip(words.as_chunks().0) {
            let [_, _, eol, _, _, filter] = *attributes;
            let has_filter = filter != b"unspecified" && filter != b"unset";
            if !has_filter && (file.size != Some(size) || eol == b"crlf") {
                converted.push((path, file));
            }
        }
        Ok(converted)
    }

    /// Writes `files` as a clone with git's default settings has them, and returns the folder in `scratch` that stands
    /// for the top of the work tree. Only the `.gitattributes` among `files` count.
    pub fn check_out(&self, files: &[(&PathBuf, &Committed)], scratch: &Path) -> Result<PathBuf> {
        let objects = self.top.join(self.text(&["rev-parse", "--git-path", "objects"])?);
        let format = self.text(&["rev-parse", "--show-object-format"])?;
        // A new repository borrows the objects, and so has none of this clone's own attributes or settings.
        let folder = scratch.join("files");
        fs_err::create_dir(&folder)?;
        self.in_submodule(&folder).bytes(&["init", "--quiet", "--template=", "--object-format", &format])?;
        let mut git = self.with_index_of(files, scratch)?.in_submodule(&folder);
        git.env.set("GIT_OBJECT_DIRECTORY", objects);
        git.settings.extend(NO_OWN_CONVERSION);
        git.bytes(&["checkout-index", "--all"])?;
        Ok(folder)
    }

    /// This repository, with an index in `scratch` that holds `files` alone and trusts none of them to be unchanged.
    fn with_index_of(&self, files: &[(&PathBuf, &Committed)], scratch: &Path) -> Result<Self> {
        let mut git = self.clone();
        git.env.set("GIT_INDEX_FILE", scratch.join("index"));
        git.settings.extend(OWN_INDEX);
        let mut entries = Vec::new();
        for (path, Committed { mode, id, .. }) in files {
            entries.extend([format!("{mode} {id}\t").as_bytes(), self.name(path), b"\0"].concat());
        }
        git.fed(&["update-index", "-z", "--index-info"], &entries)?;
        Ok(git)
    }

    fn path(&self, name: &[u8]) -> PathBuf {
        self.top.join(OsStr::from_bytes(name))
    }

    fn name<'p>(&self, path: &'p Path) -> &'p [u8] {
        path.strip_prefix(&self.top).unwrap_or(path).as_os_str().as_bytes()
    }
}

fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}
