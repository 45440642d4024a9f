//! What an agent will ask of its node.

use std::io::Read;
use std::net::Ipv4Addr;
use std::sync::Mutex;

use super::build_info::GoProgram;
use super::memory::Memory;
use super::stamps::{Stamp, Stamps};
use super::strings::{StringVariable, variables};
use super::{elf, pe};
use crate::Result;
use crate::base::files::read_limited;
use crate::model::name::{DOCKER_HUB, ImageName, is_bare_registry};
use crate::model::version::Version;

/// An exe is read whole.
pub(crate) const SIZE_LIMIT: u64 = 512 << 20;

/// Held while a program is in memory, so that reading many takes no more room than reading one.
static READING: Mutex<()> = Mutex::new(());

/// What RKE2 and the sample say when they have no Go stamp. Only a program that checks its Go holds this text.
const GO_CHECKS: [&str; 2] = ["golang build version not set", "no Go version was stamped"];

/// The images that RKE2 is stamped with, but a Windows agent never uses.
const SERVER_IMAGES: [&str; 5] =
    ["hardened-etcd", "hardened-kubernetes", "klipper-helm", "klipper-lb", "rke2-cloud-provider"];

/// Where a release does not stamp one of these, it runs the tag in k3s's source, whatever its list says.
const K3S_DEFAULTS: [&str; 2] = ["rancher/klipper-helm:", "rancher/klipper-lb:"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Agent {
    /// The architecture of a Linux binary. Nothing for a Windows exe.
    pub linux: Option<&'static str>,
    pub is_rke2: bool,
    pub version: Stamp<String>,
    pub commit: Stamp<String>,
    /// The Go that built it, as reported.
    pub go: String,
    pub go_demanded: Stamp<String>,
    /// Whether it refuses to start without a Go stamp.
    pub checks_go: bool,
    pub runtime_image: Stamp<String>,
    pub pause_image: Stamp<String>,
    /// The registry that RKE2 puts in place of the one in its image names. Other agents use them as written.
    pub registry: Stamp<String>,
    /// The one that `prime: true` puts there.
    pub prime_registry: Option<String>,
    /// The images that only Linux nodes run, such as etcd's.
    pub server_images: Vec<String>,
    /// Stamped image names whose use cannot be told.
    pub other_images: Vec<String>,
}

impl Agent {
    pub fn read(file: impl Read) -> Result<Self> {
        let _turn = READING.lock();
        Self::parse(&read_limited(file, SIZE_LIMIT)?)
    }

    pub fn read_linux(file: impl Read) -> Result<Self> {
        let _turn = READING.lock();
        Self::parse_linux(&read_limited(file, SIZE_LIMIT)?)
    }

    pub fn parse_linux(bytes: &[u8]) -> Result<Self> {
        let (memory, architecture) = elf::load(bytes)?;
        Ok(Self { linux: Some(architecture), ..Self::in_memory(&memory)? })
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::in_memory(&pe::load(bytes)?)
    }

    fn in_memory(memory: &Memory) -> Result<Self> {
        let program = GoProgram::in_memory(memory)?;
        // Only stamps count: RKE2's libraries have image names and versions of their own as defaults.
        let variables = variables(memory, &program)?;
        let stamped = variables.iter().filter(|it| it.stamped).map(|it| it.value);
        let stamps = Stamps::new(stamped, program.settings.get("-ldflags").map_or("", String::as_str));
        let checks_go =
            GO_CHECKS.iter().any(|text| memchr::memmem::find(memory.constants.bytes, text.as_bytes()).is_some());
        let mut agent = Self::from_stamps(&program, &stamps, checks_go);
        for start in K3S_DEFAULTS {
            if agent.server_images.iter().all(|stamped| !stamped.contains(start.trim_start_matches("rancher"))) {
                agent.server_images.extend(default_image(memory, &variables, start));
            }
        }
        Ok(agent)
    }

    pub(super) fn from_stamps(program: &GoProgram, stamps: &Stamps, checks_go: bool) -> Self {
        let mut modules = program.main.iter().chain(&program.deps);
        let is_rke2 = modules.any(|module| module.path.ends_with("/rke2") || module.path.ends_with("/k3s"));
        let mut agent = Self {
            linux: None,
            is_rke2,
            version: stamps.find("Version", is_version),
            commit: stamps.find("GitCommit", is_commit),
            go: program.go_version.clone(),
            // RKE2's script stamps a bare `go` when it cannot look the version up. That is too common a word to
            // count in a program that has no check.
            go_demanded: stamps.find("UpstreamGolang", |value| is_go(value) || (checks_go && value == "go")),
            checks_go,
            runtime_image: stamps.find("DefaultRuntimeImage", is_runtime_image),
            pause_image: stamps.find("DefaultPauseImage", is_pause_image),
            registry: if is_rke2 { registry(stamps, program.is_trimmed()) } else { Stamp::Unset },
            prime_registry: prime_registry(stamps),
            server_images: stamps.shaped(is_server_image).into_iter().map(str::to_owned).collect(),
            other_images: Vec::new(),
        };
        agent.place_other_images(stamps);
        agent
    }

    /// An image with a name of the user's choosing does not show what it is for.
    fn place_other_images(&mut self, stamps: &Stamps) {
        let placed = [self.runtime_image.get(), self.pause_image.get()];
        let others = stamps.shaped(|value| {
            image_name(value).is_some()
                && !is_server_image(value)
                && !placed.iter().flatten().any(|placed| *placed == value)
        });
        match (self.is_rke2, others.as_slice(), &mut self.runtime_image, &mut self.pause_image) {
            (true, [], _, _) => {}
            // RKE2 has exactly these two, so one gives away the other.
            (true, [only], open @ Stamp::Unset, Stamp::Set(_)) | (true, [only], Stamp::Set(_), open @ Stamp::Unset) => {
                *open = Stamp::Set((*only).to_owned());
            }
            (false, [], Stamp::Set(_), _) => {}
            (_, _, runtime, pause) => {
                [runtime, pause].into_iter().filter(|it| **it == Stamp::Unset).for_each(|it| *it = Stamp::Unknown);
                self.other_images = others.into_iter().map(str::to_owned).collect();
            }
        }
    }

    /// Every stamped image whose use is known.
    pub fn images(&self) -> impl Iterator<Item = &String> {
        self.runtime_image.get().into_iter().chain(self.pause_image.get()).chain(&self.server_images)
    }

    /// The name that the agent looks up for one of its compiled-in images.
    pub fn resolve(&self, image: &ImageName) -> Result<ImageName> {
        self.registry.get().map_or_else(|| Ok(image.clone()), |registry| image.in_registry(registry))
    }
}

/// A trimmed program does not record which variables were stamped, so there a missing value proves nothing.
fn registry(stamps: &Stamps, is_trimmed: bool) -> Stamp<String> {
    match stamps.find("DefaultRegistry", is_registry) {
        Stamp::Unset if is_trimmed => match stamps.shaped(is_registry_with_path).as_slice() {
            [only] => Stamp::Set((*only).to_owned()),
            _ => Stamp::Unknown,
        },
        Stamp::Unset => Stamp::Set(DOCKER_HUB.to_owned()),
        // RKE2 has a second such stamp, the registry for `--prime`, which is not Docker Hub.
        Stamp::Unknown if stamps.shaped(is_registry).contains(&DOCKER_HUB) => Stamp::Set(DOCKER_HUB.to_owned()),
        found => found,
    }
}

fn prime_registry(stamps: &Stamps) -> Option<String> {
    let found = stamps.find("PrimeRegistry", |value| is_registry(value) && value != DOCKER_HUB);
    found.get().filter(|registry| !registry.is_empty()).cloned()
}

/// A variable knows where its text ends. A constant does not, so only the form of the tag can tell.
fn default_image(memory: &Memory, variables: &[StringVariable], start: &str) -> Option<String> {
    if let Some(variable) = variables.iter().find(|it| it.value.starts_with(start) && is_server_image(it.value)) {
        return Some(variable.value.to_owned());
    }
    let constants = memory.constants.bytes;
    let after = &constants[memchr::memmem::find(constants, start.as_bytes())? + start.len()..];
    let tag = regex::bytes::Regex::new(r"(?-u)^v\d+\.\d+\.\d+(-build\d{8})?").ok()?.find(after)?;
    Some(format!("{start}{}", String::from_utf8_lossy(tag.as_bytes())))
}

fn is_version(value: &str) -> bool {
    Version::parse(value).is_some()
}

fn is_commit(value: &str) -> bool {
    let hash = value.strip_suffix(".dirty").unwrap_or(value);
    matches!(hash.len(), 40 | 64) && hash.bytes().all(|c| c.is_ascii_hexdigit())
}

fn is_go(value: &str) -> bool {
    value.starts_with("go1.")
}

fn is_registry(value: &str) -> bool {
    let host = value.split(':').next().unwrap_or(value);
    // A stamp such as `1.2.3` or `12:30` would pass for a host.
    let is_number = host.bytes().all(|c| c.is_ascii_digit() || c == b'.') && host.parse::<Ipv4Addr>().is_err();
    is_bare_registry(value) && !is_number && !is_version(value) && !is_commit(value) && !is_go(value)
}

fn is_registry_with_path(value: &str) -> bool {
    value.split_once('/').is_some_and(|(host, path)| is_registry(host) && !path.contains([':', '@']))
}

fn is_runtime_image(value: &str) -> bool {
    let is_named = |name: &ImageName| name.base_name().ends_with("runtime") || value.ends_with("-windows-amd64");
    image_name(value).is_some_and(|name| is_named(&name) && !name.is_pause())
}

fn is_server_image(value: &str) -> bool {
    image_name(value).is_some_and(|name| SERVER_IMAGES.contains(&name.base_name()))
}

fn is_pause_image(value: &str) -> bool {
    image_name(value).is_some_and(|name| name.is_pause())
}

/// Only a name with a tag or digest counts.
fn image_name(value: &str) -> Option<ImageName> {
    value.parse().ok().filter(|_| value.contains(':') && !is_bare_registry(value) && !is_registry_with_path(value))
}
