//! A parsed shell script.

use std::rc::Rc;

pub(super) type Script = Vec<Chain>;

/// Pipelines joined by `&&` and `||`.
pub(super) struct Chain(pub Vec<Pipeline>);

pub(super) struct Pipeline {
    /// Whether it follows `&&` (true) or `||` (false).
    pub runs_on: Option<bool>,
    pub negated: bool,
    pub commands: Vec<Command>,
}

pub(super) struct Command {
    pub place: Rc<str>,
    pub kind: CommandKind,
    pub redirects: Vec<Redirect>,
}

pub(super) enum CommandKind {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
    },
    If {
        condition: Script,
        then: Script,
        otherwise: Script,
    },
    Case {
        subject: Word,
        arms: Vec<(Vec<Word>, Script)>,
    },
    For {
        name: String,
        words: Vec<Word>,
        body: Script,
    },
    While {
        runs_on: bool,
        condition: Script,
        body: Script,
    },
    Group(Script),
    Subshell(Script),
    Function {
        name: String,
        body: Rc<Command>,
    },
    /// `[[ ... ]]`
    Test(Vec<Word>),
    /// `(( ... ))`, which is not evaluated.
    Arithmetic(String),
}

pub(super) struct Assignment {
    pub name: String,
    pub append: bool,
    pub value: Assigned,
}

impl Assignment {
    pub fn runs_commands(&self) -> bool {
        matches!(&self.value, Assigned::One(word) if word.iter().any(|part| matches!(part.fragment, Fragment::Output(_))))
    }
}

pub(super) enum Assigned {
    One(Word),
    Array(Vec<Word>),
}

pub(super) enum Redirect {
    From(Word),
    /// A here-document or here-string.
    Input(Word),
    To {
        file: Word,
        append: bool,
    },
    ToStderr,
    /// Of a stream other than standard input and output.
    Other,
}

pub(super) type Word = Vec<WordPart>;

pub(super) struct WordPart {
    pub quoted: bool,
    pub fragment: Fragment,
}

pub(super) enum Fragment {
    Text(String),
    Parameter(Parameter),
    /// `$(...)`
    Output(Script),
    /// Valid shell that is not evaluated, such as `$((...))`.
    Opaque(&'static str),
}

/// `${name[index]operator operand/replacement}`
#[derive(Default)]
pub(super) struct Parameter {
    pub name: String,
    pub index: Option<Word>,
    pub operator: &'static str,
    pub operand: Word,
    pub replacement: Word,
}

/// The text of a word that has no quotes or expansions.
pub(super) fn plain(word: &Word) -> Option<&str> {
    match word.as_slice() {
        [WordPart { quoted: false, fragment: Fragment::Text(text) }] => Some(text),
        _ => None,
    }
}

/// Commands whose arguments are assignments.
pub(super) fn declares(command: &str) -> bool {
    matches!(command, "export" | "local" | "declare" | "readonly" | "typeset")
}

pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
