//! What lies on the pretended disk: not bytes, but where each thing came from.

use std::borrow::Cow;
use std::rc::Rc;

use crate::model::recipe::has_wildcard;
use crate::project::checkout::go_build::GoBuild;
use crate::project::checkout::path::split;
use crate::project::checkout::pattern::fits;
use crate::project::checkout::reader::Reader;
use crate::project::checkout::unknown::{Known, Unknown};

#[derive(Debug, Clone)]
pub(in crate::project::checkout) enum Node {
    /// Oldest first. A later item hides an earlier one of the same name.
    Folder(Vec<Item>),
    /// A file that a command wrote, and where. A download is the mark of its URL.
    Text(String, Rc<str>),
    /// A file or folder of the checkout.
    Tree(String),
    /// A file or folder in an archive or image, which is not opened before the build.
    ArchivePath(ArchivePath),
    /// The exe that the build script made.
    Agent,
    /// A program that a Dockerfile's stage compiled.
    Compiled(Rc<GoBuild>),
    Unknown(Unknown),
}

#[derive(Debug, Clone)]
pub(in crate::project::checkout) enum Item {
    Named(String, Node),
    /// All that the wildcard at the end of the member's path fits, each under its own name.
    Matches(ArchivePath),
    /// A name or a wildcard that was deleted, so that an earlier `Matches` no longer brings it.
    Removed(String, Unknown),
    /// Something may have added to this folder, or changed anything that it held.
    Blur(Unknown),
}

#[derive(Debug, Clone)]
pub(in crate::project::checkout) struct ArchivePath {
    pub origin: Origin,
    pub path: String,
    pub place: Rc<str>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::project::checkout) enum Origin {
    /// By its URL.
    Archive(Rc<str>),
    Image(Rc<str>),
}

impl ArchivePath {
    /// The same origin, with another last part.
    pub(super) fn sibling(&self, name: &str) -> Self {
        let folder = self.path.strip_suffix(split(&self.path).1).unwrap_or_default();
        Self { path: format!("{folder}{name}"), ..self.clone() }
    }

    /// Guesses from the name, since the archive is not there yet. A file has an extension, or is all capitals.
    pub(super) fn looks_like_folder(&self) -> bool {
        let name = split(&self.path).1;
        let has_extension = name.rsplit_once('.').is_some_and(|(_, extension)| {
            extension.len() > 1 && extension.starts_with(char::is_alphabetic) && !extension.contains(['-', '_'])
        });
        !has_extension && name.contains(|c: char| !c.is_ascii_uppercase() && c != '_' && c != '-')
    }

    /// How many first letters the archive's name shares with a part of `path`.
    fn likeness(&self, path: &[&str]) -> usize {
        let (Origin::Archive(name) | Origin::Image(name)) = &self.origin;
        let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let name = letters(split(name).1);
        let shared = |part: &&str| letters(part).chars().zip(name.chars()).take_while(|(a, b)| a == b).count();
        path.iter().map(shared).filter(|shared| *shared > 2).max().unwrap_or(0)
    }
}

impl Node {
    /// What it holds, taken as a folder.
    pub fn items(&self, reader: &Reader) -> Known<Cow<'_, [Item]>> {
        Ok(Cow::Owned(match self {
            Self::Folder(items) => return Ok(Cow::Borrowed(items)),
            Self::Tree(folder) if reader.is_folder(folder) => {
                let path = |name: &str| format!("{folder}/{name}").trim_start_matches('/').to_owned();
                let item = |name: &String| Item::Named(name.clone(), Self::Tree(path(name)));
                reader.names(folder)?.iter().map(item).collect()
            }
            Self::ArchivePath(member) => {
                vec![Item::Matches(ArchivePath { path: format!("{}/*", member.path), ..member.clone() })]
            }
            Self::Unknown(unknown) => vec![Item::Blur(unknown.clone())],
            Self::Tree(_) | Self::Text(..) | Self::Agent | Self::Compiled(_) => {
                return Err(reader.unknown("a file is used as a folder"));
            }
        }))
    }

    /// What is at `path` below this node.
    pub(super) fn find(&self, reader: &Reader, path: &[&str]) -> Known<Option<Self>> {
        let Some((_, rest)) = path.split_first() else {
            reader.spend(self.size().0)?;
            return Ok(Some(self.clone()));
        };
        let Ok(items) = self.items(reader) else { return Ok(None) };
        child(reader, &items, path)?.map_or(Ok(None), |child| child.find(reader, rest))
    }

    /// About how many bytes it takes, and how deep it goes.
    pub(super) fn size(&self) -> (usize, usize) {
        let add = |(bytes, depth): (usize, usize), item: &Item| {
            let (more, below) = item.size();
            (bytes + more, depth.max(below + 1))
        };
        match self {
            Self::Folder(items) => items.iter().fold((0, 0), add),
            Self::Text(text, _) | Self::Tree(text) | Self::ArchivePath(ArchivePath { path: text, .. }) => {
                (text.len(), 0)
            }
            Self::Unknown(unknown) => (unknown.reason.len(), 0),
            Self::Agent | Self::Compiled(_) => (0, 0),
        }
    }
}

impl Item {
    pub(super) fn size(&self) -> (usize, usize) {
        let (name, (bytes, depth)) = match self {
            Self::Named(name, node) => (name, node.size()),
            Self::Matches(ArchivePath { path: text, .. }) | Self::Removed(text, _) => (text, (0, 0)),
            Self::Blur(unknown) => (&unknown.reason, (0, 0)),
        };
        (size_of::<Self>() + name.len() + bytes, depth)
    }
}

/// What a folder holds under the first name of `path`, which may be a wildcard that fits one thing.
///
/// Where several archives were unpacked whole, a name is looked for in the one that is named most like it, or else
/// the last. The build fails if it is not there.
pub(super) fn child<'n>(reader: &Reader, items: &'n [Item], path: &[&str]) -> Known<Option<Cow<'n, Node>>> {
    let name = path.first().copied().unwrap_or_default();
    reader.spend(items.len().saturating_mul(name.len()))?;
    let (mut named, mut members, mut otherwise) = (Vec::new(), Vec::new(), None);
    for item in items {
        match item {
            Item::Named(own, node) if own == name || has_wildcard(name) && fits(reader, name, own)? => named.push(node),
            Item::Matches(member) if fits(reader, split(&member.path).1, name)? => members.push(member),
            Item::Removed(pattern, _) if fits(reader, pattern, name)? => members.clear(),
            Item::Blur(unknown) => (named, members, otherwise) = (Vec::new(), Vec::new(), Some(unknown)),
            _ => {}
        }
    }
    Ok(match named.as_slice() {
        [node] => Some(Cow::Borrowed(*node)),
        [_, ..] => return Err(reader.unknown(format!("{name} fits several files"))),
        [] => match members.into_iter().max_by_key(|member| member.likeness(path)) {
            Some(member) => {
                Some(Cow::Owned(Node::ArchivePath(ArchivePath { place: reader.place(), ..member.sibling(name) })))
            }
            None => otherwise.map(|unknown| Cow::Owned(Node::Unknown(unknown.clone().or_at(&reader.place())))),
        },
    })
}
