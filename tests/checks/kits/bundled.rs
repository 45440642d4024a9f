//! What a release runs, where its lists say otherwise.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::release::{LINUX_RUNTIME, MAIN, Release, TARBALL, kit, linux_binary, linux_image, tarball, with_layer};
use super::{held, verify};
use crate::checks::fixture::archive::gzip;
use crate::checks::fixture::{Exe, Tar};
use crate::support::{Registry, Sandbox, TestImage};

const POD: &str = "image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}";

/// A release whose runtime image has this chart, as a HelmChart resource.
fn with_chart(name: &str, files: &[(&str, &str)]) -> Release {
    let mut package = Tar(Vec::new()).with(&format!("{name}/Chart.yaml"), format!("name: {name}\nappVersion: v8\n"));
    for (path, text) in files {
        package = package.with(&format!("{name}/{path}"), *text);
    }
    let content = BASE64_STANDARD.encode(gzip(&package.bytes()));
    with_resource(name, &format!("kind: HelmChart\nspec:\n  bootstrap: false\n  chartContent: {content}\n"))
}

fn with_resource(name: &str, resource: &str) -> Release {
    let layer = Tar(Vec::new()).with("bin/containerd", "c").with("bin/kubelet", "k");
    let layer = layer.with("charts/removed.yaml", "# gone\n").with(&format!("charts/{name}.yaml"), resource);
    Release::new().with_core(&[with_layer(LINUX_RUNTIME, layer.bytes())])
}

/// The repositories and tags that `verify` misses in the release's own files.
fn missed(release: &Release, config: &str) -> String {
    let sandbox = Sandbox::new();
    release.copy_to(&sandbox, "in", |name| name.contains("linux") || name.starts_with("sha"));
    sandbox.write("config.yaml", config);
    let report = verify(&sandbox, "in --config config.yaml");
    let causes = report.findings().filter_map(|it| it["cause"].as_str()).filter(|cause| cause.contains("the chart"));
    let words = causes.flat_map(|cause| cause.split([' ', ',']));
    words.filter_map(|word| word.strip_prefix("docker.io/rancher/")).collect::<Vec<_>>().join(" ")
}

#[test]
fn only_what_a_chart_runs_by_default_is_asked_for() {
    let image = "image: {repository: rancher/a, tag: v2}";
    let guarded = |condition: &str| format!("{{{{- if {condition} }}}}{POD}{{{{- end }}}}");
    let helper = format!("{{{{ define \"pod\" }}}}{POD}{{{{ end }}}}");
    let by_version = "versionOverrides:\n\
        - {constraint: '>= 1.33 < 1.35', values: {image: {tag: v34}}}\n- {constraint: '~ 1.35', values: {image: {tag: v35}}}";
    for (values, template, expected) in [
        (image.into(), POD.into(), "a:v2"),
        ("image: {repository: rancher/hardened-coredns, tag: v1}".into(), POD.into(), ""),
        ("image: {repository: rancher/a, tag: ''}".into(), POD.into(), "a:v8"),
        (format!("{image}\n{by_version}"), POD.into(), "a:v34"),
        ("web: {image: 'rancher/a:v3'}".into(), "{{ .Values.web.image }}".into(), "a:v3"),
        (format!("web: {{{image}}}"), "{{ include \"image\" $.Values.web }}".into(), "a:v2"),
        (format!("web: {{enabled: false, {image}}}"), "{{ include \"image\" .Values.web }}".into(), ""),
        (image.into(), "kind: ConfigMap".into(), ""),
        (format!("{image}\nparts: {{debug: false}}"), guarded(".Values.parts.debug"), ""),
        (format!("{image}\nparts: {{debug: true}}"), guarded(".Values.parts.debug"), "a:v2"),
        (format!("{image}\na: 1"), guarded("and .Values.a (or .Values.b .Values.c)"), ""),
        (format!("{image}\na: 1"), guarded("or .Values.b (eq .Values.a 1)"), "a:v2"),
        (image.into(), format!("{{{{ if .Values.b }}}}{{{{ else }}}}{POD}{{{{ end }}}}"), "a:v2"),
        (image.into(), format!("{helper}{{{{ include \"pod\" . }}}}"), "a:v2"),
        (image.into(), format!("{helper}{{{{ if .Values.b }}}}{{{{ include \"pod\" . }}}}{{{{ end }}}}"), ""),
    ] as [(String, String, &str); _]
    {
        let release = with_chart("rke2-coredns", &[("values.yaml", &values), ("templates/pod.yaml", &template)]);
        assert_eq!(missed(&release, ""), expected, "{values}\n{template}");
    }
    for (is_on, expected) in [(true, "a:v5"), (false, "")] {
        let values = format!("vip: {{enabled: {is_on}, image: {{tag: v5}}}}");
        let files =
            [("values.yaml", &*values), ("charts/vip/values.yaml", image), ("charts/vip/templates/a.yaml", POD)];
        assert_eq!(missed(&with_chart("rke2-coredns", &files), ""), expected);
    }
}

#[test]
fn only_the_charts_that_the_site_installs_count() {
    let files = [("values.yaml", "image: {repository: rancher/a, tag: v2, primeTag: p2}"), ("templates/a.yaml", POD)];
    for (chart, without, with) in [
        ("rke2-coredns", "disable: rke2-coredns", ""),
        ("rke2-canal", "cni: calico", ""),
        ("rke2-traefik", "", "ingress-controller: traefik"),
        ("rke2-ingress-nginx", "ingress-controller: none", ""),
        ("harvester-csi-driver", "cloud-provider-name: external", "cloud-provider-name: harvester"),
    ] {
        let release = with_chart(chart, &files);
        assert_eq!([missed(&release, without), missed(&release, with)], ["", "a:v2"], "{chart}");
    }
    assert_eq!(missed(&with_chart("rke2-canal", &files), "prime: true"), "a:p2");
}

#[test]
fn kit_takes_an_unlisted_image_from_an_input_or_its_registry_or_names_it() {
    let files = [("values.yaml", "image: {repository: rancher/hardened-coredns, tag: v2}"), ("templates/a.yaml", POD)];
    let (sandbox, server) = (Sandbox::new(), with_chart("rke2-coredns", &files).serve());
    let registry = Registry::start();
    let mirror = format!("--mirror https://docker.io=http://{}", registry.host);
    kit(&sandbox, &server, "", &mirror).fails().says(&["rke2-coredns", "hardened-coredns:v2", "--images"]);
    assert!(!sandbox.path("kit").exists());

    sandbox.write("dns.tar", Tar::of(&[linux_image("hardened-coredns:v2", "amd64")]).bytes());
    kit(&sandbox, &server, "", "--images dns.tar").succeeds();
    registry.push("rancher/hardened-coredns:v2", &TestImage::holding("dns"));
    kit(&sandbox, &server, "", &mirror).succeeds();
    assert!(held(&sandbox, &format!("kit/linux-amd64/{MAIN}")).contains(&"hardened-coredns:v2".into()));
    verify(&sandbox, "kit").passes();
}

#[test]
fn a_chart_that_cannot_be_read_is_told_at_the_site() {
    let (sandbox, server) = (Sandbox::new(), with_resource("rke2-canal", "spec: {chartContent: AAAA}").serve());
    kit(&sandbox, &server, "", "").succeeds();
    verify(&sandbox, "kit").only("warning chart-unreadable", &["rke2-canal"]);
}

#[test]
fn a_default_that_is_not_stamped_goes_before_the_list() {
    let listed = ["klipper-lb:v0.4.16", "rke2-cloud-provider:v1"].map(|name| linux_image(name, "amd64"));
    let in_variable = Exe { text: "rancher/klipper-lb:v0.4.15", ..linux_binary("amd64") };
    let in_constant = Exe { constant: "rancher/klipper-lb:v0.4.15", ..linux_binary("amd64") };
    for binary in [in_variable, in_constant] {
        let sandbox = Sandbox::new();
        Release::new().with_core(&listed).with(TARBALL, tarball(&binary)).copy_to(&sandbox, "in", |_| true);
        for (config, code, words) in [("", 0, "kit"), ("enable-servicelb: true", 1, "klipper-lb:v0.4.15,")] {
            sandbox.write("config.yaml", config);
            sandbox.tool("kit in --offline --no-tool --site config.yaml --out kit").exits(code).says(&[words]);
        }
    }
}
