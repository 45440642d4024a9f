//! What the installers make of a folder: RKE2's `install.sh` and `install.ps1`, and a build's own.

use crate::base::digest::Digest;
use crate::base::text::some_of;
use crate::folder::records::is_kit_archive;
use crate::folder::{Content, Entry, Folder};
use crate::io::file_kind::FileKind;
use crate::model::artifact::{self, BUNDLE, EXE, INSTALLER};
use crate::model::format::Format;
use crate::model::linux;
use crate::model::node::Nodes;
use crate::node::code::{self, Severity};
use crate::node::finding::Finding;
use crate::node::releases::{self, Release};

/// A folder with a release's tarball, as `install.sh` takes it from `INSTALL_RKE2_ARTIFACT_PATH`.
pub(super) struct ArtifactPath<'a> {
    folder: &'a Folder,
    pub tarball: &'a Entry,
    architecture: &'a str,
    main: Option<&'a Entry>,
    copies_groups: bool,
}

impl<'a> ArtifactPath<'a> {
    /// `release` stands in for the script, if that is not in the folder.
    pub fn new(folder: &'a Folder, tarball: &'a Entry, architecture: &'a str, release: Option<&Release>) -> Self {
        let main = linux::main_archives(architecture).iter().find_map(|name| folder.beside(tarball, name));
        let copies_groups = match folder.beside(tarball, linux::INSTALL_SCRIPT).map(|script| &script.content) {
            Some(Content::Text(script)) => linux::script_copies_groups(script),
            _ => release.and_then(|release| release.has(&releases::changes().group_archives)) != Some(false),
        };
        Self { folder, tarball, architecture, main: main.filter(|main| !main.is_sliced()), copies_groups }
    }

    /// `archives` are the folder's image archives for these nodes.
    pub fn check(&self, archives: &[&str]) -> Vec<Finding> {
        let mut found = self.check_checksums();
        let place = crate::base::files::folder_of(&self.tarball.path);
        if let Some(script) = self.folder.beside(self.tarball, linux::INSTALL_SCRIPT)
            && let Content::Text(text) = &script.content
        {
            if text.contains('\r') || text.starts_with('\u{feff}') {
                found.push(code::INSTALL_SCRIPT_BROKEN.of(script, "it was saved as Windows text, which sh cannot run"));
            } else if !linux::is_whole_script(text) {
                found.push(code::INSTALL_SCRIPT_BROKEN.of(script, "it is cut short, and would install nothing"));
            }
        }
        let [zstd, _] = linux::main_archives(self.architecture);
        if self.main.is_none() && !archives.is_empty() {
            let cause =
                format!("without {zstd}, install.sh installs no images, not even {}, and exits 0", some_of(archives));
            found.push(code::INSTALL_SKIPS_IMAGES.at(place, cause));
        }
        let beside = self.folder.entries.iter().filter(|entry| entry.is_beside(self.tarball)).map(|entry| &entry.name);
        let lists =
            some_of(beside.filter(|it| it.ends_with(".txt") && linux::group_in(it, self.architecture).is_some()));
        if self.main.is_some() && !lists.is_empty() && self.copies_groups {
            let cause = format!("install.sh copies {lists} to the node, which then tries to pull their images");
            found.push(code::LIST_IN_IMAGES_FOLDER.at(place, cause).fix("move the lists to a subfolder"));
        }
        found
    }

    /// A finding if the script installs images from the folder, but not from this archive.
    pub fn passes_over(&self, archive: &Entry) -> Option<Finding> {
        let main = &self.main.filter(|main| main.name != archive.name)?.name;
        let is_group = linux::group_in(&archive.name, self.architecture).is_some();
        if !self.copies_groups {
            let cause = format!("before v1.31.0, install.sh installs only {main}, so this archive reaches no node");
            // An archive that was made for this site is not left behind on purpose.
            let severity = if is_group && is_kit_archive(&archive.name) { Severity::Error } else { Severity::Warning };
            return Some(code::INSTALL_SKIPS_IMAGES.of(archive, cause).severity(severity));
        }
        let fix = format!("rename it to {}, with its suffix", linux::images_stem(Some("NAME"), self.architecture));
        let skipped = code::INSTALL_SKIPS_IMAGES.of(archive, "install.sh passes over this name");
        (!is_group).then(|| skipped.severity(Severity::Warning).fix(fix))
    }

    fn check_checksums(&self) -> Vec<Finding> {
        let name = linux::checksums(self.architecture);
        let Some((entry, file)) =
            self.folder.beside(self.tarball, &name).and_then(|it| Some((it, it.checksum_file()?)))
        else {
            let path = self.tarball.path.with_file_name(name);
            let missing = code::CHECKSUMS_MISSING.at(&path, "install.sh installs nothing without this file");
            return vec![missing.severity(Severity::Error).fix("copy it along with the tarball")];
        };
        // The script's `grep` sees the bytes as they are, with any byte order mark.
        let text = String::from_utf8_lossy(&file.bytes);
        let mut found = Vec::new();
        for Entry { name, .. } in [self.tarball].into_iter().chain(self.main) {
            let lines: Vec<&str> = text.lines().filter(|line| line.contains(name)).collect();
            let fault = match lines.as_slice() {
                [] if *name != self.tarball.name => {
                    let cause = format!("install.sh finds no line for {name}, so it installs no images, and exits 0");
                    found.push(code::INSTALL_SKIPS_IMAGES.of(entry, cause).fix("list it, as `rke2-xtask seal` does"));
                    continue;
                }
                [] => "finds no line".into(),
                [line] if is_plain_line_for(line, name) => continue,
                [_] => "cannot use the line".into(),
                _ => {
                    let rivals = file.lines.iter().map(|line| &line.name).filter(|it| it.contains(name) && *it != name);
                    format!("searches for the name anywhere in a line, and finds [{}] too", some_of(rivals))
                }
            };
            found.push(code::INSTALL_CHECKSUM.of(entry, format!("for {name}, install.sh {fault}, so it stops")));
        }
        found
    }
}

/// The script compares the line's first word, as text, with what `sha256sum` prints.
fn is_plain_line_for(line: &str, name: &str) -> bool {
    let hash = line.split_ascii_whitespace().next().unwrap_or_default();
    Digest::from_hex(hash).is_ok_and(|digest| digest.hex() == hash) && line.trim_end().ends_with(name)
}

pub(super) fn check_windows(folder: &Folder) -> Vec<Finding> {
    let mut found = Vec::new();
    for entry in folder.files() {
        if entry.name == BUNDLE {
            found.extend(check_bundle(folder, entry));
        } else if entry.kind == FileKind::Archive && entry.agent().is_some() {
            found.push(code::INSTALLER_NAME.of(entry, format!("it is a bundle, but install.ps1 looks for {BUNDLE}")));
        }
    }
    // What a kit has lost has a finding already.
    for (record, build) in folder.builds().filter(|_| folder.kit().is_none()) {
        let has_installer = folder.beside(record, INSTALLER).is_some();
        let mut needed = vec![if has_installer { vec![EXE] } else { vec![EXE, BUNDLE] }];
        needed.extend(has_installer.then(|| vec![artifact::CHECKSUMS]));
        // With the exe there, a lost archive shows as a missing image.
        if !build.artifacts.iter().any(|name| name == EXE) {
            needed
                .push(build.artifacts.iter().map(String::as_str).filter(|it| Format::of_name(it).is_some()).collect());
        }
        for names in needed {
            let Some(name) = names.first().filter(|name| build.artifacts.iter().any(|it| it == *name)) else {
                continue;
            };
            if names.iter().all(|name| folder.beside(record, name).is_none()) {
                let cause = "it belongs to the build and a node needs it, but it is not there";
                found.push(code::FILE_MISSING.at(&record.path.with_file_name(name), cause).on(Nodes::Windows(None)));
            }
        }
    }
    found
}

/// `install.ps1` takes the first line that holds the bundle's name anywhere, up to its first space.
fn check_bundle(folder: &Folder, bundle: &Entry) -> Option<Finding> {
    let Some(entry) = folder.beside(bundle, artifact::CHECKSUMS) else {
        let cause = "install.ps1 does not install a bundle without its checksum file";
        return bundle.claims.is_empty().then(|| code::CHECKSUMS_MISSING.of(bundle, cause));
    };
    let pattern = regex::Regex::new(&format!("(?i){BUNDLE}")).ok()?;
    let first = entry.checksum_file()?.lines.iter().find(|line| pattern.is_match(&line.text))?;
    let cause = if Some(first.digest) != bundle.digest && first.name != BUNDLE {
        format!("install.ps1 would take the hash of {} for the bundle, as that line comes first", first.name)
    } else if first.text.split(' ').next().is_some_and(|hash| Digest::from_hex(hash).is_err()) {
        "install.ps1 cannot read the bundle's line, which must start with the hash and a space".to_owned()
    } else {
        return None;
    };
    Some(code::CHECKSUMS_MALFORMED.of(entry, cause).on(Nodes::Windows(None)))
}
