//! Which of RKE2's known faults a checkout or an exe has.

use std::path::Path;

use memchr::memmem::find;
use serde::Deserialize;

use super::code::{Code, Severity};
use super::finding::Finding;
use super::releases::{Affected, FACTS, Release};
use crate::base::files::read_text;
use crate::io::exe::GoProgram;
use crate::{Error, Result};

#[derive(Deserialize)]
pub(crate) struct Faults {
    fault: Vec<KnownFault>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KnownFault {
    code: Code,
    cause: String,
    otherwise: String,
    source: String,
    /// It is in the images that RKE2's scripts make, and not in this tool's.
    #[serde(default)]
    only_official: bool,
    file: String,
    signs: Vec<String>,
    cure: Option<String>,
    #[serde(default)]
    in_exe: bool,
    releases: Vec<Affected>,
}

pub(crate) enum Subject<'a> {
    Checkout,
    Exe(&'a [u8]),
}

impl Faults {
    pub fn known() -> Result<Self> {
        toml::from_str(FACTS).map_err(Error::new)
    }

    pub fn of(&self, path: &Path, subject: &Subject, version: Option<&str>) -> Result<Vec<Finding>> {
        let release = version.and_then(Release::parse);
        let is_our_exe = match subject {
            Subject::Exe(bytes) => GoProgram::read(bytes)?.is_trimmed(),
            Subject::Checkout => false,
        };
        let mut findings = Vec::new();
        for fault in &self.fault {
            if fault.only_official && is_our_exe {
                continue;
            }
            let by_content = match subject {
                Subject::Checkout => fault.in_checkout(path)?.map(|has| (has, fault.file.as_str())),
                Subject::Exe(bytes) => fault.in_exe(bytes).map(|has| (has, "the text in the exe")),
            };
            let (has, basis) = match (by_content, &release) {
                (Some((has, place)), _) => (Some(has), format!("judged by {place}")),
                (None, Some(release)) => {
                    (fault.in_release(release), format!("judged by the version, {}", release.name))
                }
                (None, None) => (None, "it has no version to judge by".to_owned()),
            };
            if has != Some(false) {
                let doubt = if has.is_none() { "it may have this fault: " } else { "" };
                let finding = fault.code.at(path, format!("{doubt}{} ({basis})", fault.cause));
                let finding = fault.advise(finding, release.as_ref());
                findings.push(if has.is_none() { finding.severity(Severity::Note) } else { finding });
            }
        }
        Ok(findings)
    }

    /// Gives `finding` the fix and the source of the known fault that is behind it.
    pub fn explain(&self, finding: Finding, cause: Code) -> Finding {
        match self.fault.iter().find(|fault| fault.code.name == cause.name) {
            Some(fault) => fault.advise(finding, None),
            None => finding,
        }
    }
}

impl KnownFault {
    fn in_checkout(&self, root: &Path) -> Result<Option<bool>> {
        let file = root.join(&self.file);
        file.exists().then(|| Ok(self.is_in(read_text(&file)?.as_bytes()))).transpose()
    }

    /// An exe that has none of the texts may have been reworded, so it tells nothing.
    fn in_exe(&self, bytes: &[u8]) -> Option<bool> {
        (self.in_exe && self.has_sign(bytes)).then(|| self.is_in(bytes))
    }

    fn is_in(&self, content: &[u8]) -> bool {
        self.has_sign(content) && self.cure.as_ref().is_none_or(|cure| find(content, cure.as_bytes()).is_none())
    }

    fn has_sign(&self, content: &[u8]) -> bool {
        self.signs.iter().any(|sign| find(content, sign.as_bytes()).is_some())
    }

    fn in_release(&self, release: &Release) -> Option<bool> {
        let answers: Vec<_> = self.releases.iter().map(|span| span.covers(release)).collect();
        [Some(true), None].into_iter().find(|answer| answers.contains(answer)).unwrap_or(Some(false))
    }

    fn advise(&self, finding: Finding, release: Option<&Release>) -> Finding {
        let span = self.releases.last();
        let mends = span.map(|span| span.mends_for(release)).unwrap_or_default();
        let own = if self.only_official { ", and in the archives of `rke2-xtask build-windows`" } else { "" };
        finding.fix(format!("it is mended from {mends} on{own}\nuntil then, {}", self.otherwise)).source(&self.source)
    }
}
