//! The flaws of an archive's blobs, as findings.

use crate::base::text::some_of;
use crate::folder::Archive;
use crate::images::flaws::{FlawFinder, FlawKind};
use crate::model::platform::PlatformFacts;
use crate::node::code;
use crate::node::finding::Findings;

pub(super) fn check(archive: Archive, findings: &mut Findings) {
    let finder = FlawFinder::new(&archive.scan.members);
    let catalog = archive.catalog;
    let of_tagged = catalog.tagged().iter().flat_map(|entry| finder.of_tagged(entry));
    let of_records = catalog.all_records().iter().flat_map(|record| finder.of_record(record));
    for flaw in finder.damaged_members().chain(of_tagged).chain(of_records) {
        let code = match flaw.kind {
            FlawKind::BlobMissing => code::BLOB_MISSING,
            FlawKind::BaseLayerMissing => code::BASE_LAYER_MISSING,
            FlawKind::BlobDigest => code::BLOB_DIGEST,
            FlawKind::DiffId => code::DIFF_ID,
            FlawKind::LayerCompression => code::LAYER_COMPRESSION,
        };
        findings.add(code.of(archive.entry, flaw.cause));
    }
    for record in catalog.all_records() {
        let Some(tree) = record.tree.as_ref().filter(|tree| !tree.images.is_empty()) else { continue };
        let carried: Vec<_> = tree.carried().filter_map(|image| image.platform.as_ref()).collect();
        let listed = tree.absent.iter().map(|entry| &entry.platform).chain(tree.images.iter().map(|it| &it.platform));
        let left_out = listed.flatten().filter(|platform| !carried.contains(platform) && !platform.is_attestation());
        let left_out = some_of(left_out.map(PlatformFacts::label));
        if !left_out.is_empty() {
            let cause = format!("the index of {} lists {left_out}, which the archive does not hold", record.label());
            findings.add(code::PLATFORM_LEFT_OUT.of(archive.entry, cause));
        }
    }
}
