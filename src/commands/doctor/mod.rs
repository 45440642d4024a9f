//! Is the machine, release, site or node in order?

mod machine;
mod site;

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::Result;
use crate::base::error::Context;
use crate::folder::Folder;
use crate::images::scan;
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
    /// An exe or bundle to examine, in place of this machine and the project
    pub exe: Option<PathBuf>,
    /// Check a server's or agent's config.yaml, with its drop-ins
    #[arg(long, value_name = "CONFIG")]
    pub site: Option<PathBuf>,
    /// The site has no Windows nodes, so it may use any CNI
    #[arg(long, requires = "site")]
    pub no_windows: bool,
    /// Explain a node's logs: text files, the installer's -CollectLogs file, or folders of them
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
    // `--log` takes every word after it, and the exe may be one of those.
    let among_logs = logs.iter().skip(1).position(|path| is_exe_or_bundle(path));
    let exe = options.exe.as_deref().or_else(|| among_logs.map(|index| logs.remove(index + 1)));
    if exe.is_none() && options.site.is_none() && logs.is_empty() {
        let project = diagnosis.project(session, &faults)?;
        machine::check(session, project.as_ref(), &mut diagnosis);
    }
    let agent = exe.map(|path| diagnosis.exe(path, &faults)).transpose()?;
    let site = options.site.as_deref().map(Site::load).transpose()?;
    let folder = exe.zip(agent.clone()).map(|(path, agent)| Folder::of_agent(path, agent)).unwrap_or_default();
    let findings = node::check(&folder, &Question { site: site.as_ref(), ..Question::of(Scope::Halves) }).findings;
    // Here the command line says whether the site has Windows nodes, and not the exe.
    diagnosis.findings.extend(findings.into_iter().filter(|finding| finding.code != code::CNI_UNSUPPORTED.name));
    if let Some((path, site)) = options.site.as_ref().zip(site) {
        diagnosis.saw("Site", path.display());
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

    fn exe(&mut self, path: &Path, faults: &Faults) -> Result<Agent> {
        let read = || scan::agent_bytes(path).and_then(|bytes| Ok((Agent::parse(&bytes)?, bytes)));
        let (agent, bytes) = read().context(|| format!("cannot read {}", path.display()))?;
        let version = agent.version.get().map(String::as_str);
        if agent.is_rke2 {
            self.findings.extend(faults.of(path, &Subject::Exe(&bytes), version)?);
            self.saw("Exe", format_args!("RKE2 {}", version.unwrap_or("of unknown version")));
        } else {
            self.saw("Exe", "not RKE2, so RKE2's known faults do not apply");
        }
        Ok(agent)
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

/// By the first bytes of a Windows program or a gzip file, since a backup of either may have any name.
fn is_exe_or_bundle(path: &Path) -> bool {
    let mut first = [0; 2];
    let is_read = path.is_file() && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut first)).is_ok();
    is_read && matches!(&first, b"MZ" | b"\x1f\x8b")
}
