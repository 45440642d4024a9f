//! One table of sound and unsound folders and configs, given to every command that takes them.

use std::fs;
use std::path::Path;

use super::{copy_of, kit, remove, with_release};
use crate::checks::fixture::archive::{gzip, zstd, zstd_with_window};
use crate::checks::fixture::{ARCHIVE, BUNDLE, EXE, Tar};
use crate::checks::kits::release::{CALICO, MAIN, TARBALL, heavy, linux_image};
use crate::support::{Project, Registry, Sandbox, sha256, write};

/// What a row expects.
#[derive(Clone, Copy)]
enum Folder {
    Sound,
    /// Every command refuses it, and names this.
    Unsound(&'static str),
    /// The same, but listing what people have added is what `seal` is for.
    Unsealed(&'static str),
}
use Folder::{Sound, Unsealed, Unsound};

type Row = (&'static str, fn(&Path), Folder);

/// Runs each command on a changed copy of `original`. `seal` goes last, as it alone writes there.
fn demand_one_answer(sandbox: &Sandbox, original: &str, rows: &[Row]) {
    let registry = Registry::start();
    let push = format!("push copy --dry-run --to {}", registry.name("site"));
    let delta = format!("delta {original} copy --out made.delta");
    for (title, change, expected) in rows {
        change(&copy_of(sandbox, original));
        for command in ["verify copy", &push, &delta, "seal copy"] {
            let outcome = sandbox.tool(command).outcome();
            let said = format!("{}{}", outcome.stdout, outcome.stderr);
            let holds = match expected {
                Unsealed(_) if command.starts_with("seal") => continue,
                Sound => outcome.code == Some(0),
                Unsound(name) | Unsealed(name) => outcome.code == Some(1) && said.contains(name),
            };
            assert!(holds, "{title}: {command}\n{said}");
        }
        if let Sound = expected {
            let _ = fs::remove_dir_all(sandbox.path("made"));
            sandbox.tool(&format!("apply {original} made.delta --out made")).succeeds();
            sandbox.tool("verify made").succeeds();
        }
    }
}

fn linux(kit: &Path, name: &str) -> std::path::PathBuf {
    kit.join("linux-amd64").join(name)
}

fn edit(file: &Path, change: impl FnOnce(Vec<u8>) -> Vec<u8>) {
    write(file, change(fs::read(file).unwrap()));
}

/// Changes a file, and every record of it, as if the kit had been made that way.
fn forge(kit: &Path, name: &str, change: &dyn Fn(Vec<u8>) -> Vec<u8>) {
    let before = sha256(fs::read(kit.join(name)).unwrap());
    edit(&kit.join(name), change);
    let after = sha256(fs::read(kit.join(name)).unwrap());
    for record in ["linux-amd64/sha256sum-amd64.txt", "kit.json", "sha256sum.txt"] {
        if fs::read_to_string(kit.join(record)).unwrap().contains(&before) {
            forge(kit, record, &|text| String::from_utf8(text).unwrap().replace(&before, &after).into());
        }
    }
}

fn unlist(kit: &Path, name: &str) {
    let text = fs::read_to_string(kit.join("sha256sum.txt")).unwrap();
    write(&kit.join("sha256sum.txt"), text.split_inclusive('\n').filter(|it| !it.contains(name)).collect::<String>());
}

fn litter(folder: &Path) {
    for name in [".DS_Store", "$RECYCLE.BIN/S-1/$I1.tar.zst", "System Volume Information/a", "Thumbs.db", "._kit.json"]
    {
        write(&folder.join(name), "litter");
    }
}

fn own_files(folder: &Path) {
    write(&folder.join("extras/tool.tar.gz"), gzip(&Tar(Vec::new()).with("manifest.json", "{}").bytes()));
    write(&folder.join("extras/dump.sql.gz"), gzip(b"select 1"));
    write(&folder.join("extras/node.tar.xz"), b"\xfd7zXZ\0");
    write(&folder.join("notes.txt"), "Ask for the key.");
}

fn workload() -> Vec<u8> {
    zstd(&Tar::of(&[linux_image("app:1", "amd64")]).bytes())
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn kits() {
    let sandbox = with_release();
    kit(&sandbox, "--windows 2022 --out kit").succeeds();
    let rows: [Row; 14] = [
        ("a line taken out", |kit| unlist(kit, "install-node.sh"), Unsealed("install-node.sh")),
        (
            "a file lost with its line",
            |kit| {
                unlist(kit, "install-node.rules");
                remove(&kit.join("install-node.rules"));
            },
            Unsound("install-node.rules"),
        ),
        ("as made", |_| {}, Sound),
        ("litter", litter, Sound),
        ("own files", own_files, Sound),
        ("a lost tarball", |kit| remove(&linux(kit, TARBALL)), Unsound(TARBALL)),
        ("a lost record", |kit| remove(&kit.join("kit.json")), Unsound("kit.json")),
        ("a cut archive", |kit| edit(&linux(kit, MAIN), |bytes| bytes[..bytes.len() - 99].into()), Unsound(MAIN)),
        ("a changed script", |kit| write(&linux(kit, "install.sh"), "#!/bin/sh\n"), Unsound("install.sh")),
        (
            "a folder in place of a file",
            |kit| {
                remove(&kit.join("windows-ltsc2022").join(EXE));
                write(&kit.join("windows-ltsc2022").join(EXE).join("a"), "");
            },
            Unsound(EXE),
        ),
        (
            "a window that no node decodes",
            |kit| {
                let wide = |bytes: Vec<u8>| zstd_with_window(&zstd::decode_all(&*bytes).unwrap(), 26);
                forge(kit, &format!("linux-amd64/{MAIN}"), &wide);
            },
            Unsound("zstd-window"),
        ),
        ("other images", |kit| forge(kit, &format!("linux-amd64/{MAIN}"), &|_| workload()), Unsound("runtime-missing")),
        ("a stray archive", |kit| write(&linux(kit, CALICO), workload()), Unsealed(CALICO)),
        ("a stray archive of one's own", |kit| write(&kit.join("mine/a.tar.zst"), workload()), Unsealed("a.tar.zst")),
    ];
    demand_one_answer(&sandbox, "kit", &rows);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn builds() {
    const IMAGES: &str = "rke2-images.windows-amd64.tar";
    let project = Project::tiny();
    project.tool("build-windows --out ../build").succeeds();
    let rows: [Row; 6] = [
        ("as built", |_| {}, Sound),
        ("litter", litter, Sound),
        (
            "what one node needs",
            |it| [BUNDLE, &format!("{IMAGES}.gz")].iter().for_each(|name| remove(&it.join(name))),
            Sound,
        ),
        ("no exe", |build| remove(&build.join(EXE)), Unsound(EXE)),
        (
            "no archive",
            |it| ["gz", "zst"].iter().for_each(|end| remove(&it.join(format!("{IMAGES}.{end}")))),
            Unsound("runtime"),
        ),
        (
            "a changed twin",
            |it| edit(&it.join(format!("{IMAGES}.zst")), |bytes| [bytes, zstd(b"")].concat()),
            Unsound(".zst"),
        ),
    ];
    demand_one_answer(&project.sandbox, "build", &rows);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn sets() {
    const BIG: &str = "s-part2.tar.zst";
    fn join(set: &Path) {
        write(&set.join(BIG), [1, 2].map(|number| fs::read(set.join(format!("{BIG}.00{number}"))).unwrap()).concat());
    }
    let sandbox = Sandbox::new();
    sandbox.write("in.tar", Tar::of(&[linux_image("small:1", "amd64"), heavy("big:1", 300_000)]).bytes());
    sandbox.tool("airgap in.tar --offline --split 200KB --slice --out set/s.tar.zst").succeeds();
    fn join_and_delete(set: &Path) {
        join(set);
        [1, 2].iter().for_each(|number| remove(&set.join(format!("{BIG}.00{number}"))));
    }
    let rows: [Row; 9] = [
        ("as packed", |_| {}, Sound),
        ("joined, and the slices deleted", join_and_delete, Sound),
        ("no checksum file", |set| remove(&set.join("s.tar.zst.sha256")), Sound),
        ("joined", join, Sound),
        ("another month's joined part", |set| write(&set.join(BIG), workload()), Unsound(BIG)),
        ("another month's last part", |set| write(&set.join("s-part3.tar.zst"), workload()), Unsound("s-part3")),
        ("a lost part", |set| remove(&set.join("s-part1.tar.zst")), Unsound("s-part1")),
        ("a lost slice", |set| remove(&set.join(format!("{BIG}.002"))), Unsound(BIG)),
        ("a namesake in another folder", |set| write(&set.join("june/s-part1.tar.zst"), workload()), Sound),
    ];
    demand_one_answer(&sandbox, "set", &rows);
}

#[test]
fn configs() {
    let sandbox = with_release();
    kit(&sandbox, "--out sound").succeeds();
    for (config, refused_key) in [
        ("cni: calico\ndisable: [rke2-coredns]\nsystem-default-registry: depot.example:5000", None),
        ("cni: [calico, flannel]", Some("cni")),
        ("cni: Calico", Some("cni")),
        ("cni: calico\nselinux: yes\ncluster-cidr: 10.42.0.0/16,fd00::/56\nserver: https://rke2.example:9345", None),
        ("cni: calico\nselinux: enforcing", Some("selinux")),
        ("cni: calico\ncluster-cidr: 10.42.0.0/33", Some("cluster-cidr")),
        ("cni: calico\nserver: rke2.example:9345", Some("server")),
        ("cni: calico\nprofile: cis\nprotect-kernel-defaults: false", Some("protect-kernel-defaults")),
        ("cni: calico\nsystem-default-registry: Hunter2", Some("system-default-registry")),
        ("cni: multus, calico", Some("cni")),
        ("cni: calico\nprofile: cis-1.23", Some("profile")),
        ("cni: calico\ncloud-provider-name: aws\nnode-external-ip: 192.0.2.1", Some("node-external-ip")),
        ("cni: calico\ncloud-provider-config: /etc/cloud.conf", Some("cloud-provider-config")),
        ("cni: calico\nsystem-default-registry: depot.example/mirror", Some("system-default-registry")),
        ("cni: calico\ningress-controller: nginx", Some("ingress-controller")),
        ("cni: calico\netcd-image: Etcd", Some("etcd-image")),
        ("cni: calico\nsystem-default-registry: https://depot.example", Some("system-default-registry")),
    ] {
        sandbox.write("config.yaml", config);
        let doctor = sandbox.tool(&format!("doctor release/{EXE} --site config.yaml"));
        for command in [kit(&sandbox, "--out kit"), sandbox.tool("verify sound --config config.yaml"), doctor] {
            command.exits(refused_key.is_some().into()).says(refused_key.as_slice());
        }
    }
}

/// The delta was written by a version that made one of any folder. Its NEW has an archive that is no tar file.
#[test]
fn apply_writes_nothing_that_verify_rejects() {
    let sandbox = Sandbox::new();
    sandbox.write("old/notes.txt", "one");
    sandbox.write("unsound.delta", include_bytes!("unsound.delta"));
    sandbox.tool("apply old unsound.delta --out new").fails().says(&["not-an-archive", ARCHIVE]);
    assert!(!sandbox.path("new").exists());
}

#[test]
fn a_builds_halves_and_lone_workloads_can_be_made_sealed_and_sent() {
    let project = Project::tiny();
    let sandbox = &project.sandbox;
    sandbox.write("in.tar.zst", workload());
    sandbox.tool("airgap in.tar.zst --offline --out workloads/app.tar.zst").succeeds();
    project.tool("build-windows --only agent --out ../agent").succeeds();
    project.tool("build-windows --only images --out ../images").succeeds();
    for folder in ["agent", "images", "workloads"] {
        sandbox.tool(&format!("seal {folder}")).succeeds();
        sandbox.tool(&format!("delta {folder} {folder} --out same.delta")).succeeds();
        sandbox.tool(&format!("apply {folder} same.delta --out {folder}-again")).succeeds();
    }
}
