//! `tar` and `unzip`.

use super::Options;
use super::files::lay;
use crate::model::recipe::has_wildcard;
use crate::project::checkout::disk::{ArchivePath, Disk, Item, Node, Origin};
use crate::project::checkout::path::{join, split};
use crate::project::checkout::shell::Shell;
use crate::project::checkout::unknown::{Known, RemoteText, Unknown, known, remote};

const TAR: &str = "x|extract|get c|create t|list f|file= C|directory= O|to-stdout strip-components|strip= wildcards \
    z|gzip|gunzip j|bzip2 J|xz a|auto-compress zstd v|verbose o|no-same-owner no-same-permissions m|touch h|dereference \
    p|preserve-permissions overwrite numeric-owner owner= group= mtime= sort= format=";

/// What to take out of an archive, and where to put it.
struct Unpacking<'u> {
    archive: &'u str,
    members: &'u [String],
    folder: Option<&'u str>,
    /// How many leading parts of each path to drop. None drops all but the last.
    strip: Option<usize>,
    prints: bool,
}

pub(super) fn tar(shell: &mut Shell, arguments: &[String]) -> Known<()> {
    let options = Options::parse(shell.reader, "tar", &with_dashes(arguments), TAR)?;
    let archive = options.value("f").unwrap_or("-");
    if options.values(&["C"]).len() > 1 {
        return Err(shell.reader.unknown("`tar` with more than one -C is not understood"));
    }
    if options.has("c") {
        pack(shell, archive, options.value("C").unwrap_or("."), &options.operands);
    } else if options.has("x") {
        let strip = known(options.value("strip-components").unwrap_or("0"))?.parse::<u8>();
        let strip = Some(strip.map_err(|_| shell.reader.unknown("--strip-components needs a small number"))?.into());
        let (members, folder) = (&options.operands, options.value("C"));
        unpack(shell, &Unpacking { archive, members, folder, strip, prints: options.has("O") });
    } else {
        shell.print(&shell.reader.unseen_archive().mark());
    }
    Ok(())
}

pub(super) fn unzip(shell: &mut Shell, arguments: &[String]) -> Known<()> {
    let options = Options::parse(shell.reader, "unzip", arguments, "d= j p o q u l t v")?;
    match options.operands.split_first() {
        Some((archive, members)) if options.values(&["l", "t", "v"]).is_empty() => {
            let (folder, strip) = (options.value("d"), (!options.has("j")).then_some(0));
            shell.disk.make_folder(&shell.path(folder.unwrap_or(".")));
            unpack(shell, &Unpacking { archive, members, folder, strip, prints: options.has("p") });
        }
        _ => shell.print(&shell.reader.unseen_archive().mark()),
    }
    Ok(())
}

/// Rewrites `tar xzf FILE` as `tar -x -z -f FILE`.
fn with_dashes(arguments: &[String]) -> Vec<String> {
    let Some((letters, rest)) =
        arguments.split_first().filter(|(first, _)| !first.starts_with('-') && first.len() < 16)
    else {
        return arguments.to_vec();
    };
    let (mut dashed, mut rest) = (Vec::new(), rest.iter().cloned());
    for letter in letters.chars() {
        dashed.push(format!("-{letter}"));
        if matches!(letter, 'f' | 'C') {
            dashed.extend(rest.next());
        }
    }
    dashed.into_iter().chain(rest).collect()
}

fn unpack(shell: &mut Shell, job: &Unpacking) {
    let folder = shell.path(job.folder.unwrap_or("."));
    let content = shell.read(job.archive);
    let url = match remote(&content) {
        Some(RemoteText::Whole(url)) => Ok(url),
        _ => Err(known(&content).err().unwrap_or_else(|| shell.reader.unknown("a recipe can unpack only a download"))),
    };
    let everything = ["*".to_owned()];
    for member in if job.members.is_empty() { &everything } else { job.members } {
        if let Err(unknown) = url.clone().and_then(|url| take(shell, job, &folder, url, member)) {
            if job.prints { shell.print(&unknown.altered().mark()) } else { shell.disk.blur(&folder, unknown) }
        }
    }
}

fn take(shell: &mut Shell, job: &Unpacking, folder: &str, url: String, member: &str) -> Known<()> {
    let reader = shell.reader;
    reader.spend(url.len() + member.len())?;
    let mut parts: Vec<&str> = known(member)?.split('/').filter(|part| !part.is_empty()).collect();
    let strip = match job.strip {
        Some(count) => count,
        None if parts == ["*"] => return Err(reader.unknown("`unzip -j` is understood only with names")),
        None => parts.len().saturating_sub(1),
    };
    while parts.len() <= strip || parts.last() == Some(&".") {
        parts.push("*");
    }
    let path = join("", &parts.join("/")).trim_start_matches('/').to_owned();
    if job.prints {
        shell.print(
            &Unknown {
                remote: Some(RemoteText::ArchivePath { url: url.into(), path: path.into() }),
                ..reader.unseen_archive()
            }
            .mark(),
        );
        return Ok(());
    }
    let kept = parts.split_off(strip).join("/");
    if has_wildcard(split(&kept).0) {
        return Err(reader.unknown("a wildcard in the middle of a member's path is not understood"));
    }
    let target = join(folder, &kept);
    let (parent, name) = split(&target);
    let member = ArchivePath { origin: Origin::Archive(url.into()), path, place: reader.place() };
    let item = if has_wildcard(name) {
        Item::Matches(member)
    } else {
        Item::Named(name.to_owned(), Node::ArchivePath(member))
    };
    if kept.contains('/') {
        shell.disk.make_folder(parent);
    }
    lay(shell, parent, vec![item]);
    Ok(())
}

fn pack(shell: &mut Shell, archive: &str, folder: &str, members: &[String]) {
    let reader = shell.reader;
    let mut contents = Disk::new(reader, Node::Folder(Vec::new()));
    for member in members {
        let (from, to) = (join(&shell.path(folder), member), join("", member));
        if to == "/" {
            contents.merge("/", shell.disk.select(&join(&from, "*")));
        } else {
            contents.merge(split(&to).0, shell.disk.select(&from));
        }
    }
    let contents = shell.doubt().map_or_else(|| contents.need("/"), Node::Unknown);
    shell.notes.archives.push((archive.to_owned(), contents, reader.place()));
    let packed = reader.unknown("a recipe cannot make an archive");
    if archive == "-" { shell.print(&packed.mark()) } else { shell.write(archive, Node::Unknown(packed)) }
}
