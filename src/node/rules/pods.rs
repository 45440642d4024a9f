//! Will the site's own pods start?

use crate::folder::Folder;
use crate::node::code;
use crate::node::finding::Findings;

/// Neither whether the site has a registry nor where its pods run is known here, so these are warnings.
pub(in crate::node) fn check(folder: &Folder, findings: &mut Findings) {
    let Some((entry, kit)) = folder.kit() else { return };
    let mut pods: Vec<&str> = kit.details.needs_registry.iter().map(|pulling| pulling.pod.as_str()).collect();
    pods.dedup();
    if !pods.is_empty() {
        let cause = format!("these pods always pull, so they start only with a registry: {}", pods.join(", "));
        findings.add(code::REGISTRY_NEEDED.of(entry, cause));
    }
    for cause in &kit.details.unchecked {
        findings.add(code::WORKLOAD_UNCHECKED.of(entry, cause));
    }
}
