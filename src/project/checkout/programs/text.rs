//! Programs that print and filter text, as far as build scripts use them to pick out a version.

use super::{Answer, Options, files, pins};
use crate::project::checkout::path::split;
use crate::project::checkout::pattern::from_posix;
use crate::project::checkout::reader::Reader;
use crate::project::checkout::shell::Shell;
use crate::project::checkout::unknown::{Known, RemoteText, Unknown, known};

pub(super) fn print(shell: &mut Shell, program: &str, arguments: &[String]) -> Known<String> {
    let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let parts = |path| Known::Ok(split(known(path)?.trim_end_matches('/')));
    let line = match (program, words.as_slice()) {
        ("echo", _) => return Ok(echo(&words)),
        ("printf", ["--", format, values @ ..] | [format, values @ ..]) => return printf(shell.reader, format, values),
        ("cat", []) => return Ok(shell.read("-")),
        ("cat", _) => return Ok(words.iter().map(|file| shell.read(file)).collect()),
        ("basename", [path]) => parts(path)?.1.to_owned(),
        ("basename", [path, suffix]) => {
            parts(path)?.1.strip_suffix(known(suffix)?).unwrap_or(parts(path)?.1).to_owned()
        }
        ("dirname", [path] | ["--", path]) => match parts(path)?.0 {
            "" => if path.starts_with('/') { "/" } else { "." }.to_owned(),
            folder => folder.to_owned(),
        },
        ("pwd", _) => shell.path("."),
        ("realpath", [path]) | ("readlink", ["-f", path]) => shell.path(path),
        ("mktemp", _) => {
            shell.notes.temporaries += 1;
            let path = format!("/tmp/tmp.{}", shell.notes.temporaries);
            if words.contains(&"-d") {
                shell.disk.make_folder(&path);
            }
            path
        }
        ("ls", [folder]) if !folder.starts_with('-') => {
            let names = files::names(shell, folder)?.into_iter().filter(|(name, _)| !name.starts_with('.'));
            return Ok(names.map(|(name, _)| name + "\n").collect());
        }
        _ => return Err(not_understood(shell.reader, program)),
    };
    Ok(line + "\n")
}

fn echo(words: &[&str]) -> String {
    let is_flag = |word: &&&str| word.len() > 1 && word.trim_end_matches(['n', 'e']) == "-";
    let (flags, words) = words.split_at(words.iter().take_while(is_flag).count());
    let (flags, text) = (flags.concat(), words.join(" "));
    (if flags.contains('e') { unescape(&text) } else { text }) + if flags.contains('n') { "" } else { "\n" }
}

fn printf(reader: &Reader, format: &str, values: &[&str]) -> Known<String> {
    let format = unescape(format);
    let texts: Vec<&str> = format.split("%s").collect();
    if texts.concat().contains('%') {
        return Err(not_understood(reader, "printf"));
    }
    let (first, rest) = texts.split_first().unwrap_or((&"", &[]));
    let (mut output, mut values) = (String::new(), values.iter());
    loop {
        reader.spend(format.len())?;
        output += first;
        for text in rest {
            output += values.next().copied().unwrap_or_default();
            output += text;
        }
        if rest.is_empty() || values.len() == 0 {
            return Ok(output);
        }
    }
}

fn unescape(text: &str) -> String {
    text.replace("\\n", "\n").replace("\\t", "\t").replace("\\r", "\r")
}

pub(super) fn filter(shell: &mut Shell, program: &str, arguments: &[String]) -> Answer {
    let reader = shell.reader;
    let (accepted, own_operands) = match program {
        "grep" | "egrep" => ("E|extended-regexp F|fixed-strings o|only-matching v i q m= s h", 1),
        "cut" => ("d|delimiter= f|fields= c|b=", 0),
        "tr" => ("d", 2),
        "sed" => ("n E|r e", 1),
        "awk" => ("F=", 1),
        "sort" => ("u", 0),
        _ => ("n= 1", 0),
    };
    let options = Options::parse(reader, program, arguments, accepted)?;
    let input: String = options.files(own_operands).iter().map(|file| shell.read(file)).collect();
    let script = options.operands.first().map_or("", String::as_str);
    match known(&input) {
        Err(_) if program == "grep" && pins(reader, &input, script) => return Ok((input, true)),
        // A hash or a list of hashes stays one when a field or line is picked from it.
        Err(Unknown { remote: Some(RemoteText::Whole(url)), place, reason, fix }) => {
            return Err(Unknown { remote: Some(RemoteText::Part(url)), place, reason, fix });
        }
        Err(unknown) => return Err(unknown),
        Ok(_) => {}
    }
    for argument in arguments {
        known(argument)?;
    }
    reader.spend(input.len().saturating_mul(1 + arguments.concat().len() / 8))?;
    let lines: Vec<&str> = input.lines().collect();
    let count = || options.value("n").map_or(Some(if options.has("1") { 1 } else { 10 }), number);
    let owned = |lines: &[&str]| lines.iter().map(|line| (*line).to_owned()).collect::<Vec<_>>();
    let output = match program {
        "tr" => {
            return translate(&options, &input).map(|text| (text, true)).ok_or_else(|| not_understood(reader, program));
        }
        "grep" | "egrep" => Some(grep(reader, &options, program == "egrep", script, &lines)?),
        "sed" => sed(reader, &options, script, &lines)?,
        "awk" => awk(reader, &options, script, &lines)?,
        "cut" => cut(&options, &lines),
        "head" => count().map(|count| owned(lines.get(..count).unwrap_or(&lines))),
        "tail" => count().and_then(|count| lines.get(lines.len().saturating_sub(count)..)).map(owned),
        _ => {
            let mut sorted = owned(&lines);
            sorted.sort();
            sorted.dedup_by(|a, b| options.has("u") && a == b);
            Some(sorted)
        }
    };
    let output = output.ok_or_else(|| not_understood(reader, program))?;
    let success = !output.is_empty() || !program.ends_with("grep");
    if options.has("q") {
        return Ok((String::new(), success));
    }
    Ok((output.into_iter().map(|line| line + "\n").collect(), success))
}

fn grep(reader: &Reader, options: &Options, extended: bool, pattern: &str, lines: &[&str]) -> Known<Vec<String>> {
    let expression =
        if options.has("F") { regex::escape(pattern) } else { from_posix(pattern, extended || options.has("E")) };
    let regex = reader.regex(&format!("{}{expression}", if options.has("i") { "(?i)" } else { "" }), "")?;
    let limit = options.value("m").and_then(number).unwrap_or(usize::MAX);
    let chosen = lines.iter().filter(|line| regex.is_match(line) != options.has("v")).take(limit);
    Ok(match options.has("o") {
        true => chosen
            .flat_map(|line| regex.find_iter(line))
            .filter(|found| !found.is_empty())
            .map(|found| found.as_str().to_owned())
            .collect(),
        false => chosen.map(|line| (*line).to_owned()).collect(),
    })
}

/// One `s` command.
fn sed(reader: &Reader, options: &Options, script: &str, lines: &[&str]) -> Known<Option<Vec<String>>> {
    let Some(delimiter) = script.strip_prefix('s').and_then(|rest| rest.chars().next()) else { return Ok(None) };
    let script = script.replace(&format!("\\{delimiter}"), "\0");
    let parts: Vec<String> = script.split(delimiter).map(|part| part.replace('\0', &delimiter.to_string())).collect();
    let [_, pattern, replacement, flags] = parts.as_slice() else { return Ok(None) };
    if !flags.chars().all(|flag| "gp".contains(flag)) || flags.contains('p') != options.has("n") {
        return Ok(None);
    }
    let mut template = String::new();
    let mut chars = replacement.chars();
    while let Some(c) = chars.next() {
        template += &match (c, if c == '\\' { chars.next().unwrap_or(c) } else { c }) {
            ('\\', group @ '0'..='9') => format!("${{{group}}}"),
            ('\\', 'a'..='z' | 'A'..='Z') => return Ok(None),
            ('&', _) => "${0}".into(),
            (_, '$') => "$$".into(),
            (_, literal) => literal.to_string(),
        };
    }
    let regex = reader.regex(&from_posix(pattern, options.has("E")), "")?;
    let replace = |line: &&str| {
        reader.spend((line.len() + 1).saturating_mul(template.len()))?;
        Ok(regex.replacen(line, usize::from(!flags.contains('g')), &template).into_owned())
    };
    lines.iter().filter(|line| !options.has("n") || regex.is_match(line)).map(replace).collect::<Known<_>>().map(Some)
}

/// `/pattern/ {print $N}`, with or without the pattern.
fn awk(reader: &Reader, options: &Options, script: &str, lines: &[&str]) -> Known<Option<Vec<String>>> {
    let (pattern, action) =
        script.trim().strip_prefix('/').and_then(|rest| rest.rsplit_once('/')).unwrap_or(("", script));
    let action = action.replace([' ', ';'], "");
    let field = action.strip_prefix("{print$").and_then(|rest| rest.strip_suffix('}'));
    let separator = options.value("F").filter(|separator| *separator != " ");
    let Some(field) = field else { return Ok(None) };
    if separator.is_some_and(|separator| separator.len() != 1) {
        return Ok(None);
    }
    let regex = reader.regex(&from_posix(pattern, true), "")?;
    let pick = |line: &&str| {
        let fields: Vec<&str> = separator.map_or(line.split_whitespace().collect(), |by| line.split(by).collect());
        let picked = if field == "NF" { fields.last() } else { fields.get(number(field)?.checked_sub(1)?) };
        Some(picked.copied().unwrap_or_default().to_owned())
    };
    Ok(lines.iter().filter(|line| regex.is_match(line)).map(pick).collect())
}

fn cut(options: &Options, lines: &[&str]) -> Option<Vec<String>> {
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let end = |text: &str, open| if text.is_empty() { Some(open) } else { number(text) };
        Some(end(first, 1)?..=end(last, usize::MAX)?)
    };
    let ranges = options.value("f").or(options.value("c"))?.split(',').map(range).collect::<Option<Vec<_>>>()?;
    let delimiter = if options.has("c") { "" } else { options.value("d").unwrap_or("\t") };
    let pick = |line: &&str| {
        // Splitting at nothing gives an empty piece before the first character.
        let fields = line.split(delimiter).skip(usize::from(delimiter.is_empty())).zip(1..);
        let chosen = fields.filter(|(_, number)| ranges.iter().any(|range| range.contains(number)));
        let chosen: Vec<&str> = chosen.map(|(field, _)| field).collect();
        if line.contains(delimiter) { chosen.join(delimiter) } else { (*line).to_owned() }
    };
    Some(lines.iter().map(pick).collect())
}

fn translate(options: &Options, input: &str) -> Option<String> {
    let set = |text: &String| match text.as_str() {
        "[:space:]" => Some(" \t\n\r".chars().collect::<Vec<_>>()),
        "[:upper:]" | "A-Z" => Some(('A'..='Z').collect()),
        "[:lower:]" | "a-z" => Some(('a'..='z').collect()),
        _ if text.contains("[:") || text.trim_matches('-').contains('-') => None,
        _ => Some(unescape(text).chars().collect()),
    };
    let from = set(options.operands.first()?)?;
    let to = if options.has("d") { Vec::new() } else { set(options.operands.get(1)?)? };
    let change = |c| from.iter().position(|own| *own == c).map_or(Some(c), |at| to.get(at).or(to.last()).copied());
    Some(input.chars().filter_map(change).collect())
}

fn number(text: &str) -> Option<usize> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn not_understood(reader: &Reader, program: &str) -> Unknown {
    reader.unknown(format!("this use of `{program}` is not understood"))
}
