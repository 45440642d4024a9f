//! The script finds a node's settings wherever RKE2 does, and however people write them.

use super::node::{Node, Site};

const CONFIG: &str = "/etc/rancher/rke2/config.yaml";

/// Each has `cni: calico`, which the kit has, and the data folder `/data/x y`.
const SPELLINGS: [&str; 13] = [
    "# Old Macs\rcni: calico\rdata-dir: /data/x y\r",
    "cni: calico\ndata-dir: /data/x y",
    "\u{feff}data-dir: \"/data/x y/\"\r\ncni: calico\r\n",
    "---\n# cni: cilium\n\"cni\": 'calico' # or cilium\n'data-dir' : /data/x y  # big disk\n",
    "  cni:\n  - calico\n  data-dir:\n    /data/x y\n",
    "cni:\n    # - cilium\n    - \"calico\"\n\ndata-dir: &folder /data/x y\n",
    "cni: [\n  calico, # for Windows\n]\ndata-dir: /data/x y\n",
    "cni: cilium\ncni:\ncni+: calico\nd: /data/x y\n",
    "{\"token\":\"a\\\"b\",\"cni\":[\"calico\"],\"data-dir\":\"/data/x y\"}",
    "{\n  \"cni\": \"calico\",\n  \"other\": { \"cni\": \"cilium\" },\n  \"data-dir\": \"/data/x y\"\n}\n",
    "token: |\n  cni: cilium\n  it's [\ncni: calico\nnode-label:\n- data-dir: /wrong\ndata-dir: /data/x y\n",
    "tls-san: [a,\nb]\ncni: calico\ndata-dir: /data/x y\n",
    "cni: calico\ndata-dir: /data/x y\n---\ncni: cilium\n",
];

#[track_caller]
fn finds(node: &Node, data: &str) {
    node.script("june", "server --check").succeeds().says(&[&format!("go to {data}/agent/images.")]);
}

#[test]
#[ignore = "needs user namespaces and busybox"]
fn a_config_is_read_in_every_spelling() {
    let site = Site::new();
    for shell in ["dash", "busybox"] {
        let node = site.node(shell, shell, "");
        for text in SPELLINGS {
            println!("{shell}: {text:?}");
            node.write(CONFIG, text);
            finds(&node, "/data/x y");
        }
        node.write("/tmp/config", SPELLINGS[0]);
        node.run(&format!("/usr/bin/iconv -t utf-16 /tmp/config >{CONFIG}"));
        finds(&node, "/data/x y");
        for (text, words) in [
            ("a: &a /data\ndata-dir: *a\n", "cannot read `data-dir`"),
            ("data-dir: >-\n  /data\n", "cannot read `data-dir`"),
            ("cni: calico\ntoken=s3cret\n", "line 2 of"),
        ] {
            node.write(CONFIG, text);
            node.script("june", "server --check").fails().says(&[words, CONFIG]).never_says(&["s3cret"]);
        }
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn settings_come_from_where_the_service_takes_them() {
    let site = Site::new();
    let node = site.node("node", "dash", "cni: cilium\n");
    node.write("/etc/default/rke2-server", "# RKE2_DATA_DIR=/no\nRKE2_DATA_DIR=\"/environment\"");
    node.write(&format!("{CONFIG}.d/10-network.YML"), "cni: calico\n");
    node.write(&format!("{CONFIG}.d/20-old.yaml.bak"), "cni: cilium\n");
    finds(&node, "/environment");
    node.write(&format!("{CONFIG}.d/30-data.yaml"), "data-dir: /$(touch /tmp/ran)\n");
    finds(&node, "/$(touch /tmp/ran)");
    assert_eq!(node.run("ls /tmp"), "");

    let drop_in = "/etc/systemd/system/rke2-server.service.d/override.conf";
    for name in ["flag", "variable"] {
        node.write(&format!("/etc/{name}.yaml"), &format!("cni: calico\ndata-dir: /by-{name}\n"));
    }
    let command = "[Service]\nExecStart=\nExecStart=/usr/local/bin/rke2 server \\\n  -c /etc/flag.yaml";
    node.write(drop_in, command);
    finds(&node, "/by-flag");
    node.script("june", "server --check")
        .env("RKE2_CONFIG_FILE", "/etc/variable.yaml")
        .succeeds()
        .says(&["by-variable"]);
    node.write(drop_in, &format!("{command}\nEnvironment=A=b \"RKE2_CONFIG_FILE=/etc/variable.yaml\"\n"));
    finds(&node, "/by-variable");
    node.write(drop_in, &format!("{command} \"--data-dir=/last word\"\n"));
    finds(&node, "/last word");
    let packaged = "/usr/local/lib/systemd/system/rke2-server.service.d";
    for (name, data) in [("10-early", "/last word"), ("override", "/last word"), ("zz", "/zz")] {
        node.write(&format!("{packaged}/{name}.conf"), &format!("{command} --data-dir /{name}\r\n"));
        finds(&node, data);
    }
}
