//! A kit's whole way: from a release on a server to the nodes of a site with no network.

use std::fs;

use super::builds::{Build, EXE, PATCHED, ZST};
use super::machine::Machine;
use crate::checks::kits::release::{LINUX_RUNTIME, MAIN, Release, kit};
use crate::support::{Containerd, Sandbox, write};

const ARCHIVE: &str = "rke2-windows-ltsc2022-amd64-images.tar.zst";

#[test]
#[ignore = "needs containerd, PowerShell and Wine: run scripts/test"]
fn a_kit_is_verified_and_installed_with_no_network() {
    let (near, far) = (Sandbox::new(), Sandbox::new());
    let read = |name| fs::read(PATCHED.file(name)).unwrap();
    let server = Release::new().with(EXE, read(EXE)).with(ARCHIVE, read(ZST)).serve();
    kit(&near, &server, "cni: calico", "--windows ltsc2022").succeeds();
    fs::rename(near.path("kit"), far.path("kit")).unwrap();
    drop((near, server));

    let verdicts = far.wrapped(&["unshare", "-rn"], "verify kit").json();
    assert!(verdicts["linux"][0]["starts"] == true && verdicts["nodes"][0]["starts"] == true, "{verdicts:#}");

    let imported = Containerd::start().import(&far.path("kit/linux-amd64").join(MAIN));
    for name in [LINUX_RUNTIME, "mirrored-calico-node:v3", "mirrored-pause:3.6"] {
        assert!(imported.contains(&format!("docker.io/rancher/{name}")), "{imported:?}");
    }

    let machine = Machine::new();
    machine.write("rke2/agent/images/rke2-windows-ltsc2022-amd64-images.tar.gz", "the release before");
    let stale = machine.runtime_dir(&PATCHED).join("bin/host-local.exe");
    write(&stale, "from before the tag moved");
    write(&machine.runtime_dir(&PATCHED).join("charts/none"), "");
    write(&machine.runtime_dir(&PATCHED).join(".extracted"), "");
    machine.install(&Build::at(far.path("kit/windows-ltsc2022")), "-WindowsBuild 20348").succeeds();
    assert!(fs::read(stale).unwrap().starts_with(b"MZ"));
    machine.wait_for_agent(&PATCHED);
    assert_eq!(machine.names("rke2/agent/images"), ["rke2-windows-ltsc2022-amd64-images.tar.gz.before", ARCHIVE]);
}
