//! Are these the files that were listed and signed, and all of them?

use p256::ecdsa::VerifyingKey;

use crate::folder::{ChecksumFile, Content, Entry, Folder, Origin, nodes_of};
use crate::io::file_kind::FileKind;
use crate::io::slices;
use crate::model::{artifact, signature};
use crate::node::Question;
use crate::node::answer::Signature;
use crate::node::code::{self, Severity};
use crate::node::finding::{Finding, Findings};

pub(in crate::node) fn check(folder: &Folder, question: &Question, findings: &mut Findings) -> Signature {
    for (entry, file) in folder.checksum_files() {
        findings.extend(file.faults.iter().map(|fault| code::CHECKSUMS_MALFORMED.of(entry, fault)));
    }
    let signature = check_signatures(folder, question.key, findings);
    for (path, cause) in &folder.lost {
        findings.add(code::FILE_MISSING.at(path, cause).on(nodes_of(path)));
    }
    let has_key = question.key.is_some() && folder.checksum_files().next().is_some();
    for entry in &folder.entries {
        findings.extend(check_content(entry));
        if entry.origin != Origin::Beside {
            findings.extend(check_listed(
                entry,
                has_key && !question.unsigned.iter().any(|it| entry.place.starts_with(it)),
            ));
        }
    }
    signature
}

fn check_content(entry: &Entry) -> Option<Finding> {
    if let Content::Unreadable(error) = &entry.content {
        return Some(code::FILE_UNREADABLE.of(entry, error));
    }
    let digest = entry.digest?;
    if let Some((claimed, list)) = entry.claims.iter().find(|(claimed, _)| *claimed != digest) {
        let cause = format!("its SHA-256 is {}, but {} says {}", digest.hex(), list.display(), claimed.hex());
        return Some(code::CHECKSUM_MISMATCH.of(entry, cause));
    }
    let finding = code::CHECKSUM_MISMATCH.of(entry, "it is not what the slices beside it give when they are joined");
    let fix = format!("delete it, and join the slices again: {}", slices::join_command(&entry.name));
    (entry.digest_of_slices? != digest).then(|| finding.fix(fix))
}

/// With `needs_signature`, whatever is not listed is not to be trusted.
fn check_listed(entry: &Entry, needs_signature: bool) -> Option<Finding> {
    let is_ordinary = entry.kind == FileKind::Other && slices::whole_of(&entry.path).is_none();
    match entry.kind {
        // Their own files and slices are listed in their place, and the seal answers for itself.
        FileKind::Layout | FileKind::Checksums => return None,
        FileKind::Signature if entry.is_seal => return None,
        FileKind::Archive if entry.is_sliced() => return None,
        _ => {}
    }
    let is_document = matches!(entry.kind, FileKind::Signature | FileKind::Record | FileKind::Script);
    if let Some(list) = entry.stray_in.as_ref().filter(|_| entry.is_kits_own || !(is_ordinary || is_document)) {
        let cause = format!("{} does not list it, so it does not belong with the files beside it", list.display());
        let fix = "delete it if it is left from before; if you added it to a kit, run `rke2-xtask seal`";
        return Some(code::CHECKSUM_UNLISTED.of(entry, cause).severity(Severity::Error).fix(fix));
    }
    if !entry.claims.is_empty() || (entry.has_listed_slices && !entry.slices.is_empty()) {
        return None;
    }
    let unlisted = code::CHECKSUM_UNLISTED.of(entry, "no checksum file lists it");
    if needs_signature {
        let finding = code::CHECKSUM_UNLISTED.of(entry, "no checksum file lists it, so it is not signed");
        Some(
            finding.severity(Severity::Error).fix("move it out of the folder, or have its maker seal the folder again"),
        )
    } else if entry.has_listed_slices {
        let finding = code::CHECKSUM_UNLISTED.of(entry, "only the slices that it was joined from have checksums");
        Some(finding.fix("verify the slices before you delete them"))
    } else if (is_ordinary || is_document) && entry.origin != Origin::Named {
        None
    } else if entry.is_under_checksums {
        Some(if entry.name == artifact::BUNDLE { unlisted.severity(Severity::Error) } else { unlisted })
    } else {
        let cause = "it is no exe, bundle, archive or image list, and has no checksum";
        is_ordinary.then(|| code::FILE_UNCHECKED.of(entry, cause))
    }
}

fn check_signatures(folder: &Folder, key: Option<&VerifyingKey>, findings: &mut Findings) -> Signature {
    let Some(key) = key else { return check_without_key(folder, findings) };
    if folder.checksum_files().next().is_none() {
        let cause = "there is no checksum file, so the key can vouch for nothing";
        findings.add(code::CHECKSUMS_MISSING.found(cause).severity(Severity::Error));
        return Signature::Lost;
    }
    let mut signature = Signature::Checked;
    // One checksum file is signed. It lists the folder's other checksum files, and so vouches for them.
    for (entry, file) in
        folder.checksum_files().filter(|(it, _)| it.claims.iter().all(|(digest, _)| Some(*digest) != it.digest))
    {
        if let Some(finding) = check_signature(entry, file, key) {
            signature = signature.max(if file.signature.is_none() { Signature::Lost } else { Signature::Invalid });
            findings.add(finding);
        }
    }
    signature
}

fn check_without_key(folder: &Folder, findings: &mut Findings) -> Signature {
    if let Some((record, _)) = folder.kit().filter(|(_, kit)| kit.is_signed)
        && !folder.checksum_files().any(|(entry, file)| entry.is_beside(record) && file.signature.is_some())
    {
        findings.add(code::SIGNATURE_MISSING.of(record, "it says that the kit is signed, but the signature is lost"));
        return Signature::Lost;
    }
    if folder.checksum_files().any(|(_, file)| file.signature.is_some()) {
        Signature::Unchecked
    } else {
        Signature::None
    }
}

/// The signature is what `cosign sign-blob` writes: DER in base64.
fn check_signature(entry: &Entry, file: &ChecksumFile, key: &VerifyingKey) -> Option<Finding> {
    let path = entry.path.with_added_extension("sig");
    let cause = match &file.signature {
        None => return Some(code::SIGNATURE_MISSING.of(entry, format!("{} is not there", path.display()))),
        Some(Err(error)) => error.to_string(),
        Some(Ok(text)) => match signature::is_signed(&file.bytes, &text.split_whitespace().collect::<String>(), key) {
            Some(true) => return None,
            Some(false) => format!("it is not a signature of {} by this key", entry.path.display()),
            None => "it is not an ECDSA signature in base64".to_owned(),
        },
    };
    Some(code::SIGNATURE_INVALID.at(&path, cause))
}
