//! TLS and logins, against a registry with a private CA and htpasswd.

mod docker;

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::pack;
use crate::support::*;

const PASSWORD: &str = "s3cret: #1";

const NEW_CERTIFICATE: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
const SIGNED_BY_CA: &str =
    "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";

fn openssl(sandbox: &Sandbox, arguments: &str) {
    run(Command::new("openssl").args(arguments.split(' ')).current_dir(sandbox.path("")));
}

struct Guarded {
    sandbox: Sandbox,
    registry: Registry,
}

impl Guarded {
    /// The sandbox has an image in `out.tar.zst`, and the CA in `ca.pem`.
    fn start() -> Self {
        Self::start_with(SIGNED_BY_CA, false)
    }

    /// The registry's certificate, `tls.pem`, is made with these arguments.
    fn start_with(arguments: &str, wants_client_certificate: bool) -> Self {
        let (sandbox, source) = (Sandbox::new(), Registry::start());
        source.push("app:1", &TestImage::holding("app"));
        pack(&sandbox, &[&source.name("app:1")], "").succeeds();
        openssl(&sandbox, &format!("{NEW_CERTIFICATE} -subj /CN=authority -keyout ca.key -out ca.pem"));
        openssl(&sandbox, &format!("{NEW_CERTIFICATE} -subj /CN=registry -keyout tls.key -out tls.pem {arguments}"));
        let users = sandbox.write("htpasswd", run(Command::new("htpasswd").args(["-Bbn", "me", PASSWORD])));
        let (certificate, key) = (sandbox.path("tls.pem"), sandbox.path("tls.key"));
        let client_cas = json!([sandbox.path("ca.pem")]).to_string();
        let mut settings = vec![
            ("REGISTRY_HTTP_TLS_CERTIFICATE", certificate.as_path()),
            ("REGISTRY_HTTP_TLS_KEY", &key),
            ("REGISTRY_AUTH_HTPASSWD_PATH", &users),
            ("REGISTRY_AUTH_HTPASSWD_REALM", "test".as_ref()),
        ];
        if wants_client_certificate {
            settings.push(("REGISTRY_HTTP_TLS_CLIENTCAS", client_cas.as_ref()));
        }
        Self { registry: Registry::start_with(&settings), sandbox }
    }

    fn push(&self) -> Run {
        self.sandbox.tool(&format!("push -v out.tar.zst --to {}", self.registry.host))
    }

    fn push_with(&self, settings: serde_json::Value) -> Run {
        self.sandbox.write("registries.yaml", json!({ "configs": { &self.registry.host: settings } }).to_string());
        self.push().arg("--registries=registries.yaml")
    }
}

#[test]
#[ignore = "needs docker-registry, openssl and htpasswd: run scripts/test"]
fn registries_yaml_gives_the_ca_and_the_login() {
    let site = Guarded::start();
    let (login, trusted) = (json!({ "username": "me", "password": PASSWORD }), json!({ "ca_file": "ca.pem" }));
    site.push_with(json!({ "auth": login })).fails().says(&["certificate", "ca_file"]);
    site.push_with(json!({ "tls": trusted })).fails().says(&["wants a user name and password"]);
    let wrong = site.push_with(json!({ "tls": trusted, "auth": { "username": "me", "password": 12_345_678 } })).fails();
    wrong.says(&["401", "check the login"]).never_says(&["12345678", "trying again"]);

    site.push_with(json!({ "tls": trusted, "auth": login }))
        .succeeds()
        .says(&["1 pushed", "password: PASSWORD", "ca_file: PATH"])
        .never_says(&[PASSWORD]);
    pack(&site.sandbox, &[&site.registry.name("app:1")], "--registries registries.yaml --cache-dir empty").succeeds();
    let encoded = BASE64_STANDARD.encode(format!("me:{PASSWORD}"));
    site.push_with(json!({ "tls": { "insecure_skip_verify": true }, "auth": { "auth": encoded } }))
        .succeeds()
        .never_says(&[&encoded]);
    pack(&site.sandbox, &[&site.registry.name("app:1")], "--registries registries.yaml --cache-dir other").succeeds();
}

#[test]
#[ignore = "needs docker-registry, openssl and htpasswd: run scripts/test"]
fn a_self_signed_certificate_is_taken_only_if_it_is_trusted_and_names_the_host() {
    let push = |site: &Guarded, file: &str| {
        site.push_with(json!({ "tls": { "ca_file": file }, "auth": { "username": "me", "password": PASSWORD } }))
    };
    let [right, wrong] = ["IP:127.0.0.1", "DNS:other.test"].map(|name| {
        Guarded::start_with(&format!("-addext basicConstraints=CA:TRUE -addext subjectAltName={name}"), false)
    });
    push(&right, "ca.pem").fails().says(&["self-signed", "ca_file"]);
    push(&right, "tls.pem").succeeds();
    push(&wrong, "tls.pem").fails().says(&["not valid for name", "a name that its certificate has"]);
}

#[test]
#[ignore = "needs docker-registry, openssl and htpasswd: run scripts/test"]
fn an_expired_certificate_is_not_blamed_on_its_ca() {
    let site = Guarded::start();
    openssl(&site.sandbox, "req -new -key tls.key -subj /CN=registry -addext subjectAltName=IP:127.0.0.1 -out tls.csr");
    let signing = "-CA ca.pem -CAkey ca.key -copy_extensions copy";
    openssl(&site.sandbox, &format!("x509 -req -in tls.csr {signing} -days 0 -out expired.pem"));
    std::thread::sleep(std::time::Duration::from_secs(2));
    let (certificate, key) = (site.sandbox.path("expired.pem"), site.sandbox.path("tls.key"));
    let settings = [("REGISTRY_HTTP_TLS_CERTIFICATE", certificate.as_path()), ("REGISTRY_HTTP_TLS_KEY", &key)];
    let site = Guarded { registry: Registry::start_with(&settings), ..site };
    site.push_with(json!({ "tls": { "ca_file": "ca.pem" } }))
        .fails()
        .says(&["expired", "clock"])
        .never_says(&["ca_file"]);
}

#[test]
#[ignore = "needs docker-registry, openssl and htpasswd: run scripts/test"]
fn a_machine_without_ca_certificates_lacks_only_the_servers_that_need_them() {
    let (site, plain) = (Guarded::start(), Registry::start());
    let empty = site.sandbox.write("no-authorities/empty.pem", "");
    let bare = |run: Run| run.env("SSL_CERT_FILE", &empty).env("SSL_CERT_DIR", site.sandbox.path("no-authorities"));
    let login = json!({ "username": "me", "password": PASSWORD });
    bare(site.sandbox.tool(&format!("push out.tar.zst --to http://{}", plain.host))).succeeds().says(&["1 pushed"]);
    bare(site.push_with(json!({ "auth": login }))).fails().says(&["install this machine's CA certificates", "ca_file"]);
    bare(site.push_with(json!({ "auth": login, "tls": { "ca_file": "ca.pem" } }))).succeeds().says(&["1 pushed"]);

    site.sandbox.write("damaged.pem", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
    site.push_with(json!({ "tls": { "ca_file": "damaged.pem" } }))
        .fails()
        .says(&["damaged.pem", "a damaged certificate"]);
}

#[test]
fn a_wrong_password_fails_at_once_and_an_echoed_one_is_hidden() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "registries.yaml",
        json!({ "configs": { "*": { "auth": { "username": "me", "password": PASSWORD } } } }).to_string(),
    );
    let encoded = BASE64_STANDARD.encode(format!("me:{PASSWORD}"));
    for scheme in ["Basic realm=\"test\"", "Bearer realm=\"http://HOST/token\""] {
        let server = Server::start(move |request| {
            let echo = json!({ "errors": [{ "message": format!("refused {} ({PASSWORD})", request.header("authorization")) }] });
            Response::new(401, echo.to_string())
                .with("www-authenticate", &scheme.replace("HOST", request.header("host")))
        });
        let pull = pack(&sandbox, &[&format!("{}/app:1", server.host)], "-v --registries registries.yaml");
        let outcome = pull.fails().says(&["401", "check the login"]).never_says(&[PASSWORD, &encoded]);
        // A token server's explanation is never shown.
        assert_eq!(outcome.stderr.contains("refused Basic [redacted] ([redacted])"), scheme.starts_with("Basic"));
        assert_eq!(
            server.requests().iter().filter(|request| request.header("authorization").contains(&encoded)).count(),
            1
        );
    }
}

#[test]
#[ignore = "needs docker-registry, openssl and htpasswd: run scripts/test"]
fn a_client_certificate_opens_a_registry_that_demands_one() {
    let site = Guarded::start_with(SIGNED_BY_CA, true);
    let sandbox = &site.sandbox;
    openssl(sandbox, &format!("{NEW_CERTIFICATE} -subj /CN=client -keyout ec.key -out ec.pem {SIGNED_BY_CA}"));
    openssl(sandbox, &format!("{NEW_CERTIFICATE} -subj /CN=stranger -keyout stranger.key -out stranger.pem"));
    openssl(sandbox, "pkey -in ec.key -aes128 -passout pass:locked -out locked.key");
    // The usual recipe, which gives a version 1 certificate before OpenSSL 3.2.
    openssl(sandbox, "genrsa -traditional -out rsa.key 2048");
    openssl(sandbox, "req -new -key rsa.key -subj /CN=client -out rsa.csr");
    openssl(sandbox, "x509 -req -in rsa.csr -CA ca.pem -CAkey ca.key -days 2 -out rsa.pem");
    let login = json!({ "username": "me", "password": PASSWORD });
    let push = |certificate: &str, key: &str| {
        let tls = json!({ "ca_file": "ca.pem", "cert_file": certificate, "key_file": key });
        site.push_with(json!({ "auth": login, "tls": tls }))
    };

    push("", "").fails().says(&["wants a client certificate", "cert_file"]);
    push("stranger.pem", "stranger.key").fails().says(&["wants a client certificate"]);
    push("ec.pem", "").fails().says(&["`cert_file` and `key_file` go together"]);
    push("ec.pem", "stranger.key").fails().says(&["does not belong"]);
    push("ec.pem", "locked.key").fails().says(&["locked.key", "encrypted"]);
    push("ec.pem", "ec.key").succeeds().says(&["1 pushed"]);
    push("rsa.pem", "rsa.key").succeeds().says(&["1 already there"]);

    let unchecked = json!({ "insecure_skip_verify": true, "cert_file": "ec.pem", "key_file": "ec.key" });
    site.push_with(json!({ "auth": login, "tls": unchecked })).succeeds();
    pack(sandbox, &[&site.registry.name("app:1")], "--registries registries.yaml --cache-dir empty").succeeds();
    let without_ca = json!({ "cert_file": "ec.pem", "key_file": "ec.key" });
    site.push_with(json!({ "auth": login, "tls": without_ca })).fails().says(&["ca_file"]);
}

#[test]
#[ignore = "needs docker-registry: run scripts/test"]
fn a_configured_token_goes_to_the_registry_as_it_is() {
    let (sandbox, registry) = (Sandbox::new(), Registry::start());
    registry.push("app:1", &TestImage::holding("app"));
    for (index, challenge) in ["Bearer realm=\"http://HOST/token\"", "Basic realm=\"test\"", ""].iter().enumerate() {
        let front = registry.behind(move |request, forward| match request.header("authorization") {
            "Bearer right-s3cret" => forward(request),
            given => Response::new(401, json!({ "errors": [{ "message": given }] }).to_string())
                .with("www-authenticate", &challenge.replace("HOST", request.header("host"))),
        });
        let pull = |token: &str| {
            sandbox.write("registries.yaml", format!("configs:\n  {}:\n    auth:\n      token: {token}", front.host));
            pack(&sandbox, &[&format!("{}/app:1", front.host)], "-v --registries registries.yaml")
        };
        pull("wrong-s3cret").fails().says(&["401", "Bearer [redacted]"]).never_says(&["s3cret"]);
        assert_eq!(front.count("GET", "/manifests/"), 2, "a refused token is sent once");
        pull("right-s3cret").succeeds();
        sandbox.tool(&format!("push out.tar.zst --to {}/{index} --registries registries.yaml", front.host)).succeeds();
        assert!(registry.manifest(&format!("{index}/app:1")).is_some());
        assert_eq!(front.count("GET", "/token"), 0);
    }
}
