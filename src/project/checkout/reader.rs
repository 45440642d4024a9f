//! One reading of a checkout. All access to the real files goes through it, and so does the count of work that stops
//! an endless script.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use regex::{Regex, RegexBuilder};

use super::syntax::Script;
use super::unknown::{Known, Unknown};
use crate::base::files::read_text;
use crate::model::recipe::{Checksum, Download, Source};

/// Work is counted in bytes handled. A real checkout needs about a tenth of this.
const WORK_LIMIT: usize = 48 << 20;
/// What a command or a file costs, apart from its bytes.
pub(super) const STEP: usize = 512;
const DEPTH_LIMIT: usize = 64;
const REGEX_LIMIT: usize = 128 << 10;

#[derive(Default)]
pub(super) struct Reader {
    root: PathBuf,
    files_read: RefCell<BTreeSet<String>>,
    /// The archives and images that a `COPY` takes a wildcard from, each with that member.
    copied_wildcards: RefCell<BTreeSet<(String, String)>>,
    place: RefCell<Rc<str>>,
    work: Cell<usize>,
    depth: Cell<usize>,
    failure: RefCell<Option<Unknown>>,
    regexes: RefCell<BTreeMap<String, Rc<Regex>>>,
    /// Each script by its name and text. The same few are followed many times.
    scripts: RefCell<BTreeMap<(String, String), Rc<Script>>>,
    /// How the tree checks each URL.
    checksums: RefCell<BTreeMap<String, Checksum>>,
    /// The HTTP headers that the tree sends to each URL.
    headers: RefCell<BTreeMap<String, BTreeMap<String, String>>>,
}

impl Reader {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), ..Self::default() }
    }

    pub fn is_file(&self, path: &str) -> bool {
        self.root.join(path).is_file()
    }

    pub fn is_folder(&self, path: &str) -> bool {
        self.root.join(path).is_dir()
    }

    pub fn text(&self, path: &str) -> Known<String> {
        // Opening a named pipe would wait for ever.
        if !self.is_file(path) {
            return Err(self.unknown(format!("the checkout has no file {path}")));
        }
        self.depend_on(path);
        let text = read_text(&self.root.join(path)).map_err(|error| self.unknown(error))?;
        self.spend(STEP + text.len())?;
        Ok(text)
    }

    /// Parses each script once.
    pub fn script(&self, file: &str, text: &str, parse: impl FnOnce() -> Known<Script>) -> Known<Rc<Script>> {
        self.spend(text.len())?;
        let key = (file.to_owned(), text.to_owned());
        if let Some(script) = self.scripts.borrow().get(&key) {
            return Ok(script.clone());
        }
        let script = Rc::new(parse()?);
        self.scripts.borrow_mut().insert(key, script.clone());
        Ok(script)
    }

    /// The names in a folder, sorted.
    pub fn names(&self, folder: &str) -> Known<BTreeSet<String>> {
        let name = |entry: std::io::Result<fs_err::DirEntry>| {
            self.spend(STEP / 8)?;
            Ok(entry.map_err(|error| self.unknown(error))?.file_name().to_string_lossy().into_owned())
        };
        fs_err::read_dir(self.root.join(folder)).map_err(|error| self.unknown(error))?.map(name).collect()
    }

    /// Notes that the result depends on this file, so that the version must account for it.
    pub fn depend_on(&self, path: &str) {
        self.files_read.borrow_mut().insert(path.to_owned());
    }

    pub fn files_read(&self) -> Vec<String> {
        self.files_read.borrow().iter().cloned().collect()
    }

    /// A URL with the checksum and the headers that the tree has for it.
    pub fn download(&self, url: &str) -> Download {
        let headers = self.headers.borrow().get(url).cloned().unwrap_or_default();
        Download { url: url.to_owned(), checksum: self.checksum(url), headers }
    }

    pub fn send_headers(&self, url: &str, headers: &BTreeMap<String, String>) {
        self.headers.borrow_mut().insert(url.to_owned(), headers.clone());
    }

    fn checksum(&self, url: &str) -> Checksum {
        self.checksums.borrow().get(url).cloned().unwrap_or(Checksum::None)
    }

    /// Notes a check of a download. A hash in the tree wins over a downloaded one.
    pub fn check_download(&self, url: &str, checksum: Checksum) {
        match (self.checksum(url), &checksum) {
            (Checksum::Pinned(old), Checksum::Pinned(new)) if old != *new => {
                self.fail(self.unknown(format!("{url} is pinned to two different hashes")));
            }
            (Checksum::Pinned(_), _) => {}
            _ => {
                self.checksums.borrow_mut().insert(url.to_owned(), checksum);
            }
        }
    }

    pub fn note_copied_wildcard(&self, container: &str, member: &str) {
        self.copied_wildcards.borrow_mut().insert((container.to_owned(), member.to_owned()));
    }

    pub fn is_copied_wildcard(&self, source: &Source) -> bool {
        let (container, member) = match source {
            Source::Url { download, member: Some(member) } => (download.url.as_str(), member),
            Source::Image { image, member } => (image.as_written(), member),
            _ => return false,
        };
        self.copied_wildcards.borrow().contains(&(container.to_owned(), member.clone()))
    }

    /// The file and line that are being read.
    pub fn place(&self) -> Rc<str> {
        self.place.borrow().clone()
    }

    pub fn move_to(&self, place: impl Into<Rc<str>>) {
        self.place.replace(place.into());
    }

    pub fn unknown(&self, reason: impl Display) -> Unknown {
        Unknown::at(&self.place(), reason)
    }

    pub fn unseen_archive(&self) -> Unknown {
        self.unknown("what an archive holds is not known before the build")
    }

    /// Ends the reading: from now on, all work is refused with the first failure.
    pub fn fail(&self, failure: Unknown) -> Unknown {
        self.failure.borrow_mut().get_or_insert(failure).clone()
    }

    pub fn check(&self) -> Known<()> {
        self.failure.borrow().clone().map_or(Ok(()), Err)
    }

    pub fn spend(&self, work: usize) -> Known<()> {
        self.work.set(self.work.get().saturating_add(work));
        if self.work.get() > WORK_LIMIT {
            self.fail(self.unknown("this takes too much work to follow; does it loop or grow without end?"));
        }
        self.check()
    }

    /// Runs `inner` one level deeper, and fails at the limit, so that recursion in a script cannot overflow the stack.
    pub fn nested<T>(&self, inner: impl FnOnce() -> Known<T>) -> Known<T> {
        if self.depth.get() >= DEPTH_LIMIT {
            return Err(self.fail(self.unknown("this nests too deeply; does it include or call itself?")));
        }
        self.depth.set(self.depth.get() + 1);
        let result = inner();
        self.depth.set(self.depth.get() - 1);
        result
    }

    /// Compiles each expression once, and charges for matching it against `subject`.
    pub fn regex(&self, expression: &str, subject: &str) -> Known<Rc<Regex>> {
        self.spend(subject.len().saturating_mul(1 + expression.len() / 16))?;
        if let Some(regex) = self.regexes.borrow().get(expression) {
            return Ok(regex.clone());
        }
        self.spend(REGEX_LIMIT.saturating_add(expression.len().saturating_mul(STEP)))?;
        let regex = RegexBuilder::new(expression).size_limit(REGEX_LIMIT).dot_matches_new_line(true).build();
        let regex = Rc::new(regex.map_err(|_| self.unknown("this pattern is not understood"))?);
        self.regexes.borrow_mut().insert(expression.to_owned(), regex.clone());
        Ok(regex)
    }
}
