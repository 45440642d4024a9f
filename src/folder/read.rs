//! Reading each file of a folder once.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::PathBuf;

use super::entry::Tar;
use super::records::{BuildRecord, KIT_RECORD, KitRecord, read_record};
use super::{ChecksumFile, Content, Entry, Folder, Origin, archive};
use crate::Result;
use crate::base::checksums::Checksums;
use crate::base::digest::{Digest, Hashing};
use crate::base::files::{decode_text, read_text};
use crate::base::parallel;
use crate::base::text::count;
use crate::images::catalog::Catalog;
use crate::images::load::Purpose;
use crate::images::scan::{self, Depth, Keeper, Scan};
use crate::io::archive::decompress;
use crate::io::exe::Agent;
use crate::io::file_kind::{FileKind, name_of};
use crate::io::node_config::NodeConfig;
use crate::io::session::Session;
use crate::io::slices;
use crate::model::name::listed_names;

/// How much of a folder to read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    /// The exe, the small files and the head of each archive.
    Names,
    Everything,
    /// Everything, with the images kept at hand.
    Keeping(Purpose),
}

/// Reads the checksum files and the records, which say what the other files should be.
pub(super) fn documents(entries: &mut [Entry], positions: &BTreeMap<PathBuf, usize>) {
    for position in 0..entries.len() {
        let entry = &entries[position];
        let signature = positions.get(&entry.place.with_added_extension("sig")).map(|position| &entries[*position]);
        let content = match entry.kind {
            _ if !matches!(entry.content, Content::Unread) => continue,
            FileKind::Checksums => checksum_file(entry, signature),
            FileKind::Record if entry.name == KIT_RECORD => KitRecord::read(&entry.location).map(Content::Kit),
            // Other tools write a `build.json` too.
            FileKind::Record => Ok(BuildRecord::read(&entry.location).map_or(Content::Unread, Content::Build)),
            _ => continue,
        };
        entries[position].content = content.unwrap_or_else(Content::Unreadable);
    }
}

fn checksum_file(entry: &Entry, signature: Option<&Entry>) -> Result<Content> {
    let bytes = read_record(&entry.location)?;
    let Checksums { lines, faults } = Checksums::parse(&decode_text(&bytes)?, &name_of(&entry.path.with_extension("")));
    let signature = signature.filter(|file| file.size.is_some()).map(|file| read_text(&file.location));
    Ok(Content::Checksums(ChecksumFile { bytes, lines, faults, signature }))
}

/// What the reading of one file gave.
struct Outcome {
    content: Option<Content>,
    digest: Option<Digest>,
    digest_of_slices: Option<Digest>,
}

impl Folder {
    pub fn read(mut self, session: &Session, reading: Reading) -> Self {
        let size = self.entries.iter().filter_map(|entry| entry.size).sum();
        let overall = (reading != Reading::Names && size > scan::WORTH_SHOWING)
            .then(|| session.report.overall(format!("Reading {}", count(self.entries.len(), "file")), size));
        let outcomes = parallel::map(parallel::cores(), &self.entries, |entry| {
            let outcome = read(session, entry, reading);
            if let Some(overall) = &overall {
                overall.advance(entry.size.unwrap_or(0));
            }
            outcome
        });
        for (entry, outcome) in self.entries.iter_mut().zip(outcomes) {
            match outcome {
                Ok(Outcome { content, digest, digest_of_slices }) => {
                    entry.digest = digest;
                    entry.digest_of_slices = digest_of_slices;
                    if let Some(content) = content {
                        entry.content = content;
                        archive::classify(entry);
                    }
                }
                Err(error) => entry.content = Content::Unreadable(error),
            }
        }
        self
    }
}

fn read(session: &Session, entry: &Entry, reading: Reading) -> Result<Outcome> {
    let mut outcome = Outcome { content: None, digest: entry.digest, digest_of_slices: None };
    if let Content::Unreadable(error) = &entry.content {
        return Err(error.clone());
    }
    let is_joined = entry.size.is_some() && !entry.slices.is_empty();
    let needs_digest = reading != Reading::Names && entry.digest.is_none() && (is_joined || !entry.claims.is_empty());
    outcome.content = match entry.kind {
        FileKind::Binary | FileKind::Bundle if reading == Reading::Names => None,
        FileKind::Archive | FileKind::Bundle | FileKind::Layout => {
            let tar = read_tar(session, entry, reading, needs_digest)?;
            outcome.digest = outcome.digest.or(tar.scan.digest);
            Some(Content::Tar(Box::new(tar)))
        }
        FileKind::Exe | FileKind::Binary => {
            let mut file = Hashing::new(open(session, entry)?);
            let agent = if entry.is_for_linux() { Agent::read_linux(&mut file) } else { Agent::read(&mut file) };
            io::copy(&mut file, &mut io::sink())?;
            outcome.digest = Some(file.digest());
            Some(Content::Program(agent))
        }
        FileKind::List => Some(Content::List(listed_names(&read_text(&entry.location)?).collect())),
        FileKind::DropIn => Some(Content::DropIn(NodeConfig::load(&entry.location)?)),
        FileKind::Script => Some(Content::Text(String::from_utf8_lossy(&read_record(&entry.location)?).into())),
        _ => None,
    };
    if needs_digest && outcome.digest.is_none() && entry.kind != FileKind::Layout {
        outcome.digest = Some(Digest::of_stream(open(session, entry)?)?.0);
    }
    if is_joined && reading != Reading::Names {
        outcome.digest_of_slices = Some(Digest::of_stream(slices::join(&entry.slices)?.0)?.0);
    }
    Ok(outcome)
}

fn open(session: &Session, entry: &Entry) -> Result<Box<dyn Read + Send>> {
    if entry.is_sliced() && entry.origin == Origin::Staged {
        return Ok(slices::join(&entry.slices)?.0);
    }
    Ok(Box::new(scan::open(&session.report, &entry.location)?))
}

fn read_tar(session: &Session, entry: &Entry, reading: Reading, needs_digest: bool) -> Result<Tar> {
    let mut depth = if needs_digest { Depth::ContentAndDigest } else { Depth::Content };
    let mut keeper = None;
    match reading {
        Reading::Names => depth = Depth::Names,
        Reading::Keeping(_) if has_gzip_twin(entry) => depth = Depth::Names,
        Reading::Keeping(purpose) if entry.kind != FileKind::Bundle => {
            keeper = Some(Keeper::new(&session.store, &entry.location, purpose == Purpose::Push)?);
        }
        _ => {}
    }
    let scan = match entry.kind {
        FileKind::Layout => Scan::of_path(&session.report, &entry.location, depth, None)?,
        _ => Scan::read(open(session, entry)?, depth, keeper.as_ref())?,
    };
    let catalog = Catalog::of(&scan.members);
    Ok(Tar { images: catalog.images(), catalog, scan, is_shallow: depth == Depth::Names })
}

/// A build writes each archive in two formats. Both start with the list of images, so that much tells them equal.
/// The images are taken from the gzip one, since its layers can go to a registry as they are.
fn has_gzip_twin(entry: &Entry) -> bool {
    entry.origin == Origin::Found
        && entry.name.ends_with(".tar.zst")
        && head_of(entry.path.with_extension("gz")).is_some_and(|twin| head_of(entry.path.clone()) == Some(twin))
}

fn head_of(archive: PathBuf) -> Option<Vec<u8>> {
    let mut head = Vec::new();
    let file = archive.is_file().then(|| std::fs::File::open(archive))?.ok()?;
    decompress(file).ok()?.1.take(1 << 20).read_to_end(&mut head).ok()?;
    head.starts_with(b"manifest.json\0").then_some(head)
}
