//! What a user may like to know about a plan. Nothing here makes the result wrong if nobody reads it.

use std::collections::BTreeSet;

use super::{Job, TreeReading, tags};
use crate::Result;
use crate::io::git::Git;
use crate::io::session::Session;
use crate::model::artifact;
use crate::project::lock::LOCK_HINT;
use crate::project::version::GivenTag;

/// Why a clean tree may not have the version that the user expects.
pub(super) fn of_tags(session: &Session, reading: &TreeReading, given: Option<&GivenTag>) {
    if given.is_none() && reading.tree.changes.is_empty() {
        for line in tags::passed_over(&reading.tree.tags, &reading.project.recipe.kubernetes) {
            session.report.warn(line);
        }
    }
}

impl Job<'_> {
    pub(super) fn warn_of_names(&self, session: &Session, git: Option<&Git>) -> Result<()> {
        let identity = &self.plan.identity;
        if identity.dev_reason.is_none() {
            return Ok(());
        }
        if !identity.dirty && git.map(Git::is_shallow).transpose()? == Some(true) {
            session.report.warn(
                "this clone is shallow and may lack its tags, so it gets a dev version; \
                 `git fetch --tags`, or give --tag",
            );
        }
        if self.options.runtime_image.is_none() && self.images.is_none() {
            session.report.warn(format!(
                "the node will need the image {}, which this build does not make. \
                 Drop --only agent to make it too, or use a release's with --runtime-image release",
                identity.asked_image
            ));
        }
        Ok(())
    }

    pub fn warn_of_inputs(&self, session: &Session) {
        let report = &session.report;
        if let Some(Err(drift)) = self.lock.as_ref().map(|lock| lock.require_none(lock.drift(&self.project))) {
            report.warn(drift);
        }
        let pins = self.lock.as_ref().map(|lock| lock.pins.clone()).unwrap_or_default();
        let downloads = self.entries().filter_map(|entry| entry.source.download());
        let unchecked: BTreeSet<_> =
            downloads.filter(|download| pins.leave_open(download)).map(|download| download.url.as_str()).collect();
        if !unchecked.is_empty() {
            let urls = Vec::from_iter(unchecked).join("\n  ");
            report.warn(format!("these downloads have no checksum; {LOCK_HINT}:\n  {urls}"));
        }
        if self.agent.is_some() && self.plan.pause_image.is_some() && !self.stamps_pause_image() {
            report.warn(format!(
                "no stamp holds {{pause_image}}, so a node uses this build's pause image only with {}",
                artifact::DROP_IN
            ));
        }
    }
}
