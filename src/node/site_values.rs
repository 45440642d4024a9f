//! The values of a config that choose no image, but that RKE2 exits for.

use std::net::IpAddr;

use super::site::{Site, key};

const SWITCHES: [&str; 9] = [
    key::SERVICELB,
    key::NO_CLOUD_CONTROLLER,
    key::PRIME,
    key::PROTECT_KERNEL,
    "selinux",
    "debug",
    "disable-kube-proxy",
    "embedded-registry",
    "secrets-encryption",
];
const RANGES: [&str; 2] = ["cluster-cidr", "service-cidr"];

impl Site {
    pub(super) fn check_syntax(&mut self) {
        for key in SWITCHES {
            if self.config.text(key).is_some() && self.config.switch(key).is_none() {
                self.refuse(key, "is neither true nor false", "write true or false");
            }
        }
        for key in RANGES {
            if !self.config.list(key).into_iter().all(is_range) {
                self.refuse(key, "is not a range of addresses", "write it as in 10.42.0.0/16");
            }
        }
        if self.config.text(key::SERVER).is_some_and(|url| !url.to_lowercase().starts_with("https://")) {
            self.refuse(key::SERVER, "does not start with https://", "write it as in https://HOST:9345");
        }
    }

    pub(super) fn check_pairs(&mut self) {
        if self.config.text(key::PROVIDER_CONFIG).is_some() && self.provider.is_none() {
            self.refuse(key::PROVIDER_CONFIG, &format!("is set without `{}`", key::PROVIDER), "set both, or neither");
        }
        if self.provider.is_some() && self.config.text(key::EXTERNAL_IP).is_some() {
            let fix = "remove it, since the cloud provider gives each node its addresses";
            self.refuse(key::EXTERNAL_IP, &format!("is set together with `{}`", key::PROVIDER), fix);
        }
        if self.profile.is_some_and(|it| it.starts_with("cis"))
            && self.config.switch(key::PROTECT_KERNEL) == Some(false)
        {
            self.refuse(
                key::PROTECT_KERNEL,
                "is false under a CIS profile",
                "remove it, since the profile turns it on",
            );
        }
    }
}

fn is_range(text: &str) -> bool {
    let Some((address, length)) = text.split_once('/') else { return false };
    let parts = address.parse::<IpAddr>().ok().zip(length.parse::<u8>().ok());
    parts.is_some_and(|(address, length)| length <= if address.is_ipv4() { 32 } else { 128 })
}
