//! Turns a folder of the pretended disk into a recipe's entries.

use std::rc::Rc;

use super::{ArchivePath, Item, Node, Origin};
use crate::model::node::check_path;
use crate::model::recipe::{Entry, Source, has_wildcard};
use crate::project::checkout::go_build::GoBuild;
use crate::project::checkout::path::split;
use crate::project::checkout::pattern::fits;
use crate::project::checkout::reader::{Reader, STEP};
use crate::project::checkout::unknown::{Known, RemoteText, Unknown, known, remote};

pub(in crate::project::checkout) enum Leaf {
    /// With the place that brings it in.
    Entry(Entry, Rc<str>),
    EmptyFolder(String),
    Agent(String),
    /// A path that only the overlay can fill, as the Dockerfile compiles its file.
    Compiled(String, Rc<GoBuild>),
    /// A path that only the overlay can fill, as its file cannot be worked out.
    Unknown(String, Unknown),
}

/// All that `node` holds, in the order in which it was laid down, for a copy of it at the relative path `to`.
pub(in crate::project::checkout) fn leaves(reader: &Reader, to: &str, node: &Node) -> Known<Vec<Leaf>> {
    reader.spend(STEP + to.len())?;
    let leaf = match node {
        Node::Folder(_) => return reader.nested(|| folder(reader, to, &node.items(reader)?)),
        Node::Tree(path) if reader.is_folder(path) => {
            return reader.nested(|| folder(reader, to, &node.items(reader)?));
        }
        Node::Tree(path) => entry(to, Source::Path(path.clone()), reader.place()),
        Node::ArchivePath(member) => named_member(reader, to, member),
        Node::Agent => Ok(Leaf::Agent(to.to_owned())),
        Node::Compiled(build) => Ok(Leaf::Compiled(to.to_owned(), build.clone())),
        Node::Unknown(unknown) => Err(unknown.clone()),
        Node::Text(text, place) => written(reader, to, text, place),
    };
    Ok(vec![leaf.unwrap_or_else(|unknown| Leaf::Unknown(to.to_owned(), unknown.needed_for(to)))])
}

fn folder(reader: &Reader, to: &str, items: &[Item]) -> Known<Vec<Leaf>> {
    let needed = |unknown: Unknown| unknown.needed_for(format!("what {to}/ holds"));
    if let Some(Item::Blur(unknown)) = items.iter().find(|item| matches!(item, Item::Blur(_))) {
        return Err(needed(unknown.clone().or_at(&reader.place())));
    }
    let (mut found, mut wildcards) = (Vec::new(), Vec::new());
    for item in items {
        match item {
            Item::Named(name, node) => {
                found.extend(leaves(reader, format!("{to}/{name}").trim_start_matches('/'), node)?)
            }
            Item::Matches(member) => {
                wildcards.push(split(&member.path).1);
                found.push(
                    source(reader, member)
                        .and_then(|source| entry(to, source, member.place.clone()))
                        .map_err(needed)?,
                );
            }
            Item::Removed(name, unknown)
                if wildcards.iter().any(|wildcard| fits(reader, wildcard, name) != Ok(false)) =>
            {
                return Err(needed(unknown.clone()));
            }
            Item::Removed(..) | Item::Blur(_) => {}
        }
    }
    Ok(if found.is_empty() { vec![Leaf::EmptyFolder(to.to_owned())] } else { found })
}

fn written(reader: &Reader, to: &str, text: &str, place: &str) -> Known<Leaf> {
    let Err(unknown) = known(text) else {
        return Err(Unknown::at(place, "a command writes its text, and a recipe takes only files and downloads"));
    };
    let place = Rc::from(unknown.place.as_str());
    match remote(text) {
        Some(RemoteText::Whole(url)) => entry(to, Source::Url { download: reader.download(&url), member: None }, place),
        Some(RemoteText::ArchivePath { url, path }) => {
            named_member(reader, to, &ArchivePath { origin: Origin::Archive(url.into()), path: path.into(), place })
        }
        _ => Err(unknown),
    }
}

fn named_member(reader: &Reader, to: &str, member: &ArchivePath) -> Known<Leaf> {
    let (folder, name) = split(to);
    let to = match has_wildcard(&member.path) {
        false => to,
        true if split(&member.path).1 == name => folder,
        true => return Err(Unknown::at(&member.place, "a member that is found by a wildcard cannot be renamed")),
    };
    entry(to, source(reader, member)?, member.place.clone())
}

fn source(reader: &Reader, member: &ArchivePath) -> Known<Source> {
    let path = member.path.clone();
    Ok(match &member.origin {
        Origin::Archive(url) => Source::Url { download: reader.download(url), member: Some(path) },
        Origin::Image(name) => {
            Source::Image { image: name.parse().map_err(|error| Unknown::at(&member.place, error))?, member: path }
        }
    })
}

fn entry(to: &str, source: Source, place: Rc<str>) -> Known<Leaf> {
    check_path(to).map_err(|error| Unknown::at(&place, error))?;
    Ok(Leaf::Entry(Entry { to: to.to_owned(), source }, place))
}
