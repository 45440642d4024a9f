//! Which of a chart's values its templates read, apart from the branches that those values turn off.

use std::collections::BTreeMap;

use serde_json::Value;

const NESTING_LIMIT: usize = 32;

/// What one named template, or all the text outside of those, reads and includes.
#[derive(Default)]
struct Block<'a> {
    reads: Vec<&'a str>,
    quoted: Vec<&'a str>,
}

/// Paths such as `.controller.image.tag`.
pub(super) fn values_read(templates: &[String], values: &Value) -> Vec<String> {
    let mut blocks = BTreeMap::new();
    for template in templates {
        add_blocks(template, values, &mut blocks);
    }
    let mut reads = Vec::new();
    let mut included = vec![""];
    while let Some(name) = included.pop() {
        let block = blocks.remove(name).unwrap_or_default();
        reads.extend(block.reads.into_iter().map(str::to_owned));
        included.extend(block.quoted);
    }
    reads
}

fn add_blocks<'a>(template: &'a str, values: &Value, blocks: &mut BTreeMap<&'a str, Block<'a>>) {
    let mut name = "";
    // For each action that awaits its `end`, whether its branch may run.
    let mut branches: Vec<bool> = Vec::new();
    for action in template.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0)) {
        let words = words(action.trim_matches(['-', ' ', '\n']));
        let outer = branches.len().checked_sub(2).is_none_or(|index| branches[index]);
        let may_run = branches.last() != Some(&false);
        match words.as_slice() {
            [first, ..] if first.starts_with("/*") => {}
            ["define", defined, ..] => {
                name = defined;
                branches.push(true);
            }
            ["end", ..] => {
                branches.pop();
                name = if branches.is_empty() { "" } else { name };
            }
            ["if", condition @ ..] => branches.push(may_run && may_hold(condition, values)),
            ["else", rest @ ..] => {
                branches.pop();
                branches.push(outer && rest.get(1..).is_none_or(|condition| may_hold(condition, values)));
            }
            [first, rest @ ..] => {
                if ["with", "range", "block"].contains(first) {
                    branches.push(may_run && may_hold(rest, values));
                }
                if branches.last() != Some(&false) {
                    let block = blocks.entry(name).or_default();
                    block.reads.extend(words.iter().filter_map(|word| value_path(word)));
                    block.quoted.extend(words.iter().filter(|word| word.starts_with('"')));
                }
            }
            [] => {}
        }
    }
}

/// Each bracket is a word of its own.
fn words(action: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for piece in action.split(|c: char| c.is_whitespace() || c == '|').flat_map(|it| it.split_inclusive(['(', ')'])) {
        let (word, bracket) = piece.split_at(piece.trim_end_matches(['(', ')']).len());
        words.extend([word, bracket].into_iter().filter(|word| !word.is_empty()));
    }
    words
}

fn value_path(word: &str) -> Option<&str> {
    Some(word.split_once(".Values")?.1).filter(|path| path.starts_with('.'))
}

/// Only a value that is empty or false, and `and` and `or` of such values, are known not to hold.
fn may_hold(condition: &[&str], values: &Value) -> bool {
    evaluate(&mut condition.iter().copied(), values, 0)
}

fn evaluate<'a>(words: &mut impl Iterator<Item = &'a str>, values: &Value, depth: usize) -> bool {
    let mut function = None;
    let mut operands = Vec::new();
    while let Some(word) = words.next().filter(|word| *word != ")") {
        function.get_or_insert(word);
        operands.push(match value_path(word) {
            // RKE2 sets the global values.
            Some(path) if !path.starts_with(".global") => {
                is_true(path.split('.').skip(1).fold(values, |it, key| &it[key]))
            }
            None if word == "(" && depth < NESTING_LIMIT => evaluate(words, values, depth + 1),
            _ => true,
        });
    }
    match (function, operands.as_slice()) {
        (_, [only]) => *only,
        (Some("and"), _) => !operands.contains(&false),
        (Some("or"), [_, rest @ ..]) => rest.contains(&true),
        _ => true,
    }
}

fn is_true(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(value) => *value,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}
