//! Control flow.
//!
//! `vital` marks a command whose failure would fail a whole `RUN`. As only a build that works is of interest,
//! each link of a vital `&&` chain can be taken to succeed.

use std::mem::{replace, take};

use super::{Leave, Shell, Status};
use crate::model::recipe::has_wildcard;
use crate::project::checkout::pattern;
use crate::project::checkout::reader::STEP;
use crate::project::checkout::syntax::{
    Chain, Command, CommandKind, Pipeline, Redirect, Script, Word, is_name_char, plain,
};
use crate::project::checkout::unknown::{Known, Unknown, known};

impl Shell<'_> {
    pub(super) fn script(&mut self, script: &Script, vital: bool) -> Status {
        let mut status = Ok(true);
        for (index, chain) in script.iter().enumerate() {
            if self.leaving.is_some() {
                break;
            }
            status = self.chain(chain, vital && index + 1 == script.len());
            self.reader.check()?;
        }
        status
    }

    fn chain(&mut self, Chain(pipelines): &Chain, vital: bool) -> Status {
        let vital = vital && pipelines.iter().all(|pipeline| pipeline.runs_on != Some(false));
        let mut status = Ok(true);
        for pipeline in pipelines {
            if self.leaving.is_some() {
                break;
            }
            status = match (pipeline.runs_on, status) {
                (Some(wanted), Ok(success)) if success != wanted => Ok(success),
                (Some(wanted), Err(unknown)) if !vital => {
                    // `x || true` succeeds and `x && false` fails, whatever `x` does.
                    let outcome = self.in_doubt(&unknown, |shell| shell.pipeline(pipeline, false));
                    if outcome == Ok(!wanted) { outcome } else { Err(unknown) }
                }
                _ => self.pipeline(pipeline, vital),
            };
            self.status = status.clone();
        }
        status
    }

    fn pipeline(&mut self, pipeline: &Pipeline, vital: bool) -> Status {
        let status = match pipeline.commands.as_slice() {
            [command] => self.command(command, vital && !pipeline.negated),
            commands => {
                let mut status = Ok(true);
                for command in commands {
                    (self.input, status) = self.capture(|shell| shell.subshell(|shell| shell.command(command, false)));
                    self.piped_file = self.file_printed_by(command);
                }
                self.piped_file = None;
                let output = take(&mut self.input);
                self.print(&output);
                status
            }
        };
        status.map(|success| success != pipeline.negated)
    }

    /// `cat FILE | x` is the same as `x < FILE`.
    fn file_printed_by(&mut self, command: &Command) -> Option<String> {
        let CommandKind::Simple { words, .. } = &command.kind else { return None };
        let [program, file] = words.as_slice() else { return None };
        if plain(program) != Some("cat") || !command.redirects.is_empty() {
            return None;
        }
        let [file] = self.fields(std::slice::from_ref(file)).try_into().ok()?;
        Some(file).filter(|file| !file.starts_with('-') && !has_wildcard(file))
    }

    pub(super) fn command(&mut self, command: &Command, vital: bool) -> Status {
        let reader = self.reader;
        reader.move_to(command.place.clone());
        reader.spend(STEP)?;
        let mut sink = None;
        self.input_file = self.piped_file.take();
        for redirect in &command.redirects {
            match redirect {
                Redirect::From(file) => {
                    let file = self.text(file);
                    self.input = self.read(&file);
                    self.input_file = Some(file);
                }
                Redirect::Input(word) => self.input = self.text(word),
                Redirect::To { file, append } => sink = Some((self.text(file), *append)),
                Redirect::ToStderr => sink = Some(("/dev/stderr".into(), false)),
                Redirect::Other => {}
            }
        }
        let run = |shell: &mut Self| reader.nested(|| shell.kind(&command.kind, vital));
        let status = match sink {
            None => run(self),
            Some((file, append)) => {
                let (output, status) = self.capture(run);
                self.write_text(&file, &output, append);
                status
            }
        };
        if self.input_file.take().is_some() {
            self.input.clear();
        }
        status
    }

    fn kind(&mut self, kind: &CommandKind, vital: bool) -> Status {
        match kind {
            CommandKind::Simple { assignments, words } => self.simple(assignments, words),
            CommandKind::If { condition, then, otherwise } => match self.script(condition, false) {
                Ok(success) => self.script(if success { then } else { otherwise }, vital),
                Err(unknown) => self.each_in_doubt(unknown, [then, otherwise]),
            },
            CommandKind::Case { subject, arms } => match self.choose(subject, arms) {
                Ok(arm) => arm.map_or(Ok(true), |body| self.script(body, vital)),
                Err(unknown) => self.each_in_doubt(unknown, arms.iter().map(|(_, body)| body)),
            },
            CommandKind::For { name, words, body } => self.for_loop(name, words, body),
            CommandKind::While { runs_on, condition, body } => self.while_loop(*runs_on, condition, body),
            CommandKind::Group(script) => self.script(script, vital),
            CommandKind::Subshell(script) => self.subshell(|shell| shell.script(script, vital)),
            CommandKind::Function { name, body } => {
                if let Some(unknown) = self.doubt() {
                    self.scope.unsure_functions.insert(name.clone(), unknown);
                }
                self.scope.functions.insert(name.clone(), body.clone());
                Ok(true)
            }
            CommandKind::Test(words) => self.extended_test(words),
            CommandKind::Arithmetic(expression) => self.arithmetic(expression),
        }
    }

    pub(super) fn arithmetic(&mut self, expression: &str) -> Status {
        let unknown = self.reader.unknown("arithmetic is not evaluated");
        for name in expression.split(|c| !is_name_char(c)).filter(|name| name.starts_with(char::is_alphabetic)) {
            self.reader.spend(STEP)?;
            self.set_all(name, vec![unknown.mark()]);
        }
        Err(unknown)
    }

    fn choose<'s>(&mut self, subject: &Word, arms: &'s [(Vec<Word>, Script)]) -> Known<Option<&'s Script>> {
        let subject = self.text(subject);
        for (patterns, body) in arms {
            for word in patterns {
                let wildcards = self.pattern(word, pattern::literal);
                if pattern::fits(self.reader, known(&wildcards)?, known(&subject)?)? {
                    return Ok(Some(body));
                }
            }
        }
        Ok(None)
    }

    fn for_loop(&mut self, name: &str, words: &[Word], body: &Script) -> Status {
        let fields = self.fields(words);
        let values: Vec<String> = fields.iter().flat_map(|field| self.file_names(field)).collect();
        let mut status = Ok(true);
        for value in values {
            self.reader.spend(STEP)?;
            let unknown = known(&value).err();
            self.set_all(name, vec![value]);
            status = match unknown {
                Some(unknown) => self.each_in_doubt(unknown, [body]),
                None => self.script(body, false),
            };
            if !self.goes_round() {
                break;
            }
        }
        self.arrive(Leave::Break);
        status
    }

    fn while_loop(&mut self, runs_on: bool, condition: &Script, body: &Script) -> Status {
        let mut status = Ok(true);
        loop {
            self.reader.spend(STEP)?;
            match self.script(condition, false) {
                Ok(success) if success != runs_on => break,
                Ok(_) => status = self.script(body, false),
                Err(unknown) => {
                    status = self.each_in_doubt(unknown, [body]);
                    break;
                }
            }
            if !self.goes_round() {
                break;
            }
            if let Some((_, unknown)) = self.maybe_left.clone() {
                // The loop may have ended. One more round in doubt makes unknown all that later rounds could change.
                status = self.each_in_doubt(unknown, [condition, body]);
                break;
            }
        }
        self.arrive(Leave::Break);
        status
    }

    fn goes_round(&mut self) -> bool {
        self.arrive(Leave::Continue);
        self.leaving.is_none()
    }

    /// Marks the end of a loop's round, a loop or a function, where a `continue`, `break` or `return` lands.
    pub(super) fn arrive(&mut self, reach: Leave) {
        self.leaving.take_if(|leave| *leave <= reach);
        self.maybe_left.take_if(|(leave, _)| *leave <= reach);
    }

    pub(super) fn in_doubt(&mut self, unknown: &Unknown, run: impl FnOnce(&mut Self) -> Status) -> Status {
        let outer = self.doubt.replace(unknown.clone().altered());
        let status = run(self);
        self.doubt = outer;
        status
    }

    fn each_in_doubt<'s>(&mut self, unknown: Unknown, branches: impl IntoIterator<Item = &'s Script>) -> Status {
        for branch in branches {
            self.status = self.in_doubt(&unknown, |shell| shell.script(branch, false));
        }
        Err(unknown)
    }

    pub(super) fn subshell(&mut self, run: impl FnOnce(&mut Self) -> Status) -> Status {
        self.reader.spend(self.scope.size())?;
        let outer = (self.scope.clone(), self.leaving.take(), self.maybe_left.clone());
        self.scope.is_subshell = true;
        let status = run(self);
        (self.scope, self.leaving, self.maybe_left) = outer;
        status
    }

    /// What `run` prints, and how it ends.
    pub(super) fn capture(&mut self, run: impl FnOnce(&mut Self) -> Status) -> (String, Status) {
        let outer = take(&mut self.output);
        let status = run(self);
        (replace(&mut self.output, outer), status)
    }
}
