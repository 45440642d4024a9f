//! The pretended machine that the scripts run on: Linux on amd64, with the checkout in a git repository.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::call::{Answer, not_known};
use super::reader::Reader;
use super::sample::Sample;
use super::unknown::{RemoteText, Unknown, known};
use crate::base::env::Env;
use crate::model::recipe::Overlay;

/// Where the checkout lies on the pretended disk.
pub(super) const ROOT: &str = "/source";

pub(super) const ISO_8601: &str = "%Y-%m-%dT%H:%M:%S%:z";

const GIT_QUESTIONS: [&str; 11] =
    ["branch", "describe", "diff", "diff-index", "log", "ls-files", "rev-list", "rev-parse", "show", "status", "tag"];

/// Variables that describe the machine or the state of git. A CI job may set them for reasons of its own.
const INCIDENTAL: &str = "OS PLATFORM CC CXX AR CFLAGS CXXFLAGS CPPFLAGS LDFLAGS TMPDIR CI DEBUG DIRTY COMMIT \
    REVISION TAG TREE_STATE VERSION VERSION_MAJOR VERSION_MINOR VERSION_GOLANG MAJOR MINOR PATCH RC \
    IFS DIRSTACK OLDPWD";
const INCIDENTAL_PREFIXES: [&str; 6] = ["GIT_", "GITHUB_", "DRONE_", "CI_", "RUNNER_", "BASH"];

/// The user's variables, and which of them the scripts asked for.
pub(super) struct Overrides {
    env: Env,
    asked: RefCell<BTreeSet<String>>,
}

impl Overrides {
    pub fn new(env: &Env) -> Self {
        Self { env: env.filtered(|name| !is_incidental(name)), asked: RefCell::default() }
    }

    pub fn asked(&self) -> Vec<String> {
        self.asked.borrow().iter().cloned().collect()
    }
}

/// Go's own variables, such as GOFLAGS, have no underscore. The scripts' own, such as GO_BUILDTAGS, have one.
pub(super) fn is_toolchain_variable(name: &str) -> bool {
    name.starts_with("GO") && !name.contains('_') || name.starts_with("CGO_")
}

fn is_incidental(name: &str) -> bool {
    is_toolchain_variable(name)
        || name.contains("SKIP")
        || !name.starts_with(|c: char| c.is_ascii_uppercase())
        || INCIDENTAL.split_whitespace().any(|own| own == name)
        || INCIDENTAL_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

#[derive(Clone, Copy)]
pub(super) struct Host<'a> {
    pub reader: &'a Reader,
    pub overrides: &'a Overrides,
    pub sample: &'a Sample,
    pub overlay: &'a Overlay,
    /// The commands that a build is known to run before the compile.
    pub prepare: &'a [Vec<String>],
    /// Whether this script leads to the compile, so that its commands can join `prepare`.
    pub may_add_commands: bool,
}

impl Host<'_> {
    pub fn variable(&self, name: &str) -> Option<String> {
        match name {
            // The build container sets this.
            "ARCH" => Some("amd64".into()),
            "GITHUB_ACTION_TAG" | "DRONE_TAG" => Some(self.sample.tag.clone()),
            "GITHUB_SHA" | "DRONE_COMMIT" => Some(self.sample.commit.clone()),
            _ => {
                let value = self.overrides.env.get(name)?;
                self.overrides.asked.borrow_mut().insert(name.to_owned());
                Some(value.to_owned())
            }
        }
    }

    /// Stands in for the files in which Kubernetes names its Go release. The answer is always the Go pin, because an
    /// agent starts only if its stamp names the Go that compiled it.
    pub fn fetch(&self, url: &str) -> Option<String> {
        if url.ends_with("/.go-version") {
            return Some(format!("{}\n", self.sample.go));
        }
        if !url.ends_with("/build/dependencies.yaml") {
            return None;
        }
        let unknown = self.reader.unknown("only the Go version can be taken from Kubernetes' build/dependencies.yaml");
        Some(Unknown { remote: Some(RemoteText::KubernetesDependencies), ..unknown }.mark())
    }

    /// What a command prints if it only asks about the machine or the repository. None for any other command.
    pub fn answer(&self, program: &str, arguments: &[String], input: &str) -> Option<Answer> {
        let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
        let has_dependencies =
            || known(input).is_err_and(|unknown| unknown.remote == Some(RemoteText::KubernetesDependencies));
        let line = match (program, words.as_slice()) {
            ("go", ["env", "GOOS" | "GOHOSTOS"]) => "linux".into(),
            ("go", ["env", "GOARCH" | "GOHOSTARCH"]) => "amd64".into(),
            ("go", ["env", "GOVERSION"]) => format!("go{}", self.sample.go),
            ("go", ["version"]) => format!("go version go{} linux/amd64", self.sample.go),
            ("go", ["clean" | "vet", ..]) => String::new(),
            ("go", ["env" | "list" | "version", ..]) if !words.contains(&"-w") => {
                return Some(Err(not_known(self.reader, program)));
            }
            ("uname", [] | ["-s"]) => "Linux".into(),
            ("uname", ["-m"]) => "x86_64".into(),
            ("yq", _) if words.concat().contains("golang") && has_dependencies() => self.sample.go.clone(),
            ("git", ["-C", _, verb, rest @ ..] | [verb, rest @ ..]) if GIT_QUESTIONS.contains(verb) => {
                return Some(self.git(verb, rest));
            }
            _ => return None,
        };
        Some(says(line))
    }

    fn git(&self, verb: &str, words: &[&str]) -> Answer {
        let Sample { tag, commit, is_dirty, .. } = self.sample;
        let has = |flags: &[&str]| words.iter().any(|word| flags.contains(&word.split('=').next().unwrap_or(word)));
        let prefixes = ["--pretty=format:", "--format=format:", "--format=", "--pretty=%"];
        let format = words.iter().find(|word| prefixes.iter().any(|prefix| word.starts_with(prefix)));
        let log_line = format.and_then(|word| word.split_once('=')).map(|(_, format)| {
            let format = format.trim_start_matches("format:");
            with_git_dates(self.reader, &format.replace("%H", commit).replace("%ae", "author"))
        });
        match (verb, words, log_line) {
            ("rev-parse", ["HEAD"] | ["--verify", "HEAD"], _) => says(commit),
            ("rev-parse", ["--show-toplevel"], _) => says(ROOT),
            ("rev-parse", ["--git-dir"], _) => says(".git"),
            ("rev-parse", ["--is-inside-work-tree"], _) => says("true"),
            ("diff" | "diff-index", ..) if has(&["--quiet", "--exit-code"]) => Ok((String::new(), !is_dirty)),
            ("status", ..) if has(&["--porcelain", "-s", "--short"]) => says(if *is_dirty { " M main.go" } else { "" }),
            ("tag", ..) if has(&["--contains", "--points-at"]) => says(tag),
            ("describe", ..) if !has(&["--abbrev", "--long"]) => says(tag),
            ("log", _, Some(line)) if !line.contains('%') => says(line),
            ("show", _, Some(line)) if !line.contains('%') && has(&["-s", "--no-patch"]) => says(line),
            _ => Err(not_known(self.reader, &format!("git {verb}"))),
        }
    }
}

fn says(line: impl Into<String>) -> Answer {
    let line = line.into();
    Ok((if line.is_empty() { line } else { line + "\n" }, true))
}

/// A format of `git log`, with the committer's dates filled in.
fn with_git_dates(reader: &Reader, log_format: &str) -> String {
    let mut line = log_format.to_owned();
    for (field, format) in [("%ct", "%s"), ("%cI", ISO_8601), ("%ci", "%Y-%m-%d %H:%M:%S %z"), ("%cs", "%Y-%m-%d")] {
        if line.contains(field) {
            line = line.replace(field, &commit_time(reader, format));
        }
    }
    line
}

pub(super) fn commit_time(reader: &Reader, format: &str) -> String {
    reader.unknown("what `date` prints can only go unchanged into a stamp or a label").date_mark(format)
}
