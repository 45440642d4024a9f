//! OCI layouts as other tools write them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::*;

pub const OCI: &str = "application/vnd.oci.image.";
pub const CONTAINERD_NAME: &str = "io.containerd.image.name";
pub const REF_NAME: &str = "org.opencontainers.image.ref.name";

#[derive(Clone, Default)]
pub struct Layout(pub BTreeMap<String, Vec<u8>>);

impl Layout {
    pub fn blob(&mut self, media_type: &str, bytes: impl Into<Vec<u8>>) -> Value {
        let bytes = bytes.into();
        let descriptor = json!({ "mediaType": media_type, "digest": digest(&bytes), "size": bytes.len() });
        self.0.insert(format!("blobs/sha256/{}", sha256(&bytes)), bytes);
        descriptor
    }

    /// `kind` is `manifest` or `index`.
    pub fn document(&mut self, kind: &str, mut body: Value) -> Value {
        let media_type = format!("{OCI}{kind}.v1+json");
        (body["schemaVersion"], body["mediaType"]) = (2.into(), media_type.as_str().into());
        self.blob(&media_type, body.to_string())
    }

    pub fn image(&mut self, image: &TestImage) -> Value {
        let config = self.blob(&format!("{OCI}config.v1+json"), image.config());
        let layer = self.blob(&format!("{OCI}layer.v1.tar+gzip"), image.blob(0));
        self.document("manifest", json!({ "config": config, "layers": [layer] }))
    }

    pub fn chart(&mut self) -> Value {
        let config = self.blob("application/vnd.cncf.helm.config.v1+json", r#"{"name":"web"}"#);
        let layer =
            self.blob("application/vnd.cncf.helm.chart.content.v1.tar+gzip", tar_gz(&[("web/Chart.yaml", b"")]));
        self.document("manifest", json!({ "config": config, "layers": [layer] }))
    }

    /// A file as ORAS stores it, with the media type of a layer.
    pub fn file(&mut self, bytes: &[u8], subject: Option<&Value>) -> Value {
        let config = self.blob("application/vnd.oci.empty.v1+json", "{}");
        let layer = self.blob(&format!("{OCI}layer.v1.tar"), bytes);
        let mut body = json!({ "artifactType": "application/example", "config": config, "layers": [layer] });
        if let Some(subject) = subject {
            body["subject"] = subject.clone();
        }
        self.document("manifest", body)
    }

    /// Shaped like a cosign signature: an image config with no platform, and a layer of JSON.
    pub fn signature(&mut self, text: &str) -> Value {
        let layer = self.blob("application/vnd.dev.cosign.simplesigning.v1+json", json!({ "of": text }).to_string());
        let config = json!({ "os": "", "architecture": "", "rootfs": { "diff_ids": [layer["digest"]] } });
        let config = self.blob(&format!("{OCI}config.v1+json"), config.to_string());
        self.document("manifest", json!({ "config": config, "layers": [layer] }))
    }

    /// Adds a `manifest.json` with these tags.
    pub fn list_for_docker(&mut self, images: &[(&str, &TestImage)]) {
        let mut entries = Vec::new();
        for (tag, image) in images {
            let [config, layer] =
                [image.config(), image.blob(0)].map(|bytes| format!("blobs/sha256/{}", sha256(bytes)));
            entries.push(json!({ "Config": config, "RepoTags": [tag], "Layers": [layer] }));
        }
        self.0.insert("manifest.json".into(), json!(entries).to_string().into());
    }

    pub fn tar(&self, entries: &[Value]) -> Vec<u8> {
        let mut marked = self.clone();
        marked.0.insert("oci-layout".into(), br#"{"imageLayoutVersion":"1.0.0"}"#.into());
        marked.unmarked_tar(entries)
    }

    /// Without the file `oci-layout`.
    pub fn unmarked_tar(&self, entries: &[Value]) -> Vec<u8> {
        let mut files = self.0.clone();
        files.insert("index.json".into(), json!({ "schemaVersion": 2, "manifests": entries }).to_string().into());
        tar_of(&files.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice())).collect::<Vec<_>>())
    }
}

pub fn annotated(entry: &Value, annotations: Value) -> Value {
    let mut entry = entry.clone();
    entry["annotations"] = annotations;
    entry
}

pub fn named(entry: &Value, name: &str) -> Value {
    annotated(entry, json!({ CONTAINERD_NAME: format!("docker.io/{name}") }))
}

/// The digest that a registry has under `name`, as a descriptor spells it.
pub fn served(registry: &Registry, name: &str) -> Value {
    registry.manifest(name).map(|(digest, _)| digest).into()
}

/// A docker archive of images and their tags.
pub fn docker_archive(images: &[(&str, &TestImage)]) -> Vec<u8> {
    let (mut files, mut entries) = (BTreeMap::new(), Vec::new());
    for (tag, image) in images {
        let layers: Vec<String> = image.layers.iter().map(|layer| format!("{}.tar", sha256(layer))).collect();
        let config = format!("{}.json", sha256(image.config()));
        files.extend(layers.iter().cloned().zip(image.layers.clone()).chain([(config.clone(), image.config())]));
        entries.push(json!({ "Config": config, "RepoTags": [tag], "Layers": layers }));
    }
    files.insert("manifest.json".into(), json!(entries).to_string().into());
    tar_of(&files.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice())).collect::<Vec<_>>())
}

pub fn on(os: &str, architecture: &str, content: &str) -> TestImage {
    TestImage::holding(content).on(json!({ "os": os, "architecture": architecture }))
}
