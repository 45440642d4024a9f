//! The two images that a Windows agent asks for, after its config has had its say.

use crate::base::text::some_of;
use crate::folder::{Content, Folder};
use crate::io::exe::{Agent, Stamp};
use crate::model::name::ImageName;
use crate::model::node::{Nodes, data_dir};
use crate::node::code;
use crate::node::finding::Finding;
use crate::node::needs::{Exe, Request};
use crate::node::site::{Site, key};

#[derive(Default)]
pub(super) struct Requests<'a> {
    pub runtime: Option<Request<'a>>,
    pub pause: Option<Request<'a>>,
    pub findings: Vec<Finding>,
}

impl<'a> Requests<'a> {
    pub fn new(folder: &'a Folder, exe: Option<Exe<'a>>, site: &'a Site) -> Self {
        let mut requests = Self::default();
        let drop_in = requests.of_drop_in(folder, exe);
        // The drop-in speaks for an exe that is absent, or that does not tell.
        let drop_in = drop_in.filter(|_| exe.is_none_or(|exe| exe.agent.runtime_image.is_unknown()));
        requests.runtime = site.request(key::RUNTIME_IMAGE).or(drop_in);
        requests.pause = site.request(key::PAUSE_IMAGE);
        if let Some(exe) = exe.filter(|_| requests.runtime.is_none()) {
            requests.runtime = requests.stamped(exe, site, key::RUNTIME_IMAGE, &exe.agent.runtime_image);
        }
        if let Some(exe) = exe.filter(|_| requests.pause.is_none()) {
            requests.pause = requests.stamped(exe, site, key::PAUSE_IMAGE, &exe.agent.pause_image);
        }
        if let Some(rejection) = requests.runtime.as_ref().and_then(check_accepted) {
            requests.findings.push(rejection.on(Nodes::Windows(None)));
            requests.runtime = None;
        }
        requests
    }

    /// Whether the name of every image that the exe asks for can be told.
    pub fn are_certain(&self) -> bool {
        self.findings.iter().all(|finding| finding.code != code::EXE_UNKNOWN.name)
    }

    fn stamped(
        &mut self,
        Exe { entry, agent }: Exe<'a>,
        site: &Site,
        key: &str,
        stamp: &Stamp<String>,
    ) -> Option<Request<'a>> {
        let is_runtime = key == key::RUNTIME_IMAGE;
        if !is_runtime && agent.registry.is_unknown() && stamp.get().is_some() && site.registry.is_none() {
            let cause = "it does not show in which registry it looks for its pause image";
            self.findings.push(code::EXE_UNKNOWN.of(entry, cause));
        }
        let finding = match stamp.get().map(|text| site.resolve(agent, &text.parse()?)) {
            Some(Ok(name)) => return Some(Request { name, origin: &entry.path, is_runtime }),
            Some(Err(error)) => code::IMAGE_REJECTED.of(entry, format!("{key}: {error}")),
            None if stamp.is_unknown() => {
                let others = some_of(&agent.other_images);
                code::EXE_UNKNOWN.of(entry, format!("it does not show its {key}; its other images are [{others}]"))
            }
            None if !is_runtime && !agent.is_rke2 => return None,
            None => code::EXE_UNSTAMPED.of(entry, format!("no {key} was stamped into it")),
        };
        self.findings.push(finding.on(Nodes::Windows(None)));
        None
    }

    fn of_drop_in(&mut self, folder: &'a Folder, exe: Option<Exe>) -> Option<Request<'a>> {
        let (entry, mut drop_in) = folder.entries.iter().find_map(|entry| match &entry.content {
            Content::DropIn(config) => Some((entry, Site::of(config.clone()))),
            _ => None,
        })?;
        self.findings.extend(drop_in.faults.into_values().map(|fault| fault.on(Nodes::Windows(None))));
        let name = drop_in.images.remove(key::RUNTIME_IMAGE)?;
        if let Some(Exe { entry: exe, agent }) = exe {
            let stamped = agent.runtime_image.get().map_or(agent.other_images.as_slice(), std::slice::from_ref);
            if !stamped.is_empty() && !stamped.iter().any(|stamped| is_same(agent, stamped, &name)) {
                let cause = format!("it sets {name}, but {} was built for {}", exe.path.display(), some_of(stamped));
                self.findings.push(code::DROP_IN_DIFFERS.of(entry, cause));
            }
        }
        Some(Request { name, origin: &entry.path, is_runtime: true })
    }
}

/// A node takes only some names for its runtime image.
pub(super) fn check_accepted(request: &Request) -> Option<Finding> {
    Some(code::IMAGE_REJECTED.at(request.origin, data_dir(&request.name).err()?))
}

/// Even another spelling matters, since the node hashes it into the name of its data folder. Only the agent's own
/// registry may be added, without which the node would pull from Docker Hub.
fn is_same(agent: &Agent, stamped: &str, name: &ImageName) -> bool {
    let Ok(stamped) = stamped.parse::<ImageName>() else { return false };
    let is_own_registry = agent.registry.get().is_none_or(|registry| *registry == name.registry);
    let is_moved = name.registry != stamped.registry && stamped.in_registry(&name.registry).is_ok_and(|it| it == *name);
    stamped == *name || (is_own_registry && is_moved)
}
