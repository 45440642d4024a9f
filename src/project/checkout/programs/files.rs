//! Programs that move, copy, make and remove files.

use super::{Answer, Options};
use crate::model::recipe::has_wildcard;
use crate::project::checkout::disk::{Item, Node};
use crate::project::checkout::path::{join, split};
use crate::project::checkout::pattern::fits;
use crate::project::checkout::shell::Shell;
use crate::project::checkout::unknown::{Known, known, or_mark};

pub(super) fn copy(shell: &mut Shell, program: &str, arguments: &[String]) -> Known<()> {
    let accepted = match program {
        "install" => "t|target-directory= T d|directory D s|strip m|mode= o|owner= g|group= c p v|verbose",
        "rsync" => "a|archive r|recursive v|verbose q|quiet l p t z h L P",
        "ln" => "s|symbolic f|force n v|verbose",
        _ => "t|target-directory= T|no-target-directory a|archive r|R|recursive f|force p|preserve L v|verbose",
    };
    let options = Options::parse(shell.reader, program, arguments, accepted)?;
    if options.has("d") {
        return each(shell, "mkdir", &options.operands);
    }
    let (target, sources) = match (options.value("t"), options.operands.split_last()) {
        (Some(folder), _) => (folder, options.operands.as_slice()),
        (None, Some((target, sources))) => (target.as_str(), sources),
        (None, None) => return Ok(()),
    };
    let to = shell.path(target);
    if options.has("D") {
        shell.disk.make_folder(if options.has("t") { &to } else { split(&to).0 });
    }
    let is_folder =
        matches!(shell.disk.get(&to), Some(node @ (Node::Folder(_) | Node::Tree(_))) if shell.disk.is_folder(&node));
    let must_be_folder = is_folder && !options.has("T") || options.has("t") || sources.len() > 1;
    for source in sources {
        let from = shell.path(source);
        let node = shell.disk.need(&from);
        let takes_contents = split(source).1 == "." || program == "rsync" && source.ends_with('/');
        let is_one_folder = shell.disk.is_folder(&node) && !has_wildcard(split(&from).1);
        // `mv old new/` renames a folder when there is no `new`, while rsync makes `new`.
        let goes_inside = must_be_folder || if is_one_folder { program == "rsync" } else { target.ends_with('/') };
        let (folder, items) = if takes_contents {
            shell.disk.make_folder(&to);
            (to.as_str(), shell.disk.select(&join(&from, "*")))
        } else if goes_inside {
            (to.as_str(), shell.disk.select(&from))
        } else {
            (split(&to).0, vec![Item::Named(split(&to).1.to_owned(), node)])
        };
        if program == "mv" {
            remove(shell, source);
        }
        let items = items.into_iter().map(|item| if options.has("s") { altered(shell, program, item) } else { item });
        lay(shell, folder, items.collect());
    }
    Ok(())
}

/// `ln -s` links and `install -s` strips, so neither gives a plain copy. Only the agent is fine, as a build strips it.
fn altered(shell: &Shell, program: &str, item: Item) -> Item {
    let unknown = shell.reader.unknown(format!("a recipe cannot do what `{program} -s` does"));
    match item {
        Item::Named(_, Node::Agent) if program == "install" => item,
        Item::Named(name, _) => Item::Named(name, Node::Unknown(unknown)),
        _ => Item::Blur(unknown),
    }
}

/// Lays items over a folder. If the command may not run, they become unknown.
pub(super) fn lay(shell: &mut Shell, folder: &str, items: Vec<Item>) {
    let doubt = shell.doubt();
    let doubted = |item| match (item, doubt.clone()) {
        (item, None) => item,
        (Item::Named(name, _), Some(unknown)) => Item::Named(name, Node::Unknown(unknown)),
        (_, Some(unknown)) => Item::Blur(unknown),
    };
    shell.disk.merge(folder, items.into_iter().map(doubted).collect());
}

pub(super) fn each(shell: &mut Shell, program: &str, arguments: &[String]) -> Known<()> {
    let accepted = "p|parents m|mode= r|R|recursive f|force d v|verbose a|append";
    let options = Options::parse(shell.reader, program, arguments, accepted)?;
    let input = if program == "tee" { shell.read("-") } else { String::new() };
    for file in &options.operands {
        match program {
            "mkdir" => shell.disk.make_folder(&shell.path(file)),
            "rm" => remove(shell, file),
            _ => shell.write_text(file, &input, options.has("a")),
        }
    }
    shell.print(&input);
    Ok(())
}

fn remove(shell: &mut Shell, file: &str) {
    let path = shell.path(file);
    match (known(&path), shell.doubt()) {
        (Err(unknown), _) => shell.disk.blur(&path, unknown),
        (Ok(_), Some(_)) if shell.disk.get(&path).is_none() => {}
        (Ok(_), Some(_)) => lay(shell, split(&path).0, shell.disk.select(&path)),
        (Ok(_), None) if file.is_empty() => {}
        (Ok(_), None) => shell.disk.remove(&path),
    }
}

/// A program that changes the files it names, in a way that a recipe cannot.
pub(super) fn spoil(shell: &mut Shell, program: &str, arguments: &[String]) {
    let unknown = shell.reader.unknown(format!("a recipe cannot do what `{program}` does"));
    let operands = arguments.iter().filter(|argument| !argument.starts_with('-'));
    for file in operands.skip(usize::from(program == "sed")) {
        let path = shell.path(file);
        match shell.disk.get(&path) {
            Some(Node::Agent) if program == "strip" => {}
            Some(Node::Folder(_)) if program == "touch" => {}
            _ if has_wildcard(&path) => shell.disk.blur(split(&path).0, unknown.clone()),
            None if program != "touch" => {}
            _ => shell.write(file, Node::Unknown(unknown.clone())),
        }
    }
    shell.print(&unknown.mark());
}

/// Whether a `find` does nothing but print.
pub(super) fn only_searches(arguments: &[String]) -> bool {
    const HARMLESS: [&str; 8] = ["basename", "cat", "chmod", "dirname", "grep", "ls", "sha256sum", "wc"];
    let runs_another = arguments
        .windows(2)
        .any(|pair| matches!(pair[0].as_str(), "-exec" | "-execdir") && !HARMLESS.contains(&pair[1].as_str()));
    !runs_another && !arguments.iter().any(|word| word == "-delete")
}

/// Lists one folder. Any other search gives an unknown answer.
pub(super) fn find(shell: &mut Shell, arguments: &[String]) -> Known<()> {
    let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    shell.print(&or_mark(search(shell, &words)));
    Ok(())
}

fn search(shell: &Shell, words: &[&str]) -> Known<String> {
    let not_understood = || shell.reader.unknown("this `find` is not understood");
    let (folder, tests) = words.split_first().ok_or_else(not_understood)?;
    let (mut pattern, mut kind, mut prefix) = ("*", None, format!("{}/", folder.trim_end_matches('/')));
    let (mut skips_top, mut stays_in_top) = (false, false);
    for test in tests.chunk_by(|_, next| !next.starts_with('-')) {
        match test {
            ["-mindepth", "1"] => skips_top = true,
            ["-maxdepth", "1"] => stays_in_top = true,
            ["-type", letter @ ("d" | "f")] => kind = Some(*letter),
            ["-name", name] => pattern = known(name)?,
            ["-exec", "basename", "{}", ";"] | ["-printf", "%f\\n" | "%P\\n"] => prefix.clear(),
            ["-print"] => {}
            _ => return Err(not_understood()),
        }
    }
    if !stays_in_top || !skips_top && kind != Some("f") {
        return Err(not_understood());
    }
    let mut lines = String::new();
    for (name, is_folder) in names(shell, folder)? {
        if kind.is_none_or(|kind| is_folder == (kind == "d")) && fits(shell.reader, pattern, &name)? {
            lines += &format!("{prefix}{name}\n");
        }
    }
    Ok(lines)
}

/// `ls PATTERN`, which fails if the pattern fits nothing.
pub(super) fn matches(shell: &Shell, pattern: &str) -> Answer {
    let names = shell.file_names(pattern);
    if names == [pattern] {
        return Ok((String::new(), false));
    }
    Ok((known(&names.join("\n"))?.to_owned() + "\n", true))
}

/// The names in a folder, sorted, and whether each is a folder.
pub(super) fn names(shell: &Shell, folder: &str) -> Known<Vec<(String, bool)>> {
    let mut names = Vec::new();
    for item in shell.disk.select(&join(&shell.path(folder), "*")) {
        match item {
            Item::Named(_, Node::Unknown(unknown)) | Item::Blur(unknown) => return Err(unknown),
            Item::Named(name, node) => names.push((name, shell.disk.is_folder(&node))),
            Item::Matches(_) => return Err(shell.reader.unseen_archive()),
            Item::Removed(..) => {}
        }
    }
    names.sort();
    Ok(names)
}
