//! One `go build` command, read as Go reads it.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::call::Call;
use super::path::{join, split};
use super::reader::Reader;
use super::unknown::{Known, known};
use crate::model::go_flags;
use crate::model::recipe::{AgentRecipe, BUILD_VARIABLES};

/// Flags that do not change the program, or that the builder sets itself.
const IDLE_FLAGS: [&str; 9] = ["a", "v", "x", "work", "trimpath", "buildvcs", "modcacherw", "p", "mod"];
const FLAGS_WITH_VALUES: [&str; 6] = ["o", "p", "mod", "tags", "ldflags", "gcflags"];

#[derive(Debug)]
pub(super) struct GoBuild {
    /// All but the stamps.
    pub settings: AgentRecipe,
    /// A value may be unknown.
    pub stamps: BTreeMap<String, String>,
    /// Where the exe lands on the pretended disk.
    pub output: String,
    pub place: Rc<str>,
}

impl GoBuild {
    /// `module` is the folder of the checkout that the command runs in.
    pub fn read(reader: &Reader, call: &Call, module: &str) -> Known<Self> {
        let settings = AgentRecipe {
            module: module.to_owned(),
            package: ".".into(),
            tags: Vec::new(),
            cgo: false,
            ldflags: Vec::new(),
            gcflags: None,
            env: BTreeMap::new(),
            stamps: BTreeMap::new(),
        };
        let mut build = Self { settings, stamps: BTreeMap::new(), output: String::new(), place: call.place.clone() };
        if !call.environment.contains_key("GOOS") {
            return Err(reader.unknown("this `go build` is not for Windows, as GOOS is not set for it"));
        }
        for (name, value) in &call.environment {
            build.take_variable(reader, name, value).map_err(|unknown| unknown.needed_for(name))?;
        }
        let flags = call.environment.get("GOFLAGS").into_iter().flat_map(|flags| flags.split_whitespace());
        let arguments = flags.chain(call.arguments.iter().skip(1).map(String::as_str));
        build.take_arguments(reader, arguments).map_err(|unknown| unknown.needed_for("how the agent is compiled"))?;
        build.output = join(&call.folder, &build.output);
        Ok(build)
    }

    fn take_variable(&mut self, reader: &Reader, name: &str, value: &str) -> Known<()> {
        let is_fine = match name {
            _ if value.is_empty() => name != "GOOS",
            "CGO_ENABLED" => {
                self.settings.cgo = known(value)? == "1";
                true
            }
            _ if BUILD_VARIABLES.contains(&name) => {
                self.settings.env.insert(name.to_owned(), known(value)?.to_owned());
                true
            }
            "GOOS" => known(value)? == "windows",
            "GOARCH" => known(value)? == "amd64",
            "GOTOOLCHAIN" => matches!(known(value)?, "local" | "auto"),
            _ => name != "GOROOT" && !name.starts_with("CGO_"),
        };
        if is_fine { Ok(()) } else { Err(reader.unknown("a recipe cannot give it this value")) }
    }

    fn take_arguments<'a>(&mut self, reader: &Reader, mut arguments: impl Iterator<Item = &'a str>) -> Known<()> {
        while let Some(argument) = arguments.next() {
            let Some(flag) = argument.strip_prefix('-').map(|flag| flag.trim_start_matches('-')) else {
                return self.take_package(reader, known(argument)?, arguments.next());
            };
            let (name, value) = match flag.split_once('=') {
                Some(joined) => joined,
                None if FLAGS_WITH_VALUES.contains(&flag) => (flag, arguments.next().unwrap_or_default()),
                None => (flag, ""),
            };
            match known(name)? {
                "o" => self.output = value.to_owned(),
                "tags" => {
                    let tags = known(value)?.split([' ', ',', '\t', '\n']).filter(|tag| !tag.is_empty());
                    self.settings.tags = tags.map(str::to_owned).collect();
                }
                "gcflags" => self.settings.gcflags = Some(known(value)?.to_owned()).filter(|flags| !flags.is_empty()),
                "ldflags" => self.take_linker_flags(reader, value)?,
                _ if IDLE_FLAGS.contains(&name) => {}
                _ => return Err(reader.unknown(format!("a recipe has no `go build -{name:.40}`"))),
            }
        }
        Ok(())
    }

    fn take_package(&mut self, reader: &Reader, package: &str, next: Option<&str>) -> Known<()> {
        self.settings.package = match split(package) {
            _ if next.is_some() => return Err(reader.unknown("`go build` is given more than one package")),
            ("" | ".", "main.go") => ".".into(),
            (folder, "main.go") => format!("./{}", folder.trim_start_matches("./")),
            _ if package.contains(['.', '/']) => package.to_owned(),
            _ => return Err(reader.unknown(format!("`go build` is given {package:?} as its package"))),
        };
        Ok(())
    }

    fn take_linker_flags(&mut self, reader: &Reader, flags: &str) -> Known<()> {
        (self.stamps, self.settings.ldflags) = Default::default();
        let words = go_flags::split(flags.trim_start().strip_prefix("all=").unwrap_or(flags));
        let mut words = words.ok_or_else(|| reader.unknown("a quote in -ldflags is not closed"))?.into_iter();
        while let Some(word) = words.next() {
            let stamp = match word {
                "-s" | "-w" | "--s" | "--w" => continue,
                "-X" | "--X" => words.next().unwrap_or_default(),
                flag if let Some(stamp) = flag.strip_prefix("-X=").or(flag.strip_prefix("--X=")) => stamp,
                _ => {
                    self.settings.ldflags.push(known(word)?.to_owned());
                    continue;
                }
            };
            let Some((name, value)) = stamp.split_once('=') else {
                known(stamp)?;
                return Err(reader.unknown("a -X has no `name=value`"));
            };
            self.stamps.insert(known(name)?.to_owned(), value.to_owned());
        }
        Ok(())
    }
}
