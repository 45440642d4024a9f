//! The one judge: will the nodes start from these files, with this config? Judging does no I/O.
//!
//! The question's `Scope` is all that differs between commands: half of a build is a valid thing to make and send, and
//! an archive on its way to a registry need not be one that a node could load.

mod answer;
pub(crate) mod charts;
pub(crate) mod choice;
pub(crate) mod code;
mod demands;
pub(crate) mod faults;
mod finding;
pub(crate) mod installer;
pub(crate) mod needs;
pub(crate) mod rancher;
pub(crate) mod releases;
mod rules;
pub(crate) mod script_rules;
pub(crate) mod site;
mod site_values;
mod upgrade;

use std::path::PathBuf;

pub use answer::{Answer, Signature};
pub use code::Severity;
pub use finding::Finding;
pub(crate) use finding::Findings;
use needs::Exe;
use p256::ecdsa::VerifyingKey;
pub(crate) use rules::config::{outdated_runtime_image, plugin_for_windows};
use rules::{agent, archives, config, files, linux, lists, pods, windows};
pub(crate) use site::Site;
pub use upgrade::{Refusal, Upgrade};

use crate::folder::Folder;
use crate::io::exe::AgentFacts;
use crate::model::node::WindowsBuild;

/// What is known besides the files.
#[derive(Default)]
pub(crate) struct Question<'a> {
    pub scope: Scope,
    /// A kit's own record stands in for it.
    pub site: Option<&'a Site>,
    /// The default is every build that the files are for.
    pub windows: &'a [WindowsBuild],
    /// It must vouch for every file but those in `unsigned`.
    pub key: Option<&'a VerifyingKey>,
    pub unsigned: &'a [PathBuf],
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    /// The files are all that the nodes get.
    #[default]
    Whole,
    /// A program may come without its images, if nothing says that they belong to it.
    Halves,
    /// The images are to be taken out, so it matters only that the files are those that were listed.
    Checksums,
}

impl Question<'_> {
    pub fn of(scope: Scope) -> Self {
        Self { scope, ..Self::default() }
    }
}

pub(crate) fn check(folder: &Folder, question: &Question) -> Answer {
    let mut findings = Findings::default();
    let signature = files::check(folder, question, &mut findings);
    if question.scope == Scope::Checksums {
        return Answer::new(signature, findings.finish());
    }
    let (binaries, exes): (Vec<Exe>, Vec<Exe>) =
        agent::check(folder, &mut findings).into_iter().partition(|exe| exe.agent.linux.is_some());
    let exe = exes.first().copied();
    archives::check(folder, &mut findings);

    let sites = config::Sites::new(folder, question.site, binaries.first().copied().or(exe));
    let windows = windows::check(folder, question, exe, &sites.windows, &mut findings);
    let linux = linux::check(folder, question, &binaries, &sites, &mut findings);
    lists::check(folder, exe, &windows, &mut findings);
    pods::check(folder, &mut findings);
    sites.check(&binaries, exe, &mut findings);

    let mut answer = Answer::new(signature, findings.finish());
    answer.agent = exe.map(|exe| AgentFacts::of(exe.agent));
    if exe.is_some() || folder.kit().is_some_and(|(_, kit)| !kit.windows.is_empty()) {
        answer.nodes = windows.iter().map(|node| node.verdict(&answer.findings)).collect();
    }
    answer.linux = linux.iter().map(|node| node.verdict(&answer.findings)).collect();
    answer
}
