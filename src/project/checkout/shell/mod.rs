//! A small shell that runs nothing. It follows a script over a pretended disk, with pretended programs.
//!
//! What it cannot know becomes an [`Unknown`] and spreads to all that is made from it. When a condition is unknown,
//! every branch is followed *in doubt*, and whatever a branch sets or writes is unknown too.

mod builtins;
mod condition;
mod expand;
mod parse;
mod run;
mod scan;
mod words;

use std::collections::BTreeMap;
use std::rc::Rc;

pub(super) use scan::ShellCode;

use super::call::Call;
use super::disk::{Disk, Item, Node};
use super::host::{Host, ROOT};
use super::path::join;
use super::reader::Reader;
use super::syntax::{self, Script};
use super::unknown::{Known, Unknown, or_mark};

/// Whether a command succeeded.
pub(super) type Status = Known<bool>;

pub(super) struct Shell<'a> {
    pub reader: &'a Reader,
    /// The machine around a script. A Dockerfile's stage has none.
    pub host: Option<&'a Host<'a>>,
    pub disk: Disk<'a>,
    pub notes: Notes,
    /// What standard input holds.
    pub input: String,
    /// The file that `<` gave to the present command.
    pub input_file: Option<String>,
    /// Inside `$(...)`, where a program is taken to answer a question and change nothing.
    pub is_asking: bool,
    /// The last `exit` that was sure to be reached.
    pub exit: Option<Unknown>,
    /// The file that `cat` sends to the next command of a pipeline.
    piped_file: Option<String>,
    scope: Scope,
    output: String,
    /// What the last command printed, which explains an `exit` after it.
    last_words: String,
    status: Status,
    doubt: Option<Unknown>,
    leaving: Option<Leave>,
    /// A `break` or `return` that may or may not have run. The commands that it would skip are in doubt.
    maybe_left: Option<(Leave, Unknown)>,
}

/// What a script did that its reader will want to look at.
#[derive(Default)]
pub(super) struct Notes {
    /// Every `go build`, `docker`, unknown program and command for `prepare`.
    pub calls: Vec<Call>,
    /// The name and contents of each tar file that was made, and where.
    pub archives: Vec<(String, Node, Rc<str>)>,
    /// The first generator that was left for the build to run. From then on, a missing file may have been made.
    pub first_step: Option<Unknown>,
    pub downloads: Vec<String>,
    pub temporaries: usize,
}

/// What a subshell gets a copy of.
#[derive(Clone, Default)]
struct Scope {
    folder: String,
    variables: BTreeMap<String, Rc<Variable>>,
    functions: BTreeMap<String, Rc<syntax::Command>>,
    /// Functions that were defined in doubt.
    unsure_functions: BTreeMap<String, Unknown>,
    /// The outer values of the variables that the running function made `local`.
    hidden: Vec<(String, Option<Rc<Variable>>)>,
    /// Code that could not be read, and so may have set any variable.
    unread: Option<Unknown>,
    is_subshell: bool,
    /// `set -a`
    exports_all: bool,
}

impl Scope {
    /// About what a copy costs.
    fn size(&self) -> usize {
        let names = self.variables.keys().chain(self.functions.keys()).chain(self.hidden.iter().map(|(name, _)| name));
        self.folder.len() + names.map(|name| 8 + name.len()).sum::<usize>()
    }
}

#[derive(Clone, Default)]
struct Variable {
    /// One value, an array's, or none when unset.
    values: Vec<String>,
    exported: bool,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Leave {
    Continue,
    Break,
    Return,
    Exit,
}

impl<'a> Shell<'a> {
    pub fn new(reader: &'a Reader, host: Option<&'a Host<'a>>, disk: Disk<'a>, folder: &str) -> Self {
        Self {
            reader,
            host,
            disk,
            notes: Notes::default(),
            input: String::new(),
            input_file: None,
            piped_file: None,
            is_asking: false,
            exit: None,
            scope: Scope { folder: folder.to_owned(), ..Scope::default() },
            output: String::new(),
            last_words: String::new(),
            status: Ok(true),
            doubt: None,
            leaving: None,
            maybe_left: None,
        }
    }

    /// A shell in the checkout, in which nothing has been built yet.
    pub fn on(host: &'a Host<'a>) -> Known<Self> {
        let elsewhere = Item::Blur(Unknown::at("", "a file outside the checkout is not read"));
        let checkout = Item::Named(ROOT.trim_start_matches('/').into(), Node::Tree(String::new()));
        let tmp = Item::Named("tmp".into(), Node::Folder(Vec::new()));
        let mut disk = Disk::new(host.reader, Node::Folder(vec![elsewhere, checkout, tmp]));
        for folder in ["dist", ".git"] {
            disk.remove(&format!("{ROOT}/{folder}"));
        }
        disk.make_folder(&format!("{ROOT}/.git"));
        disk.changes.clear();
        host.reader.check()?;
        Ok(Self::new(host.reader, Some(host), disk, ROOT))
    }

    /// A shell with the same variables, folder and files.
    pub fn copy(&self) -> Known<Self> {
        self.reader.spend(self.scope.size())?;
        let disk = Disk::new(self.reader, self.disk.need("/"));
        Ok(Self { scope: self.scope.clone(), ..Self::new(self.reader, self.host, disk, "/") })
    }

    /// Follows a script of the checkout, and keeps its variables.
    pub fn run_file(&mut self, file: &str) -> Known<()> {
        self.reader.move_to(file);
        let script = self.parsed(file, &self.reader.text(file)?)?;
        self.set_all("0", vec![self.path(file)]);
        self.set_all("BASH_SOURCE", vec![self.path(file)]);
        self.status = self.script(&script, false);
        self.reader.check()
    }

    /// Follows the commands of a Dockerfile's `RUN`, which must succeed.
    pub fn run_step(&mut self, code: &ShellCode) -> Known<()> {
        let script = parse::parse(self.reader, code)?;
        self.exit = None;
        let status = self.subshell(|shell| shell.script(&script, true));
        self.reader.check()?;
        match status {
            Ok(false) => Err(self.exit.take().unwrap_or_else(|| self.reader.unknown("this command would fail"))),
            _ => Ok(()),
        }
    }

    /// The words of a Dockerfile instruction, with variables filled in.
    pub fn instruction_words(&mut self, code: &ShellCode) -> Known<Vec<String>> {
        Ok(words::instruction_words(self.reader, code)?.iter().map(|word| self.text(word)).collect())
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.values(name).into_iter().next()
    }

    /// The variables that a program would get from the script.
    pub fn exported(&self) -> BTreeMap<String, String> {
        let exported = self.scope.variables.iter().filter(|(_, variable)| variable.exported);
        exported.filter_map(|(name, variable)| Some((name.clone(), variable.values.first()?.clone()))).collect()
    }

    pub fn export(&mut self, name: &str, value: String) {
        self.set_all(name, vec![value]);
        self.variable_mut(name).exported = true;
    }

    /// Why the present command may or may not run.
    pub fn doubt(&self) -> Option<Unknown> {
        self.doubt.clone().or_else(|| self.maybe_left.clone().map(|(_, unknown)| unknown))
    }

    /// An absolute path, from one that is relative to the working folder.
    pub fn path(&self, path: &str) -> String {
        join(&self.scope.folder, path)
    }

    pub fn enter(&mut self, folder: &str) {
        self.scope.folder = self.doubt().map_or_else(|| self.path(folder), |unknown| unknown.mark());
    }

    pub fn print(&mut self, text: &str) {
        let text = self.doubt().map_or_else(|| text.to_owned(), |unknown| unknown.mark());
        if self.reader.spend(text.len()).is_ok() {
            self.output += &text;
            self.last_words = text;
        }
    }

    /// A file's text. `-` is standard input.
    pub fn read(&mut self, file: &str) -> String {
        match file {
            "-" | "/dev/stdin" => std::mem::take(&mut self.input),
            "/dev/null" => String::new(),
            _ => or_mark(self.disk.text(&self.path(file))),
        }
    }

    pub fn write(&mut self, file: &str, node: Node) {
        if !file.is_empty() && !file.starts_with("/dev/") {
            self.disk.put(&self.path(file), self.doubt().map_or(node, Node::Unknown));
        }
    }

    pub fn write_text(&mut self, file: &str, text: &str, append: bool) {
        let before = if append && self.disk.get(&self.path(file)).is_some() { self.read(file) } else { String::new() };
        self.write(file, Node::Text(before + text, self.reader.place()));
    }

    fn parsed(&self, file: &str, text: &str) -> Known<Rc<Script>> {
        self.reader.script(file, text, || parse::parse(self.reader, &ShellCode::new(file, 1, text)))
    }

    fn values(&self, name: &str) -> Vec<String> {
        let values = match (self.scope.variables.get(name), &self.scope.unread) {
            (Some(variable), _) => variable.values.clone(),
            (None, _) if name == "PWD" => vec![self.scope.folder.clone()],
            (None, Some(unknown)) => vec![unknown.mark()],
            (None, None) => self.inherited(name).into_iter().collect(),
        };
        let size = values.iter().map(|value| 32 + value.len()).sum();
        if self.reader.spend(size).is_ok() { values } else { Vec::new() }
    }

    fn inherited(&self, name: &str) -> Option<String> {
        match name {
            "HOME" => Some("/root".into()),
            "?" => Some(or_mark(self.status.clone().map(|success| u8::from(!success).to_string()))),
            "$" | "!" | "-" | "RANDOM" | "SECONDS" | "EPOCHSECONDS" | "PATH" | "USER" | "UID" | "HOSTNAME" => {
                Some(self.reader.unknown(format!("${name} differs from one run or machine to the next")).mark())
            }
            _ => self.host?.variable(name),
        }
    }

    fn set_all(&mut self, name: &str, values: Vec<String>) {
        let values = self.doubt().map_or(values, |unknown| vec![unknown.mark()]);
        let exported = self.scope.exports_all || self.scope.variables.get(name).is_some_and(|old| old.exported);
        if self.reader.spend(name.len() + values.iter().map(String::len).sum::<usize>()).is_ok() {
            self.scope.variables.insert(name.to_owned(), Rc::new(Variable { values, exported }));
        }
    }

    fn variable_mut(&mut self, name: &str) -> &mut Variable {
        Rc::make_mut(self.scope.variables.entry(name.to_owned()).or_default())
    }

    fn restore(&mut self, saved: Vec<(String, Option<Rc<Variable>>)>) {
        for (name, variable) in saved.into_iter().rev() {
            match variable {
                Some(variable) => self.scope.variables.insert(name, variable),
                None => self.scope.variables.remove(&name),
            };
        }
    }

    fn saved(&self, name: &str) -> (String, Option<Rc<Variable>>) {
        (name.to_owned(), self.scope.variables.get(name).cloned())
    }
}
