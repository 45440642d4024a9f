//! From the checked files of a release to the files of a kit.

use std::collections::BTreeMap;

use super::asked::Requests;
use super::earlier::Additions;
use super::extras::Extras;
use super::linux::LinuxPlan;
use super::release::Fetched;
use super::windows::{WindowsFiles, WindowsPlan};
use super::workloads::Workloads;
use super::writer::KitWriter;
use super::{Kit, KitOptions, node_script, readme};
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::{Context, bail};
use crate::folder::details::KitDetails;
use crate::folder::records::{DeltaSupport, KIT_FORMAT, KIT_README, KitRecord, SiteSettings};
use crate::folder::seal::{Seal, checksums_of};
use crate::folder::{Folder, Reading, places_of_settings};
use crate::io::cosign::SigningKey;
use crate::io::exe::Agent;
use crate::io::output::{Output, Staged};
use crate::io::pack::Packer;
use crate::io::session::Session;
use crate::io::store::Blob;
use crate::node::{self, Question, Severity, Site};

/// Everything that a kit is made from, at hand and checked.
pub(super) struct Ingredients<'a> {
    pub sites: &'a [Site],
    pub linux: Vec<(&'a LinuxPlan<'a>, Fetched)>,
    pub windows: Vec<(&'a WindowsPlan<'a>, WindowsFiles)>,
    pub script: Blob,
    /// The files of the kit's `release` folder.
    pub evidence: Fetched,
    pub workloads: Workloads<'a>,
    pub extras: Extras,
    pub additions: Additions,
    pub seal: Seal<'a>,
    pub time: u64,
}

fn distinct<'a, T: PartialEq + Clone + 'a>(items: impl Iterator<Item = &'a T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(item) {
            kept.push(item.clone());
        }
    }
    kept
}

impl Ingredients<'_> {
    /// Names the kit that these make, so that a second run need not unpack anything to find it unchanged.
    pub fn identity(&self, options: &KitOptions) -> Result<Digest> {
        let mut files: Vec<&Blob> = self.evidence.values().chain([&self.script]).collect();
        files.extend(self.linux.iter().flat_map(|(_, fetched)| fetched.values()));
        for (_, WindowsFiles { exe, archives, .. }) in &self.windows {
            files.extend(archives.iter().map(|(_, archive)| archive).chain([exe]));
        }
        let files: Vec<Digest> = files.into_iter().map(|file| file.digest).collect();
        let choices: Vec<_> = self.linux.iter().map(|(plan, _)| (&plan.groups, &plan.left_out)).collect();
        let builds: Vec<_> = self.windows.iter().map(|(plan, _)| plan.build).collect();
        // Another build of this tool may make another kit.
        let program = fs_err::metadata(std::env::current_exe()?)?;
        let program = (program.len(), program.modified()?);
        let signer = self.seal.key.map(|key| Digest::of(key.sign(b"")));
        let settings = (options.split, options.compression, self.time, signer, program);
        let additions = [&self.additions.sealed, &self.additions.unsealed].map(|files| checksums_of(files, ""));
        let workloads = (self.workloads.identity(), self.workloads.sources.identity(), self.extras.identity()?);
        Digest::of_json(&(files, additions, self.settings(), choices, builds, workloads, settings))
    }

    pub fn write(&self, session: &Session, options: &KitOptions, tag: Option<&str>, output: Output) -> Result<Kit> {
        let binaries = self.linux.iter().map(|(plan, fetched)| plan.binary(session, fetched));
        let binaries = binaries.collect::<Result<Vec<_>>>()?;
        let release = release_of(&binaries, tag)?;
        let packer = Packer { session, level: options.compression };
        let mut writer = KitWriter {
            output: &output,
            packer,
            split: options.split,
            time: self.time,
            contents: Vec::new(),
            staged: Vec::new(),
            images: BTreeMap::new(),
            sources: self.workloads.sources.clone(),
            origins: Vec::new(),
        };
        for ((plan, fetched), binary) in self.linux.iter().zip(&binaries) {
            let requests = Requests::new(binary, self.sites, &options.mirrors);
            plan.write(&mut writer, fetched, &self.script, &self.workloads, &requests)?;
        }
        let mut windows_agent = None;
        for (plan, files) in &self.windows {
            windows_agent = Some(plan.write(&mut writer, files, &self.workloads, self.sites)?);
        }
        writer.archives(&self.workloads.pull_artifacts(session)?, options.split, |part| {
            part.map_or("charts.tar.zst".into(), |part| format!("charts.{part}.tar.zst"))
        })?;
        for (name, file) in &self.evidence {
            writer.file(&format!("release/{name}"), file)?;
        }
        self.extras.write(&mut writer)?;
        let plans = || self.linux.iter().map(|(plan, _)| plan);
        // The release itself may have an image that --exclude took from the workloads.
        let excluded =
            self.extras.excluded.iter().filter(|it| !writer.images.values().any(|all| all.contains(&it.image)));
        let mut record = KitRecord {
            format: KIT_FORMAT,
            release,
            architectures: plans().map(|plan| plan.architecture.to_owned()).collect(),
            windows: self.windows.iter().map(|(plan, _)| plan.build.name.to_owned()).collect(),
            windows_agent,
            sites: self.settings(),
            groups: distinct(plans().flat_map(|plan| &plan.groups)),
            left_out: distinct(plans().flat_map(|plan| &plan.left_out).chain(excluded)),
            images: writer.images.clone(),
            details: KitDetails {
                origins: writer.origins.clone(),
                unlisted: self.windows.iter().flat_map(|(_, files)| files.unlisted.clone()).collect(),
                ..self.extras.details.clone()
            },
            has_tool: self.extras.details.tool_runs_on.is_some(),
            deltas: DeltaSupport::of_this_tool(),
            is_signed: self.seal.key.is_some(),
            files: writer.staged.iter().map(|staged| staged.file.clone()).collect(),
        };
        node_script::write(&mut writer, &record)?;
        writer.file(KIT_README, readme::text(&record).into_bytes())?;
        let mut staged = writer.staged;
        record.files = staged.iter().map(|staged| staged.file.clone()).collect();
        staged.push(record.stage(&output)?);
        let listing = checksums_of(&[&staged[..], &self.additions.sealed].concat(), "");
        staged.extend(self.seal.stage(&output, listing)?);

        output.check_vacant(&staged.iter().map(|staged| staged.file.name.clone()).collect::<Vec<_>>())?;
        let warnings = self.check(session, options, &staged)?;
        let changed = output.publish(&staged)?;
        record.files = staged.into_iter().map(|staged| staged.file).collect();
        Ok(Kit { record, folder: options.out.clone(), inputs: Vec::new(), changed, warnings })
    }

    /// Asks what `verify` will ask at the site, and gives its warnings.
    fn check(&self, session: &Session, options: &KitOptions, staged: &[Staged]) -> Result<Vec<String>> {
        let files = [staged, &self.additions.sealed, &self.additions.unsealed].concat();
        let folder = Folder::staged(&options.out, &files).read(session, Reading::Everything);
        let unsigned = &places_of_settings(&options.sites);
        let question = Question { key: self.seal.key.map(SigningKey::public), unsigned, ..Question::default() };
        let findings = node::check(&folder, &question)
            .require(&session.report, "a node would not start from this kit, so it was not written")?;
        Ok(findings.iter().filter(|it| it.severity == Severity::Warning).map(ToString::to_string).collect())
    }

    fn settings(&self) -> Vec<SiteSettings> {
        distinct(self.sites.iter().map(Site::settings).collect::<Vec<_>>().iter())
    }
}

/// The version of the servers' binary, which must be the one that was asked for.
fn release_of(binaries: &[Agent], tag: Option<&str>) -> Result<String> {
    match (binaries.first().and_then(|binary| binary.version.get()).map(String::as_str), tag) {
        (Some(version), Some(tag)) if version != tag => {
            bail!("the release {tag} has the binary of {version}"; "check what --from and --mirror lead to")
        }
        (version, tag) => Ok(version.or(tag).context(|| "RKE2's tarball does not show its version")?.to_owned()),
    }
}
