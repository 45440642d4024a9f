//! `init --sample-releases`, and the commands that it is there for.

use crate::support::{Registry, Sandbox, digests_in, names_in};

#[test]
#[ignore = "needs docker-registry"]
fn the_sample_releases_go_through_a_month_with_no_network() {
    let sandbox = Sandbox::new();
    let init = sandbox.tool("--offline init --sample-releases demo").env("GOMODCACHE", sandbox.path("modules"));
    init.succeeds().says(&["not RKE2", "rke2-xtask kit demo/may --site demo/config.yaml --out kit-may"]);
    assert_eq!(names_in(&sandbox.path("demo")), ["config.yaml", "june", "may"]);
    sandbox.tool("--offline init --sample-releases demo").fails().says(&["demo is not empty"]);
    sandbox.tool("verify demo/may --config demo/config.yaml").succeeds();
    sandbox.tool("doctor demo/config.yaml").fails().says(&["--site"]);

    for month in ["may", "june"] {
        let options = "--site demo/config.yaml --arch amd64,arm64 --windows ltsc2022 --no-tool --compression fast";
        sandbox
            .tool(&format!("--offline kit demo/{month} {options} --out {month}"))
            .succeeds()
            .never_says(&["warning"]);
    }
    let report = sandbox.tool("verify june").json();
    assert_eq!(report["findings"], serde_json::json!([]));
    assert!([&report["linux"][0], &report["linux"][1], &report["nodes"][0]].iter().all(|node| node["starts"] == true));
    assert!(std::fs::read_to_string(sandbox.path("june/README.txt")).unwrap().contains("THIS KIT IS A SAMPLE"));
    let difference = sandbox.tool("diff may june").succeeds().never_says(&["pause", "etcd"]);
    difference.says(&["From v1.34.2+rke2r1.sample to v1.34.3+rke2r1.sample", "changed calico-node"]);

    sandbox.tool("delta may june --out june.delta").succeeds();
    assert!(std::fs::metadata(sandbox.path("june.delta")).unwrap().len() < 500_000);
    sandbox.tool("apply may june.delta --out rebuilt").succeeds();
    assert_eq!(digests_in(&sandbox.path("rebuilt")), digests_in(&sandbox.path("june")));

    let registry = Registry::start();
    sandbox.tool(&format!("push rebuilt --to {}", registry.host)).succeeds();
    assert!(registry.manifest("example/calico-node:v3.30.4").is_some());
}
