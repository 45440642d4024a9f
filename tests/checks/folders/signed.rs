//! What a key vouches for.

use std::fs;
use std::os::unix::fs::symlink;

use super::{copy_of, generate_keys, kit, remove, with_release};
use crate::checks::fixture::Report;
use crate::support::write;

#[test]
#[ignore = "needs cosign: run scripts/test"]
fn under_a_key_every_file_is_listed_and_read() {
    let sandbox = with_release();
    generate_keys(&sandbox);
    kit(&sandbox, "--windows 2022 --sign-key cosign.key --out kit").succeeds();
    let verify = |options: &str| Report::of(sandbox.tool(&format!("verify copy {options}")).0);

    let copy = copy_of(&sandbox, "kit");
    for name in ["cosign.pub", "config.yaml"] {
        fs::copy(sandbox.path(name), copy.join(name)).unwrap();
    }
    write(&copy.join("config.yaml.d/9.yaml"), "");
    write(&copy.join("linux-amd64/.DS_Store"), "");
    assert_eq!(verify("--key copy/cosign.pub --config copy/config.yaml").passes().0["signature"], "checked");
    verify("--key copy/cosign.pub").has(&["error checksum-unlisted"; 2]);
    sandbox.tool("verify copy/linux-amd64 --key cosign.pub").succeeds();
    sandbox.tool("verify copy").succeeds().says(&["The signature was not checked", "--key"]);

    for added in ["prepare.sh", ".profile", "other.pub", "README.txt.sig", "extras/sha256sum.txt"] {
        write(&copy_of(&sandbox, "kit").join(added), "");
        verify("--key cosign.pub").only("error checksum-unlisted", &[added]);
    }

    let copy = copy_of(&sandbox, "kit");
    fs::rename(copy.join("windows-ltsc2022"), sandbox.path("elsewhere")).unwrap();
    symlink("../elsewhere", copy.join("windows-ltsc2022")).unwrap();
    verify("--key cosign.pub").passes();
    sandbox.write("elsewhere/Install-Rke2Build.ps1", "changed");
    verify("--key cosign.pub").only("error checksum-mismatch", &["Install-Rke2Build.ps1"]);

    remove(&copy_of(&sandbox, "kit").join("sha256sum.txt.sig"));
    for options in ["", "--key cosign.pub"] {
        assert_eq!(verify(options).has(&["error signature-missing"]).0["signature"], "lost");
    }
}

#[test]
#[ignore = "needs cosign: run scripts/test"]
fn what_people_have_sealed_stays_signed_when_the_kit_is_made_again() {
    let sandbox = with_release();
    generate_keys(&sandbox);
    let make = |options: &str| kit(&sandbox, &format!("--sign-key cosign.key --out kit {options}"));
    make("").succeeds();
    sandbox.write("kit/extras/prepare.sh", "one");
    make("").fails().says(&["prepare.sh", "not signed"]);
    sandbox.tool("seal kit").succeeds();
    make("--windows 2022").succeeds();
    sandbox.tool("verify kit --key cosign.pub").succeeds();
    sandbox.write("kit/extras/prepare.sh", "two");
    make("").fails().says(&["prepare.sh has changed since it was sealed"]);
}
