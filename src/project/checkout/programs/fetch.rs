//! Downloading, and checking what was downloaded.

use std::collections::BTreeMap;

use super::Options;
use crate::base::digest::Digest;
use crate::model::recipe::{Checksum, is_login_header};
use crate::project::checkout::disk::Node;
use crate::project::checkout::path::{join, split};
use crate::project::checkout::reader::Reader;
use crate::project::checkout::shell::Shell;
use crate::project::checkout::unknown::{Known, RemoteText, Unknown, known, remote};

/// The options that say where to save, what to ask for or how to log in, and those that cannot change the bytes.
const CURL: &str = "o|output= O|remote-name remote-name-all output-dir= create-dirs url= s|silent S|show-error f|fail \
    fail-with-body fail-early L|location k|insecure v|verbose #|progress-bar no-progress-meter retry= retry-delay= \
    retry-max-time= retry-all-errors retry-connrefused connect-timeout= m|max-time= max-redirs= proto= proto-redir= \
    tlsv1.2 tlsv1.3 http1.1 http2 compressed C|continue-at= 4|ipv4 6|ipv6 A|user-agent= x|proxy= cacert= g|globoff \
    R|remote-time q N|no-buffer \
    H|header= n|netrc netrc-optional netrc-file= u|user= oauth2-bearer= basic location-trusted";
const WGET: &str = "O|output-document= P|directory-prefix= q|quiet n v|verbose no-verbose c|continue t|tries= \
    T|timeout= w|wait= waitretry= retry-connrefused progress= show-progress no-check-certificate https-only \
    secure-protocol= U|user-agent= S|server-response N|timestamping 4 6 header= user= password= http-user= \
    http-password= auth-no-challenge";

pub(super) fn curl(shell: &mut Shell, arguments: &[String]) -> Known<()> {
    let options = Options::parse(shell.reader, "curl", arguments, CURL)?;
    let headers = headers(&options.values(&["H"]))?;
    let mut outputs = options.values(&["o", "O"]).into_iter();
    let flagged = options.values(&["url"]).into_iter().map(|(_, url)| url);
    for url in options.operands.iter().map(String::as_str).chain(flagged) {
        let file = match outputs.next() {
            Some(("o", file)) => file,
            None if !options.has("remote-name-all") => "-",
            _ => file_name(url),
        };
        shell.reader.send_headers(url, &headers);
        save(shell, url, options.value("output-dir"), file, options.has("create-dirs"));
    }
    Ok(())
}

pub(super) fn wget(shell: &mut Shell, arguments: &[String]) -> Known<()> {
    let options = Options::parse(shell.reader, "wget", arguments, WGET)?;
    let headers = headers(&options.values(&["header"]))?;
    for url in &options.operands {
        shell.reader.send_headers(url, &headers);
        match options.value("O") {
            Some(file) => save(shell, url, None, file, false),
            None => save(shell, url, options.value("P"), file_name(url), true),
        }
    }
    Ok(())
}

/// Leaves out the headers that log in, as a build takes its login from `.netrc`.
fn headers(given: &[(&str, &str)]) -> Known<BTreeMap<String, String>> {
    let mut headers = BTreeMap::new();
    for (_, header) in given {
        let (name, value) = header.split_once(':').unwrap_or((header, ""));
        if !is_login_header(known(name)?) && !value.trim().is_empty() {
            headers.insert(name.to_owned(), known(value)?.trim().to_owned());
        }
    }
    Ok(headers)
}

fn save(shell: &mut Shell, url: &str, folder: Option<&str>, file: &str, makes_folder: bool) {
    let content = download(shell, url);
    if matches!(file, "-" | "/dev/stdout") {
        return shell.print(&content);
    }
    let path = join(&shell.path(folder.unwrap_or(".")), file);
    if makes_folder {
        shell.disk.make_folder(split(&path).0);
    }
    shell.write_text(&path, &content, false);
}

pub(in crate::project::checkout) fn file_name(url: &str) -> &str {
    split(url.split(['?', '#']).next().unwrap_or(url)).1
}

/// The text that stands for what a URL holds.
pub(in crate::project::checkout) fn download(shell: &mut Shell, url: &str) -> String {
    if let Some(text) = shell.host.and_then(|host| host.fetch(url)) {
        return text;
    }
    let unknown = match known(url).map(reqwest::Url::parse) {
        Err(unknown) => unknown.altered(),
        Ok(Ok(parsed)) if parsed.password().is_some() || !parsed.username().is_empty() => {
            shell.reader.unknown("the URL holds a login, which would show in reports; put that in ~/.netrc")
        }
        Ok(Ok(parsed)) if matches!(parsed.scheme(), "http" | "https") => {
            shell.notes.downloads.push(url.to_owned());
            let unknown = shell.reader.unknown("what this download holds is not known before the build");
            Unknown { remote: Some(RemoteText::Whole(url.to_owned())), ..unknown }
        }
        Ok(_) => shell.reader.unknown("this is not an http or https URL"),
    };
    unknown.mark()
}

pub(super) fn sha256sum(shell: &mut Shell, program: &str, arguments: &[String]) -> Known<()> {
    let accepted = "c|check s|status quiet strict w|warn ignore-missing b|binary a|algorithm=";
    let options = Options::parse(shell.reader, program, arguments, accepted)?;
    if program == "shasum" && options.value("a") != Some("256") {
        return Err(shell.reader.unknown("only SHA-256 checksums are understood"));
    }
    for file in options.files(0) {
        let text = shell.read(file);
        if options.has("c") {
            for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
                check(shell, line)?;
            }
        } else {
            let url = if let Some(RemoteText::Whole(url)) = remote(&text) { Some(url) } else { None };
            let unknown = shell.reader.unknown("this hash is not known before the build");
            shell.print(&format!("{}  {file}\n", Unknown { remote: url.map(RemoteText::Sha256), ..unknown }.mark()));
        }
    }
    Ok(())
}

/// One line for `sha256sum -c`: a hash and a name, either of which may come from a downloaded list.
fn check(shell: &mut Shell, line: &str) -> Known<()> {
    let reader = shell.reader;
    let (hash, file) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let file = file.trim_start_matches([' ', '\t', '*']);
    let checksum = match remote(hash) {
        Some(RemoteText::Whole(list) | RemoteText::Part(list)) if file.is_empty() => return check_listed(shell, &list),
        Some(RemoteText::Whole(list) | RemoteText::Part(list)) => Ok(Checksum::Published(list)),
        _ => known(hash)
            .and_then(|hex| Digest::from_hex(hex).map(Checksum::Pinned).map_err(|error| reader.unknown(error))),
    };
    if file.is_empty() {
        checksum?;
        return Err(reader.unknown("this checksum names no file"));
    }
    let url = match shell.disk.get(&shell.path(known(file)?)) {
        // A list may name files for other platforms too, and the checkout's own files need no check.
        None | Some(Node::Tree(_) | Node::Unknown(_)) => return Ok(()),
        Some(Node::Text(text, _)) if let Some(RemoteText::Whole(url)) = remote(&text) => Ok(url),
        Some(_) => Err(reader.unknown("a recipe can check only a download, not a file made from one")),
    };
    match (checksum, url) {
        (Ok(checksum), Ok(url)) => reader.check_download(&url, checksum),
        (Err(unknown), _) | (_, Err(unknown)) => shell.write(file, Node::Unknown(unknown.altered())),
    }
    Ok(())
}

/// Notes `sha256sum -c` of a downloaded list, whose lines cannot be read yet. The list `a.zip.sum` is taken to check
/// the download `a.zip`. If there is no such download, it is taken to check every download from the same folder.
fn check_listed(shell: &Shell, list: &str) -> Known<()> {
    shell.reader.spend(shell.notes.downloads.iter().map(String::len).sum())?;
    let (folder, stem) = (split(list).0, file_name(list).rsplit_once('.').map(|(stem, _)| stem));
    let others = || shell.notes.downloads.iter().filter(|url| *url != list);
    let listed: Vec<&String> = match others().rfind(|url| Some(file_name(url)) == stem) {
        Some(url) => vec![url],
        None => others().filter(|url| split(url).0 == folder).collect(),
    };
    if listed.is_empty() {
        return Err(shell.reader.unknown("it is not clear which download this list of checksums is for"));
    }
    for url in listed {
        shell.reader.check_download(url, Checksum::Published(list.to_owned()));
    }
    Ok(())
}

/// If `actual` is a download's hash and `expected` a checksum, notes that the download is checked and returns true.
pub(in crate::project::checkout) fn pins(reader: &Reader, actual: &str, expected: &str) -> bool {
    let first_word = |text| str::split_whitespace(text).next().unwrap_or_default();
    let Some(RemoteText::Sha256(url)) = remote(first_word(actual)) else { return false };
    let checksum = match (remote(expected), Digest::from_hex(first_word(expected).trim_start_matches('^'))) {
        (Some(RemoteText::Whole(list) | RemoteText::Part(list)), _) => Checksum::Published(list),
        (_, Ok(digest)) => Checksum::Pinned(digest),
        _ => return false,
    };
    reader.check_download(&url, checksum);
    true
}
