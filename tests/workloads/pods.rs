//! Will the pods start?

use super::{Site, deployment};
use crate::checks::kits::release::Release;
use crate::support::{Registry, TestImage};

const ON_WINDOWS: &str = "nodeSelector: {kubernetes.io/os: windows}";

#[test]
fn a_windows_pod_with_a_linux_image_is_an_error() {
    let site = Site::holding(&["a/web:1"]);
    site.sandbox.write("web.yaml", deployment("iis", &format!("{ON_WINDOWS}, containers: [{{image: 'a/web:1'}}]")));
    let cause = ["Deployment/iis", "selects Windows", "a/web:1"];
    site.kit("--images web.yaml --images images.tar").fails().says(&cause);
    site.sandbox.tool("airgap --offline web.yaml images.tar --out out.tar").fails().says(&cause);
    assert!(!site.sandbox.path("kit/kit.json").exists());
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_windows_pod_needs_an_image_for_one_of_the_kits_builds() {
    let (site, registry) = (Site::holding(&[]), Registry::start());
    let pod = format!("{ON_WINDOWS}, containers: [{{image: '{}'}}]", registry.name("a/both:1"));
    site.sandbox.write("web.yaml", deployment("iis", &pod));
    let old_builds = ["10.0.17763.1", "10.0.14393.1"].map(TestImage::pause);
    registry.push_index("a/both:1", &[&old_builds[..], &[TestImage::holding("linux")]].concat());
    site.kit("--images web.yaml --windows 2022").fails().says(&["Deployment/iis", "selects Windows"]);
    registry.push_pause("a/both:1");
    site.kit("--images web.yaml --windows 2022").succeeds();
}

#[test]
fn pods_that_always_pull_are_named_at_the_site() {
    let site = Site::holding(&["a/web:1", "a/web:latest", "a/upgrade:v2"]);
    let pods = [
        ("always", "image: 'a/web:1', imagePullPolicy: Always"),
        ("untagged", "image: a/web"),
        ("tagged", "image: 'a/web:1', args: ['a/web:latest']"),
        ("present", "image: 'a/web:latest', imagePullPolicy: IfNotPresent"),
    ];
    let yaml = pods.map(|(name, container)| deployment(name, &format!("containers: [{{{container}}}]")));
    let operators = "---\n{apiVersion: db.test/v1, kind: Db, metadata: {name: db}, spec: {image: 'a/web:1', imagePullPolicy: Always}}
---\n{apiVersion: v1, kind: ConfigMap, data: {SYSTEM_UPGRADE_JOB_IMAGE_PULL_POLICY: Always}}
---\n{apiVersion: upgrade.cattle.io/v1, kind: Plan, metadata: {name: up, namespace: ops}, spec: {version: v2, upgrade: {image: a/upgrade}}}";
    site.sandbox.write("web.yaml", yaml.concat() + operators);
    site.kit("--images web.yaml --images images.tar").succeeds();

    let pulling = ["Db/db", "Deployment/always", "Deployment/untagged", "Plan/up in ops"];
    let record = site.record();
    assert_eq!(record["needs_registry"].as_array().unwrap().iter().map(|it| &it["pod"]).collect::<Vec<_>>(), pulling);
    site.sandbox.tool("verify kit").succeeds().says(&["registry-needed"]).says(&pulling).never_says(&["/present"]);
    let readme = site.read("kit/README.txt");
    assert!(pulling.iter().all(|pod| readme.contains(pod)) && !readme.contains("need none"), "{readme}");

    site.sandbox.write("web.yaml", yaml[2..].concat());
    site.kit("--images web.yaml --images images.tar").succeeds();
    site.sandbox.tool("verify kit").succeeds().never_says(&["registry-needed"]);
}

#[test]
fn what_cannot_be_known_is_said_at_the_site() {
    let site = Site::holding(&["a/web:1", "a/known:2"]);
    let unknown =
        "---\n{apiVersion: db.test/v1, kind: Db, metadata: {name: db}, spec: {image: a/db, helperImage: a/known}}
---\n{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: shop}}";
    site.sandbox.write("web.yaml", deployment("web", "containers: [{image: 'a/web:1'}]") + unknown);
    site.kit("--images web.yaml --images images.tar").succeeds();
    let gaps = ["Db/db .spec.image", "HelmRelease/shop"];
    site.sandbox.tool("verify kit").succeeds().says(&["workload-unchecked"]).says(&gaps).never_says(&["a/known"]);
    assert!(gaps.iter().all(|gap| site.read("kit/README.txt").contains(gap)));
    site.kit("--images web.yaml --images images.tar --exclude a/db").succeeds().never_says(&["a/db"]);
}

#[test]
fn an_image_for_only_some_of_a_systems_nodes_is_named_at_the_site() {
    let site = Site { release: Release::new().and_linux("arm64").serve(), ..Site::holding(&["a/web:1"]) };
    site.kit("--images images.tar --arch amd64,arm64").succeeds();
    site.sandbox.tool("verify kit").succeeds().says(&["cannot run on linux/arm64", "a/web:1"]);
    site.kit("--images images.tar --windows 2022").succeeds().never_says(&["a/web:1"]);
}
