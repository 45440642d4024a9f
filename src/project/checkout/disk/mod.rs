//! The pretended disk that a script or a Dockerfile's stage works on. Paths are absolute.

mod entries;
mod node;

use std::borrow::Cow;
use std::collections::BTreeSet;

pub(super) use entries::{Leaf, leaves};
pub(super) use node::{ArchivePath, Item, Node, Origin};

use super::path::{join, split};
use super::pattern::fits;
use super::reader::Reader;
use super::unknown::{Known, Unknown, known, known_start};
use crate::model::recipe::has_wildcard;

const DEPTH_LIMIT: usize = 48;

pub(super) struct Disk<'a> {
    reader: &'a Reader,
    root: Node,
    /// Each path that was written or removed, and where.
    pub changes: Vec<(String, Unknown)>,
}

/// How to treat a folder that is not listed by name: as a new one, or as one that an unpacked archive may hold.
#[derive(Clone, Copy, PartialEq)]
enum Missing {
    IsNew,
    MayBeUnpacked,
}

impl<'a> Disk<'a> {
    pub fn new(reader: &'a Reader, root: Node) -> Self {
        Self { reader, root, changes: Vec::new() }
    }

    pub fn get(&self, path: &str) -> Option<Node> {
        let found = self.parts(path).and_then(|parts| self.root.find(self.reader, &parts));
        found.unwrap_or_else(|unknown| Some(Node::Unknown(unknown)))
    }

    /// What is at a path that a command needs.
    pub fn need(&self, path: &str) -> Node {
        self.get(path).unwrap_or_else(|| Node::Unknown(self.reader.unknown(format!("nothing makes {path}"))))
    }

    pub fn text(&self, path: &str) -> Known<String> {
        match self.need(path) {
            Node::Text(text, _) => Ok(text),
            Node::Tree(file) => self.reader.text(&file),
            Node::Unknown(unknown) => Err(unknown),
            _ => Err(self.reader.unknown(format!("what {path} holds is not known before the build"))),
        }
    }

    pub fn is_folder(&self, node: &Node) -> bool {
        match node {
            Node::Folder(_) => true,
            Node::Tree(path) => self.reader.is_folder(path),
            Node::ArchivePath(member) => member.looks_like_folder(),
            Node::Text(..) | Node::Agent | Node::Compiled(_) | Node::Unknown(_) => false,
        }
    }

    /// Everything that `path` names. Its last part may be a wildcard.
    pub fn select(&self, path: &str) -> Vec<Item> {
        let (folder, pattern) = split(path);
        if !has_wildcard(pattern) {
            return vec![Item::Named(pattern.to_owned(), self.need(path))];
        }
        let select = || -> Known<Vec<Item>> {
            let (pattern, folder) = (known(pattern)?, self.need(folder));
            folder.items(self.reader)?.iter().filter_map(|item| self.narrow(item, pattern).transpose()).collect()
        };
        select().unwrap_or_else(|unknown| vec![Item::Blur(unknown)])
    }

    fn narrow(&self, item: &Item, pattern: &str) -> Known<Option<Item>> {
        Ok(match item {
            Item::Named(name, _) | Item::Removed(name, _) if !fits(self.reader, pattern, name)? => None,
            Item::Matches(member) if pattern != "*" => match split(&member.path).1 {
                own if own == "*" || own == pattern => Some(Item::Matches(member.sibling(pattern))),
                own => return Err(self.reader.unknown(format!("the wildcards {own} and {pattern} cannot be joined"))),
            },
            _ => Some(item.clone()),
        })
    }

    pub fn make_folder(&mut self, path: &str) {
        // A folder with an unknown name matters only once something is put there.
        if known(path).is_ok() {
            self.edit(path, Missing::IsNew, |_| Ok(()));
        }
    }

    pub fn put(&mut self, path: &str, node: Node) {
        let (folder, name) = split(path);
        self.merge(folder, vec![Item::Named(name.to_owned(), node)]);
    }

    /// Lays items over a folder. Folders of the same name are joined.
    pub fn merge(&mut self, folder: &str, items: Vec<Item>) {
        for item in items {
            let (bytes, depth) = item.size();
            let name = if let Item::Named(name, _) = &item { name.clone() } else { String::new() };
            let path = join(folder, &name);
            if let Err(unknown) = self.reader.spend(bytes).and(self.parts(&path)).and(self.check_depth(&path, depth)) {
                return self.blur(&path, unknown);
            }
            if let Item::Named(_, node) = &item
                && self.is_folder(node)
                && matches!(self.get(&path), Some(old @ (Node::Folder(_) | Node::Tree(_))) if self.is_folder(&old))
            {
                let inner = node.items(self.reader).map_or_else(|unknown| vec![Item::Blur(unknown)], Cow::into_owned);
                self.merge(&path, inner);
                continue;
            }
            self.note_change(path);
            self.edit(folder, Missing::MayBeUnpacked, |items| {
                items.retain(|old| !matches!(old, Item::Named(old, _) if *old == name));
                items.push(item);
                Ok(())
            });
        }
    }

    /// Removes everything that `path` names. Its last part may be a wildcard.
    pub fn remove(&mut self, path: &str) {
        let (reader, (folder, pattern)) = (self.reader, split(path));
        if known(path).is_err() || self.get(folder).is_none() {
            return;
        }
        if self.get(path).is_some() {
            self.note_change(path.to_owned());
        }
        self.edit(folder, Missing::MayBeUnpacked, |items| {
            let is_removed = |item: &mut Item| match item {
                Item::Named(name, _) => fits(reader, pattern, name) == Ok(true),
                Item::Matches(member) => pattern == "*" || pattern == split(&member.path).1,
                Item::Removed(..) | Item::Blur(_) => false,
            };
            let removed: Vec<Item> = items.extract_if(.., is_removed).collect();
            if removed.is_empty() || came_twice(&removed, items) {
                items.push(Item::Removed(pattern.to_owned(), partly_removed(reader)));
            }
            Ok(())
        });
    }

    /// Makes everything in the folder `path` unknown. If only the start of `path` is known, the folder that this
    /// start names is taken.
    pub fn blur(&mut self, path: &str, unknown: Unknown) {
        let folder = if known(path).is_ok() { path } else { split(known_start(path)).0 };
        let folder = if self.parts(folder).is_ok() { folder } else { "" };
        self.changes.push((format!("{}/", folder.trim_end_matches('/')), unknown.clone()));
        self.edit(folder, Missing::MayBeUnpacked, |items| {
            items.push(Item::Blur(unknown.altered()));
            Ok(())
        });
    }

    fn note_change(&mut self, path: String) {
        let change = self.reader.unknown(format!("this changes {}", split(&path).1));
        self.changes.push((path, change));
    }

    fn edit(&mut self, folder: &str, missing: Missing, change: impl FnOnce(&mut Vec<Item>) -> Known<()>) {
        let reader = self.reader;
        let edited = self.parts(folder).and_then(|parts| change(open(reader, &mut self.root, &parts, missing)?));
        if let Err(unknown) = edited {
            self.root = Node::Unknown(unknown);
        }
    }

    fn parts<'p>(&self, path: &'p str) -> Known<Vec<&'p str>> {
        self.reader.spend(path.len())?;
        self.check_depth(known(path)?, 0)?;
        Ok(path.split('/').filter(|part| !part.is_empty()).collect())
    }

    fn check_depth(&self, path: &str, below: usize) -> Known<()> {
        if path.matches('/').count() + below > DEPTH_LIMIT {
            return Err(self.reader.fail(self.reader.unknown("folders nest too deeply")));
        }
        Ok(())
    }
}

/// The items of the folder at `path`, which is made or opened as needed.
fn open<'n>(reader: &Reader, node: &'n mut Node, path: &[&str], missing: Missing) -> Known<&'n mut Vec<Item>> {
    if !matches!(node, Node::Folder(_)) {
        *node = Node::Folder(node.items(reader).map_or_else(|unknown| vec![Item::Blur(unknown)], Cow::into_owned));
    }
    let Node::Folder(items) = node else { return Err(reader.unknown("this is not a folder")) };
    reader.spend(items.len())?;
    let Some((name, rest)) = path.split_first() else { return Ok(items) };
    let own = |item: &Item| matches!(item, Item::Named(own, _) if own == name);
    let found = match node::child(reader, items, path)? {
        Some(Cow::Borrowed(_)) if items.iter().any(own) => None,
        Some(Cow::Owned(member @ Node::ArchivePath(_))) if missing == Missing::MayBeUnpacked => {
            items.push(Item::Removed((*name).to_owned(), partly_removed(reader)));
            Some(member)
        }
        Some(Cow::Owned(unknown @ Node::Unknown(_))) => Some(unknown),
        _ => Some(Node::Folder(Vec::new())),
    };
    if let Some(node) = found {
        items.retain(|item| !own(item));
        items.push(Item::Named((*name).to_owned(), node));
    }
    match items.iter_mut().rfind(|item| own(item)) {
        Some(Item::Named(_, node)) => open(reader, node, rest, missing),
        _ => Err(reader.unknown("this is not a folder")),
    }
}

/// Whether something was unpacked by name, and also with the rest of its archive.
fn came_twice(removed: &[Item], rest: &[Item]) -> bool {
    let whole = rest.iter().filter_map(|item| if let Item::Matches(all) = item { Some(&all.origin) } else { None });
    let whole: BTreeSet<&Origin> = whole.collect();
    removed.iter().any(|item| match item {
        Item::Named(_, Node::ArchivePath(member)) | Item::Matches(member) => whole.contains(&member.origin),
        _ => false,
    })
}

fn partly_removed(reader: &Reader) -> Unknown {
    reader.unknown("this changes part of what an archive brought, and the rest is taken whole")
}
