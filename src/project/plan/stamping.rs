//! Filling the placeholders of stamps and labels.

use std::collections::BTreeMap;

use crate::io::git::Git;
use crate::io::session::Session;
use crate::model::go_version::GoVersion;
use crate::model::name::ImageName;
use crate::model::recipe::{Placeholder, Template};
use crate::project::tree::Project;
use crate::project::version::{self, BuildVersion};
use crate::{Error, Result};

pub(super) struct StampValues<'a> {
    project: &'a Project,
    version: &'a BuildVersion,
    runtime_image: &'a ImageName,
    date: String,
}

impl<'a> StampValues<'a> {
    pub fn new(
        session: &Session,
        git: Option<&Git>,
        project: &'a Project,
        version: &'a BuildVersion,
        runtime_image: &'a ImageName,
    ) -> Result<Self> {
        Ok(Self { project, version, runtime_image, date: commit_date(session, git, project, &version.commit)? })
    }

    /// `own_go` is the Go of a program that does not use the project's.
    pub fn fill(&self, templates: &BTreeMap<String, Template>, own_go: Option<&GoVersion>) -> BTreeMap<String, String> {
        let go = own_go.unwrap_or(&self.project.go.version);
        templates.iter().map(|(name, template)| (name.clone(), template.fill(|it| self.value(it, go)))).collect()
    }

    fn value(&self, placeholder: Placeholder, go: &GoVersion) -> String {
        let Self { project, version, runtime_image, date } = self;
        match placeholder {
            Placeholder::Version => version.name.clone(),
            Placeholder::VersionTag => version::as_tag(&version.name),
            Placeholder::Commit => version.commit.clone(),
            Placeholder::Revision => format!("{}{}", version.commit, if version.dirty { ".dirty" } else { "" }),
            Placeholder::ShortCommit => version.commit.chars().take(8).collect(),
            Placeholder::TreeState => if version.dirty { "dirty" } else { "clean" }.into(),
            Placeholder::Date => date.clone(),
            Placeholder::Kubernetes => project.recipe.kubernetes.clone(),
            Placeholder::Go => go.to_string(),
            Placeholder::RuntimeImage => runtime_image.to_string(),
            Placeholder::PauseImage => project.recipe.image.pause.as_ref().map(ToString::to_string).unwrap_or_default(),
        }
    }
}

/// The commit's time in seconds since 1970, if a stamp or a label needs it.
fn commit_date(session: &Session, git: Option<&Git>, project: &Project, commit: &str) -> Result<String> {
    let of_entries = project.entries().filter_map(|entry| entry.source.go_package()).flat_map(|it| it.stamps.values());
    let mut templates =
        project.recipe.agent.stamps.values().chain(project.recipe.image.labels.values()).chain(of_entries);
    if !templates.any(|template| template.holds(Placeholder::Date)) {
        return Ok(String::new());
    }
    if let Some(git) = git {
        return git.text(&["log", "-1", "--no-show-signature", "--format=%ct", commit, "--"]);
    }
    if session.env.get("SOURCE_DATE_EPOCH").is_none() {
        return Err(Error::new("a stamp or a label holds the commit's time, which a source export does not record")
            .hint("set SOURCE_DATE_EPOCH to what `git log -1 --format=%ct` prints for the commit"));
    }
    Ok(crate::base::time::source_date(&session.env)?.to_string())
}
