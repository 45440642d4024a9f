//! What a pod demands of its image besides the name: a system, and perhaps a registry.

use serde_json::Value;

use super::object::{items, text};
use crate::model::name::ImageName;
use crate::model::oci::Os;

const SYSTEM_LABELS: [&str; 2] = ["kubernetes.io/os", "beta.kubernetes.io/os"];
const WINDOWS_BUILD_LABEL: &str = "node.kubernetes.io/windows-build";

/// The one system that the spec of a pod, or of a Plan, lets it run on.
pub(super) fn system_of(spec: &Value) -> Option<Os> {
    let selector = &spec["nodeSelector"];
    let affinity = &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let is_host_process = spec["securityContext"]["windowsOptions"]["hostProcess"] == true;
    named(&spec["os"]["name"])
        .or_else(|| by_labels(selector))
        .or_else(|| by_labels(&selector["matchLabels"]))
        .or_else(|| by_expressions(selector))
        .or_else(|| by_terms(items(&affinity["nodeSelectorTerms"])))
        .or(is_host_process.then_some(Os::Windows))
}

fn named(name: &Value) -> Option<Os> {
    match text(name) {
        "linux" => Some(Os::Linux),
        "windows" => Some(Os::Windows),
        _ => None,
    }
}

fn by_labels(labels: &Value) -> Option<Os> {
    let by_build = labels.get(WINDOWS_BUILD_LABEL).map(|_| Os::Windows);
    SYSTEM_LABELS.iter().find_map(|label| named(&labels[label])).or(by_build)
}

/// A node must meet one term, so they all have to agree.
fn by_terms(terms: &[Value]) -> Option<Os> {
    let first = by_expressions(terms.first()?);
    first.clone().filter(|_| terms.iter().all(|term| by_expressions(term) == first))
}

fn by_expressions(term: &Value) -> Option<Os> {
    items(&term["matchExpressions"]).iter().find_map(|expression| {
        let key = text(&expression["key"]);
        match (text(&expression["operator"]), items(&expression["values"])) {
            ("In" | "Exists", _) if key == WINDOWS_BUILD_LABEL => Some(Os::Windows),
            _ if !SYSTEM_LABELS.contains(&key) => None,
            ("In", [system]) => named(system),
            ("NotIn", [system]) => named(system).map(|it| if it == Os::Linux { Os::Windows } else { Os::Linux }),
            _ => None,
        }
    })
}

/// Whether the kubelet asks a registry at each start, even for an image that the node has.
pub(super) fn always_pulls(policy: &str, image: &ImageName) -> bool {
    policy == "Always" || (policy.is_empty() && image.tag.as_deref() == Some("latest"))
}

/// `argument` with each `$(NAME)` filled in from the container's variables, as the kubelet does.
pub(super) fn expanded(argument: &str, variables: &[Value]) -> String {
    /// No part of an image name is longer.
    const VALUE_LIMIT: usize = 255;
    let mut pieces = argument.split("$(");
    let mut whole = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once(')').unwrap_or_default();
        let value = variables.iter().rfind(|it| it["name"] == name).and_then(|it| it["value"].as_str());
        match value.filter(|value| value.len() <= VALUE_LIMIT) {
            Some(value) => whole.extend([value, rest]),
            None => whole.extend(["$(", piece]),
        }
    }
    whole
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_system_is_known_only_where_the_pod_can_run_on_no_other() {
        const WINDOWS: &str = "{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [windows]}]}";
        const NOT_LINUX: &str = "{matchExpressions: [{key: kubernetes.io/os, operator: NotIn, values: [linux]}]}";
        const AFFINITY: &str = "affinity:\n nodeAffinity:\n  requiredDuringSchedulingIgnoredDuringExecution:\n   ";
        for (spec, system) in [
            ("os: {name: windows}", Some(Os::Windows)),
            ("nodeSelector: {kubernetes.io/os: linux}", Some(Os::Linux)),
            ("nodeSelector: {node.kubernetes.io/windows-build: 10.0.20348}", Some(Os::Windows)),
            ("securityContext: {windowsOptions: {hostProcess: true}}", Some(Os::Windows)),
            (&format!("nodeSelector: {WINDOWS}"), Some(Os::Windows)),
            (&format!("{AFFINITY}nodeSelectorTerms: [{WINDOWS}, {NOT_LINUX}]"), Some(Os::Windows)),
            (&format!("{AFFINITY}nodeSelectorTerms: [{WINDOWS}, {{matchExpressions: []}}]"), None),
            ("tolerations: [{key: kubernetes.io/os, value: windows}]", None),
        ] {
            assert_eq!(system_of(&crate::base::yaml::documents(spec, "").unwrap()[0]), system, "{spec}");
        }
    }
}
