//! Parses commands.

use std::rc::Rc;

use super::scan::{Parser, ShellCode, ends_word};
use super::words::Quoting;
use crate::project::checkout::reader::{Reader, STEP};
use crate::project::checkout::syntax::{
    Assigned, Assignment, Chain, Command, CommandKind, Fragment, Pipeline, Redirect, Script, Word, WordPart,
};
use crate::project::checkout::syntax::{declares, is_name_char, plain};
use crate::project::checkout::unknown::{Known, Unknown};

pub(super) fn parse(reader: &Reader, code: &ShellCode) -> Known<Script> {
    Parser::new(reader, code).whole_script()
}

impl Parser<'_> {
    pub fn whole_script(&mut self) -> Known<Script> {
        let script = self.script()?;
        if self.peek().is_some() { Err(self.out_of_place()) } else { Ok(script) }
    }

    /// Commands up to whatever closes the enclosing one.
    pub fn script(&mut self) -> Known<Script> {
        let mut script = Vec::new();
        loop {
            self.skip_lines();
            let closers = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];
            if matches!(self.peek(), None | Some(')' | ';')) || closers.iter().any(|word| self.at_keyword(word)) {
                return Ok(script);
            }
            script.push(self.chain()?);
            if !self.rest().starts_with(";;") {
                self.eat_any(&[";", "&"]);
            }
        }
    }

    fn script_before(&mut self, closer: &str) -> Known<Script> {
        let script = self.script()?;
        self.expect(closer)?;
        Ok(script)
    }

    fn chain(&mut self) -> Known<Chain> {
        let mut pipelines = vec![self.pipeline(None)?];
        while let Some(joint) = self.eat_any(&["&&", "||"]) {
            self.skip_lines();
            pipelines.push(self.pipeline(Some(joint == "&&"))?);
        }
        Ok(Chain(pipelines))
    }

    fn pipeline(&mut self, runs_on: Option<bool>) -> Known<Pipeline> {
        let negated = self.eat_keyword("!");
        self.eat_keyword("time");
        let mut commands = vec![self.command()?];
        while !self.rest().starts_with("||") && self.eat_any(&["|&", "|"]).is_some() {
            commands.push(self.command()?);
        }
        Ok(Pipeline { runs_on, negated, commands })
    }

    fn command(&mut self) -> Known<Command> {
        self.skip_lines();
        let (reader, place) = (self.reader, Rc::<str>::from(self.place()));
        reader.move_to(place.clone());
        reader.spend(STEP)?;
        let mut redirects = Vec::new();
        let kind = reader.nested(|| self.kind(&mut redirects))?;
        while let Some(redirect) = self.redirect()? {
            redirects.push(redirect);
        }
        Ok(Command { place, kind, redirects })
    }

    fn kind(&mut self, redirects: &mut Vec<Redirect>) -> Known<CommandKind> {
        let keywords = ["if", "case", "for", "while", "until", "{", "[[", "function"];
        Ok(match keywords.into_iter().find(|keyword| self.eat_keyword(keyword)) {
            Some("if") => self.conditional()?,
            Some("case") => self.case()?,
            Some("for") => self.for_loop()?,
            Some("{") => CommandKind::Group(self.script_before("}")?),
            Some("[[") => self.test()?,
            Some("function") => self.function()?,
            Some(keyword) => {
                let condition = self.script_before("do")?;
                CommandKind::While { runs_on: keyword == "while", condition, body: self.script_before("done")? }
            }
            None if self.eat("((") => CommandKind::Arithmetic(self.arithmetic()?.to_owned()),
            None if self.eat("(") => CommandKind::Subshell(self.script_before(")")?),
            None if self.clone().function_name().is_some_and(|(_, parentheses)| parentheses) => self.function()?,
            None => self.simple(redirects)?,
        })
    }

    fn conditional(&mut self) -> Known<CommandKind> {
        let (condition, then) = (self.script_before("then")?, self.script()?);
        let otherwise = if self.eat_keyword("elif") {
            let (reader, place) = (self.reader, self.place().into());
            let command = Command { place, kind: reader.nested(|| self.conditional())?, redirects: Vec::new() };
            vec![Chain(vec![Pipeline { runs_on: None, negated: false, commands: vec![command] }])]
        } else {
            self.eat_keyword("else");
            self.script_before("fi")?
        };
        Ok(CommandKind::If { condition, then, otherwise })
    }

    fn case(&mut self) -> Known<CommandKind> {
        let subject = self.required_word()?;
        self.expect("in")?;
        let mut arms = Vec::new();
        loop {
            self.skip_lines();
            if self.eat_keyword("esac") {
                return Ok(CommandKind::Case { subject, arms });
            }
            self.eat("(");
            let mut patterns = vec![self.required_word()?];
            while self.expect("|").is_ok() {
                patterns.push(self.required_word()?);
            }
            self.expect(")")?;
            arms.push((patterns, self.script()?));
            self.eat(";;");
        }
    }

    fn for_loop(&mut self) -> Known<CommandKind> {
        self.skip_spaces();
        let (name, words) = if self.eat("((") {
            let counter = self.arithmetic()?.trim_start().split(|c| !is_name_char(c)).next().unwrap_or_default();
            (counter, vec![vec![WordPart { quoted: true, fragment: Fragment::Opaque("arithmetic") }]])
        } else {
            let name = self.take_while(is_name_char);
            (name, if self.eat_keyword("in") { self.words()? } else { vec![super::words::all_arguments()] })
        };
        self.skip_spaces();
        self.eat(";");
        self.expect("do")?;
        Ok(CommandKind::For { name: name.to_owned(), words, body: self.script_before("done")? })
    }

    fn test(&mut self) -> Known<CommandKind> {
        let mut words: Vec<Word> = Vec::new();
        loop {
            self.skip_lines();
            if self.eat_keyword("]]") {
                return Ok(CommandKind::Test(words));
            }
            let word = if words.last().and_then(plain) == Some("=~") {
                self.parts(Quoting::None, &char::is_whitespace)?
            } else if let Some(operator) = self.eat_any(&["&&", "||", "(", ")", "<", ">"]) {
                vec![WordPart { quoted: false, fragment: Fragment::Text(operator.into()) }]
            } else {
                self.required_word()?
            };
            words.push(word);
        }
    }

    /// A name, and whether `()` follows it.
    fn function_name(&mut self) -> Option<(String, bool)> {
        self.skip_spaces();
        let name = self.take_while(|c| is_name_char(c) || "-:.".contains(c));
        self.skip_spaces();
        (!name.is_empty()).then(|| (name.to_owned(), self.eat_any(&["()", "( )"]).is_some()))
    }

    fn function(&mut self) -> Known<CommandKind> {
        let (name, _) = self.function_name().ok_or_else(|| self.out_of_place())?;
        Ok(CommandKind::Function { name, body: Rc::new(self.command()?) })
    }

    fn simple(&mut self, redirects: &mut Vec<Redirect>) -> Known<CommandKind> {
        let (mut assignments, mut words) = (Vec::new(), Vec::<Word>::new());
        loop {
            let may_assign = words.first().is_none_or(|first| plain(first).is_some_and(declares));
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
            } else if may_assign && let Some(assignment) = self.assignment()? {
                assignments.push(assignment);
            } else if let Some(word) = self.word()? {
                words.push(word);
            } else if assignments.is_empty() && words.is_empty() && redirects.is_empty() {
                return Err(self.out_of_place());
            } else {
                return Ok(CommandKind::Simple { assignments, words });
            }
        }
    }

    fn assignment(&mut self) -> Known<Option<Assignment>> {
        let start = self.at;
        let name = self.take_while(is_name_char).to_owned();
        let is_element = self.eat("[") && !self.take_while(|c| c != ']' && !ends_word(c)).is_empty() && self.eat("]");
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit());
        let Some(operator) = self.eat_any(&["=", "+="]).filter(|_| is_name) else {
            self.at = start;
            return Ok(None);
        };
        let mut value =
            if self.eat("(") { self.array()? } else { Assigned::One(self.parts(Quoting::None, &ends_word)?) };
        if is_element {
            value = Assigned::One(vec![WordPart {
                quoted: true,
                fragment: Fragment::Opaque("setting one element of an array"),
            }]);
        }
        Ok(Some(Assignment { name, append: operator == "+=", value }))
    }

    fn array(&mut self) -> Known<Assigned> {
        let mut words = Vec::new();
        while self.expect(")").is_err() {
            words.push(self.required_word()?);
        }
        Ok(Assigned::Array(words))
    }

    fn redirect(&mut self) -> Known<Option<Redirect>> {
        self.skip_spaces();
        let start = self.at;
        let stream = self.take_while(|c| c.is_ascii_digit());
        let operator = self.eat_any(&["<<<", "<<-", "<<", "<&", "<", "&>>", "&>", ">>", ">&", ">|", ">"]);
        let Some(operator) = operator.filter(|_| self.peek() != Some('(')) else {
            self.at = start;
            return Ok(None);
        };
        let redirect = match operator {
            "<<" | "<<-" => Redirect::Input(self.here_document(operator == "<<-")?),
            "<<<" => {
                let mut word = self.required_word()?;
                word.push(WordPart { quoted: true, fragment: Fragment::Text("\n".into()) });
                Redirect::Input(word)
            }
            "<" | "<&" => Redirect::From(self.required_word()?),
            ">&" => self.required_word().map(|_| Redirect::ToStderr)?,
            _ => Redirect::To { file: self.required_word()?, append: operator.ends_with(">>") },
        };
        Ok(Some(if matches!(stream, "" | "0" | "1") { redirect } else { Redirect::Other }))
    }

    pub fn out_of_place(&self) -> Unknown {
        match self.rest().split_whitespace().next() {
            Some(token) => self.error(format!("`{token:.20}` is out of place")),
            None => self.error("it ends too early"),
        }
    }
}
