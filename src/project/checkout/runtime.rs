//! The runtime image: what the last stage of `Dockerfile.windows` holds where a node looks.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::call::Call;
use super::disk::{Item, Leaf, Node, leaves};
use super::dockerfile::{Dockerfile, Ignored};
use super::go_build::GoBuild;
use super::host::Host;
use super::path::split;
use super::sample::Runs;
use super::shell::Shell;
use super::unknown::{Known, Unknown, known};
use crate::model::recipe::{Entry, Overlay, Source, Template, is_replaced};

pub(super) const FILE: &str = "Dockerfile.windows";
const SCRIPT: &str = "scripts/build-image-runtime";
/// The stage that is built when the script does not name one.
const TARGET: &str = "windows-runtime";
/// A node extracts these and drops the rest.
const EXTRACTED: [&str; 2] = ["bin", "charts"];

/// One run's image. Each file and label comes with its place.
pub(super) struct ImageContents {
    files: Vec<(Entry, Rc<str>)>,
    labels: BTreeMap<String, (String, Rc<str>)>,
}

/// How `docker build` is called.
struct Invocation {
    target: Option<String>,
    arguments: BTreeMap<String, String>,
}

pub(super) fn read(host: &Host, kubernetes: &str) -> Known<ImageContents> {
    let reader = host.reader;
    let Invocation { target, arguments } = invocation(host)?.unwrap_or_else(|| Invocation {
        target: None,
        arguments: [("KUBERNETES_VERSION".to_owned(), kubernetes.to_owned())].into(),
    });
    reader.move_to(FILE);
    let text = reader.text(FILE)?;
    let dockerfile = Dockerfile::parse(reader, FILE, &text, &arguments)?;
    reader.move_to(format!("{FILE}:1"));
    let index = match &target {
        Some(name) => dockerfile.stage_named(name),
        None => dockerfile.stage_named(TARGET).or(dockerfile.stage_count().checked_sub(1)),
    };
    let name = target.as_deref().unwrap_or(TARGET);
    let stage = dockerfile.follow(index.ok_or_else(|| reader.unknown(format!("there is no stage {name}")))?)?;

    let ignored = Ignored::read(reader)?;
    let mut files = Vec::new();
    for leaf in extracted(host, &stage.shell.disk.need("/"))? {
        match leaf {
            Leaf::Entry(Entry { source: Source::Path(path), .. }, _) if ignored.holds(reader, &path)? => {}
            Leaf::Entry(entry, place) => files.push((entry, place)),
            Leaf::Unknown(to, _) | Leaf::Compiled(to, _) if is_replaced(&to, &host.overlay.image.files) => {}
            Leaf::Unknown(to, unknown) => {
                let entry = format!("[[image.files]]\nto = {}\npath = \"FILE-IN-THE-CHECKOUT\"", toml::Value::from(to));
                return Err(unknown.or_fix(entry));
            }
            Leaf::Compiled(to, build) => {
                let unknown = Unknown::at(&build.place, "a Dockerfile's `go build` is not run").needed_for(&to);
                return Err(unknown.or_fix(go_entry(host, &to, &build)));
            }
            Leaf::EmptyFolder(_) | Leaf::Agent(_) => {}
        }
    }
    if files.is_empty() && host.overlay.image.files.is_empty() {
        return Err(reader.unknown(format!("the stage {name} puts nothing in /bin")));
    }
    Ok(ImageContents { files, labels: stage.labels.clone() })
}

/// The overlay's entry that compiles what `build` does.
fn go_entry(host: &Host, to: &str, GoBuild { settings, stamps, .. }: &GoBuild) -> String {
    let mut lines = vec!["[[image.files]]".to_owned()];
    for (key, text) in [("to", to), ("go", &settings.package), ("module", &settings.module)] {
        lines.push(format!("{key} = {}", toml::Value::from(text)));
    }
    for (key, words) in [("tags", &settings.tags), ("ldflags", &settings.ldflags)] {
        if !words.is_empty() {
            lines.push(format!("{key} = {}", toml::Value::from(words.clone())));
        }
    }
    if settings.cgo {
        lines.push("cgo = true".into());
    }
    for (name, value) in stamps {
        let template = host.sample.generalise(value);
        let [name, template] = [name, known(&template).unwrap_or("VALUE")].map(toml::Value::from);
        lines.push(format!("stamps.{name} = {template}"));
    }
    lines.join("\n")
}

fn extracted(host: &Host, root: &Node) -> Known<Vec<Leaf>> {
    let mut found = Vec::new();
    for item in root.items(host.reader)?.iter() {
        match item {
            Item::Named(name, node) if EXTRACTED.contains(&name.as_str()) => {
                found.extend(leaves(host.reader, name, node)?)
            }
            Item::Named(..) | Item::Removed(..) => {}
            Item::Blur(unknown) => return Err(unknown.clone().needed_for("what the image holds")),
            Item::Matches(member) => {
                return Err(Unknown::at(
                    &member.place,
                    "a whole image or archive at the image's root is not understood",
                ));
            }
        }
    }
    Ok(found)
}

fn invocation(host: &Host) -> Known<Option<Invocation>> {
    if !host.reader.is_file(SCRIPT) {
        return Ok(None);
    }
    let mut shell = Shell::on(host)?;
    shell.run_file(SCRIPT)?;
    let names_file = |argument: &String| split(argument).1.rsplit('=').next() == Some(FILE);
    let is_ours = |call: &&Call| call.arguments.iter().any(names_file);
    let Some(call) =
        shell.notes.calls.iter().filter(is_ours).find(|call| call.arguments.iter().any(|word| word == "build"))
    else {
        return Ok(None);
    };
    let mut invocation = Invocation { target: None, arguments: BTreeMap::new() };
    let mut words = call.arguments.iter().map(String::as_str);
    while let Some(word) = words.next() {
        let (flag, joined) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
        if !matches!(flag, "--target" | "--build-arg") {
            continue;
        }
        let value = joined.or_else(|| words.next()).unwrap_or_default();
        match (flag, value.split_once('=')) {
            ("--target", _) => invocation.target = Some(known(value)?.to_owned()),
            (_, Some((name, value))) => {
                invocation.arguments.insert(known(name)?.to_owned(), value.to_owned());
            }
            (_, None) => {
                let inherited = call.environment.get(known(value)?).cloned().or_else(|| host.variable(value));
                if let Some(inherited) = inherited {
                    invocation.arguments.insert(value.to_owned(), inherited);
                }
            }
        }
    }
    Ok(Some(invocation))
}

pub(super) fn files(runs: &Runs<ImageContents>) -> Known<Vec<Entry>> {
    let files = &runs.first().files;
    for (index, (entry, place)) in files.iter().enumerate() {
        runs.agree(place, &entry.to, |run| run.files.get(index).map(|(entry, _)| entry))?;
    }
    runs.agree(&format!("{FILE}:1"), "the list of files", |run| run.files.len())?;
    Ok(files.iter().map(|(entry, _)| entry.clone()).collect())
}

pub(super) fn labels(runs: &Runs<ImageContents>, overlay: &Overlay) -> Known<BTreeMap<String, Template>> {
    let mut labels = BTreeMap::new();
    for (name, (_, place)) in &runs.first().labels {
        if overlay.image.labels.contains_key(known(name)?) {
            continue;
        }
        let template = runs.template(place, &format!("the label {name}"), |run| Some(&run.labels.get(name)?.0));
        let fix = format!("[image.labels]\n{} = \"VALUE\"", toml::Value::from(name.as_str()));
        labels.insert(name.clone(), template.map_err(|unknown| unknown.or_fix(fix))?);
    }
    Ok(labels)
}
