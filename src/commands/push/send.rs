//! Writing to the target: blobs first, then manifests, and each name last of all.

use std::collections::BTreeMap;

use super::PushStatus;
use super::decide::Shipment;
use super::names::TargetName;
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::ErrorKind;
use crate::base::event::Reporter;
use crate::base::parallel;
use crate::base::text::count;
use crate::images::image::{Image, Part};
use crate::model::document::Document;
use crate::model::oci::media;

/// The bytes sent for each blob and repository, or why it failed.
pub(super) type Uploads<'a> = BTreeMap<(Digest, &'a str), Result<u64>>;

/// Each blob goes up once. Other repositories then mount it.
pub(super) fn upload_blobs<'a>(report: &Reporter, shipments: &[(&'a TargetName, &Shipment)]) -> Uploads<'a> {
    if shipments.is_empty() {
        return Uploads::new();
    }
    let mut needs: BTreeMap<Digest, (&Part, BTreeMap<&str, &TargetName>)> = BTreeMap::new();
    for (name, shipment) in shipments {
        for part in parts_of(shipment) {
            let (_, names) = needs.entry(part.digest).or_insert((part, BTreeMap::new()));
            names.entry(&name.destination.name).or_insert(name);
        }
    }
    let mut needs: Vec<_> = needs.into_values().collect();
    needs.sort_by_key(|(part, _)| std::cmp::Reverse(part.size()));
    let label = format!("Sending {}", count(shipments.len(), "image"));
    let overall = report.overall(label, needs.iter().map(|(part, _)| part.size()).sum());
    let uploads = parallel::map(parallel::TRANSFERS, &needs, |(part, names)| {
        let uploads = upload_blob(part, names);
        overall.advance(part.size());
        uploads
    });
    uploads.into_iter().flatten().collect()
}

/// `names` has one name in each repository that needs the blob.
fn upload_blob<'a>(part: &Part, names: &BTreeMap<&'a str, &TargetName>) -> Uploads<'a> {
    let mut uploads = Uploads::new();
    let mut holder = None;
    for (&place, name) in names {
        let repository = &name.destination.repository;
        let was_sent = part.blob().and_then(|blob| repository.put_blob(&name.source.to_string(), blob, holder));
        if holder.is_none() && was_sent.is_ok() {
            holder = Some(repository);
        }
        uploads.insert((part.digest, place), was_sent.map(|was_sent| if was_sent { part.size() } else { 0 }));
    }
    uploads
}

fn parts_of(shipment: &Shipment) -> impl Iterator<Item = &Part> {
    shipment.tree.images.iter().flat_map(Image::parts)
}

/// The tag is written once, with all its platforms, since some registries never let a tag change.
pub(super) fn put_manifests(
    name: &TargetName,
    shipment: &Shipment,
    root: &Document,
    uploads: &Uploads,
) -> Result<PushStatus> {
    let place = name.destination.name.as_str();
    let sent =
        parts_of(shipment).filter_map(|part| uploads.get(&(part.digest, place)).cloned()).sum::<Result<u64>>()?;
    // Layers that were compressed here were not read from an archive.
    let has_own_zstd =
        parts_of(shipment).any(|it| it.scanned.is_none() && it.descriptor.media_type == media::ZSTD_LAYER);
    match put_documents(name, shipment, root) {
        Err(error) if has_own_zstd => Err(error.of_kind(ErrorKind::ZstdRefused)),
        Err(error) => Err(error),
        Ok(()) if shipment.before == Some(root.digest) && sent > 0 => Ok(PushStatus::Pushed),
        Ok(()) => Ok(shipment.status(root)),
    }
}

fn put_documents(name: &TargetName, shipment: &Shipment, root: &Document) -> Result<()> {
    let repository = &name.destination.repository;
    for document in shipment.tree.documents().filter(|document| document.digest != root.digest) {
        if shipment.is_exact || !document.is_index() {
            repository.put_manifest(&document.digest.to_string(), document)?;
        }
    }
    match shipment.before {
        Some(before) if before == root.digest => Ok(()),
        Some(_) => repository.put_manifest(&name.reference, root).map_err(|error| {
            error.hint(
                "if this registry's tags are immutable, delete the tag there and give all of its archives to one push",
            )
        }),
        None => repository.put_manifest(&name.reference, root),
    }
}

/// Lets clients find the name's referrers. It is safe to repeat, so a push that was cut off is finished by the next.
pub(super) fn list_referrers(name: &TargetName) -> Result<()> {
    for document in name.loaded.iter().flat_map(|loaded| loaded.tree.documents()) {
        if let Some(subject) = document.subject {
            name.destination.repository.list_referrer(subject, document)?;
        }
    }
    Ok(())
}

impl Shipment {
    pub fn status(&self, root: &Document) -> PushStatus {
        match self.before {
            Some(before) if before == root.digest => PushStatus::Present,
            _ if self.replaces => PushStatus::Replaced,
            _ => PushStatus::Pushed,
        }
    }
}
