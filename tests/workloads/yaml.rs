//! Every image that YAML names is found, and nothing else is asked for.

use super::{Site, archive_of, deployment};
use crate::support::{Registry, Response, Run, Sandbox, Server, TestImage};

const POD: &str = "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n  - image: a/web:1\n";

fn pack(sandbox: &Sandbox, yaml: &str) -> Run {
    sandbox.write("web.tar", archive_of(&["a/web:1"]));
    sandbox.write("in.yaml", yaml);
    sandbox.tool("airgap --offline in.yaml web.tar --out out.tar")
}

/// With no archive and no network, each name that is found gets an error of its own.
#[track_caller]
fn found(yaml: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    sandbox.write("in.yaml", yaml);
    let errors = sandbox.tool("airgap --offline in.yaml --out out.tar").fails().stderr;
    let mut names: Vec<_> =
        errors.split("the image ").skip(1).map(|rest| rest.split(' ').next().unwrap().to_owned()).collect();
    names.sort();
    assert!(!names.is_empty(), "{errors}");
    names
}

#[test]
fn an_operators_images_are_found_in_its_arguments_and_variables() {
    let container = "{image: a/operator:1, command: [run, --helper-image, 'busybox:1.36', --with, 'a/split:1'], \
        args: ['--solver=a/joined:1', '--listen=127.0.0.1:8080', '--from=$(DEPOT)/filled:1'], \
        env: [{name: DEPOT, value: depot.test/a}, {name: CACHE, value: 'redis:6379'}, {name: DB_IMAGE, value: 'db:16'}]}";
    let pod = format!("containers: [{container}, {{image: auto}}], volumes: [{{image: {{reference: a/model}}}}]");
    assert_eq!(
        found(&deployment("operator", &pod)),
        ["a/joined:1", "a/model", "a/operator:1", "a/split:1", "busybox:1.36", "db:16", "depot.test/a/filled:1"]
    );
}

#[test]
fn other_objects_name_images_too() {
    let yaml = r#"
apiVersion: v1
kind: ConfigMap
metadata:
  annotations: {mesh.test/sidecar-image: a/sidecar:1, example: a/annotation:1}
data:
  plugin: a/plugin:1
  helper.yaml: |
    spec:
      containers:
        - image: busybox  # not a/comment:1
  settings.json: '{"worker": {"repository": "a/worker", "tag": "2"}}'
  mesh.json: '{"global": {"hub": "a", "tag": "3", "proxy": {"image": "proxy"}}}'
  "5432": shop/db:5432
---
apiVersion: v1
kind: Secret
stringData: {image: a/secret:1}
---
apiVersion: db.test/v1
kind: Cluster
spec:
  imageName: a/db:16
  backup: {image: {registry: depot.test, repository: a/backup, tag: 4}}
  description: Try a/prose:1 too
  expr: up/job:total
  rules: [{pattern: {containers: [{image: "!*:latest"}]}}]
status: {image: a/status:1}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec: {versions: [{schema: {properties: {image: {default: a/default:1, example: a/example:1}}}}]}
---
apiVersion: upgrade.cattle.io/v1
kind: Plan
spec: {version: v1.34.2+rke2r1, prepare: {image: a/prepare:5}, upgrade: {image: a/upgrade}}
---
apiVersion: content.hauler.cattle.io/v1
kind: Images
metadata: {annotations: {hauler.dev/registry: depot.test}}
spec: {images: [{name: a/hauled}, {name: other.test/hauled:1}]}
"#;
    let names = "a/db:16 a/default:1 a/plugin:1 a/prepare:5 a/proxy:3 a/sidecar:1 a/upgrade:v1.34.2-rke2r1 a/worker:2 \
        busybox depot.test/a/backup:4 depot.test/a/hauled other.test/hauled:1";
    assert_eq!(found(yaml).join(" "), names);
    assert_eq!(found("# A chart's values\nimage:\n  repository: a/web\n  tag: v1\n"), ["a/web:v1"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_name_that_cannot_be_fetched_stops_the_run_until_it_is_excluded() {
    let (site, registry, other) = (Site::holding(&[]), Registry::start(), Server::start(|_| Response::new(404, "")));
    registry.push("a/web:1", &TestImage::holding("web"));
    let addresses = format!("'--peer={0}', '--feed=http://{0}/a/b:1', '{0}/metrics'", other.host);
    let container = format!("image: '{0}/a/web:1', args: ['--helper={0}/a/gone:1', {addresses}]", registry.host);
    site.sandbox.write("web.yaml", deployment("web", &format!("containers: [{{{container}}}]")));
    let place = "web.yaml: Deployment/web .spec.template.spec.containers.args";
    site.kit("--images web.yaml").fails().says(&[place, "a/gone:1", "--exclude"]);
    site.sandbox.tool("airgap web.yaml").fails().says(&[place, "--exclude"]);

    site.kit("--images web.yaml --exclude */gone:*").succeeds().says(&["web.yaml", "2 images"]);
    let archive = "linux-amd64/rke2-images-workloads.linux-amd64.tar.zst";
    assert_eq!(site.record()["images"][archive], serde_json::json!([registry.name("a/web:1")]));
    assert!(site.read("kit/README.txt").contains("a/gone:1"));
    assert!(other.requests().is_empty());
}

#[test]
fn each_input_is_counted_and_an_empty_one_is_an_error() {
    let sandbox = Sandbox::new();
    let inputs = &pack(&sandbox, &format!("{POD}---\n{POD}")).json()["inputs"];
    let counts: Vec<_> =
        inputs.as_array().unwrap().iter().map(|it| format!("{} {}", it["input"], it["images"])).collect();
    assert_eq!(counts, ["\"in.yaml\" 1", "\"web.tar\" 1"]);
    for empty in ["", "# nothing\n", "apiVersion: v1\nkind: Namespace\n"] {
        pack(&sandbox, empty).fails().says(&["in.yaml names no image"]);
    }
}

#[test]
fn an_image_that_cannot_be_taken_is_named() {
    let sandbox = Sandbox::new();
    pack(&sandbox, &POD.repeat(2)).fails().says(&["\"apiVersion\" twice", "---"]);
    pack(&sandbox, &format!("{POD}  - image:\n")).fails().says(&["Pod .spec.containers.image", "no name"]);
    let plan = "apiVersion: upgrade.cattle.io/v1\nkind: Plan\nspec: {channel: 'https://a.test', upgrade: {image: a/b}}";
    pack(&sandbox, plan).fails().says(&["spec.version"]);
    pack(&sandbox, "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization")
        .fails()
        .says(&["kubectl kustomize"]);
    for image in ["a/db", "{ repository: a/db, tag: '' }"] {
        let yaml = format!("{POD}---\nkind: Database\nmetadata: {{ name: db }}\nspec:\n  image: {image}\n");
        pack(&sandbox, &yaml).succeeds().says(&["Database/db .spec.image", "is passed over"]);
    }
    pack(&sandbox, &POD.replace("a/web:1", "auto")).succeeds().never_says(&["warning"]);
}

#[test]
fn valid_yaml_is_taken() {
    let sandbox = Sandbox::new();
    for yaml in [
        format!("{POD}metadata: {{ labels: {{ a: 12e4567, b: {}, c: -{0}, d: {0}{0}, d: twice }} }}", "1".repeat(21)),
        format!("shared: &all {{ image: a/web:1 }}\n{POD}{}", "  - *all\n".repeat(150)),
        format!("shared: &all {{ kind: Job }}\n<<: *all\n{POD}"),
        format!("# heading\n{POD}").replace('\n', "\r"),
        format!("apiVersion: v1\nkind: List\nitems:\n- {}", POD.replace('\n', "\n  ")),
        "# from the \"apiVersion\" page\na/web:1 # \"apiVersion\"\n".into(),
    ] {
        pack(&sandbox, &yaml).succeeds().never_says(&["warning"]);
    }
}

#[test]
fn parts_are_joined_by_their_prefix_and_a_pinned_tag_is_no_name() {
    let digest = format!("sha256:{}", "1".repeat(64));
    let variables = "{name: JOB_IMAGE_REPOSITORY, value: a/job}, {name: JOB_IMAGE_TAG, value: v2}, \
        {name: IMAGE, value: 'a/whole:1'}, {name: VERSION, value: v9}";
    let yaml = deployment("web", &format!("containers: [{{image: auto, env: [{variables}]}}]"))
        + &format!("---\nkind: Shop\nspec:\n  image: {{repository: a/web, tag: 'v1@{digest}'}}\n")
        + "  helper: {helperImage: a/helper, helperImageTag: v3}\n  cache: {repository: a/cache, tag: 7.2}\n";
    assert_eq!(found(&yaml), ["a/cache:7.2", "a/helper:v3", "a/job:v2", &format!("a/web:v1@{digest}"), "a/whole:1"]);
}

#[test]
fn a_tag_that_yaml_reads_as_another_number_is_an_error() {
    for tag in ["1.10", "2.0", "0123"] {
        let yaml = format!("kind: Shop\nspec:\n  image: {{repository: a/web, tag: {tag}}}\n");
        pack(&Sandbox::new(), &yaml).fails().says(&["Shop .spec.image", "in quotes"]);
    }
}

#[test]
fn a_secret_is_not_searched_wherever_it_stands() {
    for holder in [
        "apiVersion: v1\nkind: SecretList\nitems: [{stringData: {a: a/hidden:1}}]",
        "kind: Template\nobjects: [{apiVersion: v1, kind: Secret, stringData: {a: a/hidden:1}}]",
        "kind: Shop\nspec: {credentials: {value: a/hidden:word}}",
    ] {
        assert_eq!(found(&format!("{POD}---\n{holder}")), ["a/web:1"]);
    }
}

#[test]
fn an_image_that_is_lacking_offline_can_be_given_in_an_archive() {
    let run = pack(&Sandbox::new(), &POD.replace("web", "other")).fails();
    run.says(&["a/other:1", "an archive that holds it"]).never_says(&["--vendor"]);
}
