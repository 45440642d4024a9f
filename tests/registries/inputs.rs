//! What `airgap` takes besides a plain list, and lists that mix systems.

use serde_json::{Value, json};

use super::layout_fixture::{docker_archive, on};
use super::{pack, tags};
use crate::support::*;

fn platforms(report: &Value) -> Vec<&str> {
    report["images"].as_array().unwrap().iter().map(|image| image["platform"].as_str().unwrap()).collect()
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn kubernetes_yaml_gives_its_images_also_on_standard_input() {
    let (sandbox, registry) = (Sandbox::new(), Registry::start());
    let names = ["web:1", "init:1", "job:1", "operand:1"].map(|name| {
        registry.push(name, &TestImage::holding(name));
        registry.name(name)
    });
    let [web, init, job, operand] = &names;
    let yaml = format!(
        "---\n# Source: chart/templates/empty.yaml\n---\napiVersion: apps/v1\nkind: Deployment\nspec:\n  template:\n    spec:\n      \
         containers:\n        - image: \"{web}\"\n      initContainers: [{{ image: '{init}' }}]\n---\n\
         apiVersion: v1\nkind: ConfigMap\ndata: {{ level: debug }}\n---\n\
         apiVersion: v1\nkind: List\nitems:\n- kind: Pod\n  spec: {{ containers: [{{ image: '{job}' }}] }}\n\
         - kind: Database\n  spec: {{ image: '{operand}', icon: {{ image: logo.png }} }}\n"
    );
    let file = sandbox.write("chart.yaml", yaml);
    sandbox.tool("airgap chart.yaml").succeeds();
    assert_eq!(tags(&sandbox.path("chart.tar.zst")), names);
    let mut piped = sandbox.tool("airgap - --out piped.tar");
    piped.0.stdin(std::fs::File::open(file).unwrap());
    piped.succeeds();
    assert_eq!(tags(&sandbox.path("piped.tar")), names);

    sandbox.write("chart.yaml", "apiVersion: v1\nkind: Pod\nspec: { containers: [{ image: 'Web:' }] }\n");
    sandbox.tool("airgap chart.yaml").fails().says(&["chart.yaml", "Web:"]);
}

#[test]
fn archives_merge_offline_and_a_clash_is_named() {
    let sandbox = Sandbox::new();
    let [amd, arm, other] = [("amd64", "a"), ("arm64", "b"), ("amd64", "c")].map(|(arch, it)| on("linux", arch, it));
    sandbox.write("a.tar", docker_archive(&[("a/web:1", &amd), ("a/db:1", &other)]));
    sandbox.write("b.tgz", gzip(&docker_archive(&[("a/web:1", &arm), ("a/db:1", &other)])));
    sandbox.write("c.tar", docker_archive(&[("a/web:1", &other)]));
    sandbox.tool("airgap --offline a.tar b.tgz --out all.tar.zst").succeeds().never_says(&["warning"]);
    sandbox.tool("verify all.tar.zst").succeeds().says(&["No findings"]);
    assert_eq!(sandbox.tool("inspect all.tar.zst").json()["images"].as_array().unwrap().len(), 3);
    sandbox.tool("airgap --offline a.tar c.tar --out clash.tar").fails().says(&["a/web:1", "different images"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_windows_line_never_changes_the_platform_of_the_others() {
    let (sandbox, registry) = (Sandbox::new(), Registry::start());
    let windows = TestImage::pause(WINDOWS_VERSIONS[1]);
    registry.push("rke2-runtime:v1-windows-amd64", &on("windows", "amd64", "runtime"));
    registry.push_index("agent:1", &[TestImage::holding("agent"), windows.clone()]);
    registry.push("shell:1", &TestImage::holding("shell"));
    let names = ["rke2-runtime:v1-windows-amd64", "agent:1", "shell:1"].map(|name| registry.name(name));
    let packed = |options: &str| pack(&sandbox, &names.each_ref().map(String::as_str), options).json();
    for options in ["", "--platform linux/amd64", "--keep-digests"] {
        assert_eq!(platforms(&packed(options)), ["windows/amd64", "linux/amd64", "linux/amd64"], "{options}");
    }
    let for_windows = format!("windows/amd64 {}", WINDOWS_VERSIONS[1]);
    assert_eq!(platforms(&packed("--windows ltsc2022")), ["windows/amd64", &for_windows, "linux/amd64"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_host_process_image_suits_every_windows_build_and_a_pause_image_does_not() {
    let (sandbox, registry) = (Sandbox::new(), Registry::start());
    let for_1809 = TestImage::pause(WINDOWS_VERSIONS[0]);
    registry.push("plain:1", &on("windows", "amd64", "no build"));
    registry.push("on-nanoserver:1", &for_1809);
    registry.push("pause:1", &for_1809);
    let pack = |name: &str| pack(&sandbox, &[&registry.name(name)], "--windows 2025");
    pack("plain:1").succeeds().never_says(&["warning"]);
    pack("on-nanoserver:1").succeeds().says(&["only as a HostProcess container"]);
    pack("pause:1").fails().says(&["no image for windows/amd64 2025"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_mirror_applies_to_a_registry() {
    let (sandbox, registry) = (Sandbox::new(), Registry::start());
    let home = Server::start(|_| Response::new(404, ""));
    registry.push("a/web:1", &TestImage::holding("web"));
    let name = format!("{}/a/web:1", home.host);
    let report = pack(&sandbox, &[&name], &format!("--mirror {}=http://{}", home.url(), registry.host)).json();
    assert_eq!((&report["images"][0]["name"], home.requests().len()), (&json!(name), 0));
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_mirror_for_every_host_comes_after_those_of_registries_yaml() {
    let (sandbox, registry) = (Sandbox::new(), Registry::start());
    registry.push("a/web:1", &TestImage::holding("web"));
    let host = registry.host.clone();
    let proxy = Server::start(move |request| {
        Request { path: request.path.replace("/depot.test/", "/"), ..request.clone() }.send_to(&host)
    });
    let catch_all = format!("--mirror https://={}/", proxy.url());
    sandbox.write("r.yaml", format!("mirrors: {{depot.test: {{endpoint: ['http://{}']}}}}", registry.host));
    pack(&sandbox, &["depot.test/a/web:1"], &format!("{catch_all} --registries r.yaml")).succeeds();
    pack(&sandbox, &[&registry.name("a/web:1")], &catch_all).succeeds();
    assert!(proxy.requests().is_empty());
    pack(&sandbox, &["depot.test/a/web:1"], &catch_all).succeeds();
    assert!(proxy.requests().iter().any(|request| request.is("GET", "/depot.test/v2/a/web/manifests/1")));
}

#[test]
fn only_the_first_screenful_of_missing_images_is_printed() {
    let sandbox = Sandbox::new();
    sandbox.write("list.txt", (0..500).map(|number| format!("a/web:{number}\n")).collect::<String>());
    let outcome = sandbox.tool("airgap --offline list.txt").fails().says(&[
        "500 images",
        "a/web:0",
        "more, which --verbose lists",
    ]);
    assert!(outcome.stderr.lines().count() < 30, "{}", outcome.stderr);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn an_image_larger_than_a_part_crosses_in_slices() {
    let (sandbox, target, image) = (Sandbox::new(), Registry::start(), TestImage::holding(noise("large", 900_000)));
    sandbox.write("in.tar", docker_archive(&[("a/large:1", &image), ("a/small:1", &TestImage::holding("small"))]));
    let pack = |options: &str| sandbox.tool(&format!("airgap in.tar --out stick/out.tar.zst --split {options}"));
    pack("400KB").fails().says(&["a/large:1 alone takes", "--slice"]);
    pack("200KB --slice").succeeds();
    pack("400KB --slice").succeeds().says(&["cat out-part1.tar.zst."]);
    let written: Vec<String> = digests_in(&sandbox.path("stick")).into_keys().collect();
    let slices = ["001", "002", "003"].map(|number| format!("out-part1.tar.zst.{number}"));
    assert_eq!(written, [&slices[..], &["out-part2.tar.zst".into(), "out.tar.zst.sha256".into()]].concat());
    assert!(written.iter().all(|name| sandbox.path("stick").join(name).metadata().unwrap().len() <= 400_000));

    sandbox.tool("verify stick").succeeds().says(&["archive-sliced"]).never_says(&["checksum-"]);
    sandbox.tool(&format!("push stick --to {}", target.host)).succeeds().says(&["2 pushed"]);
    run(crane().args(["validate", "--remote", &target.name("a/large:1")]));
    std::fs::remove_file(sandbox.path("stick").join(&slices[1])).unwrap();
    sandbox.tool("verify stick").fails().says(&["file-missing", "archive-truncated"]);
}
