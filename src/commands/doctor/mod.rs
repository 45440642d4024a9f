//! Is the machine, release, site or node in order?

mod file;
mod machine;
mod site;

use std::path::{Path, PathBuf};

use file::{GivenFile, is_program_or_tar};
use serde::Serialize;

use crate::Result;
use crate::base::error::Context;
use crate::folder::Folder;
use crate::io::exe::Agent;
use crate::io::session::Session;
use crate::logs;
use crate::node::faults::{Faults, Subject};
use crate::node::site::key;
use crate::node::{self, Finding, Question, Scope, Site, code};
use crate::project::checkout;
use crate::project::plan::{BuildOptions, Job};
use crate::project::tree::Project;

#[derive(clap::Args)]
pub struct DoctorOptions {
    /// A program, bundle, image archive, delta or kit to examine, in place of this machine and the project
    pub file: Option<PathBuf>,
    /// Check a server's or agent's config.yaml, with its drop-ins
    #[arg(long, value_name = "CONFIG")]
    pub site: Option<PathBuf>,
    /// The site has no Windows nodes, so it may use any CNI
    #[arg(long, requires = "site")]
    pub no_windows: bool,
    /// Explain a node's logs: a journal, log files, the installer's -CollectLogs file, or folders of them
    #[arg(long, value_name = "FILE", num_args = 1..)]
    pub log: Vec<PathBuf>,
}

/// The answer of [`doctor`].
#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub format: u32,
    /// No finding is an error.
    pub ok: bool,
    pub examined: Vec<Examined>,
    pub findings: Vec<Finding>,
}

/// Something that was looked at, and what was seen.
#[derive(Debug, Serialize)]
pub struct Examined {
    pub subject: &'static str,
    pub detail: String,
}

/// Looks for known trouble, without opening a socket.
pub fn doctor(session: &Session, options: &DoctorOptions) -> Result<Diagnosis> {
    let faults = Faults::known()?;
    let mut diagnosis = Diagnosis { format: 1, ok: true, examined: Vec::new(), findings: Vec::new() };
    let mut logs: Vec<&Path> = options.log.iter().map(PathBuf::as_path).collect();
    // `--log` takes every word after it, and the file may be one of those.
    let among_logs = logs.iter().skip(1).position(|path| is_program_or_tar(path));
    let file = options.file.as_deref().or_else(|| among_logs.map(|index| logs.remove(index + 1)));
    if file.is_none() && options.site.is_none() && logs.is_empty() {
        let project = diagnosis.project(session, &faults)?;
        machine::check(session, project.as_ref(), &mut diagnosis);
    }
    let (folder, agent) = file.map(|path| diagnosis.file(session, path, &faults)).transpose()?.unwrap_or_default();
    let site = options.site.as_deref().map(Site::load).transpose()?;
    let findings = node::check(&folder, &Question { site: site.as_ref(), ..Question::of(Scope::Halves) }).findings;
    // Here the command line says whether the site has Windows nodes, and not the exe.
    diagnosis.findings.extend(findings.into_iter().filter(|finding| finding.code != code::CNI_UNSUPPORTED.name));
    if let Some((path, site)) = options.site.as_ref().zip(site) {
        diagnosis.saw("Site", path.display());
        let site = agent.as_ref().map_or(site.clone(), |agent| site.run_by(agent));
        diagnosis.site(session, &site, agent.as_ref(), !options.no_windows)?;
    }
    if !logs.is_empty() {
        let findings = logs::check(&logs, &faults, |subject, detail| diagnosis.saw(subject, detail))?;
        diagnosis.findings.extend(findings);
    }
    diagnosis.findings.sort_by_key(|finding| finding.severity);
    diagnosis.ok = !diagnosis.findings.iter().any(Finding::is_error);
    Ok(diagnosis)
}

impl Diagnosis {
    fn saw(&mut self, subject: &'static str, detail: impl std::fmt::Display) {
        self.examined.push(Examined { subject, detail: detail.to_string() });
    }

    fn record(&mut self, subject: &'static str, outcome: Result<String, Box<Finding>>) {
        match outcome {
            Ok(detail) => self.saw(subject, detail),
            Err(finding) => {
                self.saw(subject, format_args!("see {}", finding.code));
                self.findings.push(*finding);
            }
        }
    }

    fn project(&mut self, session: &Session, faults: &Faults) -> Result<Option<Project>> {
        let Some(root) = Project::find_root(session)? else {
            self.saw("Project", "none around this folder");
            return Ok(None);
        };
        let project = Project::at(root.clone(), &session.env);
        let found =
            project.as_ref().map(|project| format!("{}, for Kubernetes {}", root.display(), project.recipe.kubernetes));
        self.record("Project", found.map_err(|error| machine::failed(code::PROJECT_UNREADABLE, error)));
        if checkout::is_checkout(&root) {
            let version = project.as_ref().ok().map(|project| project.recipe.kubernetes.as_str());
            self.findings.extend(faults.of(&root, &Subject::Checkout, version)?);
        }
        Ok(project.ok())
    }

    /// Gives what there is to judge, and the program if it is one.
    fn file(&mut self, session: &Session, path: &Path, faults: &Faults) -> Result<(Folder, Option<Agent>)> {
        match GivenFile::read(session, path).context(|| format!("cannot read {}", path.display()))? {
            GivenFile::Program(agent, bytes) => {
                self.program(path, &agent, &bytes, faults)?;
                Ok((Folder::of_agent(path, (*agent).clone()), Some(*agent)))
            }
            GivenFile::Images(folder) => {
                self.saw("Images", format_args!("{}, without the program that asks for them", path.display()));
                Ok((folder, None))
            }
            GivenFile::Kit(folder) => {
                self.saw("Kit", path.display());
                Ok((folder, None))
            }
            GivenFile::Delta => {
                self.saw("Delta", "its index only; `rke2-xtask apply` checks the files that it makes");
                Ok(Default::default())
            }
        }
    }

    fn program(&mut self, path: &Path, agent: &Agent, bytes: &[u8], faults: &Faults) -> Result<()> {
        let version = agent.version.get().map(String::as_str);
        let release = version.unwrap_or("of unknown version");
        if !agent.is_rke2 {
            self.saw("Exe", "not RKE2, so RKE2's known faults do not apply");
        } else if let Some(architecture) = agent.linux {
            self.saw("Binary", format_args!("RKE2 {release} for linux/{architecture}"));
        } else {
            self.findings.extend(faults.of(path, &Subject::Exe(bytes), version)?);
            self.saw("Exe", format_args!("RKE2 {release}"));
        }
        Ok(())
    }

    fn site(&mut self, session: &Session, site: &Site, agent: Option<&Agent>, has_windows: bool) -> Result<()> {
        if site.images.contains_key(key::RUNTIME_IMAGE) {
            let built = match agent {
                Some(agent) => agent.runtime_image.get().cloned(),
                None => self.planned_image(session)?,
            };
            self.saw("Build", built.as_deref().unwrap_or("none to compare runtime-image with: name an exe"));
            let version = agent.and_then(|agent| agent.version.get()).map(String::as_str);
            self.findings.extend(built.and_then(|built| site::runtime_image(site, &built, version)));
        }
        self.findings.extend(site::windows_network(site).filter(|_| has_windows));
        self.findings.extend(site::servicelb(site));
        Ok(())
    }

    fn planned_image(&mut self, session: &Session) -> Result<Option<String>> {
        let options = BuildOptions::default();
        let planned = Project::find_root(session)?.map(|_| Job::plan(session, &options, None)).transpose();
        let planned = planned.map_err(|error| self.findings.push(*machine::failed(code::PROJECT_UNREADABLE, &error)));
        Ok(planned.ok().flatten().map(|job| job.plan.identity.runtime_image))
    }
}
