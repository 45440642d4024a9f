//! What a site deploys besides RKE2: the images in its YAML, its charts and its files.

mod charts;
mod files;
mod folders;
mod pods;
mod record;
mod yaml;

use serde_json::Value;

use crate::checks::kits::release::{Release, kit};
use crate::registries::layout_fixture::docker_archive;
use crate::support::{Run, Sandbox, Server, TestImage};

/// A sandbox, and a release to make kits from.
struct Site {
    sandbox: Sandbox,
    release: Server,
}

impl Site {
    /// `images.tar` holds these images for Linux, so that no registry is asked for them.
    fn holding(names: &[&str]) -> Self {
        let site = Self { sandbox: Sandbox::new(), release: Release::new().serve() };
        site.sandbox.write("images.tar", archive_of(names));
        site
    }

    fn kit(&self, options: &str) -> Run {
        kit(&self.sandbox, &self.release, "cni: calico", options)
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.sandbox.path(file)).unwrap()
    }

    fn record(&self) -> Value {
        serde_json::from_str(&self.read("kit/kit.json")).unwrap()
    }
}

fn archive_of(names: &[&str]) -> Vec<u8> {
    let images: Vec<_> = names.iter().map(TestImage::holding).collect();
    docker_archive(&names.iter().copied().zip(&images).collect::<Vec<_>>())
}

/// A Deployment whose pod has this spec, in YAML's flow style.
fn deployment(name: &str, pod: &str) -> String {
    format!(
        "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}}}\nspec: {{template: {{spec: {{{pod}}}}}}}\n"
    )
}
