//! What a check found.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::path::Path;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::code::{Code, Severity};
use crate::Error;
use crate::folder::Entry;
use crate::model::node::{Nodes, WindowsBuild};

/// A file with thousands of bad blobs needs no more than this many lines to say so.
const PER_CODE_AND_FILE: usize = 20;

/// One fault, or one thing worth knowing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// Stable, for scripts. `docs/reference/findings.md` lists them.
    pub code: &'static str,
    pub severity: Severity,
    pub file: Option<String>,
    #[serde(flatten, serialize_with = "narrowest")]
    nodes: BTreeSet<Nodes>,
    pub cause: String,
    pub fix: String,
    /// A public report of the fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// How many more findings like this one were only counted. `cause` says so too.
    #[serde(skip)]
    pub more: usize,
}

/// Gives `windows` for some builds, and `linux` for one architecture.
fn narrowest<S: Serializer>(nodes: &BTreeSet<Nodes>, output: S) -> Result<S::Ok, S::Error> {
    let mut builds = Vec::from(WindowsBuild::ALL);
    builds.retain(|build| nodes.contains(&Nodes::windows(Some(*build))));
    let mut fields = output.serialize_map(None)?;
    if !builds.is_empty() {
        fields.serialize_entry("windows", &builds)?;
    }
    if let (Some(Nodes::Linux(Some(architecture))), 1) = (nodes.first(), nodes.len()) {
        fields.serialize_entry("linux", architecture)?;
    }
    fields.end()
}

impl Code {
    /// A finding that concerns every node.
    pub fn found(self, cause: impl Display) -> Finding {
        let Self { name: code, severity, fix } = self;
        let nodes = [Nodes::All].into();
        Finding { code, severity, file: None, nodes, cause: cause.to_string(), fix: fix.into(), source: None, more: 0 }
    }

    pub fn at(self, file: &Path, cause: impl Display) -> Finding {
        Finding { file: Some(file.display().to_string()), ..self.found(cause) }
    }

    /// A finding that concerns the nodes which the file is meant for.
    pub fn of(self, entry: &Entry, cause: impl Display) -> Finding {
        self.at(&entry.path, cause).on(entry.nodes.clone())
    }
}

impl Finding {
    pub(crate) fn fix(self, fix: impl Display) -> Self {
        Self { fix: fix.to_string(), ..self }
    }

    pub(crate) fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub(crate) fn source(self, link: &str) -> Self {
        Self { source: Some(link.to_owned()), ..self }
    }

    pub(crate) fn on(self, nodes: Nodes) -> Self {
        Self { nodes: [nodes].into(), ..self }
    }

    pub(crate) fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub(crate) fn stops(&self, nodes: &Nodes) -> bool {
        self.is_error() && self.nodes.iter().any(|own| own.overlaps(nodes))
    }

    pub(crate) fn is_about(&self, file: &Path) -> bool {
        self.file.as_deref() == Some(&file.to_string_lossy())
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] ", self.code)?;
        if let Some(file) = &self.file {
            write!(f, "{file}: ")?;
        }
        f.write_str(&self.cause)
    }
}

impl From<&Finding> for Error {
    fn from(finding: &Finding) -> Self {
        Self::new(finding).hint(&finding.fix)
    }
}

/// Collects findings. The same one for several kinds of node is kept once.
#[derive(Default)]
pub(crate) struct Findings {
    kept: Vec<Finding>,
    /// Where the findings of one code and file are in `kept`.
    positions: BTreeMap<(&'static str, Severity, Option<String>), Vec<usize>>,
}

impl Findings {
    pub fn add(&mut self, finding: Finding) {
        let alike = self.positions.entry((finding.code, finding.severity, finding.file.clone())).or_default();
        let same =
            alike.iter().find(|&&it| (&self.kept[it].cause, &self.kept[it].fix) == (&finding.cause, &finding.fix));
        if let Some(&same) = same {
            self.kept[same].nodes.extend(finding.nodes);
        } else if let Some(&last) = alike.get(PER_CODE_AND_FILE - 1) {
            self.kept[last].more += 1;
            self.kept[last].nodes.extend(finding.nodes);
        } else {
            alike.push(self.kept.len());
            self.kept.push(finding);
        }
    }

    /// The gravest first.
    pub fn finish(mut self) -> Vec<Finding> {
        for finding in self.kept.iter_mut().filter(|finding| finding.more > 0) {
            finding.cause += &format!(" (and {} more like it)", finding.more);
        }
        self.kept.sort_by_key(|finding| finding.severity);
        self.kept
    }
}

impl Extend<Finding> for Findings {
    fn extend<I: IntoIterator<Item = Finding>>(&mut self, findings: I) {
        for finding in findings {
            self.add(finding);
        }
    }
}
