//! What a kit's `README.txt` says of the Linux nodes.

use crate::folder::records::KitRecord;
use crate::node::rancher;

const SCRIPT_STEPS: &str = "\
Each node needs its config in /etc/rancher/rke2/config.yaml. Run the commands as root.

For a new cluster, run the first command on one server at a time, and then the second on the agents:

    sh install-node.sh server
    sh install-node.sh agent

For an upgrade, first put the new images on every node, servers included. That restarts nothing:

    sh install-node.sh agent --stage

Then run the two commands above, in the same order. Each ends with 0 only when its node is healthy,
so go no further after one has failed. Add --check to ask first, or --rollback to undo an upgrade.
";

pub(super) fn text(kit: &KitRecord, tool: &str) -> String {
    if !kit.groups.iter().any(|group| group.name == rancher::GROUP) {
        return SCRIPT_STEPS.to_owned();
    }
    format!(
        "\
Rancher manages this site, and installs RKE2 from an image that is in the kit.

1. Load the kit into the registry from which the cluster pulls:

    {tool} push . --to REGISTRY

2. In Rancher, take a snapshot of the cluster, and choose {release} as its Kubernetes version.
   Rancher offers only the releases that its own metadata lists.

The rest of this section is only for nodes that Rancher does not manage.

{SCRIPT_STEPS}",
        release = kit.release
    )
}
