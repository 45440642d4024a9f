//! Charts, with the real helm.

use std::fs;
use std::process::Command;
use std::time::SystemTime;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::Site;
use crate::support::{Registry, Response, Sandbox, Server, digests_in, run};

const PACKAGE: &str = "shop-1.2.0+up3.tgz";

const TEMPLATE: &str = r#"apiVersion: v1
kind: Pod
metadata: {name: {{ .Release.Name }}}
spec:
  containers:
    - image: {{ .Values.web }}
      args: [{{ .Values.helper | quote }}]
"#;

fn helm(sandbox: &Sandbox, arguments: &str) -> String {
    run(Command::new("helm").args(arguments.split(' ')).current_dir(sandbox.path("")).env("HOME", sandbox.path("")))
}

/// A site with the chart `shop` as a folder. It runs `a/web:1` unless its values say otherwise.
fn site_with_chart(images: &[&str]) -> Site {
    let site = Site::holding(images);
    site.sandbox.write("shop/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.2.0+up3\nappVersion: 2\n");
    site.sandbox.write("shop/values.yaml", "web: a/web:1\nhelper: none\nunused: a/unused:1\n");
    site.sandbox.write("shop/templates/pod.yaml", TEMPLATE);
    site
}

fn helm_chart(spec: &str) -> String {
    format!("---\napiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata: {{name: till}}\nspec: {{{spec}}}\n")
}

#[test]
#[ignore = "needs helm and docker-registry: run scripts/test"]
fn a_chart_travels_ready_for_helm_and_push_loads_it() {
    let (site, registry) = (site_with_chart(&["a/web:1"]), Registry::start());
    // Only the kit's own release meets this.
    site.sandbox.write("shop/Chart.yaml", site.read("shop/Chart.yaml") + "kubeVersion: 1.34.2\n");
    let made = site.kit("--images shop --images images.tar").json();
    assert_eq!(made["inputs"][0], serde_json::json!({"input": "shop", "images": 1, "charts": 1, "files": 0}));
    assert!(helm(&site.sandbox, &format!("template kit/charts/{PACKAGE} --kube-version 1.34.2")).contains("a/web:1"));
    assert!(site.read("kit/README.txt").contains(&format!("helm install shop charts/{PACKAGE}")));
    site.sandbox.tool("verify kit").succeeds().never_says(&["charts/"]);

    site.sandbox.tool(&format!("push kit --to {}", registry.host)).succeeds().never_says(&["warning"]);
    helm(&site.sandbox, &format!("pull oci://{}/charts/shop --version 1.2.0+up3 --plain-http", registry.host));
    assert_eq!(
        fs::read(site.sandbox.path(PACKAGE)).unwrap(),
        fs::read(site.sandbox.path("kit/charts").join(PACKAGE)).unwrap()
    );

    // Neither the folder's place, nor its files' times, nor its being packaged reach the kit.
    let before = digests_in(&site.sandbox.path("kit"));
    fs::rename(site.sandbox.path("shop"), site.sandbox.path("moved")).unwrap();
    fs::File::open(site.sandbox.path("moved/values.yaml")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    for chart in ["moved", PACKAGE] {
        let made = site.kit(&format!("--images {chart} --images images.tar")).json();
        assert_eq!(
            (&made["inputs"][0]["input"], digests_in(&site.sandbox.path("kit"))),
            (&chart.into(), before.clone())
        );
    }
}

#[test]
#[ignore = "needs helm: run scripts/test"]
fn a_helm_chart_resource_is_fetched_and_rendered_with_its_values() {
    let site = site_with_chart(&["a/set:1", "a/configured:1"]);
    helm(&site.sandbox, "package shop --destination repository");
    helm(&site.sandbox, "repo index repository");
    let folder = site.sandbox.path("repository");
    let server = Server::start(move |request| match fs::read(folder.join(request.path[1..].replace("%2B", "+"))) {
        Ok(bytes) => Response::new(200, bytes),
        Err(_) => Response::new(404, ""),
    });
    let place = format!("repo: 'http://me:s3cret@{}', chart: shop", server.host);
    let values =
        "valuesContent: '{web: a/low:1, helper: a/low:1, password: s3cret}', set: {web: 'a/set:1', list: 'a,b'}";
    site.sandbox.write("till.yaml", helm_chart(&format!("{place}, version: ~1.2, {values}")));
    let config = helm_chart("valuesSecrets: [{name: more, keys: [all]}]").replace("HelmChart", "HelmChartConfig");
    site.sandbox.write("config.yml", config);
    let inputs = "--images till.yaml --images config.yml --images images.tar";
    site.kit(inputs).fails().says(&["till.yaml: HelmChart/till", "Secret more"]);

    let all = BASE64_STANDARD.encode("helper: a/configured:1");
    site.sandbox
        .write("secret.yaml", format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: more}}\ndata: {{all: {all}}}"));
    let inputs = format!("{inputs} --images secret.yaml");
    assert_eq!(site.kit(&inputs).json()["inputs"][0]["images"], 2);
    assert_eq!(site.record()["charts"][0]["source"], format!("{}/", server.url()));
    assert!(!(site.read("kit/kit.json") + &site.read("kit/README.txt")).contains("s3cret"));

    let asked = server.requests().len();
    assert_eq!(site.kit(&format!("{inputs} --offline")).json()["changed"], false);
    assert_eq!(server.requests().len(), asked);
    site.sandbox.write("till.yaml", helm_chart(&format!("{place}, version: '9'")));
    site.kit(&inputs).fails().says(&["HelmChart/till", "cannot get the chart"]).never_says(&["s3cret"]);
}

#[test]
#[ignore = "needs helm and docker-registry: run scripts/test"]
fn a_chart_in_a_registry_keeps_its_digest_and_a_listed_one_is_only_copied() {
    let (site, source, target) = (site_with_chart(&["a/web:1"]), Registry::start(), Registry::start());
    helm(&site.sandbox, "package shop");
    helm(&site.sandbox, &format!("push {PACKAGE} oci://{}/team --plain-http", source.host));
    let chart = format!("oci://{}/team/shop", source.host);
    for version in ["", "1.2.0+up3"] {
        site.sandbox
            .write("till.yaml", helm_chart(&format!("chart: '{chart}', version: '{version}', plainHTTP: true")));
        assert_eq!(site.kit("--images till.yaml --images images.tar").json()["inputs"][0]["images"], 1);
        assert!(site.sandbox.path("kit/charts").join(PACKAGE).is_file());
    }
    site.sandbox.tool(&format!("push kit --to {}", target.host)).succeeds();
    assert_eq!(target.manifest("team/shop:1.2.0_up3").unwrap(), source.manifest("team/shop:1.2.0_up3").unwrap());

    site.sandbox.write("list.txt", format!("{chart}:1.2.0+up3"));
    site.kit("--images list.txt").env("PATH", "").succeeds();
    assert!(
        site.sandbox.path("kit/charts.tar.zst").exists() && !site.sandbox.path("kit/charts").join(PACKAGE).exists()
    );
}

#[test]
#[ignore = "needs helm: run scripts/test"]
fn embedded_charts_and_haulers_are_rendered_too() {
    let site = site_with_chart(&["a/web:1", "a/hauled:1"]);
    helm(&site.sandbox, "package shop");
    let content = BASE64_STANDARD.encode(fs::read(site.sandbox.path(PACKAGE)).unwrap());
    site.sandbox.write("till.yaml", helm_chart(&format!("chartContent: {content}")));
    site.sandbox.write("haul/values.yaml", "helper: a/hauled:1");
    let entry = format!("{{name: {PACKAGE}, repoURL: .., valuesFiles: [values.yaml]}}");
    site.sandbox.write(
        "haul/all.yaml",
        format!("apiVersion: content.hauler.cattle.io/v1\nkind: Charts\nspec: {{charts: [{entry}]}}"),
    );
    let packed = site.sandbox.tool("airgap --offline till.yaml haul/all.yaml images.tar --out out.tar").json();
    assert_eq!([&packed["inputs"][0]["images"], &packed["inputs"][1]["images"]], [1, 2]);
    assert!(packed["images"].as_array().unwrap().iter().any(|image| image["name"] == "charts/shop:1.2.0_up3"));

    site.sandbox.write("shop/templates/pod.yaml", "{{ required \"set the domain\" .Values.domain }}");
    site.kit("--images shop").fails().says(&["cannot render the chart shop", "set the domain"]);
}

#[test]
#[ignore = "needs helm: run scripts/test"]
fn a_private_repository_gets_its_login_from_netrc_or_the_charts_secret() {
    let site = site_with_chart(&["a/web:1"]);
    helm(&site.sandbox, "package shop --destination repository");
    helm(&site.sandbox, "repo index repository");
    let folder = site.sandbox.path("repository");
    let server = Server::start(move |request| {
        if request.header("authorization") != format!("Basic {}", BASE64_STANDARD.encode("me:s3cret")) {
            return Response::new(401, "");
        }
        Response::new(200, fs::read(folder.join(request.path[1..].replace("%2B", "+"))).unwrap())
    });
    site.sandbox
        .write("till.yaml", helm_chart(&format!("repo: '{}', chart: shop, authSecret: {{name: login}}", server.url())));
    let inputs = "--images till.yaml --images images.tar";
    site.kit(inputs).fails().says(&["cannot get the chart", "401"]);
    let netrc = site.sandbox.write("netrc", "machine 127.0.0.1 login me password s3cret");
    site.kit(inputs).env("NETRC", netrc).succeeds();
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {username: me, password: s3cret}";
    site.sandbox.write("login.yaml", secret);
    site.kit(&format!("{inputs} --images login.yaml")).succeeds().never_says(&["s3cret"]);
}

#[test]
#[ignore = "needs helm: run scripts/test"]
fn a_chart_that_the_cluster_serves_is_taken_from_beside_its_resource() {
    let site = site_with_chart(&["a/web:1"]);
    let chart = format!("chart: 'https://%{{KUBERNETES_API}}%/static/charts/{PACKAGE}'");
    site.sandbox.write("till.yaml", helm_chart(&chart));
    site.kit("--images till.yaml --images images.tar").fails().says(&["put a copy at", PACKAGE]);
    helm(&site.sandbox, "package shop");
    assert_eq!(site.kit("--images till.yaml --images images.tar").json()["inputs"][0]["images"], 1);
}

#[test]
fn a_missing_helm_is_named() {
    site_with_chart(&[]).kit("--images shop").env("PATH", "").fails().says(&["no helm on PATH", "helm template"]);
}

#[test]
#[ignore = "needs helm: run scripts/test"]
fn a_chart_in_a_folder_of_manifests_has_its_resources_values_or_else_its_own() {
    let site = site_with_chart(&["a/web:1", "a/set:1"]);
    site.sandbox.write("apps/space.yaml", "apiVersion: v1\nkind: Namespace\n");
    fs::rename(site.sandbox.path("shop"), site.sandbox.path("apps/shop")).unwrap();
    let counts = serde_json::json!({"input": "apps", "images": 1, "charts": 1, "files": 0});
    assert_eq!(site.kit("--images apps --images images.tar").json()["inputs"][0], counts);

    site.sandbox.write("apps/till.yaml", helm_chart("chart: shop, set: {web: 'a/set:1'}"));
    site.sandbox.write("images.tar", super::archive_of(&["a/set:1"]));
    assert_eq!(site.kit("--images apps --images images.tar --offline").json()["inputs"][0], counts);
}

#[test]
#[ignore = "needs helm: run scripts/test"]
fn a_password_that_a_chart_refuses_is_not_shown() {
    let site = site_with_chart(&[]);
    site.sandbox.write("shop/templates/check.yaml", r#"{{ fail (print "too weak: " .Values.db.password) }}"#);
    for values in ["valuesContent: 'db: {password: s3cret}'", "set: {db.password: s3cret}"] {
        site.sandbox.write("till.yaml", helm_chart(&format!("chart: shop, {values}")));
        site.kit("--images till.yaml").fails().says(&["too weak"]).never_says(&["s3cret"]);
    }
}
