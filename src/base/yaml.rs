//! Reading YAML that may hold secrets, and writing text into it.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_saphyr::granit_parser::ErrorKind as Syntax;
use serde_saphyr::{DuplicateKeyPolicy, Error as YamlError, ExternalMessageSource, NonFiniteFloatPolicy};

use crate::base::error::bail;
use crate::base::files::read_text;
use crate::base::yaml_value::YamlValue;
use crate::{Error, Result};

const SHAPES: &str = "check whether that key takes one value, a list (a sequence), or more keys (a mapping)";
const LAYOUT: &str = "write `key: value` lines with a space after the colon, and line up the keys that belong together";
const NO_TABS: &str = "use spaces in place of tabs";
const QUOTE: &str = "put the key or value in single quotes, as in '*'";

/// Reads a YAML file's first document, as a node does. An empty file gives the default.
pub(crate) fn read<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    first(&read_text(path)?, path.display())
}

/// The same of a text. `file` is what errors call it.
pub(crate) fn first<T: DeserializeOwned + Default>(text: &str, file: impl std::fmt::Display) -> Result<T> {
    let options = serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        // An unquoted token such as 12e4567 looks like a number that is too large.
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false },
    };
    let first = serde_saphyr::read_with_options::<_, Option<T>>(&mut text.as_bytes(), options).next();
    match first.unwrap_or(Ok(None)) {
        Ok(document) => Ok(document.unwrap_or_default()),
        Err(error) => Err(located(&error, text, file)),
    }
}

/// Every document of a stream. `file` is what errors call the text.
pub(crate) fn documents(text: &str, file: &str) -> Result<Vec<serde_json::Value>> {
    let options = serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        // The limit on what aliases expand to stays. The others are too low for a chart with large schemas.
        budget: serde_saphyr::budget! {
            max_documents: text.len(),
            max_nodes: text.len() + (1 << 20),
            max_events: 2 * text.len() + (1 << 20),
            max_depth: 128,
            enforce_alias_anchor_ratio: false,
        },
    };
    let documents: Vec<YamlValue> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| located(&error, text, file))?;
    if let Some(key) = documents.iter().find_map(|document| document.repeated.as_ref()) {
        bail!(
            "{file} has an object with the key {key:?} twice, so one would hide the other";
            "put a line with --- between manifests that you join"
        );
    }
    Ok(documents.into_iter().map(|document| document.value).collect())
}

fn located(error: &YamlError, text: &str, file: impl std::fmt::Display) -> Error {
    let (place, (cause, hint)) = match error.location() {
        None => (String::new(), explain(error)),
        Some(at) => match stray_character(text, at.line() as usize) {
            Some((line, cause, hint)) => (format!(":{line}"), (cause.into(), hint)),
            None => (format!(":{}:{}", at.line(), at.column()), explain(error)),
        },
    };
    Error::new(format!("{file}{place}: {cause}")).hint(hint)
}

/// A character that the parser reports as some other fault, often a line too early. Gives its line, the cause and a fix.
fn stray_character(text: &str, reported_line: usize) -> Option<(usize, &'static str, &'static str)> {
    let lines = (1..).zip(text.lines()).skip(reported_line.saturating_sub(1));
    for (number, line) in lines.filter(|(_, line)| !is_blank_or_comment(line)).take(2) {
        let content = line.trim_start_matches(' ');
        // JSON, which is YAML too, may be indented with tabs.
        if content.starts_with('\t') && !text.trim_start().starts_with('{') {
            return Some((number, "YAML allows no tab in the indentation", NO_TABS));
        }
        if content.starts_with('\u{a0}') || content.contains(":\u{a0}") {
            return Some((number, "the line has a no-break space, as text from a web page may", "type a plain space"));
        }
        if content.starts_with("*:") {
            return Some((number, "an unquoted `*` cannot be a key", QUOTE));
        }
        if content.starts_with("```") {
            return Some((number, "the line is a Markdown code fence", "remove the lines that start with ```"));
        }
    }
    None
}

fn is_blank_or_comment(line: &str) -> bool {
    matches!(line.trim_start().chars().next(), None | Some('#'))
}

/// The cause and its fix. The parser's own message is not used, because it quotes text that may be a password.
fn explain(error: &YamlError) -> (String, &'static str) {
    let (cause, hint) = match error.without_snippet() {
        YamlError::AliasError { error, .. } => return explain(error),
        YamlError::ExternalMessage { source, .. } if let ExternalMessageSource::Parser(error) = &**source => {
            explain_syntax(error.kind())
        }
        YamlError::Unexpected { expected, .. } => {
            return (format!("RKE2 expects a {} here", expected.trim_end_matches(" start")), SHAPES);
        }
        YamlError::UnknownAnchor { .. } => ("an unquoted `*` refers to an anchor, and there is no such anchor", QUOTE),
        YamlError::UnsupportedTag { .. } | YamlError::TaggedScalarCannotDeserializeIntoString { .. } => {
            explain_syntax(&Syntax::UndeclaredTagHandle)
        }
        YamlError::NullIntoString { .. } => ("the text is missing, or starts with an unquoted `!`", QUOTE),
        YamlError::Budget { .. } => ("the YAML is too large or too deeply nested", "check that this is the right file"),
        _ => ("this is not the YAML that RKE2 expects here", SHAPES),
    };
    (cause.into(), hint)
}

fn explain_syntax(fault: &Syntax) -> (&'static str, &'static str) {
    use Syntax::*;
    match fault {
        TabNotAllowed
        | TabInBlockIndentation
        | TabInIndentation
        | TabInPlainScalar
        | TabAtBlockScalarStart
        | InvalidBlockEntryWhitespace
        | InvalidMappingValueWhitespace => ("YAML allows no tab here", NO_TABS),
        UnknownQuotedScalarEscape | InvalidQuotedScalarHexEscape | InvalidUnicodeEscape => (
            "a backslash between double quotes starts an escape, and this escape is not valid",
            r"use single quotes, as in 'C:\etc\ca.pem', or double each backslash",
        ),
        MissingAnchorOrAliasName => ("an unquoted `*` or `&` cannot start a key or value", QUOTE),
        UndeclaredTagHandle | InvalidTagTerminator | InvalidTagEscape | InvalidGlobalTagCharacter | MissingTagUri => {
            ("an unquoted `!` cannot start a key or value", QUOTE)
        }
        InvalidBlockScalarHeader => ("an unquoted `|` or `>` cannot start a value", QUOTE),
        UnexpectedCharacter { .. } => ("YAML reserves or forbids the character here, as it does `@` and `%`", QUOTE),
        UnclosedQuotedScalar | InvalidQuotedScalarIndent | DocumentIndicatorInQuotedScalar => {
            ("a quote is not closed", "close the quote on the line where it opens")
        }
        InvalidTrailingSingleQuotedScalar | InvalidTrailingDoubleQuotedScalar => {
            ("text follows a closing quote", "quote the whole value, and double each ' between single quotes")
        }
        UnclosedFlowCollection { .. }
        | MismatchedFlowCollectionEnd { .. }
        | MisplacedFlowCollectionEnd
        | UnexpectedEofFlowSequence
        | UnexpectedEofFlowMapping
        | ExpectedFlowMappingSeparator
        | ExpectedFlowSequenceSeparator
        | InvalidFlowScalarIndent => {
            ("a bracket is not closed, or a comma is missing", "check each [ ] and { }, and quote a value that has one")
        }
        MappingValueNotAllowed | InvalidColonPlacement => (
            "a colon is out of place: the line is indented wrongly, the key above lacks its colon, \
             or an unquoted value holds `: `",
            LAYOUT,
        ),
        SimpleKeyExpected | InvalidSimpleKey => ("a key is not followed by a colon and a space", LAYOUT),
        InvalidIndentation | ExpectedBlockMappingKey | ExpectedBlockSequenceEntry | BlockSequenceEntryNotAllowed => {
            ("the indentation does not match the lines above", LAYOUT)
        }
        _ => ("this is not valid YAML", LAYOUT),
    }
}

/// A JSON string is a YAML string, whatever it holds.
pub(crate) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
