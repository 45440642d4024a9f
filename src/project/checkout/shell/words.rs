//! Parses words: quotes, parameters and substitutions.

use super::scan::{Parser, ShellCode, ends_word};
use crate::project::checkout::reader::{Reader, STEP};
use crate::project::checkout::syntax::{Fragment, Parameter, Word, WordPart, is_name_char};
use crate::project::checkout::unknown::Known;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quoting {
    None,
    Double,
    HereDocument,
}

/// Longer operators come before those that they start with.
const OPERATORS: [&str; 21] = [
    ":-", ":=", ":+", ":?", "-", "=", "+", "?", "##", "#", "%%", "%", "//", "/#", "/%", "/", ":", "^^", ",,", "^", ",",
];

/// The words of a Dockerfile instruction, where only spaces separate.
pub(super) fn instruction_words(reader: &Reader, code: &ShellCode) -> Known<Vec<Word>> {
    let mut parser = Parser::new(reader, code);
    let mut words = Vec::new();
    loop {
        parser.take_while(char::is_whitespace);
        if parser.peek().is_none() {
            return Ok(words);
        }
        words.push(parser.parts(Quoting::None, &char::is_whitespace)?);
    }
}

/// `"$@"`
pub(super) fn all_arguments() -> Word {
    vec![WordPart {
        quoted: true,
        fragment: Fragment::Parameter(Parameter { name: "@".into(), ..Parameter::default() }),
    }]
}

impl<'a> Parser<'a> {
    pub fn word(&mut self) -> Known<Option<Word>> {
        self.skip_spaces();
        if self.eat_any(&["<(", ">("]).is_some() {
            self.script()?;
            self.expect(")")?;
            return Ok(Some(vec![WordPart { quoted: true, fragment: Fragment::Opaque("process substitution") }]));
        }
        Ok(Some(self.parts(Quoting::None, &ends_word)?).filter(|word| !word.is_empty()))
    }

    pub fn required_word(&mut self) -> Known<Word> {
        self.word()?.ok_or_else(|| self.out_of_place())
    }

    pub fn words(&mut self) -> Known<Vec<Word>> {
        std::iter::from_fn(|| self.word().transpose()).collect()
    }

    /// Everything up to an unquoted character that `ends` the word.
    pub fn parts(&mut self, quoting: Quoting, ends: &dyn Fn(char) -> bool) -> Known<Word> {
        let (reader, quoted) = (self.reader, quoting != Quoting::None);
        let mut word = Word::new();
        while let Some(c) = self.peek().filter(|c| !ends(*c)) {
            self.next_char();
            reader.spend(if "'\"$`\\".contains(c) { STEP / 8 } else { 1 })?;
            match c {
                '\\' if self.eat("\n") => {}
                '\\' => {
                    let escapes = |next: char| !quoted || "$`\\".contains(next) || ends(next);
                    let escaped = if self.peek().is_some_and(escapes) { self.next_char() } else { None };
                    push_text(&mut word, true, escaped.unwrap_or(c).encode_utf8(&mut [0; 4]));
                }
                '\'' if !quoted => push_text(&mut word, true, self.take_until("'")?),
                '"' if quoting != Quoting::HereDocument => {
                    let start = self.clone();
                    let inner = reader.nested(|| self.parts(Quoting::Double, &|c| c == '"'))?;
                    if !self.eat("\"") {
                        return Err(start.expected("\""));
                    }
                    if inner.is_empty() {
                        push_text(&mut word, true, "");
                    }
                    word.extend(inner);
                }
                '`' => {
                    let start = self.at;
                    let length = self.take_until("`")?.len();
                    word.push(WordPart {
                        quoted,
                        fragment: Fragment::Output(self.within(start..start + length).whole_script()?),
                    });
                }
                '$' if !quoted && self.eat("'") => {
                    push_text(&mut word, true, &self.take_until("'")?.replace("\\n", "\n").replace("\\t", "\t"));
                }
                '$' => word.push(WordPart { quoted, fragment: reader.nested(|| self.dollar(quoting))? }),
                _ => push_text(&mut word, quoted, c.encode_utf8(&mut [0; 4])),
            }
        }
        Ok(word)
    }

    fn dollar(&mut self, quoting: Quoting) -> Known<Fragment> {
        Ok(match self.eat_any(&["((", "(", "{"]) {
            Some("((") => self.arithmetic().map(|_| Fragment::Opaque("arithmetic"))?,
            Some("(") => {
                let script = self.script()?;
                self.expect(")")?;
                Fragment::Output(script)
            }
            Some(_) => self.braced(quoting)?,
            None => match self.parameter_name() {
                "" => Fragment::Text("$".into()),
                name => Fragment::Parameter(Parameter { name: name.to_owned(), ..Parameter::default() }),
            },
        })
    }

    fn parameter_name(&mut self) -> &'a str {
        let special = ["@", "*", "#", "?", "$", "!", "-", "0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];
        self.eat_any(&special).unwrap_or_else(|| self.take_while(is_name_char))
    }

    fn braced(&mut self, quoting: Quoting) -> Known<Fragment> {
        let mut parameter = Parameter { name: self.parameter_name().to_owned(), ..Parameter::default() };
        if self.eat("[") {
            parameter.index = Some(self.parts(Quoting::None, &|c| c == ']')?);
            self.eat("]");
        }
        parameter.operator = self.eat_any(&OPERATORS).unwrap_or_default();
        let replaces = parameter.operator.starts_with('/');
        // A pattern is a pattern even between double quotes.
        let is_pattern = parameter.operator.starts_with(['#', '%', '/']);
        let quoting = if is_pattern || quoting == Quoting::None { Quoting::None } else { Quoting::Double };
        parameter.operand = self.parts(quoting, &|c| c == '}' || replaces && c == '/')?;
        if self.eat("/") {
            parameter.replacement = self.parts(quoting, &|c| c == '}')?;
        }
        if !self.eat("}") {
            return Err(self.expected("}"));
        }
        let is_exotic = parameter.operator.is_empty() && !parameter.operand.is_empty();
        Ok(if is_exotic { Fragment::Opaque("this kind of `${...}`") } else { Fragment::Parameter(parameter) })
    }

    /// The text up to the `))` that closes a `((`.
    pub fn arithmetic(&mut self) -> Known<&'a str> {
        let text = self.rest();
        let mut open = 2_usize;
        while open > 0 {
            match self.next_char().ok_or_else(|| self.expected("))"))? {
                '(' => open += 1,
                ')' => open -= 1,
                _ => {}
            }
        }
        Ok(text.strip_suffix(self.rest()).unwrap_or(text))
    }

    /// Reads ahead, from the end of this line to the one that holds the delimiter.
    pub fn here_document(&mut self, strips_tabs: bool) -> Known<Word> {
        self.skip_spaces();
        let written = self.take_while(|c| !ends_word(c));
        let delimiter = written.replace(['\'', '"', '\\'], "");
        let mut ahead = self.clone();
        while ahead.take_while(|c| c != '\n').ends_with('\\') && ahead.eat("\n") {}
        let before = self.read_ahead.take().unwrap_or(ahead.at..ahead.at + 1);
        ahead.at = before.end;
        let mut body_end = ahead.at;
        while ahead.peek().is_some() {
            let line = ahead.take_while(|c| c != '\n');
            ahead.eat("\n");
            if delimiter == if strips_tabs { line.trim_start_matches('\t') } else { line } {
                break;
            }
            body_end = ahead.at;
        }
        self.reader.spend(ahead.at.saturating_sub(self.at))?;
        self.read_ahead = Some(before.start..ahead.at);
        let mut body = self.within(before.end..body_end);
        let mut word = Word::new();
        while body.peek().is_some() {
            body.take_while(|c| strips_tabs && c == '\t');
            if written == delimiter {
                word.extend(body.parts(Quoting::HereDocument, &|c| c == '\n')?);
            } else {
                push_text(&mut word, true, body.take_while(|c| c != '\n'));
            }
            body.eat("\n");
            push_text(&mut word, true, "\n");
        }
        Ok(word)
    }
}

fn push_text(word: &mut Word, quoted: bool, text: &str) {
    match word.last_mut() {
        Some(WordPart { quoted: same, fragment: Fragment::Text(last) }) if *same == quoted => *last += text,
        _ => word.push(WordPart { quoted, fragment: Fragment::Text(text.to_owned()) }),
    }
}
