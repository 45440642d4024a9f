//! Running the real binary in a folder and cache of its own.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("rke2-xtask-test-").tempdir().unwrap())
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn write(&self, relative: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        super::write(&self.path(relative), bytes);
        self.path(relative)
    }

    /// The binary with these space-separated arguments, about to run in the sandbox.
    pub fn tool(&self, arguments: &str) -> Run {
        self.wrapped(&[], arguments)
    }

    /// The same, as the last words of another command.
    pub fn wrapped(&self, wrapper: &[&str], arguments: &str) -> Run {
        let words: Vec<&str> = wrapper
            .iter()
            .copied()
            .chain([env!("CARGO_BIN_EXE_rke2-xtask")])
            .chain(arguments.split_whitespace())
            .collect();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]);
        self.inside(command)
    }

    /// Any command, with the folder and the settings that the binary gets.
    pub fn inside(&self, mut command: Command) -> Run {
        command.current_dir(self.0.path()).stdin(Stdio::null());
        for name in [
            "GITHUB_ACTIONS",
            "GITHUB_ACTION_TAG",
            "GITHUB_STEP_SUMMARY",
            "SOURCE_DATE_EPOCH",
            "REPO",
            "REGISTRY",
            "CLICOLOR_FORCE",
        ] {
            command.env_remove(name);
        }
        command.env("RKE2_XTASK_CACHE", self.path("cache")).env("DOCKER_CONFIG", self.path("docker"));
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("NETRC", "/dev/null");
        Run(command)
    }
}

pub struct Run(pub Command);

impl Run {
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.0.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn dir(mut self, folder: &Path) -> Self {
        self.0.current_dir(folder);
        self
    }

    pub fn spawn(mut self) -> Child {
        self.0.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    }

    pub fn outcome(mut self) -> Outcome {
        let output = self.0.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Outcome { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Outcome {
        let command = format!("{:?}", self.0.get_args().collect::<Vec<_>>());
        let outcome = self.outcome();
        assert_eq!(outcome.code, Some(code), "{command}\n{}{}", outcome.stdout, outcome.stderr);
        outcome
    }

    #[track_caller]
    pub fn succeeds(self) -> Outcome {
        self.exits(0)
    }

    #[track_caller]
    pub fn fails(self) -> Outcome {
        self.exits(1)
    }

    /// Succeeds under `--json`, and gives what it printed.
    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        self.arg("--json").succeeds().json()
    }
}

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in:\n{}", self.stdout))
    }

    /// Stdout fits above the prompt on a screen of 24 lines and 80 columns, and its last line holds `answer`.
    #[track_caller]
    pub fn fits_and_ends_with(self, answer: &str) -> Self {
        let lines: usize = self.stdout.lines().map(|line| line.len().div_ceil(80).max(1)).sum();
        assert!(lines < 24 && self.stdout.lines().last().unwrap().contains(answer), "{}", self.stdout);
        self
    }

    /// Each text is on stdout or stderr.
    #[track_caller]
    pub fn says(self, texts: &[&str]) -> Self {
        for text in texts {
            assert!(
                self.stdout.contains(text) || self.stderr.contains(text),
                "no {text:?} in:\n{}{}",
                self.stdout,
                self.stderr
            );
        }
        self
    }

    #[track_caller]
    pub fn never_says(self, texts: &[&str]) -> Self {
        for text in texts {
            assert!(
                !self.stdout.contains(text) && !self.stderr.contains(text),
                "{text:?} in:\n{}{}",
                self.stdout,
                self.stderr
            );
        }
        self
    }
}
