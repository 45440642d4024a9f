//! Turns words into text.

use super::Shell;
use crate::model::recipe::has_wildcard;
use crate::project::checkout::disk::Item;
use crate::project::checkout::path::split;
use crate::project::checkout::pattern;
use crate::project::checkout::syntax::{Fragment, Parameter, Word, plain};
use crate::project::checkout::unknown::{Known, known, known_start, or_mark, with_dates};

/// A stretch of an expanded word.
pub(super) enum Chunk {
    Quoted(String),
    /// Unquoted text of the script itself.
    Written(String),
    /// An unquoted expansion, which is split at spaces.
    Loose(String),
    /// The gap between two elements of an array.
    Gap,
}

impl Shell<'_> {
    /// A word as one value, as in an assignment.
    pub(super) fn text(&mut self, word: &Word) -> String {
        self.pattern(word, str::to_owned)
    }

    /// A word as one pattern, with its quoted stretches made literal by `escape`.
    pub(super) fn pattern(&mut self, word: &Word, escape: fn(&str) -> String) -> String {
        joined(&self.chunks(word), escape)
    }

    /// Words as a command's arguments. Wildcards are left for the programs that take files.
    pub(super) fn fields(&mut self, words: &[Word]) -> Vec<String> {
        let mut fields = Vec::new();
        for word in words {
            let chunks = self.chunks(word);
            let separators = self.scope.variables.get("IFS").and_then(|ifs| ifs.values.first());
            let separators = separators.map_or(" \t\n", String::as_str);
            let mut field = None::<String>;
            for chunk in chunks {
                match chunk {
                    Chunk::Written(text) if has_braces(&text) => {
                        *field.get_or_insert_default() += &self.reader.unknown("`{a,b}` is not expanded").mark();
                    }
                    Chunk::Quoted(text) | Chunk::Written(text) => *field.get_or_insert_default() += &text,
                    Chunk::Gap => fields.extend(field.take()),
                    Chunk::Loose(text) => {
                        if self.reader.spend(text.len().saturating_mul(16 + separators.len() / 16)).is_err() {
                            return Vec::new();
                        }
                        for c in text.chars() {
                            match separators.contains(c) {
                                true => fields.extend(field.take()),
                                false => field.get_or_insert_default().push(c),
                            }
                        }
                    }
                }
            }
            fields.extend(field);
        }
        fields
    }

    /// The files that a wildcard stands for, or else the field itself.
    pub fn file_names(&self, field: &str) -> Vec<String> {
        let path = self.path(field);
        if !has_wildcard(field) || self.disk.get(split(&path).0).is_none() {
            return vec![field.to_owned()];
        }
        let matches = self.disk.select(&path);
        let folder = field.strip_suffix(split(field).1).unwrap_or_default();
        let name = |item: &Item| match item {
            Item::Named(name, _) if !has_wildcard(folder) => format!("{folder}{name}"),
            _ => self.reader.unknown("the files that this wildcard fits are not known before the build").mark(),
        };
        if matches.is_empty() { vec![field.to_owned()] } else { matches.iter().map(name).collect() }
    }

    pub(super) fn chunks(&mut self, word: &Word) -> Vec<Chunk> {
        let reader = self.reader;
        let mut chunks = Vec::new();
        for part in word {
            let expanded = if part.quoted { Chunk::Quoted } else { Chunk::Loose };
            let size = if let Fragment::Text(text) = &part.fragment { text.len() } else { 0 };
            if reader.spend(16 + size).is_err() {
                return Vec::new();
            }
            match &part.fragment {
                Fragment::Text(text) if part.quoted => chunks.push(Chunk::Quoted(text.clone())),
                Fragment::Text(text) => chunks.push(Chunk::Written(text.clone())),
                Fragment::Opaque(what) => {
                    chunks.push(expanded(reader.unknown(format!("{what} is not evaluated")).mark()))
                }
                Fragment::Output(script) => {
                    let (place, was_asking) = (reader.place(), std::mem::replace(&mut self.is_asking, true));
                    let (output, status) = self.capture(|shell| shell.subshell(|shell| shell.script(script, false)));
                    (self.status, self.is_asking) = (status, was_asking);
                    reader.move_to(place);
                    chunks.push(expanded(output.trim_end_matches('\n').to_owned()));
                }
                Fragment::Parameter(parameter) => match reader.nested(|| self.parameter(parameter, expanded)) {
                    Ok(value) => chunks.extend(value),
                    Err(unknown) => chunks.push(expanded(unknown.altered().mark())),
                },
            }
        }
        chunks
    }

    fn parameter(&mut self, parameter: &Parameter, expanded: fn(String) -> Chunk) -> Known<Vec<Chunk>> {
        let Parameter { name, operator, operand, .. } = parameter;
        let (values, is_list) = self.elements(parameter)?;
        let values = match operator.trim_start_matches(':') {
            "" if operator.is_empty() => values,
            action @ ("-" | "=" | "+" | "?") => {
                let is_set = if operator.starts_with(':') { !is_empty(&values.concat())? } else { !values.is_empty() };
                match (action, is_set) {
                    ("-", false) | ("+", true) => {
                        let loosen = |chunk| if let Chunk::Written(text) = chunk { expanded(text) } else { chunk };
                        return Ok(self.chunks(operand).into_iter().map(loosen).collect());
                    }
                    ("+", false) => Vec::new(),
                    ("=", false) => {
                        let value = vec![self.text(operand)];
                        self.set_all(name, value.clone());
                        value
                    }
                    ("?", false) => return Err(self.reader.unknown(format!("{name} must be set"))),
                    _ => values,
                }
            }
            "" if is_list => return Err(self.reader.unknown("a slice of an array is not evaluated")),
            _ => values.iter().map(|value| or_mark(self.edit(value, parameter))).collect(),
        };
        if !is_list {
            return Ok(vec![expanded(values.concat())]);
        }
        Ok(values.into_iter().flat_map(|value| [Chunk::Gap, expanded(value)]).skip(1).collect())
    }

    /// The values that a parameter names, and whether each is a word of its own.
    fn elements(&mut self, Parameter { name, index, .. }: &Parameter) -> Known<(Vec<String>, bool)> {
        let (name, index) = match (name.as_str(), index) {
            ("#", _) => return Ok((vec![self.values("@").len().to_string()], false)),
            ("@" | "*", _) => ("@", name.clone()),
            (_, Some(index)) => (name.as_str(), plain(index).map_or_else(|| self.text(index), str::to_owned)),
            (_, None) => match name.parse::<usize>() {
                Ok(position @ 1..) => ("@", (position - 1).to_string()),
                _ => (name.as_str(), "0".into()),
            },
        };
        let values = self.values(name);
        Ok(match known(&index)? {
            "@" => (values, true),
            "*" => (vec![values.join(" ")], false),
            _ => {
                let index: usize = index.parse().map_err(|_| self.reader.unknown("this index is not a number"))?;
                if index >= values.len() {
                    // One unknown value may stand for many elements.
                    for value in &values {
                        known(value)?;
                    }
                }
                (values.into_iter().nth(index).into_iter().collect(), false)
            }
        })
    }

    fn edit(&mut self, value: &str, Parameter { operator, operand, replacement, .. }: &Parameter) -> Known<String> {
        let (value, operand) = (known(value)?, self.pattern(operand, pattern::literal));
        let replacement = self.text(replacement);
        let wildcards = pattern::from_wildcards(known(&operand)?, if *operator == "#" { ".*?" } else { ".*" });
        let expression = match *operator {
            "^^" if operand.is_empty() => return Ok(value.to_uppercase()),
            ",," if operand.is_empty() => return Ok(value.to_lowercase()),
            ":" => {
                return substring(value, &operand).ok_or_else(|| self.reader.unknown("this range is not understood"));
            }
            "/" | "//" if operand.is_empty() => return Ok(value.to_owned()),
            "#" | "##" | "/#" => format!("^(){wildcards}"),
            "%" => format!("^(.*){wildcards}$"),
            "%%" | "/%" => format!("^(.*?){wildcards}$"),
            "/" | "//" => format!("(){wildcards}"),
            _ => return Err(self.reader.unknown(format!("`{operator}` in `${{...}}` is not evaluated"))),
        };
        self.reader.spend(value.len().saturating_mul(1 + replacement.len()))?;
        let replace =
            |found: &regex::Captures| format!("{}{replacement}", found.get(1).map_or("", |kept| kept.as_str()));
        Ok(self.reader.regex(&expression, value)?.replacen(value, usize::from(*operator != "//"), replace).into_owned())
    }
}

pub(super) fn joined(chunks: &[Chunk], escape: fn(&str) -> String) -> String {
    let text = |chunk: &Chunk| match chunk {
        Chunk::Quoted(text) => escape(text),
        Chunk::Written(text) | Chunk::Loose(text) => text.clone(),
        Chunk::Gap => " ".into(),
    };
    chunks.iter().map(text).collect()
}

/// Text that starts with a date or with something known is not empty, whatever follows.
pub(super) fn is_empty(text: &str) -> Known<bool> {
    let text = &with_dates(text, str::to_owned);
    if known_start(text).is_empty() { known(text).map(str::is_empty) } else { Ok(false) }
}

fn has_braces(text: &str) -> bool {
    text.split_once('{').is_some_and(|(_, rest)| rest.contains(',') || rest.contains(".."))
}

/// `range` is `offset` or `offset:length`. A negative number counts from the end.
fn substring(value: &str, range: &str) -> Option<String> {
    let count = value.chars().count();
    let position = |text: &str, from: usize| match if text.is_empty() { Ok(0) } else { text.trim().parse::<isize>() } {
        Ok(number @ 0..) => from.checked_add_signed(number),
        Ok(number) => count.checked_add_signed(number),
        Err(_) => None,
    };
    let (offset, length) = range.split_once(':').map_or((range, None), |(offset, length)| (offset, Some(length)));
    let start = position(offset, 0)?;
    let end = length.map_or(Some(count), |length| position(length, start))?;
    Some(value.chars().take(end).skip(start).collect())
}
