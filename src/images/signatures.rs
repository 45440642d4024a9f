//! Checking signatures while packing, and bringing them along.

use std::collections::{BTreeMap, BTreeSet};

use p256::ecdsa::VerifyingKey;

use super::attachments::{self, subject_of};
use super::image::{Image, ImageTree};
use super::pull::{Form, Selection};
use super::source::ImageSource;
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::{bail, collect_all};
use crate::base::event::Reporter;
use crate::base::parallel;
use crate::base::text::some_of;
use crate::model::name::ImageName;
use crate::model::oci::media;
use crate::model::signature;

/// Whose attachments are brought along from their registries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attachments {
    LeftBehind,
    OfSigned,
    OfAll,
}

pub(crate) struct Signatures {
    /// It must have signed every name.
    pub key: Option<VerifyingKey>,
    pub kept: Attachments,
}

impl Signatures {
    /// Makes each signed selection keep the bytes that its signature covers, and gives the attachments to pack.
    pub fn secure<'a>(&self, report: &Reporter, selections: &mut [Selection<'a>]) -> Result<Vec<ImageSource<'a>>> {
        if self.key.is_none() && self.kept == Attachments::LeftBehind {
            return Ok(Vec::new());
        }
        let _task = report.task("Looking for signatures", None);
        let vouched = vouched_for(selections);
        let secured = parallel::map(parallel::TRANSFERS, selections, |selection| {
            let subject = attachment_subject(&selection.source.name, &selection.named.tree);
            if subject.is_some_and(|subject| vouched.contains(&subject)) {
                return Ok((selection.clone(), Vec::new()));
            }
            self.secure_one(selection, selections)
        });
        let secured = collect_all(secured, |count| format!("the signatures of {count} images are not in order"))?;
        let unsure = selections.iter().map(|it| it.source).filter(|source| source.may_have_other_attachments());
        let unsure = some_of(unsure.map(|source| &source.name));
        if self.kept != Attachments::LeftBehind && !unsure.is_empty() {
            bail!(
                "--offline: the cache does not know whether there are signatures for {unsure}";
                "run the command once without --offline, or give --no-signatures to pack the images without them"
            );
        }
        let mut seen: BTreeSet<String> = selections.iter().map(|it| it.source.name.canonical()).collect();
        let mut attached = Vec::new();
        for (place, (selection, found)) in selections.iter_mut().zip(secured) {
            *place = selection;
            attached.extend(found.into_iter().filter(|source| seen.insert(source.name.canonical())));
        }
        Ok(attached)
    }

    fn secure_one<'a>(
        &self,
        selection: &Selection<'a>,
        all: &[Selection],
    ) -> Result<(Selection<'a>, Vec<ImageSource<'a>>)> {
        let source = selection.source;
        let asked = subjects(source, &selection.named.tree);
        let mut found = attachments::find(source, asked.clone()).map_err(|error| match self.key {
            Some(_) => error,
            None => error.hint("--no-signatures packs the images without asking for their signatures"),
        })?;
        if let Some(key) = &self.key {
            let listed = all.iter().map(|it| it.source).filter(|it| it.name.repository == source.name.repository);
            check(source, found.iter().chain(listed), key)?;
        }
        let is_signature =
            |it: &&ImageSource| attachments::is_signature(it.name.tag.as_deref().unwrap_or_default(), &it.root);
        let signed: Vec<_> =
            found.iter().filter(is_signature).filter_map(|it| subject_of(&it.name, &it.root)).collect();
        if self.kept == Attachments::LeftBehind || (self.kept == Attachments::OfSigned && signed.is_empty()) {
            return Ok((selection.clone(), Vec::new()));
        }
        let form = if signed.contains(&source.root.digest) { Form::Whole } else { Form::Original };
        let selection = selection.at_least(form)?;
        let kept = subjects(source, &selection.named.tree);
        found.extend(attachments::find(source, &kept - &asked)?);
        if selection.named.tree.root.digest != source.root.digest {
            // An attachment of an index that is left behind would be about nothing at the site.
            found.retain(|it| subject_of(&it.name, &it.root) != Some(source.root.digest));
        }
        for attached in &found {
            if let Some(key) = &self.key
                && could_run(&attached.tree()?)
            {
                check(attached, found.iter(), key)?;
            }
        }
        Ok((selection, found))
    }
}

/// What a name is about, if it is a mere attachment. Anyone can give a `subject` to an image or to a tagged chart.
fn attachment_subject(name: &ImageName, tree: &ImageTree) -> Option<Digest> {
    let has_own_tag = name.tag.as_deref().is_some_and(|tag| signature::subject_of_tag(tag).is_none());
    subject_of(name, &tree.root).filter(|_| !has_own_tag && !could_run(tree))
}

/// containerd runs whatever has an image's config and a file system, even if its manifest calls it an artifact.
fn could_run(tree: &ImageTree) -> bool {
    let is_image = |image: &Image| {
        [media::CONFIG, media::DOCKER_CONFIG].contains(&image.config.descriptor.media_type.as_str())
            && image.layers.iter().any(|layer| layer.descriptor.media_type.contains(".image."))
    };
    !tree.is_artifact() || tree.images.iter().any(is_image)
}

/// The digests of the names that are checked, of their attachments, of those attachments' own, and so on.
fn vouched_for(selections: &[Selection]) -> BTreeSet<Digest> {
    let mut by_subject = BTreeMap::<_, Vec<Digest>>::new();
    for Selection { source, named, .. } in selections {
        let subject = attachment_subject(&source.name, &named.tree);
        by_subject.entry(subject).or_default().extend(subjects(source, &named.tree));
    }
    let (mut vouched, mut pending) = (BTreeSet::new(), by_subject.remove(&None).unwrap_or_default());
    while let Some(digest) = pending.pop() {
        vouched.insert(digest);
        pending.extend(by_subject.remove(&Some(digest)).unwrap_or_default());
    }
    vouched
}

fn subjects(source: &ImageSource, tree: &ImageTree) -> BTreeSet<Digest> {
    tree.documents().map(|document| document.digest).chain([source.root.digest]).collect()
}

fn check<'a>(
    source: &ImageSource,
    candidates: impl Iterator<Item = &'a ImageSource<'a>>,
    key: &VerifyingKey,
) -> Result<()> {
    if !attachments::is_signed(source.root.digest, candidates, key)? {
        bail!(
            "{} ({}) has no signature by the key that --key names", source.name, source.root.digest;
            "check that this is the publisher's key, and that the registry or mirror has the signatures"
        );
    }
    Ok(())
}
