//! What a kit says of itself, and how a site checks it.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::{Site, deployment};
use crate::checks::fixture::exe::VERSION;
use crate::checks::kits::release::{CORE, Release};
use crate::registries::artifacts::cosign;
use crate::support::{Registry, Response, Server, TestImage, digest, digests_in, names_in, repository, run};

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn the_record_says_where_each_piece_came_from() {
    let site = Site::holding(&["a/local:1"]);
    let registry = Registry::start();
    let image = TestImage::holding("web");
    let pushed = registry.push("a/web:1", &image);
    site.sandbox.write("apps.txt", registry.name("a/web:1"));
    site.sandbox.write("config.yaml", "cni: calico");
    let from = format!("--from http://me:s3cret@{}/releases/download", site.release.host);
    let inputs = "--site config.yaml --images apps.txt --images images.tar";
    site.sandbox.tool(&format!("kit {VERSION} {from} {inputs} --no-tool --out kit")).succeeds();

    let record = site.record();
    let url = format!("{}/releases/download/{}", site.release.url(), VERSION.replace('+', "%2B"));
    assert_eq!(record["release_url"], url);
    assert!(!site.read("kit/kit.json").contains("s3cret"));
    let web = origin(&record, "a/web:1");
    let id = digest(image.config());
    assert_eq!([&web["source"], &web["source_digest"], &web["id"]], [&registry.host, &pushed, &id]);
    assert_eq!(origin(&record, "a/local:1")["source"], "images.tar");
    assert_eq!(origin(&record, "mirrored-pause:3.6")["source"], CORE);
    site.sandbox.tool("inspect kit -v").succeeds().says(&[&url, &pushed, &id, CORE]);
    assert_eq!(site.sandbox.tool("inspect kit").json()["kit"], record);
}

fn origin<'a>(record: &'a Value, name: &str) -> &'a Value {
    record["origins"].as_array().unwrap().iter().find(|it| it["name"].as_str().unwrap().ends_with(name)).unwrap()
}

#[test]
fn the_same_inputs_give_the_same_kit_wherever_they_lie() {
    let kits = ["here", "some/where-else"].map(|folder| {
        let site = Site::holding(&["a/web:latest"]);
        let place = site.sandbox.path(folder);
        Release::new().copy_to(&site.sandbox, &format!("{folder}/release"), |_| true);
        fs::rename(site.sandbox.path("images.tar"), place.join("images.tar")).unwrap();
        let yaml = deployment("web", "containers: [{image: a/web}], helperImage: a/untagged");
        for (name, text) in [("web.yaml", &*yaml), ("config.yaml", "cni: calico"), ("rpms/a.rpm", "rpm")] {
            site.sandbox.write(&format!("{folder}/{name}"), text);
        }
        let inputs = "./release --site ./config.yaml --images ./web.yaml --images ./images.tar --file ./rpms";
        let inputs = inputs.replace("./", &format!("{}/", place.display()));
        site.sandbox.tool(&format!("kit {inputs} --offline --no-tool --out kit")).succeeds();
        digests_in(&site.sandbox.path("kit"))
    });
    assert_eq!(kits[0], kits[1]);
}

#[test]
fn a_kit_with_the_record_of_the_first_release_still_opens() {
    const KEYS: &str =
        "format release architectures windows windows_agent sites groups left_out images has_tool is_signed files";
    let site = Site::holding(&["a/web:1"]);
    site.kit("--images images.tar").succeeds();
    let mut record = site.record();
    record.as_object_mut().unwrap().retain(|key, _| KEYS.split(' ').any(|old| old == key));
    let older = record.to_string();
    let [before, after] = [site.read("kit/kit.json"), older.clone()].map(crate::support::sha256);
    site.sandbox.write("kit/sha256sum.txt", site.read("kit/sha256sum.txt").replace(&before, &after));
    site.sandbox.write("kit/kit.json", older);

    site.sandbox.tool("verify kit").succeeds();
    site.sandbox.tool("inspect kit -v").succeeds().says(&[VERSION, "a/web:1"]);
    site.sandbox.tool("seal kit").succeeds();
    assert_eq!(site.record(), record);
    site.kit("--images images.tar").succeeds();
    assert_eq!(origin(&site.record(), "a/web:1")["source"], "images.tar");
}

#[test]
fn the_summary_fits_a_screen_and_ends_with_its_answer() {
    let names: Vec<_> = (0..60).map(|number| format!("a/app{number}:latest")).collect();
    let site = Site::holding(&names.iter().map(String::as_str).collect::<Vec<_>>());
    let mut yaml = String::new();
    for (number, name) in names.iter().enumerate() {
        yaml += &deployment(&format!("app{number}"), &format!("containers: [{{image: '{name}'}}]"));
        site.sandbox.write(&format!("rpms/{number}.rpm"), name);
    }
    site.sandbox.write("apps.yaml", yaml);
    let made =
        site.kit("--images apps.yaml --images images.tar --file rpms --exclude a/app1* --windows 2022").succeeds();
    let warnings = made.stderr.lines().filter(|line| line.starts_with("warning")).count();
    assert!(made.stdout.lines().count() + warnings <= 24, "{}{}", made.stderr, made.stdout);
    assert!(made.stdout.lines().last().unwrap().contains("is written and verified"));
    made.says(&["60 images", "60 files", "and 10 more"]);
}

#[test]
#[ignore = "needs cosign: run scripts/test"]
fn the_tool_travels_and_the_checks_of_the_readme_need_no_network() {
    let site = Site::holding(&[]);
    let refuser = Server::start(|_| Response::new(403, ""));
    run(&mut cosign(&site.sandbox, &refuser, "generate-key-pair"));
    Release::new().copy_to(&site.sandbox, "release", |_| true);
    site.sandbox.write("config.yaml", "cni: calico");
    let make = "kit release --offline --site config.yaml --sign-key cosign.key --out kit";
    site.sandbox.tool(make).env("COSIGN_PASSWORD", "").succeeds().says(&["rke2-xtask", "runs on", "Linux on a"]);

    let readme = site.read("kit/README.txt");
    assert!(readme.contains(site.record()["tool_runs_on"].as_str().unwrap()));
    let section = readme.split_once("\nInstall").unwrap().0.replace("/path/to/", "../");
    let commands: Vec<_> = section.lines().filter(|line| line.starts_with("    ")).collect();
    for start in ["sha256sum", "cosign", "./rke2-xtask verify"] {
        assert!(commands.iter().any(|command| command.trim().starts_with(start)), "{readme}");
    }
    let mut shell = Command::new("sh");
    shell.args(["-ec", &commands.join("\n")]).current_dir(site.sandbox.path("kit"));
    shell.env("HOME", site.sandbox.path("")).env("RKE2_XTASK_CACHE", site.sandbox.path("cache"));
    assert!(run(shell.env("HTTPS_PROXY", refuser.url()).env("https_proxy", refuser.url())).contains("yes"));

    site.sandbox.tool(&format!("{make} --split 1MB")).env("COSIGN_PASSWORD", "").succeeds().says(&["no rke2-xtask"]);
    assert!(!site.sandbox.path("kit/rke2-xtask").exists() && !site.read("kit/README.txt").contains("./rke2-xtask"));
}

#[test]
#[ignore = "needs docker-registry, syft and jq: run scripts/test"]
fn the_manuals_loop_scans_every_image() {
    let site = Site::holding(&["a/web:1"]);
    let registry = Registry::start();
    let pinned = registry.push("a/pinned:1", &TestImage::holding("pinned"));
    site.sandbox.write("apps.txt", format!("{}@{pinned}", registry.name("a/pinned:1")));
    site.kit("--images images.tar --images apps.txt --windows 2022").succeeds();
    drop(registry);
    let page = fs::read_to_string(repository().join("docs/reference/workloads.md")).unwrap();
    let section = page.split_once("## Scanning every image").unwrap().1;
    let script = section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
    let script = script.replace("site-a", "kit").replace("rke2-xtask", env!("CARGO_BIN_EXE_rke2-xtask"));
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script]).current_dir(site.sandbox.path("")).env("HOME", site.sandbox.path(""));
    run(shell.env("RKE2_XTASK_CACHE", site.sandbox.path("cache")).env("SYFT_CHECK_FOR_APP_UPDATE", "false"));

    let mut reports = names_in(&site.sandbox.path(""));
    reports.retain(|name| name.ends_with(".spdx.json"));
    let record = site.record();
    let images = record["images"].as_object().unwrap().values().flat_map(|names| names.as_array().unwrap());
    assert_eq!(reports.len(), images.count());
    assert!(reports.iter().any(|name| site.read(name).contains("a/web")));
}
