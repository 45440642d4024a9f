//! Pretended programs. Each does to the pretended disk and output what the real one would do.

mod archive;
mod compile;
mod date;
mod fetch;
mod files;
mod options;
mod prepare;
mod text;

pub(super) use fetch::{download, file_name, pins};
use options::Options;
use prepare::PrepareStep;

use super::call::{Answer, Call, not_known};
use super::host::ROOT;
use super::path::split;
use super::shell::{Shell, Status};
use super::unknown::{Known, Unknown, known};
use crate::model::recipe::has_wildcard;

/// These change nothing that an image or a bundle takes, and are expected to work.
const CHORES: &str = "apk apt apt-get dnf microdnf yum zypper pip pip3 update-ca-certificates addgroup adduser \
    groupadd useradd chmod chown chgrp rmdir sleep sync";

/// These change no file, and only print what they find.
const INSPECTIONS: &str = "arch base64 cmp command df diff du file hash hostname id jq nproc od printenv \
    seq stat strings tree type uname uniq wc which whoami xxd yq zipinfo";

/// These are run for what they change.
const SOURCE_EDITORS: [&str; 14] = [
    "patch",
    "git am",
    "git apply",
    "git checkout",
    "git cherry-pick",
    "git merge",
    "git pull",
    "git reset",
    "git restore",
    "git revert",
    "git stash",
    "go generate",
    "go get",
    "go work",
];

/// These run code that the script does not show.
const RUNNERS: [&str; 10] = ["bash", "go run", "just", "make", "node", "perl", "python", "ruby", "sh", "xargs"];

/// These change only the files that they name.
const EDITORS: &str = "dos2unix strip touch truncate unix2dos upx";

pub(super) fn run(shell: &mut Shell, command: &str, arguments: &[String]) -> Status {
    let Some(host) = shell.host else { return pretend(shell, command, arguments, None) };
    let Some(step) = PrepareStep::of(shell, host, command, arguments) else {
        return pretend(shell, command, arguments, None);
    };
    if let Some(words) = step.accepted(host) {
        let program = split(command).1;
        let unknown = shell.reader.unknown(format!("what `{program:.60}` makes is not known before the build"));
        shell.notes.calls.push(Call { step: Some(words), ..Call::of(shell, program, arguments)? });
        if !step.is_edit {
            shell.notes.first_step.get_or_insert(unknown.clone());
        }
        shell.input.clear();
        shell.print(&unknown.mark());
        return Ok(!step.must_fail);
    }
    if !host.may_add_commands {
        return pretend(shell, command, arguments, None);
    }
    // If the command turns out to change the source, the overlay can have the build run it.
    let (fix, changes_before) = (step.overlay_line(host), shell.disk.changes.len());
    let status = pretend(shell, command, arguments, Some(&fix));
    for (_, change) in shell.disk.changes.iter_mut().skip(changes_before) {
        change.fix = Some(fix.as_str().into());
    }
    status
}

/// `fix` is offered if the program is not known.
fn pretend(shell: &mut Shell, command: &str, arguments: &[String], fix: Option<&str>) -> Status {
    let program = match known(command) {
        Ok(command) => split(command).1,
        Err(unknown) => return blur(shell, unknown),
    };
    let is_in = |list: &str| list.split_whitespace().any(|name| name == program);
    let has = |flags: &[&str]| arguments.iter().any(|argument| flags.contains(&argument.as_str()));
    let edits_in_place = || arguments.iter().any(|flag| is_in_place_flag(flag));
    if let Some(answer) = shell.host.and_then(|host| host.answer(program, arguments, &shell.input)) {
        return tell(shell, answer);
    }
    let done = match program {
        _ if is_in(EDITORS) || matches!(program, "sed" | "yq") && edits_in_place() => {
            files::spoil(shell, program, arguments);
            Ok(())
        }
        _ if is_in(CHORES) && !has(&["download", "fetch", "--target", "--root"]) => {
            shell.print(&not_known(shell.reader, program).mark());
            return Ok(true);
        }
        _ if is_in(INSPECTIONS) || arguments == ["--version"] || program == "env" && arguments.is_empty() => {
            return tell(shell, Err(not_known(shell.reader, program)));
        }
        "grep" | "egrep" | "cut" | "head" | "tail" | "tr" | "sed" | "awk" | "sort" => {
            let filtered = text::filter(shell, program, arguments);
            return tell(shell, filtered);
        }
        "ls" if let [pattern] = arguments
            && has_wildcard(pattern) =>
        {
            let listed = files::matches(shell, pattern);
            return tell(shell, listed);
        }
        "echo" | "printf" | "cat" | "basename" | "dirname" | "pwd" | "realpath" | "readlink" | "mktemp" | "ls" => {
            let printed = text::print(shell, program, arguments);
            return tell(shell, printed.map(|text| (text, true)));
        }
        "date" => {
            let printed = date::date(shell.reader, arguments);
            return tell(shell, printed.map(|text| (text, true)));
        }
        "go" if matches!(arguments, [noun, verb, ..] if noun == "mod" && (verb == "download" || verb == "verify")) => {
            Ok(())
        }
        "curl" => fetch::curl(shell, arguments),
        "wget" => fetch::wget(shell, arguments),
        "sha256sum" | "shasum" => fetch::sha256sum(shell, program, arguments),
        "tar" | "bsdtar" => archive::tar(shell, arguments),
        "unzip" => archive::unzip(shell, arguments),
        "cp" | "mv" | "install" | "rsync" | "ln" => files::copy(shell, program, arguments),
        "mkdir" | "rm" | "tee" => files::each(shell, program, arguments),
        "find" if files::only_searches(arguments) => files::find(shell, arguments),
        _ => return other(shell, command, arguments, fix),
    };
    match done {
        Ok(()) => Ok(true),
        Err(unknown) => blur(shell, unknown),
    }
}

fn is_in_place_flag(argument: &str) -> bool {
    let is_short =
        argument.strip_prefix('-').is_some_and(|letters| letters.trim_start_matches(['E', 'r', 'n']).starts_with('i'));
    is_short || argument.starts_with("--in-place") || argument == "--inplace"
}

impl Call {
    fn of(shell: &Shell, program: &str, arguments: &[String]) -> Known<Self> {
        let environment = shell.exported();
        shell.reader.spend(environment.iter().map(|(name, value)| 64 + name.len() + value.len()).sum())?;
        Ok(Self {
            program: program.to_owned(),
            arguments: arguments.to_vec(),
            environment,
            folder: shell.path("."),
            place: shell.reader.place(),
            doubt: shell.doubt(),
            changes: shell.disk.changes.len(),
            step: None,
        })
    }
}

/// `path` is the program as the script names it.
fn other(shell: &mut Shell, path: &str, arguments: &[String], fix: Option<&str>) -> Status {
    let program = split(path).1;
    let command = match arguments.first() {
        Some(verb) if matches!(program, "go" | "git") && known(verb).is_ok() => format!("{program} {verb}"),
        _ => program.to_owned(),
    };
    let call = Call::of(shell, program, arguments)?;
    if command == "go build" && shell.host.is_none() && compile::in_stage(shell, &call) {
        return Ok(true);
    }
    shell.notes.calls.push(call);
    let unknown = shell.reader.unknown(format!("what `{command:.60}` does is not known without running it"));
    match command.as_str() {
        "go build" | "docker" if shell.host.is_some() => {
            shell.print(&unknown.mark());
            Ok(true)
        }
        "git config" => Ok(true),
        _ if may_change_the_source(shell, &command, path, arguments) => {
            let unknown = Unknown { fix: fix.map(Box::from), ..unknown }.altered();
            shell.disk.blur("/", unknown.clone());
            tell(shell, Err(unknown))
        }
        _ => blur(shell, Unknown { fix: fix.map(Box::from), ..unknown }),
    }
}

/// Whether an unknown program may do more than answer a question, even inside `$(...)`.
fn may_change_the_source(shell: &Shell, command: &str, path: &str, arguments: &[String]) -> bool {
    if SOURCE_EDITORS.contains(&command) {
        return true;
    }
    let leads_to_the_compile = shell.host.is_some_and(|host| host.may_add_commands);
    let runs_code = RUNNERS.contains(&command.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'));
    let mut words = arguments.iter().map(String::as_str).chain(Some(path).filter(|path| path.contains('/')));
    leads_to_the_compile && (runs_code || words.any(|word| is_in_checkout(shell, word)))
}

fn is_in_checkout(shell: &Shell, word: &str) -> bool {
    let path = shell.path(word);
    let Some(inside) = path.strip_prefix(ROOT).filter(|_| !word.is_empty()) else { return false };
    inside.is_empty()
        || inside.strip_prefix('/').is_some_and(|it| shell.reader.is_file(it) || shell.reader.is_folder(it))
}

/// Prints a program's answer, or the mark that stands for it.
fn tell(shell: &mut Shell, answer: Answer) -> Status {
    match &answer {
        Ok((output, _)) => shell.print(output),
        Err(unknown) => shell.print(&unknown.mark()),
    }
    answer.map(|(_, success)| success)
}

/// Makes every file unknown, because a command that is not understood may have changed any of them.
pub(super) fn blur(shell: &mut Shell, unknown: Unknown) -> Status {
    let unknown = unknown.altered();
    if !shell.is_asking {
        shell.disk.blur("/", unknown.clone());
    }
    tell(shell, Err(unknown))
}
