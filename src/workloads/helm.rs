//! Running the user's `helm`.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use super::object::{items, text};
use super::words::KeyHint;
use crate::base::env::shell_in;
use crate::base::error::Context;
use crate::base::secret::redact;
use crate::base::yaml;
use crate::io::session::Session;
use crate::io::store::Blob;
use crate::{Error, Result};

/// How a chart is to be installed.
#[derive(Clone, Default)]
pub(super) struct Installation {
    /// The default is the chart's own name.
    pub release: String,
    pub namespace: String,
    /// The text of each values file. A later one wins.
    pub values: Vec<String>,
    /// `--set` and `--set-string`, each with its value.
    pub settings: Vec<String>,
}

/// One command of helm, with a folder for what it reads and writes.
pub(super) struct Helm<'a> {
    session: &'a Session,
    program: PathBuf,
    scratch: TempDir,
    command: &'static str,
    arguments: Vec<OsString>,
    /// They may hold secrets, so only their owner can read them.
    files: Vec<NamedTempFile>,
    secrets: Vec<String>,
}

impl<'a> Helm<'a> {
    pub fn new(session: &'a Session, command: &'static str) -> Result<Self> {
        let Some(program) = session.env.programs("helm").into_iter().next() else {
            return Err(Error::new("only helm can tell which images a chart runs, and there is no helm on PATH")
                .hint("install Helm 3 or 4, or give the output of `helm template` from a machine that has it"));
        };
        let scratch = session.store.scratch()?;
        Ok(Self { session, program, scratch, command, arguments: Vec::new(), files: Vec::new(), secrets: Vec::new() })
    }

    pub fn flag(&mut self, flag: impl Into<OsString>) {
        self.arguments.push(flag.into());
    }

    /// Passes `flag=value`, unless the value is empty.
    pub fn option(&mut self, flag: &str, value: &str) {
        if !value.is_empty() {
            self.flag(format!("{flag}={value}"));
        }
    }

    /// Passes `text` as the file that `flag` names. The name is relative, since helm splits a path at its commas.
    pub fn file(&mut self, flag: &str, text: &str) -> Result<()> {
        let mut file = NamedTempFile::new_in(self.scratch.path())?;
        file.write_all(text.as_bytes())?;
        self.option(flag, &file.path().file_name().unwrap_or_default().to_string_lossy());
        self.files.push(file);
        Ok(())
    }

    /// Keeps `secret` out of what is shown of helm's errors.
    pub fn hide(&mut self, secret: &str) {
        self.secrets.push(secret.to_owned());
    }

    /// A chart or its schema may quote a value that it refuses.
    fn hide_secrets_in(&mut self, key: &str, value: &Value) {
        /// To hide a shorter text would garble the message.
        const SHORTEST: usize = 5;
        if KeyHint::of(key) == KeyHint::Secret && text(value).len() >= SHORTEST {
            self.hide(text(value));
        }
        for item in items(value) {
            self.hide_secrets_in(key, item);
        }
        for (key, field) in value.as_object().into_iter().flatten() {
            self.hide_secrets_in(key, field);
        }
    }

    /// Makes the charts at `url` known to this command alone, and gives the prefix of their names.
    ///
    /// The flags so far apply. `pull --repo` would need the password on its command line.
    pub fn add_repository(&mut self, url: &str, login: Option<&(String, String)>) -> Result<&'static str> {
        const NAME: &str = "source";
        self.option("--repository-config", "repositories.yaml");
        self.option("--repository-cache", "indexes");
        let mut command = vec!["repo", "add"];
        let mut input = "";
        if let Some((user, password)) = login {
            command.extend(["--username", user, "--password-stdin"]);
            input = password;
            self.hide(password);
        }
        self.run(&command, &[NAME.into(), url.into()], input)?;
        Ok(NAME)
    }

    /// Runs a command that writes one chart package.
    pub fn write_package(mut self, chart: impl Into<OsString>) -> Result<Blob> {
        fs_err::create_dir(self.scratch.path().join("out"))?;
        self.option("--destination", "out");
        self.run(&[self.command], &[chart.into()], "")?;
        let written = fs_err::read_dir(self.scratch.path().join("out"))?.next().context(|| "helm wrote no chart")?;
        self.session.store.insert(fs_err::File::open(written?.path())?)
    }

    /// The YAML that installing `package` would give a cluster of that Kubernetes version.
    pub fn template(session: &Session, package: &Path, how: &Installation, kubernetes: Option<&str>) -> Result<String> {
        let mut helm = Helm::new(session, "template")?;
        helm.flag("--include-crds");
        // helm's own default is that of the user's kubeconfig, which must not reach the kit.
        helm.option("--namespace", if how.namespace.is_empty() { "default" } else { &how.namespace });
        helm.option("--kube-version", kubernetes.unwrap_or_default());
        if session.settings.offline {
            // A schema may refer to others by URL.
            helm.flag("--skip-schema-validation");
        }
        for values in &how.values {
            helm.file("--values", values)?;
            // helm reports a fault in the values itself.
            for document in yaml::documents(values, "").unwrap_or_default() {
                helm.hide_secrets_in("", &document);
            }
        }
        for setting in &how.settings {
            if let [_, key, value] = setting.splitn(3, '=').collect::<Vec<_>>()[..] {
                helm.hide_secrets_in(key, &value.into());
            }
        }
        helm.arguments.extend(how.settings.iter().map(OsString::from));
        helm.run(&[helm.command], &[how.release.clone().into(), package.into()], "")
    }

    fn run(&self, command: &[&str], operands: &[OsString], input: &str) -> Result<String> {
        let shell = shell_in(self.scratch.path())?;
        let command =
            shell.cmd(&self.program).args(command).args(&self.arguments).arg("--").args(operands).stdin(input).secret();
        let output = self.session.env.run(command).context(|| format!("cannot run {}", self.program.display()))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let said = redact(&String::from_utf8_lossy(&output.stderr), &self.secrets);
        let lines = said.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("Use --debug"));
        Err(lines.fold(Error::new("helm failed"), Error::because))
    }
}
