//! A kit's `windows-<build>` folders, each of which the node's installer takes as it takes a build.

use super::asked::{Requests, is_namesake};
use super::programs::programs_of;
use super::release::ReleaseFiles;
use super::workloads::Workloads;
use super::writer::{KitWriter, load_archive, unpacked};
use crate::Result;
use crate::base::error::{Context, bail};
use crate::base::files::pretty_json;
use crate::folder::details::UnlistedFile;
use crate::images::load::Loaded;
use crate::io::exe::Agent;
use crate::io::store::Blob;
use crate::model::artifact::{self, EXE, archive_stem};
use crate::model::linux::ARCHIVE_SUFFIXES;
use crate::model::name::ImageName;
use crate::model::node::WindowsBuild;
use crate::model::platform::NodePlatform;
use crate::node::{Site, installer};

/// One file, and the release or build that has it.
type Pick<'a> = (&'a ReleaseFiles<'a>, String);

/// Where the exe and the images for one Windows build come from.
pub(super) struct WindowsPlan<'a> {
    pub build: WindowsBuild,
    exe: Pick<'a>,
    is_official: bool,
    /// A fork's archive goes first. The official one adds only what that lacks.
    archives: Vec<Pick<'a>>,
}

/// The files of a [`WindowsPlan`].
pub(super) struct WindowsFiles {
    pub exe: Blob,
    pub archives: Vec<(String, Blob)>,
    pub unlisted: Vec<UnlistedFile>,
}

pub(super) fn folder(build: WindowsBuild) -> String {
    format!("windows-{}", build.name)
}

/// The builds that a fork's output has archives for.
pub(super) fn builds_in(fork: &ReleaseFiles) -> Vec<WindowsBuild> {
    WindowsBuild::ALL.into_iter().filter(|build| fork.archive(&archive_stem(Some(*build))).is_some()).collect()
}

impl<'a> WindowsPlan<'a> {
    pub fn new(
        build: WindowsBuild,
        official: &'a ReleaseFiles<'a>,
        fork: Option<&'a ReleaseFiles<'a>>,
    ) -> Result<Self> {
        let stem = archive_stem(Some(build));
        let own = |release: &'a ReleaseFiles<'a>, stem: &str| Some((release, release.archive(stem)?));
        let source = fork.unwrap_or(official);
        if !source.has(EXE) {
            let error = source.lacks(EXE);
            return Err(if fork.is_some() { error.hint("give --with a build that has the agent") } else { error });
        }
        let exe = (source, EXE.to_owned());
        if let Some(whole) = fork.and_then(|fork| own(fork, &stem)) {
            return Ok(Self { build, exe, is_official: false, archives: vec![whole] });
        }
        let Some(released) = own(official, &stem).or_else(|| Some((official, unlisted_archive(official, &stem)?)))
        else {
            return Err(official
                .lacks(&format!("{stem}.tar.zst"))
                .context(format!("there are no images for Windows {build}")));
        };
        // A build for no particular Windows has no pause image.
        let runtime_only = fork.and_then(|fork| own(fork, &archive_stem(None)));
        let archives = runtime_only.into_iter().chain([released]).collect();
        Ok(Self { build, exe, is_official: fork.is_none(), archives })
    }

    pub fn fetch(&self) -> Result<WindowsFiles> {
        let exe = self.exe.0.file(&self.exe.1)?;
        let mut files = WindowsFiles { exe, archives: Vec::new(), unlisted: Vec::new() };
        for (release, name) in &self.archives {
            if release.has(name) {
                files.archives.push((name.clone(), release.file(name)?));
                continue;
            }
            let archive =
                release.unlisted_archive(name).context(|| format!("there are no images for Windows {}", self.build))?;
            let vouched_for_by =
                "the digests inside it, and the names of the images that the listed exe asks for".into();
            files.unlisted.push(UnlistedFile { name: name.clone(), sha256: archive.digest.hex(), vouched_for_by });
            files.archives.push((name.clone(), archive));
        }
        Ok(files)
    }

    /// Gives the exe's version.
    pub fn write(
        &self,
        writer: &mut KitWriter,
        files: &WindowsFiles,
        workloads: &Workloads,
        sites: &[Site],
    ) -> Result<String> {
        let (session, folder, nodes) =
            (writer.packer.session, folder(self.build), NodePlatform::windows(Some(self.build)));
        let agent = Agent::read(files.exe.open()?).context(|| format!("cannot read {EXE}"))?;
        let (Some(version), Some(runtime)) = (agent.version.get(), agent.runtime_image.get()) else {
            bail!("{EXE} does not show its version and its runtime image"; "`rke2-xtask inspect` shows what it has");
        };
        let mut loaded = Vec::new();
        for (name, archive) in &files.archives {
            loaded.append(&mut load_archive(session, name, archive)?);
        }
        writer.note_sources(&loaded);
        let archive = format!("{}.tar.zst", archive_stem(Some(self.build)));
        let mut images = unpacked(session, &for_agent(&agent, &loaded)?, &nodes)?;
        Requests::new(&agent, sites, &[]).add_names(&mut images)?;
        let programs = images.first().map(|runtime| programs_of(&runtime.tree.images[runtime.chosen])).transpose()?;
        // The installer takes this archive only whole.
        writer.archives(&images, None, |_| format!("{folder}/{archive}"))?;
        writer.archives(&workloads.pull_for(session, &nodes)?, writer.split, |part| {
            let part = part.map(|part| format!(".{part}")).unwrap_or_default();
            format!("{folder}/rke2-windows-{}-amd64-workloads{part}.tar.zst", self.build.name)
        })?;

        let report = serde_json::json!({
            "format": 1, "version": version, "runtime_image": runtime, "artifacts": [EXE, archive],
            "official": self.is_official, "image_files": programs,
        });
        writer.file(&format!("{folder}/{EXE}"), &files.exe)?;
        writer.file(&format!("{folder}/{}", artifact::REPORT), pretty_json(&report)?)?;
        writer.file(&format!("{folder}/{}", artifact::INSTALLER), installer::script())?;
        writer.checksums(&folder, artifact::CHECKSUMS)?;
        Ok(version.clone())
    }
}

/// Newer releases write their checksum file before any of the Windows archives exists.
fn unlisted_archive(release: &ReleaseFiles, stem: &str) -> Option<String> {
    let omits_all = !release.listed().any(|name| name.starts_with("rke2-windows-") && name.contains("-images."));
    let mut names = ARCHIVE_SUFFIXES.into_iter().map(|suffix| format!("{stem}{suffix}"));
    names.find(|name| omits_all && release.origin.may_have(name))
}

/// One runtime image, then the other images, and the pause image once more if the agent asks for it by another name.
///
/// The pause image keeps its first name too, because nodes may have that one in `pause-image`.
fn for_agent<'l>(agent: &Agent, loaded: &'l [Loaded]) -> Result<Vec<(ImageName, &'l Loaded)>> {
    let runtime = agent.runtime_image.get().map(|name| agent.resolve(&name.parse()?)).transpose()?;
    let pause = agent.pause_image.get().map(|name| agent.resolve(&name.parse()?)).transpose()?;
    // The agent looks for the runtime image under its own name first, whichever registry the site or release has.
    let asked = runtime.and_then(|name| Some((name.clone(), loaded.iter().find(|it| is_namesake(&it.name, &name))?)));
    let runtime = asked.or(loaded.iter().find(|it| it.name.is_runtime()).map(|it| (it.name.clone(), it)));

    let mut images: Vec<(ImageName, &Loaded)> = Vec::new();
    let others = loaded.iter().filter(|it| !it.name.is_runtime()).map(|it| (it.name.clone(), it));
    let renamed = pause.zip(loaded.iter().find(|it| it.name.is_pause()));
    for (name, image) in runtime.into_iter().chain(others).chain(renamed) {
        if images.iter().all(|(taken, _)| taken.canonical() != name.canonical()) {
            images.push((name, image));
        }
    }
    Ok(images)
}
