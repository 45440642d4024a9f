//! `test`, `[` and `[[`.

use super::expand::{is_empty, joined};
use super::{Shell, Status};
use crate::project::checkout::disk::Node;
use crate::project::checkout::pattern;
use crate::project::checkout::programs::pins;
use crate::project::checkout::syntax::{Word, plain};
use crate::project::checkout::unknown::{Known, known};

/// One word of a condition, in each of the forms that an operator may want.
struct Term {
    text: String,
    wildcards: String,
    regex: String,
    may_be_operator: bool,
}

impl Term {
    fn is(&self, operator: &str) -> bool {
        self.may_be_operator && self.text == operator
    }
}

impl Shell<'_> {
    pub(super) fn test(&mut self, arguments: &[String]) -> Status {
        let term = |text: &String| Term {
            text: text.clone(),
            wildcards: pattern::literal(text),
            regex: String::new(),
            may_be_operator: true,
        };
        self.condition(&arguments.iter().map(term).collect::<Vec<_>>())
    }

    pub(super) fn extended_test(&mut self, words: &[Word]) -> Status {
        let mut terms = Vec::new();
        for word in words {
            let chunks = self.chunks(word);
            terms.push(Term {
                text: joined(&chunks, str::to_owned),
                wildcards: joined(&chunks, pattern::literal),
                regex: joined(&chunks, regex::escape),
                may_be_operator: plain(word).is_some(),
            });
        }
        self.condition(&terms)
    }

    fn condition(&mut self, terms: &[Term]) -> Status {
        let reader = self.reader;
        reader.spend(terms.len())?;
        for (joints, decisive) in [(["||", "-o"], true), (["&&", "-a"], false)] {
            if let Some((left, right)) = split_at_joint(terms, joints) {
                let left = reader.nested(|| self.condition(left));
                if left == Ok(decisive) {
                    return left;
                }
                let right = reader.nested(|| self.condition(right));
                return if right == Ok(decisive) { right } else { left.and(right) };
            }
        }
        match terms {
            [] => Ok(false),
            [only] => is_empty(&only.text).map(|empty| !empty),
            [not, rest @ ..] if not.is("!") => reader.nested(|| self.condition(rest)).map(|holds| !holds),
            [open, inner @ .., close] if open.is("(") && close.is(")") => reader.nested(|| self.condition(inner)),
            [operator, operand] => self.unary(known(&operator.text)?, &operand.text),
            [left, operator, right] => self.binary(&left.text, known(&operator.text)?, right),
            _ => Err(reader.unknown("this condition is not understood")),
        }
    }

    fn unary(&self, operator: &str, operand: &str) -> Status {
        match operator {
            "-z" => is_empty(operand),
            "-n" => is_empty(operand).map(|empty| !empty),
            "-v" => self.variable(known(operand)?).map_or(Ok(false), |value| known(&value).map(|_| true)),
            "-e" | "-r" | "-d" | "-f" | "-s" | "-x" => match self.disk.get(&self.path(known(operand)?)) {
                _ if operand.is_empty() => Ok(false),
                None => match self.notes.first_step.clone() {
                    Some(step) => Err(step),
                    None => Ok(false),
                },
                Some(Node::Unknown(unknown)) => Err(unknown),
                Some(Node::ArchivePath(_)) => Err(self.reader.unseen_archive()),
                Some(node) if operator == "-d" => Ok(self.disk.is_folder(&node)),
                Some(Node::Tree(path)) if self.reader.is_file(&path) => {
                    self.reader.depend_on(&path);
                    Ok(true)
                }
                Some(node) => Ok(operator != "-f" || !self.disk.is_folder(&node)),
            },
            _ => Err(self.reader.unknown(format!("the test `{operator}` is not understood"))),
        }
    }

    fn binary(&mut self, left: &str, operator: &str, right: &Term) -> Status {
        let reader = self.reader;
        let number = |text| known(text)?.trim().parse::<i64>().map_err(|_| reader.unknown("this is not a number"));
        let order = || Known::Ok(number(left)?.cmp(&number(&right.text)?));
        match operator {
            "=" | "==" | "!=" if pins(reader, left, &right.text) || pins(reader, &right.text, left) => {
                Ok(operator != "!=")
            }
            "=" | "==" => pattern::fits(reader, known(&right.wildcards)?, known(left)?),
            "!=" => pattern::fits(reader, known(&right.wildcards)?, known(left)?).map(|fits| !fits),
            "=~" => {
                let groups = self.regex_groups(left, &right.regex);
                self.set_all("BASH_REMATCH", groups.clone().unwrap_or_else(|unknown| vec![unknown.altered().mark()]));
                groups.map(|groups| !groups.is_empty())
            }
            "-eq" => Ok(order()?.is_eq()),
            "-ne" => Ok(order()?.is_ne()),
            "-lt" => Ok(order()?.is_lt()),
            "-le" => Ok(order()?.is_le()),
            "-gt" => Ok(order()?.is_gt()),
            "-ge" => Ok(order()?.is_ge()),
            _ => Err(reader.unknown(format!("the test `{operator}` is not understood"))),
        }
    }

    fn regex_groups(&self, subject: &str, expression: &str) -> Known<Vec<String>> {
        let regex = self.reader.regex(&pattern::from_posix(known(expression)?, true), known(subject)?)?;
        self.reader.spend(subject.len().saturating_mul(regex.captures_len()))?;
        let found = regex.captures(subject);
        let groups = found.iter().flat_map(regex::Captures::iter);
        Ok(groups.map(|group| group.map_or("", |group| group.as_str()).to_owned()).collect())
    }
}

/// The terms on each side of the first joint outside parentheses.
fn split_at_joint<'t>(terms: &'t [Term], joints: [&str; 2]) -> Option<(&'t [Term], &'t [Term])> {
    let mut open = 0_isize;
    let at = terms.iter().position(|term| {
        open += isize::from(term.is("(")) - isize::from(term.is(")"));
        open == 0 && joints.iter().any(|joint| term.is(joint))
    })?;
    Some((terms.get(..at)?, terms.get(at + 1..)?)).filter(|(left, right)| !left.is_empty() && !right.is_empty())
}
