//! Folders as inputs: manifests that belong together, and a kit.

use super::{Site, deployment};
use crate::support::{Registry, Sandbox, TestImage};

#[test]
fn a_folder_of_manifests_is_one_input() {
    let site = Site::holding(&["a/web:1", "a/db:1", "a/listed:1"]);
    site.sandbox.write("apps/rbac.yaml", "apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\n");
    site.kit("--images apps --images images.tar").fails().says(&["apps names no image"]);

    site.sandbox.write("apps/web.yml", deployment("web", "containers: [{image: 'a/web:1'}]"));
    site.sandbox.write("apps/db/pod.json", r#"{"kind": "Pod", "spec": {"containers": [{"image": "a/db:1"}]}}"#);
    site.sandbox.write("apps/.github/check.yaml", "image: a/hidden:1");
    site.sandbox.write("apps/README.md", "Try a/prose:1");
    let made = site.kit("--images apps --images images.tar").json();
    assert_eq!(made["inputs"][0], serde_json::json!({"input": "apps", "images": 2, "charts": 0, "files": 0}));

    site.sandbox.write("apps/more.txt", "a/listed:1");
    site.kit("--images apps --images images.tar").fails().says(&["only if you name them", "apps/more.txt"]);
    let made = site.kit("--images apps --images ./apps/more.txt --images images.tar").json();
    assert_eq!(made["inputs"][1]["images"], 1);
    site.sandbox.write("apps/rendered.yaml", "");
    site.kit("--images apps --images images.tar").fails().says(&["apps/rendered.yaml is empty"]);
}

#[test]
fn a_folder_of_manifests_may_stand_beside_a_releases_lists() {
    let site = Site::holding(&["a/web:1", "a/core:1"]);
    site.sandbox.write("apps/web.yaml", deployment("web", "containers: [{image: 'a/web:1'}]"));
    site.sandbox.write("release/rke2-images-core.linux-amd64.txt", "a/core:1");
    site.sandbox.write("config.yaml", "cni: none");
    let packed = site.sandbox.tool("airgap --offline release apps images.tar --site config.yaml").json();
    assert_eq!(packed["inputs"][0]["input"], "apps");
    site.sandbox.tool("airgap --offline release").fails().says(&["no manifest", "--site"]);
}

#[test]
fn airgap_takes_the_folder_of_a_kit() {
    let site = Site::holding(&["a/web:1"]);
    site.kit("--images images.tar").succeeds();
    let packed = site.sandbox.tool("airgap --offline kit --only a/web --out web.tar").json();
    assert_eq!(packed["images"].as_array().unwrap().len(), 1);
    site.sandbox.tool("airgap --offline kit").succeeds().says(&["a/web:1", "rke2-runtime"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_pinned_tag_can_be_chosen_from_an_archive() {
    let (sandbox, registry) = (Sandbox::new(), Registry::start());
    for name in ["a/web:1", "a/db:1"] {
        registry.push(name, &TestImage::holding(name));
    }
    sandbox.write("list.txt", [registry.name("a/web:1"), registry.name("a/db:1")].join("\n"));
    let images = &sandbox.tool("airgap list.txt --out all.tar").json()["images"];
    let [web, db] = [0, 1].map(|index| images[index]["source_digest"].as_str().unwrap());
    sandbox.write("list.txt", format!("{}@{web}\n{}", registry.name("a/web:1"), registry.name("a/db:1")));
    sandbox.tool("airgap list.txt --out all.tar").succeeds();

    for command in ["airgap --offline all.tar --out one.tar", &format!("push all.tar --to {}/far", registry.host)] {
        sandbox.tool(&format!("{command} --only a/web:1@{web}")).succeeds().says(&["a/web:1"]).never_says(&["a/db"]);
        sandbox.tool(&format!("{command} --exclude a/web:1@{web}")).succeeds().never_says(&["a/web"]);
        sandbox.tool(&format!("{command} --only a/web:1@{db}")).fails().says(&["matches none"]);
    }
}
