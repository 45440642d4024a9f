//! A kit's `windows-<build>` folders, each of which the node's installer takes as it takes a build.

use super::programs::programs_of;
use super::release::ReleaseFiles;
use super::workloads::Workloads;
use super::writer::{KitWriter, load_archive, unpacked};
use crate::Result;
use crate::base::error::{Context, bail};
use crate::base::files::pretty_json;
use crate::images::load::Loaded;
use crate::io::exe::Agent;
use crate::io::store::Blob;
use crate::model::artifact::{self, EXE, archive_stem};
use crate::model::name::ImageName;
use crate::model::node::WindowsBuild;
use crate::model::platform::NodePlatform;
use crate::node::installer;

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
        let Some(released) = own(official, &stem) else {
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
        let archives = self.archives.iter().map(|(release, name)| Ok((name.clone(), release.file(name)?)));
        Ok(WindowsFiles { exe: self.exe.0.file(&self.exe.1)?, archives: archives.collect::<Result<_>>()? })
    }

    /// Gives the exe's version.
    pub fn write(&self, writer: &mut KitWriter, files: &WindowsFiles, workloads: &Workloads) -> Result<String> {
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
        let images = unpacked(session, &for_agent(&agent, &loaded)?, &nodes)?;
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

/// One runtime image, then the other images, and the pause image once more if the agent asks for it by another name.
///
/// The pause image keeps its first name too, because nodes may have that one in `pause-image`.
fn for_agent<'l>(agent: &Agent, loaded: &'l [Loaded]) -> Result<Vec<(ImageName, &'l Loaded)>> {
    let stamped = |stamp: Option<&String>| stamp.map(|name| agent.resolve(&name.parse()?)).transpose();
    let (runtime, pause) = (stamped(agent.runtime_image.get())?, stamped(agent.pause_image.get())?);
    let is_asked = |it: &&Loaded| runtime.as_ref().is_some_and(|name| name.canonical() == it.name.canonical());
    let runtime = loaded.iter().find(is_asked).or(loaded.iter().find(|it| it.name.is_runtime()));

    let mut images: Vec<(ImageName, &Loaded)> = Vec::new();
    let others = loaded.iter().filter(|it| !it.name.is_runtime() && !is_asked(it));
    let renamed = pause.zip(loaded.iter().find(|it| it.name.is_pause()));
    for (name, image) in runtime.into_iter().chain(others).map(|it| (it.name.clone(), it)).chain(renamed) {
        if images.iter().all(|(taken, _)| taken.canonical() != name.canonical()) {
            images.push((name, image));
        }
    }
    Ok(images)
}
