//! Commands that change the source before the compile. The reader only notes them, and a build runs them.

use std::collections::BTreeMap;

use crate::project::checkout::host::{Host, ROOT, is_toolchain_variable};
use crate::project::checkout::path::split;
use crate::project::checkout::shell::Shell;
use crate::project::checkout::unknown::known;

/// A command of the script, as a recipe's `prepare` would list it.
pub(super) struct PrepareStep {
    words: Vec<String>,
    /// The same, without the variables that the script exports to it.
    bare_words: Vec<String>,
    /// Whether the recipe takes it over without being told to.
    is_usual: bool,
    /// Whether it only changes files, as a patch does, and is no generator.
    pub is_edit: bool,
    /// Whether the script is read as if the command fails. A build then demands that it does.
    pub must_fail: bool,
}

impl PrepareStep {
    /// None if a recipe cannot say the command, or if it is not sure to run.
    pub fn of(shell: &Shell, host: &Host, command: &str, arguments: &[String]) -> Option<Self> {
        let has_piped_input = shell.input_file.is_none() && !shell.input.is_empty();
        if shell.doubt().is_some() || has_piped_input {
            return None;
        }
        let folder = shell.path(".");
        let folder = known(&folder).ok()?.strip_prefix(ROOT).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
        let arguments = &without_repository(split(command).1, arguments);
        let mut words = Vec::new();
        for word in [command].into_iter().chain(arguments.iter().map(String::as_str)) {
            words.push(portable(host, word, folder)?);
        }
        let input = match &shell.input_file {
            Some(file) => Some(portable(host, file, folder)?),
            None => None,
        };

        let program = split(command).1;
        let verbs: Vec<&str> = arguments.iter().take(2).map(String::as_str).collect();
        let is_edit =
            matches!((program, verbs.as_slice()), ("patch", _) | ("git", ["apply", ..]) | ("go", ["mod", "edit"]));
        let ignores_variables = is_edit || program.ends_with("windres");
        let is_go = matches!((program, verbs.as_slice()), ("go", ["generate", ..] | ["mod", "tidy" | "vendor"]));
        let exported = if ignores_variables { BTreeMap::new() } else { shell.exported() };
        let (settings, has_all) = settings(host, &exported, folder);
        let must_fail = asks_if_applied(program, arguments);
        Some(Self {
            words: placed([settings, words.clone()].concat(), folder, input.as_deref(), must_fail),
            bare_words: placed(words, folder, input.as_deref(), must_fail),
            must_fail,
            is_usual: ignores_variables || is_go && has_all,
            is_edit,
        })
    }

    /// The words under which the recipe runs this command, if it does.
    pub fn accepted(&self, host: &Host) -> Option<Vec<String>> {
        if let Some(listed) = host.prepare.iter().find(|listed| **listed == self.words || **listed == self.bare_words) {
            return Some(listed.clone());
        }
        if self.is_usual && host.may_add_commands { Some(self.words.clone()) } else { None }
    }

    /// The overlay's `prepare`, with this command added.
    pub fn overlay_line(&self, host: &Host) -> String {
        let commands = [host.prepare, std::slice::from_ref(&self.words)].concat();
        format!("prepare = {}", toml::Value::from(commands))
    }
}

/// Whether the command asks if a patch is already in the tree. A build starts from the tree without its patches.
fn asks_if_applied(program: &str, arguments: &[String]) -> bool {
    let has = |flags: &[&str]| arguments.iter().any(|argument| flags.contains(&argument.as_str()));
    (program == "patch" || program == "git" && has(&["apply"]))
        && has(&["--check", "--dry-run"])
        && has(&["-R", "--reverse"])
}

/// A build's copy of the tree has no repository, so there a patch changes the files alone.
fn without_repository(program: &str, arguments: &[String]) -> Vec<String> {
    const NEED_A_REPOSITORY: [&str; 6] =
        ["--index", "--3way", "-3", "--signoff", "-s", "--committer-date-is-author-date"];
    match arguments.split_first() {
        Some((verb, rest)) if program == "git" && (verb == "apply" || verb == "am") => {
            let rest = rest.iter().filter(|word| !NEED_A_REPOSITORY.contains(&word.as_str()));
            ["apply".to_owned()].into_iter().chain(rest.cloned()).collect()
        }
        _ => arguments.to_vec(),
    }
}

/// A word that means the same in every build, with the checkout's path made relative to `folder`.
fn portable(host: &Host, word: &str, folder: &str) -> Option<String> {
    if host.sample.is_in(known(word).ok()?) {
        return None;
    }
    let path_at = word.find('=').map_or(0, |equals| equals + 1);
    let (before, path) = word.split_at(path_at);
    let Some(rest) = path.strip_prefix(ROOT).filter(|rest| rest.is_empty() || rest.starts_with('/')) else {
        return Some(word.to_owned());
    };
    let top = if folder.is_empty() { ".".into() } else { vec![".."; folder.matches('/').count()].join("/") };
    Some(format!("{before}{top}{rest}"))
}

/// `env NAME=value...`, and whether that sets every variable. If some cannot be said, only Go's own are kept.
fn settings(host: &Host, exported: &BTreeMap<String, String>, folder: &str) -> (Vec<String>, bool) {
    let has_all = exported.values().all(|value| portable(host, value, folder).is_some());
    let mut words = Vec::new();
    for (name, value) in exported {
        if let Some(value) = portable(host, value, folder)
            && (has_all || is_toolchain_variable(name))
        {
            words.push(format!("{name}={value}"));
        }
    }
    if !words.is_empty() {
        words.insert(0, "env".into());
    }
    (words, has_all)
}

/// A command in another folder, with a file as its input, or that must fail, needs a shell.
fn placed(words: Vec<String>, folder: &str, input: Option<&str>, must_fail: bool) -> Vec<String> {
    if folder.is_empty() && input.is_none() && !must_fail {
        return words;
    }
    let mut line = words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
    if must_fail {
        line = format!("! {line}");
    }
    if !folder.is_empty() {
        line = format!("cd {} && {line}", quoted(&format!(".{folder}")));
    }
    if let Some(file) = input {
        line += &format!(" < {}", quoted(file));
    }
    vec!["sh".into(), "-c".into(), line]
}

/// Leaves `*` and `?` to the shell, which expands them as a build would.
fn quoted(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=:@,+*?".contains(c)) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
