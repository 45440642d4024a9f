//! The files of an archive or a layout folder, by name.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use super::file::{Budgets, MEMORY_LIMIT, ScannedFile};
use super::keeper::Keeper;
use super::pipe::Pipe;
use super::{Damage, Depth};
use crate::Result;
use crate::base::digest::Digest;
use crate::base::error::bail;
use crate::base::files::{self, read_limited};
use crate::io::archive::{End, Format, Member, MemberKind, clean, decompress, walk};
use crate::io::exe::{self, Agent};
use crate::io::file_kind::{describe, is_tar, peek};
use crate::io::slices;
use crate::io::store::Blob;
use crate::model::node;

pub(crate) const BUNDLED_EXE: &str = "bin/rke2.exe";
pub(crate) const BUNDLED_BINARY: &str = "bin/rke2";

const MEMBER_LIMIT: usize = 50_000;
const LARGE: u64 = 1 << 20;

#[derive(Default)]
pub(crate) struct Members {
    files: BTreeMap<String, Arc<ScannedFile>>,
    links: BTreeMap<String, String>,
    names_by_digest: BTreeMap<Digest, String>,
    /// How a name is written in the tar, where that is not its clean form.
    spellings: BTreeMap<String, String>,
    /// Names that occur twice with different content.
    pub repeated: BTreeSet<String>,
    /// Names that are hard links, which containerd passes over and the loader misreads.
    pub hard_links: BTreeSet<String>,
    /// The agent, if this is a bundle.
    pub agent: Option<Result<Agent>>,
    /// RKE2's binary, if this is a release's tarball for Linux.
    pub binary: Option<Result<Agent>>,
}

impl Members {
    pub(super) fn of_folder(folder: &Path) -> Result<(Self, Option<Damage>)> {
        let mut reader = MemberReader::new(Depth::Content, None);
        // Only these belong to a layout. Tools keep their own files beside them.
        for top in ["oci-layout", "index.json", "manifest.json", "blobs"].map(|name| folder.join(name)) {
            for entry in walkdir::WalkDir::new(&top).follow_links(true).sort_by_file_name() {
                let entry = match entry {
                    Err(_) if !top.exists() => continue,
                    entry => entry?,
                };
                if entry.file_type().is_file() {
                    let name = files::relative(entry.path(), folder).to_string_lossy().into_owned();
                    let blob = Blob::in_place(entry.path(), &entry.metadata()?, 0, fs_err::File::open(entry.path())?)?;
                    reader.members.insert(&name, ScannedFile::of_blob(&name, blob, &mut reader.budgets)?);
                }
                if let Some(excess) = reader.excess() {
                    return Ok((reader.members, Some(excess)));
                }
            }
        }
        Ok((reader.members, None))
    }

    /// Fails only if `keeper` does.
    pub(super) fn of_tar(mut tar: Pipe, depth: Depth, keeper: Option<&Keeper>) -> Result<(Self, Option<Damage>)> {
        let mut reader = MemberReader::new(depth, keeper);
        let (head, end) = match peek(&mut tar) {
            Ok((head, source)) => (head, walk(source, |member| reader.visit(member))),
            Err(error) => (Vec::new(), End::Invalid(error)),
        };
        // A compressed stream's own checksum comes after the end of the tar.
        if !matches!(end, End::Stopped(_)) {
            tar.drain();
        }
        let damage = match (end, reader.last) {
            (End::Marked, _) => None,
            (End::Stopped(outcome), _) => outcome?,
            (_, None) => Some(Damage::NotTar(format!("it is not a tar archive: its content is {}", describe(&head)))),
            (End::Unmarked, Some(last)) => Some(Damage::Truncated(format!("it is cut short after {last}"))),
            (End::Cut, Some(last)) => Some(Damage::Truncated(format!("it is cut short in or after {last}"))),
            (End::Invalid(_), Some(last)) => Some(Damage::Corrupt(format!("the tar header after {last} is damaged"))),
        };
        Ok((reader.members, damage))
    }

    /// The file at `path`, through any links.
    pub fn get(&self, path: &str) -> Option<&Arc<ScannedFile>> {
        let path = clean(path);
        let mut hops = std::iter::successors(Some(&path), |path| self.links.get(*path)).take(8);
        hops.find_map(|path| self.files.get(path))
    }

    /// containerd finds a blob by its content. A damaged one is still found by its name.
    pub fn by_digest(&self, digest: Digest) -> Option<&Arc<ScannedFile>> {
        let name = self.names_by_digest.get(&digest).cloned();
        self.get(&name.unwrap_or_else(|| format!("blobs/sha256/{}", digest.hex())))
    }

    /// The name in the tar, if it is not exactly `path`. The node's loader compares names as they are.
    pub fn other_spelling(&self, path: &str) -> Option<String> {
        let cleaned = clean(path);
        Some(self.spellings.get(&cleaned).cloned().unwrap_or(cleaned)).filter(|written| written != path)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &ScannedFile)> {
        self.files.iter().map(|(name, file)| (name.as_str(), file.as_ref()))
    }

    fn insert(&mut self, name: &str, file: ScannedFile) {
        match self.files.get(name) {
            Some(first) if first.digest == file.digest => {}
            Some(_) => drop(self.repeated.insert(name.to_owned())),
            None => {
                self.names_by_digest.insert(file.digest, name.to_owned());
                self.files.insert(name.to_owned(), Arc::new(file));
            }
        }
    }
}

/// The bytes of an exe, or of the one in a bundle.
pub(crate) fn agent_bytes(path: &Path) -> Result<Vec<u8>> {
    let (format, content) = decompress(slices::open(&slices::whole_of(path).unwrap_or(path.to_owned()))?.0)?;
    let (head, content) = peek(content)?;
    if format == Format::Plain && !is_tar(&head) {
        return read_limited(content, exe::SIZE_LIMIT);
    }
    let mut renamed = None;
    let end = walk(content, |member| {
        let name = clean(&member.path);
        if name == BUNDLED_EXE || name == BUNDLED_BINARY {
            return ControlFlow::Break(read_limited(member.data, exe::SIZE_LIMIT));
        }
        if renamed.is_none() && node::is_exe(&name) {
            renamed = renamed_agent(member.data).map(|(bytes, _)| bytes);
        }
        ControlFlow::Continue(())
    });
    match (end, renamed) {
        (End::Stopped(bytes), _) => bytes,
        (_, Some(bytes)) => Ok(bytes),
        _ => bail!("it is no exe, and no bundle with {BUNDLED_EXE} or {BUNDLED_BINARY}"),
    }
}

/// A recipe may give the agent another name in the bundle. Only the agent is stamped with a runtime image.
fn renamed_agent(program: impl std::io::Read) -> Option<(Vec<u8>, Agent)> {
    let bytes = read_limited(program, exe::SIZE_LIMIT).ok()?;
    let agent = Agent::parse(&bytes).ok().filter(|agent| agent.runtime_image.get().is_some())?;
    Some((bytes, agent))
}

struct MemberReader<'a> {
    members: Members,
    budgets: Budgets,
    last: Option<String>,
    depth: Depth,
    keeper: Option<&'a Keeper<'a>>,
}

impl<'a> MemberReader<'a> {
    fn new(depth: Depth, keeper: Option<&'a Keeper<'a>>) -> Self {
        Self { members: Members::default(), budgets: Budgets::default(), last: None, depth, keeper }
    }

    fn visit(&mut self, member: Member) -> ControlFlow<Result<Option<Damage>>> {
        let name = clean(&member.path);
        self.last = Some(name.clone());
        if self.depth == Depth::Names && member.size > LARGE && self.members.files.contains_key("manifest.json") {
            return ControlFlow::Break(Ok(None));
        }
        match self.take(name, member).map(|()| self.excess()) {
            Ok(None) => ControlFlow::Continue(()),
            outcome => ControlFlow::Break(outcome),
        }
    }

    fn excess(&self) -> Option<Damage> {
        if self.members.files.len() + self.members.links.len() > MEMBER_LIMIT {
            return Some(Damage::OverLimit(format!("it has more than {MEMBER_LIMIT} files")));
        }
        let cause = || format!("its names and JSON documents take more than {} MiB", MEMORY_LIMIT >> 20);
        self.budgets.documents.is_exceeded.then(|| Damage::OverLimit(cause()))
    }

    fn take(&mut self, name: String, mut member: Member) -> Result<()> {
        let members = &mut self.members;
        match &member.kind {
            kind @ (MemberKind::Symlink(written) | MemberKind::HardLink(written)) => {
                self.budgets.documents.spend(written.len() as u64);
                if let Some(target) = kind.link_target(&name) {
                    members.links.insert(name.clone(), target);
                }
                if let MemberKind::HardLink(_) = kind {
                    members.hard_links.insert(name.clone());
                }
            }
            MemberKind::File if name == BUNDLED_EXE => members.agent = Some(Agent::read(member.data)),
            MemberKind::File if name == BUNDLED_BINARY => members.binary = Some(Agent::read_linux(member.data)),
            MemberKind::File if members.agent.is_none() && node::is_exe(&name) => {
                members.agent = renamed_agent(member.data).map(|(_, agent)| Ok(agent));
            }
            MemberKind::File => {
                let file = match self.keeper {
                    Some(keeper) => keeper.keep(&name, &mut member, &mut self.budgets)?,
                    None => ScannedFile::read(&name, member.data, member.size, &mut self.budgets)?,
                };
                // If it is shorter, the archive is cut, which the walk is about to find.
                if file.size == member.size {
                    members.insert(&name, file);
                }
            }
            MemberKind::Folder | MemberKind::Other => return Ok(()),
        }
        self.budgets.documents.spend(2 * member.path.len() as u64);
        if name != member.path {
            members.spellings.insert(name, member.path);
        }
        Ok(())
    }
}
