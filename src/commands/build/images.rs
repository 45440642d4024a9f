//! The images' half of a build: the runtime image, the pause image, and an archive for each Windows build.

use super::{Made, Workshop, contents, flags, programs, reuse, runtime};
use crate::Result;
use crate::base::error::{bail, collect_all, zip};
use crate::base::{parallel, yaml};
use crate::images::image::Named;
use crate::images::pull::{Form, Selection};
use crate::images::scan::LISTING_LIMIT;
use crate::images::write;
use crate::io::output::Staged;
use crate::io::pack::{Codec, Content};
use crate::model::artifact;
use crate::model::name::ImageName;
use crate::model::node::WindowsBuild;
use crate::model::platform::NodePlatform;
use crate::project::plan::{ImagesJob, Job};
use crate::project::source::{self, Files, Providers};
use crate::project::tree::Project;

impl Workshop<'_> {
    pub(super) fn make_images(&self, job: &ImagesJob) -> Result<Made> {
        let (runtime, pauses) = parallel::both(|| self.runtime_image(job), || self.pause_images(&job.pause_names));
        let ((runtime, files, providers), pauses) = zip(runtime, pauses)?;
        let layout = |images: &[&Named]| write::layout(images, self.job.time);
        let archives = match pauses.as_slice() {
            [] => vec![(None, layout(&[&runtime])?)],
            _ => pauses
                .iter()
                .map(|(build, pause)| Ok((Some(*build), layout(&[&runtime, pause])?)))
                .collect::<Result<_>>()?,
        };
        let mut staged = self.stage_archives(&archives)?;

        let mut list = String::new();
        for stamped in [&job.runtime_names, &job.pause_names].into_iter().filter_map(|names| names.first()) {
            list += &(self.job.project.recipe.image.asked_as(stamped)?.canonical() + "\n");
        }
        staged.push(self.output.stage(artifact::IMAGE_LIST, list.into_bytes())?);
        staged.push(self.output.stage(artifact::DROP_IN, self.drop_in()?.into_bytes())?);
        let shipped = contents::describe(&files, &providers, &Vec::from_iter(flags::edits(self.job)))?;
        Ok(Made { staged, files, shipped })
    }

    /// A node takes these names as they are written, so they must hold the agent's own registry.
    fn drop_in(&self) -> Result<String> {
        let Job { plan, options, agent, project, .. } = self.job;
        let mut text = format!("runtime-image: {}\n", yaml::quoted(&plan.identity.asked_image));
        // A build without an exe assumes that the node's exe names the project's own pause image.
        let is_unknown_to_exe =
            if agent.is_some() { !self.job.stamps_pause_image() } else { options.inputs.pause_image.is_some() };
        if is_unknown_to_exe && let Some(pause) = &project.recipe.image.pause {
            text += &format!("pause-image: {}\n", yaml::quoted(project.recipe.image.asked_as(pause)?.as_written()));
        }
        Ok(text)
    }

    fn runtime_image<'j>(&self, job: &'j ImagesJob) -> Result<(Named, Files, Providers<'j>)> {
        let store = &self.session.store;
        let (mut files, providers) = {
            let _task = self.session.report.task("Gathering the runtime image's files", None);
            self.sources.gather(&job.entries)?
        };
        refuse_copied_folders(&self.job.project, &providers)?;
        job.edits.apply(store, &self.snapshots.given, &mut files)?;
        source::check(&files)?;
        if files.contains_key("charts") {
            bail!(
                "charts must be a folder, or a node extracts the image again at every start";
                "put the file under charts/"
            );
        }
        let count = source::paths_with_folders(&files, &["charts".into()]).len();
        if count > LISTING_LIMIT {
            bail!(
                "the runtime image has {count} files and folders, and `verify` can check no more than {LISTING_LIMIT}";
                "leave some out, or pack them into one archive"
            );
        }
        programs::require_in(self.session, &self.job.project, &files)?;
        reuse::refuse_other_image(self.session, self.job, &files)?;
        let layer = runtime::runtime_layer(&files, self.job.time)?;
        let (digest, prepared) =
            parallel::both(|| layer.digest(store), || self.packer.prepare("the runtime image", [&layer], &Codec::ALL));
        let (digest, ()) = zip(digest, prepared)?;
        Ok((
            runtime::runtime_image(job.runtime_names.clone(), (digest, layer), &job.labels, self.job.time)?,
            files,
            providers,
        ))
    }

    /// The builds that were asked for, or else all that the image offers.
    fn pause_images(&self, names: &[ImageName]) -> Result<Vec<(WindowsBuild, Named)>> {
        let Some(name) = names.first() else { return Ok(Vec::new()) };
        let _task = self.session.report.task(format!("Getting {name}"), None);
        let remote = self.sources.fetcher.image(name)?;
        let (offers, asked) = (remote.offers()?, &self.job.options.windows);
        let is_offered = |build: WindowsBuild| NodePlatform::windows(Some(build)).best(&offers).is_some();
        let is_wanted = |build: &WindowsBuild| {
            if asked.is_empty() {
                is_offered(*build) || !WindowsBuild::ALL.into_iter().any(is_offered)
            } else {
                asked.contains(build)
            }
        };
        let builds: Vec<WindowsBuild> = WindowsBuild::ALL.into_iter().filter(is_wanted).collect();
        let select = |build: &WindowsBuild| {
            let mut selection = Selection::new(
                &remote,
                Some(NodePlatform::windows(Some(*build)).choose(name, &offers)?),
                Form::Unpacked,
            )?;
            selection.named.names = names.to_vec();
            Ok(selection)
        };
        let selections = collect_all(parallel::map(builds.len(), &builds, select), |_| {
            "the pause image lacks Windows builds".into()
        })?;
        Ok(builds.into_iter().zip(Selection::pull_aside(self.session, &selections)?).collect())
    }

    fn stage_archives(&self, archives: &[(Option<WindowsBuild>, Content)]) -> Result<Vec<Staged>> {
        self.packer.prepare("the pause images", archives.iter().map(|(_, content)| content), &Codec::ALL)?;
        let files: Vec<_> = archives.iter().flat_map(|archive| Codec::ALL.map(|codec| (archive, codec))).collect();
        // Each writer keeps two cores busy, and holds several pieces in memory.
        parallel::try_map(parallel::cores().div_ceil(2), &files, |&((build, content), codec)| {
            self.output.stage_packed(&(artifact::archive_stem(*build) + codec.suffix()), self.packer, content, codec)
        })
    }
}

/// A plan is made before any archive is there, so only now does it show whether `COPY dir/*` has met a folder.
fn refuse_copied_folders(project: &Project, providers: &Providers) -> Result<()> {
    for (path, entry) in providers.iter().filter(|(_, entry)| project.for_files_only.contains(entry)) {
        if let Some((folder, _)) = path.strip_prefix(&format!("{}/", entry.to)).and_then(|rest| rest.split_once('/')) {
            bail!(
                "the image would have {path}, but Docker's `COPY` with a wildcard drops the folder {folder}";
                "in Dockerfile.windows, name the members that you unpack, or copy the whole folder without a wildcard"
            );
        }
    }
    Ok(())
}
