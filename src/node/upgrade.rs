//! What it means to go from one release to another. `diff`, `delta` and the node's script all answer from here.

use std::collections::BTreeSet;

use serde::Serialize;

use super::releases::{Release, Span, changes};
use crate::folder::records::KitRecord;
use crate::folder::{Content, Entry};

/// Why a node on some releases must not go straight to a given one.
pub(super) struct Obstacle {
    pub from: Span,
    /// It concerns only the servers that run etcd.
    pub is_etcds: bool,
    pub cause: String,
    pub fix: String,
}

pub(super) fn obstacles(to: &Release) -> Vec<Obstacle> {
    let previous = to.previous_branch();
    let mut obstacles = vec![
        Obstacle {
            from: Span::since(to.successor()),
            is_etcds: false,
            cause: format!("{} would be a downgrade", to.name),
            fix: "use a later release, or undo the last upgrade with its kit's --rollback".into(),
        },
        Obstacle {
            from: Span::before(previous.clone()),
            is_etcds: false,
            cause: format!("the step to {} skips a minor version", to.name),
            fix: format!("upgrade through each minor version up to {} first", previous.branch_name()),
        },
    ];
    if to.has(&changes().etcd_3_6) == Some(true) {
        for safe in changes().etcd_3_5_26.iter().filter(|safe| previous.is_older_than(safe)) {
            obstacles.push(Obstacle {
                from: Span { first: safe.branch_start(), end: Some(safe.clone()) },
                is_etcds: true,
                cause: "etcd must reach 3.5.26 before it goes to 3.6".into(),
                fix: format!("first go to a release with etcd 3.5.26, such as {}", safe.name),
            });
        }
    }
    obstacles
}

/// What a site would notice of the step from one kit or build to another.
#[derive(Debug, Default, Serialize)]
pub struct Upgrade {
    pub from: String,
    pub to: String,
    /// Why `install-node.sh` will refuse this step.
    pub refusal: Option<Refusal>,
    /// Whether etcd goes from 3.5 to 3.6.
    pub upgrades_etcd: bool,
    /// Groups of images, and kinds of nodes such as `linux-arm64`.
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Refusal {
    pub cause: String,
    pub fix: String,
}

impl Upgrade {
    /// From the records of two kits, or of two builds.
    pub(crate) fn between(old: Option<&Entry>, new: Option<&Entry>) -> Option<Self> {
        if let (Content::Kit(old), Content::Kit(new)) = (&old?.content, &new?.content) {
            return Some(Self::of_kits(old, new));
        }
        let from = old?.build_record()?.version.clone();
        Some(Self { from, to: new?.build_record()?.version.clone(), ..Self::default() })
    }

    fn of_kits(old: &KitRecord, new: &KitRecord) -> Self {
        Self {
            added: parts(new).difference(&parts(old)).cloned().collect(),
            removed: parts(old).difference(&parts(new)).cloned().collect(),
            ..Self::of_releases(&old.release, &new.release)
        }
    }

    pub(crate) fn of_releases(from: &str, to: &str) -> Self {
        let mut upgrade = Self { from: from.into(), to: to.into(), ..Self::default() };
        if let Some((from, to)) = Release::parse(from).zip(Release::parse(to)) {
            let obstacle = obstacles(&to).into_iter().find(|obstacle| obstacle.from.contains(&from));
            upgrade.refusal = obstacle.map(|Obstacle { cause, fix, .. }| Refusal { cause, fix });
            let firsts = &changes().etcd_3_6;
            upgrade.upgrades_etcd = from.has(firsts) == Some(false) && to.has(firsts) == Some(true);
        }
        upgrade
    }
}

fn parts(kit: &KitRecord) -> BTreeSet<String> {
    let linux = kit.architectures.iter().map(|architecture| format!("linux-{architecture}"));
    let windows = kit.windows.iter().map(|build| format!("windows-{build}"));
    kit.groups.iter().map(|group| group.name.clone()).chain(linux).chain(windows).collect()
}
