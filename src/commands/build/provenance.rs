//! SLSA v1 provenance, as an in-toto statement. The signed checksum file vouches for it.

use serde_json::{Value, json};

use super::report::Report;
use crate::Result;
use crate::base::digest::Digest;
use crate::io::output::Staged;
use crate::project::plan::Job;

/// It names no run, time or host, so a rebuild gives the same statement.
pub(crate) fn provenance(job: &Job, report: &Report, subjects: &[Staged]) -> Result<Vec<u8>> {
    let identity = &report.plan.identity;
    let input = |(uri, digest): (String, &Digest)| json!({ "uri": uri, "digest": { "sha256": digest.hex() } });
    let mut inputs = vec![
        json!({ "name": "source", "digest": { "gitCommit": identity.commit } }),
        json!({ "name": "recipe", "digest": { "sha256": Digest::of(job.project.recipe.to_toml()?).hex() } }),
        json!({ "name": "go", "uri": format!("pkg:generic/go@{}", identity.go) }),
    ];
    for (path, commit) in &job.submodules {
        inputs.push(json!({ "name": format!("submodule:{path}"), "digest": { "gitCommit": commit } }));
    }
    for pin in job.project.other_go() {
        inputs.push(json!({ "name": "go", "uri": format!("pkg:generic/go@{}", pin.version) }));
    }
    inputs.extend(report.inputs.shown_downloads().iter().map(|(url, digest)| (url.clone(), digest)).map(input));
    inputs.extend(report.inputs.images.iter().map(|(name, digest)| (format!("docker://{name}"), digest)).map(input));

    let mut shipped = Vec::new();
    for (place, files) in [("image", &report.image_files), ("bundle", &report.bundle_files)] {
        for file in files {
            shipped.push(json!({
                "name": format!("{place}:{}", file.path),
                "digest": { "sha256": file.sha256 },
                "annotations": { "source": file.source },
            }));
        }
    }

    let subject = |staged: &Staged| json!({ "name": staged.file.name, "digest": { "sha256": staged.file.sha256 } });
    crate::base::files::pretty_json(&json!({
        "_type": "https://in-toto.io/Statement/v1",
        "subject": subjects.iter().map(subject).collect::<Value>(),
        "predicateType": "https://slsa.dev/provenance/v1",
        "predicate": {
            "buildDefinition": {
                "buildType": "urn:rke2-xtask:build-windows:v1",
                "externalParameters": {
                    "version": identity.version,
                    "pauseImage": report.plan.pause_image,
                    "compression": report.compression,
                    "sourceDateEpoch": job.time,
                    "flags": report.flags,
                    "overrides": report.plan.overrides,
                },
                "internalParameters": {
                    "go": identity.go,
                    "cCompiler": report.c_compiler,
                    "buildTags": report.plan.build_tags,
                    "stamps": report.plan.stamps,
                },
                "resolvedDependencies": inputs,
            },
            "runDetails": {
                "builder": { "id": "urn:rke2-xtask", "version": { "rke2-xtask": env!("CARGO_PKG_VERSION") } },
                "byproducts": shipped,
            },
        },
    }))
}
