//! One file of an archive. What it is for may only be said later, so everything is learnt in one reading.

use std::io::{self, Read};
use std::ops::ControlFlow;

use super::Budget;
use crate::base::digest::{Digest, Hashing};
use crate::base::files::{DOCUMENT_LIMIT, read_limited};
use crate::images::stored::Stored;
use crate::io::archive::{End, Format, MemberKind, clean, decompress, walk};
use crate::io::file_kind::peek;
use crate::io::store::Blob;

/// No runtime image comes near this many files.
pub(crate) const LISTING_LIMIT: usize = 10_000;

/// For names and small JSON documents together, and as much again for each other use.
pub(super) const MEMORY_LIMIT: u64 = 32 << 20;

/// JSON beyond this size is rarely a manifest or config, and mostly an SBOM or an attestation.
const SMALL_DOCUMENT: u64 = 256 << 10;

#[derive(Clone)]
pub(crate) struct ScannedFile {
    pub digest: Digest,
    pub size: u64,
    pub format: Format,
    /// The digest of the content once uncompressed, unless that fails.
    pub diff_id: Option<Digest>,
    pub inside: Inside,
    pub kept: Stored,
}

#[derive(Clone)]
pub(crate) enum Inside {
    Document(Vec<u8>),
    Layer(Listing),
    Other,
}

/// Each use has memory of its own, so that many files or large SBOMs cannot crowd out a manifest.
pub(super) struct Budgets {
    pub documents: Budget,
    large_documents: Budget,
    listings: Budget,
    charts: Budget,
}

impl Default for Budgets {
    fn default() -> Self {
        let [documents, large_documents, listings, charts] = [MEMORY_LIMIT; 4].map(Budget::new);
        Self { documents, large_documents, listings, charts }
    }
}

/// What a layer has in the folders that a node extracts, in its order.
#[derive(Clone, Default)]
pub(crate) struct Listing {
    pub files: Vec<LayerFile>,
    /// There were more than could be kept.
    pub is_partial: bool,
}

#[derive(Clone)]
pub(crate) struct LayerFile {
    pub path: String,
    pub size: u64,
    pub is_folder: bool,
    /// Kept only of a chart.
    pub content: Option<Vec<u8>>,
}

impl LayerFile {
    /// A server installs each such file as a HelmChart resource.
    pub fn chart_name(&self) -> Option<&str> {
        self.path.strip_prefix("charts/")?.strip_suffix(".yaml").filter(|name| !name.contains('/'))
    }

    fn memory(&self) -> u64 {
        (self.path.len() + size_of::<Self>()) as u64
    }
}

impl ScannedFile {
    /// The memory that its listing takes.
    pub fn listing_size(&self) -> u64 {
        let Inside::Layer(listing) = &self.inside else { return 0 };
        listing.files.iter().map(LayerFile::memory).sum()
    }

    /// Reads a file as it passes by.
    pub(super) fn read(name: &str, data: impl Read, size: u64, budgets: &mut Budgets) -> io::Result<Self> {
        let mut stored = Hashing::new(data);
        let looked = look_into(name, &mut stored, size, budgets)?;
        io::copy(&mut stored, &mut io::sink())?;
        Ok(Self::new(stored.digest(), stored.size(), looked, Stored::Nowhere))
    }

    /// Reads a file that is on disk and hashed already.
    pub(super) fn of_blob(name: &str, blob: Blob, budgets: &mut Budgets) -> io::Result<Self> {
        let data = io::BufReader::with_capacity(crate::base::files::BUFFER, blob.open()?);
        Ok(Self::new(blob.digest, blob.size, look_into(name, data, blob.size, budgets)?, Stored::Blob(blob)))
    }

    fn new(digest: Digest, size: u64, (format, inside, unpacked): Looked, kept: Stored) -> Self {
        let diff_id = if format == Format::Plain { Some(digest) } else { unpacked };
        Self { digest, size, format, diff_id, inside, kept }
    }
}

/// A file's compression, what it holds, and its digest once uncompressed.
type Looked = (Format, Inside, Option<Digest>);

fn look_into(name: &str, data: impl Read, size: u64, budgets: &mut Budgets) -> io::Result<Looked> {
    let (head, mut data) = peek(data)?;
    let format = Format::of_content(&head);
    if format != Format::Plain {
        return Ok(match unpack(data, budgets) {
            Ok((inside, diff_id)) => (format, inside, Some(diff_id)),
            Err(_) => (format, Inside::Other, None),
        });
    }
    let is_needed = size <= SMALL_DOCUMENT || ["manifest.json", "index.json"].contains(&name);
    let budget = if is_needed { &mut budgets.documents } else { &mut budgets.large_documents };
    if is_json(&head) && size <= DOCUMENT_LIMIT && budget.spend(size) {
        let mut bytes = Vec::new();
        data.read_to_end(&mut bytes)?;
        return Ok((format, Inside::Document(bytes), None));
    }
    Ok((format, list(data, budgets), None))
}

fn is_json(head: &[u8]) -> bool {
    matches!(head.trim_ascii_start().first(), Some(b'{' | b'[')) && !head.contains(&0)
}

fn unpack(source: impl Read, budgets: &mut Budgets) -> io::Result<(Inside, Digest)> {
    let mut unpacked = Hashing::new(decompress(source)?.1);
    let inside = list(&mut unpacked, budgets);
    io::copy(&mut unpacked, &mut io::sink())?;
    Ok((inside, unpacked.digest()))
}

fn list(layer: impl Read, budgets: &mut Budgets) -> Inside {
    let mut listing = Listing::default();
    let end = walk::<()>(layer, |member| {
        let path = clean(&member.path);
        let top = path.strip_prefix("Files/").unwrap_or(&path).split('/').next();
        if matches!(top, Some("bin" | "charts" | ".wh.bin" | ".wh.charts")) {
            let is_folder = member.kind == MemberKind::Folder;
            let mut file = LayerFile { path, size: member.size, is_folder, content: None };
            if file.chart_name().is_some() && file.size <= DOCUMENT_LIMIT && budgets.charts.spend(file.size) {
                file.content = read_limited(member.data, DOCUMENT_LIMIT).ok();
            }
            if listing.files.len() < LISTING_LIMIT && budgets.listings.spend(file.memory()) {
                listing.files.push(file);
            } else {
                listing.is_partial = true;
            }
        }
        ControlFlow::Continue(())
    });
    match end {
        End::Marked | End::Unmarked => Inside::Layer(listing),
        End::Cut | End::Invalid(_) | End::Stopped(()) => Inside::Other,
    }
}
