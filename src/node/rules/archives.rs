//! The checks that need only the archives.

use std::collections::{BTreeMap, BTreeSet};

use super::{blobs, names, stream};
use crate::base::digest::Digest;
use crate::folder::{Archive, Folder};
use crate::model::name::ImageName;
use crate::node::code;
use crate::node::finding::Findings;

pub(in crate::node) fn check(folder: &Folder, findings: &mut Findings) {
    for entry in &folder.entries {
        if let Some(scan) = entry.scan() {
            stream::check(entry, scan, findings);
        }
    }
    for archive in folder.archives().filter(|archive| archive.scan.damage.is_none()) {
        names::check(archive, findings);
        if !archive.is_shallow {
            blobs::check(archive, findings);
        }
    }
    check_conflicts(folder, findings);
}

/// A node searches its archives in random order, so one tag must not stand for two images there.
fn check_conflicts(folder: &Folder, findings: &mut Findings) {
    let mut holders = BTreeMap::<String, Vec<(BTreeSet<Digest>, Archive)>>::new();
    for archive in folder.archives() {
        findings.extend(names::repeated_tags(archive));
        for (tag, own) in tags_of(archive) {
            let earlier = holders.entry(tag.clone()).or_default();
            let rival =
                earlier.iter().find(|(theirs, other)| theirs.is_disjoint(&own) && share_a_node(archive, *other));
            if let Some((_, other)) = rival {
                let cause =
                    format!("it gives {tag} other content than {} does; either may win", other.entry.path.display());
                findings.add(code::TAG_CONFLICT.of(archive.entry, cause));
            } else if !earlier.iter().any(|(theirs, other)| *theirs == own && other.entry.nodes == archive.entry.nodes)
            {
                earlier.push((own, archive));
            }
        }
    }
}

fn tags_of(archive: Archive) -> BTreeMap<String, BTreeSet<Digest>> {
    let mut tags = BTreeMap::<_, BTreeSet<_>>::new();
    for named in archive.images.iter().filter(|named| named.image.is_runnable() && named.image.config.is_present()) {
        for tag in named.names.iter().filter_map(ImageName::tagged) {
            tags.entry(tag).or_default().insert(named.image.id());
        }
    }
    tags
}

fn share_a_node(Archive { entry: one, .. }: Archive, Archive { entry: other, .. }: Archive) -> bool {
    one.nodes.overlaps(&other.nodes) || (one.is_on_node && one.is_beside(other))
}
