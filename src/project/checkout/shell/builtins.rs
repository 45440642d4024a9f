//! Simple commands: assignments, functions, other scripts, and what a shell does itself.

use std::mem::take;
use std::rc::Rc;

use super::parse::parse;
use super::{Leave, Shell, ShellCode, Status};
use crate::project::checkout::disk::Node;
use crate::project::checkout::programs;
use crate::project::checkout::reader::STEP;
use crate::project::checkout::syntax::{Assigned, Assignment, Script, Word, declares, is_name_char};
use crate::project::checkout::unknown::{Known, Unknown, known};

impl Shell<'_> {
    pub(super) fn simple(&mut self, assignments: &[Assignment], words: &[Word]) -> Status {
        let fields = self.fields(words);
        let Some((name, arguments)) = fields.split_first() else {
            let substitutes = assignments.iter().any(Assignment::runs_commands);
            for assignment in assignments {
                self.assign(assignment);
            }
            return if substitutes { self.status.clone() } else { Ok(true) };
        };
        if declares(name) {
            return self.declare(name, arguments, assignments);
        }
        let saved = assignments.iter().map(|assignment| self.saved(&assignment.name)).collect();
        for assignment in assignments {
            self.assign(assignment);
            self.variable_mut(&assignment.name).exported = true;
        }
        let status = self.call(name, arguments);
        self.restore(saved);
        status
    }

    fn assign(&mut self, Assignment { name, append, value }: &Assignment) {
        let mut values = if *append { self.values(name) } else { Vec::new() };
        match value {
            Assigned::Array(words) => values.extend(self.fields(words)),
            Assigned::One(word) => {
                let text = self.text(word);
                match values.first_mut() {
                    Some(first) => *first += &text,
                    None => values.push(text),
                }
            }
        }
        self.set_all(name, values);
    }

    fn declare(&mut self, command: &str, arguments: &[String], assignments: &[Assignment]) -> Status {
        let (flags, others): (Vec<_>, Vec<_>) = arguments.iter().partition(|argument| argument.starts_with('-'));
        let has = |letter: char| flags.iter().any(|flag| flag.contains(letter));
        let exports = command == "export" || has('x');
        if let Some(unknown) = others.iter().find_map(|other| known(other.split('=').next()?).err()) {
            return self.unread(unknown);
        }
        let others: Vec<_> = others.iter().map(|text| text.split_once('=').ok_or(text.as_str())).collect();
        let names = others.iter().map(|other| other.map_or_else(|name| name, |(name, _)| name));
        let names: Vec<&str> = names.chain(assignments.iter().map(|assignment| assignment.name.as_str())).collect();
        if command != "export" && command != "readonly" && !has('g') {
            let hidden: Vec<_> = names.iter().map(|name| self.saved(name)).collect();
            self.scope.hidden.extend(hidden);
        }
        for assignment in assignments {
            self.assign(assignment);
        }
        for other in &others {
            match *other {
                Ok((name, value)) => self.set_all(name, vec![value.to_owned()]),
                Err(name) => self.set_all(name, if command == "local" { Vec::new() } else { self.values(name) }),
            }
        }
        if let Some(flag) = flags.iter().find(|flag| flag.contains(|letter| !"-agrx".contains(letter))) {
            let unknown = self.reader.unknown(format!("`{command} {flag:.20}` is not understood"));
            for name in &names {
                self.set_all(name, vec![unknown.mark()]);
            }
        }
        for name in names {
            self.variable_mut(name).exported |= exports;
        }
        Ok(true)
    }

    fn call(&mut self, name: &str, arguments: &[String]) -> Status {
        let (reader, last_words) = (self.reader, take(&mut self.last_words));
        if let Some(body) = self.scope.functions.get(name).cloned() {
            let run = |shell: &mut Self| shell.with_arguments(arguments, |shell| shell.command(&body, false));
            return match self.scope.unsure_functions.get(name).cloned() {
                Some(unknown) => self.in_doubt(&unknown, run).and(Err(unknown)),
                None => run(self),
            };
        }
        let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
        let after = |count: usize| arguments.get(count..).unwrap_or_default();
        let is_shell = matches!(name.rsplit('/').next(), Some("sh" | "bash" | "ash" | "dash"));
        match (name, words.as_slice()) {
            ("false", _) => return Ok(false),
            ("test", _) => return self.test(arguments),
            ("[", _) => return self.test(arguments.split_last().map_or(&[], |(_, terms)| terms)),
            ("break" | "continue", [levels, ..]) if *levels != "1" => {
                return self.unread(reader.unknown(format!("`{name}` out of several loops is not followed")));
            }
            ("exit" | "return" | "break" | "continue", _) => return self.leave(name, words.first(), &last_words),
            ("let", _) => return self.arithmetic(&words.join(" ")),
            ("eval", _) => return self.eval(&words.join(" ")),
            ("source" | ".", [file, ..]) => return self.source(file, after(1)),
            ("read" | "readarray" | "mapfile" | "getopts", _) | ("printf", ["-v", ..]) => {
                return self.read_into(name, &words);
            }
            ("exec" | "command" | "env" | "sudo" | "nice", [first, ..]) if !first.starts_with('-') => {
                return reader.nested(|| self.subshell(|shell| shell.wrapped(arguments)));
            }
            (_, [flags, code, ..]) if is_shell && flags.starts_with('-') && flags.ends_with('c') => {
                return self.child(after(3), |shell| shell.eval(code));
            }
            (_, [file, ..]) if is_shell && self.is_script(file, false) => return self.run_script(file, after(1)),
            (file, _) if file.contains('/') && self.is_script(file, true) => return self.run_script(file, arguments),
            ("cd" | "pushd", [.., folder]) => {
                let (previous, mut stack) = (self.path("."), self.values("DIRSTACK"));
                let folder = if *folder == "-" { self.values("OLDPWD").concat() } else { (*folder).to_owned() };
                if name == "pushd" {
                    stack.push(previous.clone());
                }
                self.set_all("DIRSTACK", stack);
                self.set_all("OLDPWD", vec![previous]);
                self.enter(&folder);
            }
            ("popd", _) => {
                let mut stack = self.values("DIRSTACK");
                self.enter(&stack.pop().unwrap_or_default());
                self.set_all("DIRSTACK", stack);
            }
            ("set", _) => self.set(arguments),
            ("shift", _) => {
                let count = words.first().and_then(|count| count.parse().ok()).unwrap_or(1);
                self.set_all("@", self.values("@").into_iter().skip(count).collect());
            }
            ("unset", names) => {
                for name in names {
                    self.set_all(name, Vec::new());
                }
            }
            (":" | "true" | "shopt" | "trap" | "umask" | "ulimit" | "wait" | "exec", _) => {}
            _ => return programs::run(self, name, arguments),
        }
        Ok(true)
    }

    /// `set`: options such as `-ea` or `-eo allexport`, and then the script's new arguments.
    fn set(&mut self, mut words: &[String]) {
        while let Some((word, mut rest)) = words.split_first() {
            let Some(letters) = word.strip_prefix(['-', '+']) else { return self.set_all("@", words.to_vec()) };
            if word == "--" {
                return self.set_all("@", rest.to_vec());
            }
            let mut names_export = letters.contains('a');
            if letters.contains('o')
                && let Some((name, after)) = rest.split_first()
            {
                names_export |= name == "allexport";
                rest = after;
            }
            if names_export {
                self.scope.exports_all = word.starts_with('-');
            }
            words = rest;
        }
    }

    /// What follows `env` or `exec`: settings, then a command that is not a function.
    fn wrapped(&mut self, mut words: &[String]) -> Status {
        while let Some((first, rest)) = words.split_first() {
            match first.split_once('=') {
                Some((name, value)) => self.export(name, value.to_owned()),
                None => {
                    self.scope.functions.remove(first);
                    return self.call(first, rest);
                }
            }
            words = rest;
        }
        Ok(true)
    }

    fn leave(&mut self, command: &str, code: Option<&&str>, last_words: &str) -> Status {
        let (leave, status) = match (command, code) {
            ("continue", _) => (Leave::Continue, Ok(true)),
            ("break", _) => (Leave::Break, Ok(true)),
            _ => {
                let status = code.map_or(self.status.clone(), |code| known(code).map(|code| code == "0"));
                (if command == "exit" { Leave::Exit } else { Leave::Return }, status)
            }
        };
        match self.doubt() {
            // A guard such as `have mingw || exit 1` does not change what is built when the build goes on.
            Some(_) if leave == Leave::Exit && (status != Ok(true) || !self.scope.is_subshell) => {}
            Some(unknown) if self.maybe_left.as_ref().is_none_or(|(before, _)| *before < leave) => {
                self.maybe_left = Some((leave, unknown));
            }
            Some(_) => {}
            None => {
                self.leaving = Some(leave);
                if leave == Leave::Exit {
                    let said = known(last_words).ok().map(str::trim).filter(|said| !said.is_empty());
                    let said = said.map(|said| format!(", saying: {said:.200}")).unwrap_or_default();
                    self.exit = Some(self.reader.unknown(format!("the build stops here{said}")));
                }
            }
        }
        status
    }

    fn read_into(&mut self, command: &str, words: &[&str]) -> Status {
        let unknown = self.reader.unknown(format!("what `{command}` sets is not followed"));
        for name in words.iter().chain(&["REPLY", "OPTARG"]).filter(|word| word.chars().all(is_name_char)) {
            self.reader.spend(STEP)?;
            self.set_all(name, vec![unknown.mark()]);
        }
        Err(unknown)
    }

    fn eval(&mut self, code: &str) -> Status {
        let place = self.reader.place();
        let (file, line) = place.rsplit_once(':').unwrap_or((&place, "1"));
        match known(code).and_then(|code| parse(self.reader, &ShellCode::new(file, line.parse().unwrap_or(1), code))) {
            Ok(script) => self.script(&script, false),
            Err(unknown) => self.unread(unknown),
        }
    }

    fn source(&mut self, file: &str, arguments: &[String]) -> Status {
        let script = match self.load(file) {
            Ok(script) => script,
            Err(unknown) => return self.unread(unknown),
        };
        let mut saved = vec![self.saved("BASH_SOURCE")];
        self.set_all("BASH_SOURCE", vec![self.path(file)]);
        if !arguments.is_empty() {
            saved.push(self.saved("@"));
            self.set_all("@", arguments.to_vec());
        }
        let status = self.script(&script, false);
        self.arrive(Leave::Return);
        self.restore(saved);
        status
    }

    fn load(&self, file: &str) -> Known<Rc<Script>> {
        let path = self.path(file);
        let name = if let Some(Node::Tree(name)) = self.disk.get(&path) { name } else { file.to_owned() };
        let place = self.reader.place();
        let script = self.parsed(&name, known(&self.disk.text(&path)?)?);
        self.reader.move_to(place);
        script
    }

    fn is_script(&self, file: &str, needs_shebang: bool) -> bool {
        let names_shell =
            |line: &str| line.starts_with("#!") && line.split([' ', '/']).any(|word| word.ends_with("sh"));
        let text = self.disk.text(&self.path(file));
        text.is_ok_and(|text| known(&text).is_ok() && (!needs_shebang || text.lines().next().is_some_and(names_shell)))
    }

    fn run_script(&mut self, file: &str, arguments: &[String]) -> Status {
        self.child(arguments, |shell| {
            shell.set_all("0", vec![shell.path(file)]);
            shell.source(file, &[])
        })
    }

    /// Another shell, which gets only what is exported.
    fn child(&mut self, arguments: &[String], run: impl FnOnce(&mut Self) -> Status) -> Status {
        self.subshell(|shell| {
            shell.scope.variables.retain(|_, variable| variable.exported);
            shell.scope.functions.clear();
            shell.with_arguments(arguments, run)
        })
    }

    fn with_arguments(&mut self, arguments: &[String], run: impl FnOnce(&mut Self) -> Status) -> Status {
        let arguments_before = vec![self.saved("@")];
        let outer = std::mem::replace(&mut self.scope.hidden, arguments_before);
        let jump_before = self.maybe_left.clone();
        self.variable_mut("@").values = arguments.to_vec();
        let status = run(self);
        let status = self.maybe_left.clone().map_or(status, |(_, unknown)| Err(unknown));
        self.arrive(Leave::Return);
        self.maybe_left = self.maybe_left.take().or(jump_before);
        let hidden = std::mem::replace(&mut self.scope.hidden, outer);
        self.restore(hidden);
        status
    }

    /// Makes every variable and file unknown, because code that cannot be read may have changed any of them.
    fn unread(&mut self, unknown: Unknown) -> Status {
        let unknown = unknown.altered();
        self.scope.variables.clear();
        self.scope.unread = Some(unknown.clone());
        programs::blur(self, unknown)
    }
}
