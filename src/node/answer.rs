//! What the judge answers.

use serde::Serialize;

use super::finding::Finding;
use crate::base::event::Reporter;
use crate::folder::Archive;
use crate::io::exe::AgentFacts;
use crate::model::node::WindowsBuild;
use crate::{Error, Result};

#[derive(Debug, Serialize)]
pub struct Answer {
    /// No finding is an error.
    pub ok: bool,
    pub signature: Signature,
    pub agent: Option<AgentFacts>,
    /// Empty when there is no exe to start.
    pub nodes: Vec<WindowsVerdict>,
    /// Empty when nothing is there for Linux nodes to start from.
    pub linux: Vec<LinuxVerdict>,
    pub findings: Vec<Finding>,
}

/// What is known of who made the files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Signature {
    /// Nothing says that they were signed.
    None,
    /// They are signed, but no key was given.
    Unchecked,
    Checked,
    Lost,
    Invalid,
}

/// The answer for one Windows build.
#[derive(Debug, Serialize)]
pub struct WindowsVerdict {
    /// Nothing when no archive is for a particular build.
    pub windows: Option<WindowsBuild>,
    /// Whether the agent starts and can run pods, with no registry. Nothing when the exe does not tell enough.
    pub starts: Option<bool>,
    pub archives: Vec<String>,
}

/// The answer for the Linux nodes of one architecture.
#[derive(Debug, Serialize)]
pub struct LinuxVerdict {
    pub architecture: &'static str,
    /// Whether servers and agents start and can run pods, with no registry. Nothing when there is no binary to tell.
    pub starts: Option<bool>,
    pub binary: Option<AgentFacts>,
    pub archives: Vec<String>,
}

impl Answer {
    pub(super) fn new(signature: Signature, findings: Vec<Finding>) -> Self {
        let ok = !findings.iter().any(Finding::is_error);
        Self { ok, signature, agent: None, nodes: Vec::new(), linux: Vec::new(), findings }
    }

    /// Fails with `summary` and every error. Otherwise it gives the lesser findings, which it shows as details.
    pub(crate) fn require(self, report: &Reporter, summary: impl std::fmt::Display) -> Result<Vec<Finding>> {
        if !self.ok {
            return Err(Error::all(summary, self.findings.iter().filter(|it| it.is_error()).map(Error::from)));
        }
        for finding in &self.findings {
            report.detail(finding);
        }
        Ok(self.findings)
    }
}

pub(super) fn paths(archives: &[Archive]) -> Vec<String> {
    archives.iter().map(|archive| archive.entry.path.display().to_string()).collect()
}
