//! Bringing files into a stage: `COPY`, `ADD` and `RUN --mount`.

use std::collections::BTreeMap;

use parse_dockerfile::{Flag, Source, UnescapedString};

use super::{Dockerfile, Stage};
use crate::base::digest::Digest;
use crate::model::recipe::{Checksum, has_wildcard};
use crate::project::checkout::disk::{Disk, Item, Node, Origin};
use crate::project::checkout::path::{join, split};
use crate::project::checkout::programs::{self, download, file_name};
use crate::project::checkout::reader::Reader;
use crate::project::checkout::unknown::{Known, known};

/// `ADD` unpacks these when they come from the checkout.
const TAR_ENDINGS: [&str; 6] = [".tar", ".tgz", ".tar.gz", ".tar.xz", ".tar.bz2", ".tar.zst"];

impl<'a> Stage<'a> {
    pub(super) fn bring(
        &mut self,
        dockerfile: &Dockerfile<'a>,
        is_add: bool,
        flags: &[Flag],
        sources: &[Source],
        target: &UnescapedString,
    ) -> Known<()> {
        let reader = dockerfile.reader;
        let mut settings = BTreeMap::new();
        for Flag { name, value, .. } in flags {
            let value = value.as_ref().map(|value| dockerfile.word(&mut self.shell, value)).transpose()?;
            settings.insert(name.value.as_ref(), value.unwrap_or_default());
        }
        let disk = dockerfile.disk_of(settings.get("from").map(String::as_str))?;
        let target = dockerfile.word(&mut self.shell, target)?;
        self.start_work();
        let to = self.shell.path(&target);
        let unpacks = settings.get("unpack").map(|value| value != "false");
        let accepted = ["from", "checksum", "unpack", "chmod", "chown", "link"];
        if let Some(flag) = settings.keys().find(|flag| !accepted.contains(flag)) {
            self.shell.disk.blur(&to, reader.unknown(format!("--{flag:.40} is not understood")));
            return Ok(());
        }
        let is_folder = matches!(self.shell.disk.get(&to), Some(Node::Folder(_)));
        let goes_inside = is_folder || target.ends_with('/') || sources.len() > 1;
        for source in sources {
            let source = match source {
                Source::Path(path) => dockerfile.word(&mut self.shell, path)?,
                _ => reader.unknown("a recipe takes only files and downloads, not a here-document").mark(),
            };
            if is_add && source.contains("://") {
                self.add_download(&source, settings.get("checksum"), &to, goes_inside, unpacks == Some(true))?;
                continue;
            }
            for item in disk.select(&join("", &source)) {
                match item {
                    Item::Named(name, _) if is_add && TAR_ENDINGS.iter().any(|ending| name.ends_with(ending)) => {
                        self.shell.disk.blur(&to, reader.unknown("a recipe can unpack only a download"));
                    }
                    Item::Named(name, node) => {
                        let is_folder = disk.is_folder(&node) || source.ends_with('/');
                        self.place(&name, node, is_folder, &to, goes_inside || has_wildcard(&source) && is_folder);
                    }
                    Item::Matches(member) => {
                        let (Origin::Archive(container) | Origin::Image(container)) = &member.origin;
                        reader.note_copied_wildcard(container, &member.path);
                        self.lay(&to, vec![Item::Matches(member)]);
                    }
                    other => self.lay(&to, vec![other]),
                }
            }
        }
        Ok(())
    }

    /// Docker copies what a folder holds, and never the folder itself.
    fn place(&mut self, name: &str, node: Node, is_folder: bool, to: &str, goes_inside: bool) {
        let is_new = self.shell.disk.get(to).is_none_or(|old| matches!(old, Node::ArchivePath(_)));
        if is_folder && (!is_new || goes_inside) {
            let items = node.items(self.shell.reader).map_or_else(|unknown| vec![Item::Blur(unknown)], Vec::from);
            self.lay(to, items);
        } else if goes_inside {
            self.lay(to, vec![Item::Named(name.to_owned(), node)]);
        } else {
            self.lay(split(to).0, vec![Item::Named(split(to).1.to_owned(), node)]);
        }
    }

    fn lay(&mut self, folder: &str, items: Vec<Item>) {
        self.shell.disk.make_folder(folder);
        self.shell.disk.merge(folder, items);
    }

    fn add_download(
        &mut self,
        url: &str,
        hash: Option<&String>,
        to: &str,
        goes_inside: bool,
        unpacks: bool,
    ) -> Known<()> {
        let reader = self.shell.reader;
        if let Some(hash) = hash {
            let digest = known(hash)?.parse::<Digest>().map_err(|error| reader.unknown(error))?;
            reader.check_download(url, Checksum::Pinned(digest));
        }
        let content = download(&mut self.shell, url);
        let name = file_name(url);
        if name.ends_with(".git") {
            self.shell.disk.blur(to, reader.unknown("a recipe cannot take files from a git repository"));
        } else if unpacks {
            self.shell.disk.make_folder(to);
            self.shell.input = content;
            programs::run(&mut self.shell, "tar", &["-xC".into(), to.into()])?;
        } else {
            self.place(name, Node::Text(content, reader.place()), false, to, goes_inside);
        }
        Ok(())
    }

    /// Gives the path of a bind mount, which lasts for one `RUN`.
    pub(super) fn mount(&mut self, dockerfile: &Dockerfile<'a>, written: &UnescapedString) -> Known<Option<String>> {
        let text = dockerfile.word(&mut self.shell, written)?;
        let setting = |names: &[&str]| {
            text.split(',')
                .filter_map(|pair| pair.split_once('='))
                .find(|(name, _)| names.contains(name))
                .map(|(_, value)| value)
        };
        let Some(target) = setting(&["target", "dst", "destination"]).map(|target| self.shell.path(target)) else {
            return Ok(None);
        };
        if setting(&["type"]).is_some_and(|kind| kind != "bind") {
            return Ok(None);
        }
        let node = dockerfile.disk_of(setting(&["from"]))?.need(&join("", setting(&["source", "src"]).unwrap_or("/")));
        dockerfile.move_to(&written.span);
        self.lay(split(&target).0, vec![Item::Named(split(&target).1.to_owned(), node)]);
        Ok(Some(target))
    }
}

impl<'a> Dockerfile<'a> {
    /// The files of a stage, of an image, or else of the checkout.
    fn disk_of(&self, from: Option<&str>) -> Known<Disk<'a>> {
        let Some(from) = from.map(known).transpose()? else {
            return Ok(Disk::new(self.reader, Node::Tree(String::new())));
        };
        let root = match self.stage_named(from).or(from.parse().ok()) {
            Some(index) => self.follow(index)?.shell.disk.need("/"),
            None => Stage::from_image(self.reader, from).shell.disk.need("/"),
        };
        Ok(Disk::new(self.reader, root))
    }
}

/// The patterns of `.dockerignore`. The last one that fits a path, or a folder above it, decides.
pub(in crate::project::checkout) struct Ignored(Vec<(glob::Pattern, bool)>);

impl Ignored {
    pub fn read(reader: &Reader) -> Known<Self> {
        let text = if reader.is_file(".dockerignore") { reader.text(".dockerignore")? } else { String::new() };
        let rule = |line: &str| {
            let path = join("", line.trim_start_matches('!'));
            Some((glob::Pattern::new(path.trim_start_matches('/')).ok()?, !line.starts_with('!')))
        };
        let lines = text.lines().map(str::trim).filter(|line| line.len() < 256 && !line.starts_with('#'));
        Ok(Self(lines.filter_map(rule).collect()))
    }

    pub fn holds(&self, reader: &Reader, path: &str) -> Known<bool> {
        reader.spend(self.0.len().saturating_mul(path.len()))?;
        let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        let fits = |pattern: &glob::Pattern| {
            std::path::Path::new(path)
                .ancestors()
                .any(|part| !part.as_os_str().is_empty() && pattern.matches_path_with(part, options))
        };
        Ok(self.0.iter().rfind(|(pattern, _)| fits(pattern)).is_some_and(|(_, ignores)| *ignores))
    }
}
