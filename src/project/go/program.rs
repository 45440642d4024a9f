//! One Go program to build for Windows, and the command line that builds it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{GoMod, MINGW, Pin};
use crate::Result;
use crate::base::shell::quoted;
use crate::model::go_flags;
use crate::model::recipe::{AgentRecipe, GoPackage};
use crate::project::snapshot::Snapshot;

#[derive(Clone)]
pub(crate) struct Program {
    /// Its path in the image or the bundle. None for the agent.
    pub to: Option<String>,
    /// The folder that holds go.mod.
    pub module: PathBuf,
    /// The go.work file that it is built with.
    pub workspace: Option<PathBuf>,
    pub package: String,
    /// The value that the linker gives each variable.
    pub stamps: BTreeMap<String, String>,
    /// For `go build` and `go list` alike.
    pub flags: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cgo: bool,
    /// None for the project's own Go.
    pub pin: Option<Pin>,
}

/// What a build decides about a program, beyond the recipe.
#[derive(Default)]
pub(crate) struct Linking {
    /// With their placeholders filled.
    pub stamps: BTreeMap<String, String>,
    /// Whether to keep symbols and turn optimisation off.
    pub for_debugging: bool,
}

impl Program {
    pub fn agent(root: &Path, agent: &AgentRecipe, linking: &Linking) -> Result<Self> {
        let mut env = base_environment(agent.cgo);
        env.extend(agent.env.clone());
        Ok(Self {
            to: None,
            module: root.join(&agent.module),
            workspace: None,
            stamps: all_stamps(&agent.ldflags, linking),
            package: agent.package.clone(),
            flags: flags(&agent.tags, &agent.ldflags, agent.gcflags.as_deref(), linking)?,
            env,
            cgo: agent.cgo,
            pin: None,
        })
    }

    /// The program of a `go` entry in the bundle or the image.
    pub fn of_entry(root: &Path, agent: &AgentRecipe, to: &str, source: &GoPackage, linking: &Linking) -> Result<Self> {
        let mut env = base_environment(source.cgo);
        // A build has one C compiler, whose version its report records.
        for name in ["CC", "CXX"] {
            if source.cgo
                && let Some(compiler) = agent.env.get(name)
            {
                env.insert(name.into(), compiler.clone());
            }
        }
        // A component in the agent's module is built from the same modules as the agent.
        if source.module.is_none() {
            env.extend(agent.env.get_key_value("GOWORK").map(|(name, value)| (name.clone(), value.clone())));
        }
        env.extend(source.env.clone());
        Ok(Self {
            to: Some(to.to_owned()),
            module: root.join(source.module.as_ref().unwrap_or(&agent.module)),
            workspace: None,
            stamps: all_stamps(&source.ldflags, linking),
            package: source.package.clone(),
            flags: flags(&source.tags, &source.ldflags, None, linking)?,
            env,
            cgo: source.cgo,
            pin: Pin::of_entry(source),
        })
    }

    /// What messages call it.
    pub fn label(&self) -> &str {
        self.to.as_deref().unwrap_or("the agent")
    }

    /// The same program, from the copies of its files.
    pub fn in_snapshot(&self, snapshot: &Snapshot) -> Result<Self> {
        let module = GoMod::read(&snapshot.place(&self.module))?.folder;
        Ok(Self { module, workspace: self.workspace.as_ref().map(|file| snapshot.place(file)), ..self.clone() })
    }

    /// The value of one of its flags, or nothing.
    pub(super) fn flag(&self, name: &str) -> &str {
        self.flags.iter().find_map(|flag| flag.strip_prefix(&format!("-{name}="))).unwrap_or_default()
    }

    pub(super) fn add_ldflags(&mut self, words: &str) {
        if let Some(flags) = self.flags.iter_mut().find(|flag| flag.starts_with("-ldflags=")) {
            *flags += &format!(" {words}");
        }
    }

    /// The build as a shell would take it, for people who want to repeat it.
    pub fn command_line(&self, go: &Path) -> String {
        let settings = self.env.iter().map(|(name, value)| format!("{name}={}", quoted(value)));
        let arguments = self.flags.iter().chain([&self.package]).map(quoted);
        let go = format!("{} build -C {}", quoted(go), quoted(&self.module));
        settings.chain([go]).chain(arguments).collect::<Vec<_>>().join(" ")
    }
}

/// With those that are spelt out as `-X` among the linker's flags.
fn all_stamps(ldflags: &[String], linking: &Linking) -> BTreeMap<String, String> {
    let mut stamps = BTreeMap::new();
    let mut words = ldflags.iter().map(String::as_str);
    while let Some(word) = words.next() {
        let stamp = if word == "-X" { words.next() } else { word.strip_prefix("-X=") };
        if let Some((name, value)) = stamp.and_then(|stamp| stamp.split_once('=')) {
            stamps.insert(name.to_owned(), value.to_owned());
        }
    }
    stamps.extend(linking.stamps.clone());
    stamps
}

fn flags(tags: &[String], ldflags: &[String], gcflags: Option<&str>, linking: &Linking) -> Result<Vec<String>> {
    const STRIPPING: [&str; 2] = ["-s", "-w"];
    let mut words: Vec<String> = STRIPPING.map(String::from).into_iter().chain(ldflags.iter().cloned()).collect();
    if linking.for_debugging {
        words.retain(|word| !STRIPPING.contains(&word.as_str()));
    }
    for (name, value) in &linking.stamps {
        words.extend(["-X".into(), format!("{name}={value}")]);
    }
    let ldflags = words.iter().map(|word| go_flags::quote(word)).collect::<Result<Vec<_>>>()?.join(" ");
    // The first two keep the folder's name and git's state out of the bytes.
    let mut flags = vec![
        "-trimpath".into(),
        "-buildvcs=false".into(),
        format!("-tags={}", tags.join(",")),
        format!("-ldflags={ldflags}"),
    ];
    if linking.for_debugging {
        flags.push("-gcflags=all=-N -l".into());
    } else if let Some(gcflags) = gcflags {
        flags.push(format!("-gcflags={gcflags}"));
    }
    Ok(flags)
}

fn base_environment(cgo: bool) -> BTreeMap<String, String> {
    let mut env =
        vec![("GOOS", "windows"), ("GOARCH", "amd64"), ("GOAMD64", "v1"), ("CGO_ENABLED", if cgo { "1" } else { "0" })];
    if cgo {
        // The last one fixes `__DATE__`, and the time in the PE header.
        env.extend([("CC", MINGW), ("CXX", "x86_64-w64-mingw32-g++"), ("SOURCE_DATE_EPOCH", "0")]);
    }
    env.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}
