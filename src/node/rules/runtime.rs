//! Does extracting the runtime image give the agent what it runs?

use crate::base::text::some_of;
use crate::folder::Archive;
use crate::images::catalog::KnownImage;
use crate::images::extracted::Extracted;
use crate::images::scan::LISTING_LIMIT;
use crate::io::archive::Format;
use crate::model::node::{AGENT_FILES, Cni, LINUX_AGENT_FILES, check_path};
use crate::model::oci::Os;
use crate::model::platform::PlatformFacts;
use crate::node::code::{self, Code, Severity};
use crate::node::finding::Finding;
use crate::node::needs::Request;

/// What the agent that extracts the image needs of it.
#[derive(Clone, Copy)]
pub(super) enum Needs {
    Layout,
    Rke2 { cni: Option<Cni> },
}

pub(super) fn check(archive: Archive, named: &KnownImage, needs: Needs) -> Vec<Finding> {
    let image = Runtime { archive, named };
    if !named.image.is_complete() {
        return Vec::new();
    }
    let Some(files) = Extracted::from(&named.image) else {
        return vec![image.has(code::RUNTIME_LAYOUT, "a layer that is not a whole tar archive")];
    };
    if let Some(fault) = image.layout(&files) {
        return vec![fault];
    }
    let mut found: Vec<_> = image.mixed_compression().into_iter().collect();
    if !files.has("charts") {
        let effect = "no charts/ folder, so the node extracts it at every start and fails on files that are in use";
        found.push(image.has(code::CHARTS_MISSING, effect));
    }
    if archive.is_windows() {
        found.extend(image.for_windows(&files));
        if let Needs::Rke2 { cni } = needs {
            found.extend(image.lacks(&files, &AGENT_FILES, "the agent"));
            found.extend(image.for_plugin(&files, cni));
        }
    } else if matches!(needs, Needs::Rke2 { .. }) {
        found.extend(image.lacks(&files, &LINUX_AGENT_FILES, "a Linux node"));
    }
    found
}

pub(super) fn check_digest(Request { name, origin, .. }: &Request) -> Option<Finding> {
    let cause = format!("it asks for {name}, and a node never looks in archives for a runtime image by digest");
    let fix = "name the image by its tag, or push it to the node's registry";
    name.digest.is_some().then(|| code::RUNTIME_MISSING.at(origin, cause).fix(fix))
}

struct Runtime<'a> {
    archive: Archive<'a>,
    named: &'a KnownImage,
}

impl Runtime<'_> {
    fn has(&self, code: Code, fault: impl std::fmt::Display) -> Finding {
        let finding = code.of(self.archive.entry, format!("{} has {fault}", self.named.label()));
        // The usual fixes speak of `build-windows`.
        if self.archive.is_windows() { finding } else { finding.fix("build it on top of the release's runtime image") }
    }

    fn layout(&self, files: &Extracted) -> Option<Finding> {
        if files.is_partial {
            Some(self.has(code::OVER_LIMIT, format!("too many files to check; a layer may have {LISTING_LIMIT}")))
        } else if files.files.iter().any(|file| file.path.starts_with("bin/") && !file.is_folder) {
            None
        } else if files.has("Files/bin") {
            Some(self.has(code::RUNTIME_LAYOUT, "its files below Files/, and a node extracts only bin/ and charts/"))
        } else {
            Some(self.has(code::RUNTIME_LAYOUT, "no files in bin/"))
        }
    }

    fn mixed_compression(&self) -> Option<Finding> {
        let mut is_raw =
            self.named.image.layers.iter().filter_map(|layer| Some(layer.scanned.as_ref()?.format == Format::Plain));
        let fault = "a compressed layer above an uncompressed first one, and a node takes them all as uncompressed";
        (is_raw.next()? && is_raw.any(|is_raw| !is_raw)).then(|| self.has(code::LAYER_COMPRESSION, fault))
    }

    fn for_windows(&self, files: &Extracted) -> Vec<Finding> {
        let faults = files.files.iter().filter_map(|file| check_path(&file.path).err());
        let mut found: Vec<_> =
            faults.map(|fault| self.has(code::RUNTIME_LAYOUT, format!("a bad name: {fault}"))).collect();
        let mut from_charts = files.files.iter().skip_while(|file| !file.path.starts_with("charts"));
        if from_charts.any(|file| file.path.starts_with("bin/")) {
            let fault = "charts/ ahead of files in bin/, so releases without a completion marker \
                         never retry a broken extraction";
            found.push(self.has(code::CHARTS_NOT_LAST, fault));
        }
        if let Some(platform) = self.named.image.platform.as_ref().filter(|platform| platform.os != Os::Windows) {
            let fault =
                format!("the platform {}; a node does not mind, but `docker load` refuses the mix", platform.label());
            found.push(self.has(code::RUNTIME_PLATFORM, fault));
        }
        found
    }

    fn lacks(&self, files: &Extracted, paths: &[&str], user: &str) -> Option<Finding> {
        let absent = some_of(paths.iter().filter(|path| !files.has(path)));
        (!absent.is_empty()).then(|| self.has(code::RUNTIME_FILE_MISSING, format!("no {absent}, which {user} needs")))
    }

    /// When the config names no plugin, any that is complete will do.
    fn for_plugin(&self, files: &Extracted, cni: Option<Cni>) -> Option<Finding> {
        let nearest = Cni::ALL.into_iter().min_by_key(|cni| cni.files().iter().filter(|path| !files.has(path)).count());
        let cni = cni.or(nearest)?;
        let (programs, optional): (Vec<_>, Vec<_>) = cni.files().iter().partition(|path| path.ends_with(".exe"));
        let for_bgp = self.lacks(files, &optional, &format!("{cni} with BGP"));
        self.lacks(files, &programs, &cni.to_string()).or(for_bgp.map(|finding| finding.severity(Severity::Warning)))
    }
}
