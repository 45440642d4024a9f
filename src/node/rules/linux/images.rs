//! Do the Linux nodes get every image that their binary, their charts and their site ask for?

use std::collections::BTreeSet;

use super::LinuxNode;
use crate::base::text::some_of;
use crate::folder::records::Group;
use crate::model::linux;
use crate::model::name::ImageName;
use crate::node::charts;
use crate::node::choice::Choice;
use crate::node::code::{self, Severity};
use crate::node::finding::Finding;
use crate::node::needs::{CORE, PLUGINS, Request, SERVICELB_IMAGES, marks_of};
use crate::node::releases::changes;
use crate::node::rules::config::Sites;
use crate::node::rules::requests::check_accepted;
use crate::node::rules::runtime::{self, Needs};
use crate::node::site::{Site, key};

impl LinuxNode<'_> {
    /// Whether the nodes get the image. If not, that is noted.
    fn gets(&mut self, site: &Site, request: &Request) -> bool {
        let is_held = self.names().any(|name| site.finds(request, name, self.agent()));
        if !is_held {
            let name = request.name.canonical();
            self.lacking.insert(name.rsplit('/').next().unwrap_or_default().to_owned());
        }
        is_held
    }

    pub(super) fn check_images(&mut self, sites: &Sites) {
        self.found.extend(self.check_release());
        self.imports = sites.servers.iter().chain(&sites.joining).all(|site| !site.has_own_runtime);
        if sites.servers.is_empty() {
            self.check_unknown_site();
        }
        for site in &sites.servers {
            let site = self.with_ingress_at_hand(site);
            self.check_site(&site);
        }
        if let Some(site) = &sites.joining {
            for request in site.requests(None) {
                self.check_request(site, &request);
            }
        }
    }

    /// The runtime image's tag stands for the release.
    fn check_release(&self) -> Option<Finding> {
        let listed = self.lists.get(CORE)?.iter().find(|name| name.is_runtime())?;
        let binary = self.binary?;
        let stamped: ImageName = binary.agent.runtime_image.get()?.parse().ok()?;
        let cause = format!("it asks for {stamped}, but the core list beside it has {listed}");
        (stamped.tag != listed.tag).then(|| code::RELEASE_MIXED.of(binary.entry, cause))
    }

    /// With no config, the site is taken to use the network plugin whose images are there.
    fn check_unknown_site(&mut self) {
        // Archives alone may well be one part of what the nodes get.
        let Some(binary) = self.binary else { return };
        let plugin = PLUGINS.into_iter().find(|plugin| *plugin != "multus" && self.has_group(plugin));
        let mut assumed = Site::default().run_by(binary.agent);
        assumed.cni = vec![plugin.unwrap_or("none")];
        let assumed = self.with_ingress_at_hand(&assumed);
        self.check_site(&assumed);
        if let Some(plugin) = plugin {
            let cause = format!("the servers' config is not known, so it is taken to set `cni: {plugin}` and no more");
            self.found.push(code::SITE_UNKNOWN.of(binary.entry, cause));
        } else {
            self.lacking.extend(PLUGINS.into_iter().flat_map(marks_of).map(str::to_owned));
            let cause = "no archive holds a network plugin, so no node becomes Ready";
            self.found.push(code::CNI_MISSING.of(binary.entry, cause));
        }
    }

    /// Only the cluster knows whether it is new and gets Traefik, or is upgraded and keeps ingress-nginx.
    fn with_ingress_at_hand(&mut self, site: &Site) -> Site {
        let mut site = site.clone();
        let is_open = site.ingress.is_empty() && site.has(&changes().traefik_default) == Some(true);
        if is_open && site.installs("rke2-ingress-nginx") && !self.has_group("ingress-nginx") {
            let cause =
                "no archive holds ingress-nginx: a new cluster gets Traefik, but an upgraded one loses its ingress";
            self.found.push(code::INGRESS_UNKNOWN.found(cause));
            site.ingress = vec!["traefik"];
        }
        site
    }

    fn check_site(&mut self, site: &Site) {
        let requests = site.requests(self.binary);
        for request in &requests {
            self.check_request(site, request);
        }
        // Older binaries do not name these images, so they are looked for by their repositories.
        for image in SERVICELB_IMAGES.into_iter().filter(|_| site.has_servicelb) {
            if self.names().chain(requests.iter().map(|it| &it.name)).all(|name| name.base_name() != image) {
                let cause = format!("{} needs {image}, which no archive holds", key::SERVICELB);
                self.found.push(code::IMAGE_MISSING.at(site.file_of(key::SERVICELB), cause));
                self.lacking.insert(image.to_owned());
            }
        }
        let choice = Choice::of(site, &self.lists);
        for (group, images) in choice.listed {
            self.check_listed_group(site, &group, images);
        }
        for group in choice.unlisted.iter().filter(|group| group.name != CORE) {
            if !self.has_group(&group.name) {
                self.lacking.extend(marks_of(&group.name).into_iter().map(str::to_owned));
                self.found.push(self.lacks(group, &format!("the images for linux/{}", self.architecture), &[]));
            } else if self.lists.contains_key(CORE) && self.binary.is_some() {
                let cause = format!("not every image was looked for: there is no list for the group {}", group.name);
                self.found.push(code::LISTS_MISSING.found(cause).severity(Severity::Warning));
            }
        }
        if let Some(request) = requests.iter().find(|request| request.is_runtime) {
            self.check_charts(site, request);
        }
    }

    fn check_charts(&mut self, site: &Site, runtime: &Request) {
        let image = self
            .images()
            .filter(|named| self.can_run(named))
            .find(|named| named.names.iter().any(|name| site.finds(runtime, name, self.agent())));
        for chart in image.map(|named| charts::installed(&named.image, site)).unwrap_or_default() {
            let mut images = chart.images.unwrap_or_else(|error| {
                let cause = format!("the images of the chart {} were not looked for: {error}", chart.name);
                self.found.push(code::CHART_UNREADABLE.found(cause));
                Vec::new()
            });
            // What a list has, or a group that is absent, has its finding already.
            images.retain(|name| !self.lacking.iter().any(|part| name.canonical().contains(part)));
            images.retain(|name| !self.gets_listed(site, name));
            if !images.is_empty() {
                let cause = format!("the chart {} runs {}, which no archive holds", chart.name, some_of(&images));
                self.found.push(code::IMAGE_MISSING.found(cause).fix("make the folder with `rke2-xtask kit`"));
            }
        }
    }

    fn gets_listed(&mut self, site: &Site, name: &ImageName) -> bool {
        let name = site.resolve_listed(self.agent(), name);
        self.gets(site, &Request { name, origin: "".as_ref(), is_runtime: false })
    }

    fn check_listed_group(&mut self, site: &Site, group: &Group, mut images: Vec<ImageName>) {
        let list = linux::images_stem(Some(&group.name), self.architecture) + ".txt";
        for (entry, is_needed) in &mut self.list_files {
            *is_needed |= entry.name == list;
        }
        // What the binary asks for is judged apart, because the config may replace it.
        let stamps = self.binary.into_iter().flat_map(|binary| binary.agent.images());
        let stamped: Vec<ImageName> = stamps.filter_map(|stamp| stamp.parse().ok()).collect();
        images.retain(|name| stamped.iter().all(|it| it.repository != name.repository));
        images.retain(|name| !self.gets_listed(site, name));
        if !images.is_empty() {
            self.found.push(self.lacks(group, &some_of(&images), &images));
        }
    }

    fn lacks(&self, Group { name, reason }: &Group, what: &str, images: &[ImageName]) -> Finding {
        let code = if PLUGINS.contains(&name.as_str()) { code::CNI_MISSING } else { code::IMAGE_MISSING };
        let mut cause = format!("no archive holds {what} of the group {name}, which is needed because {reason}");
        let platforms: BTreeSet<String> = images.iter().flat_map(|name| self.platforms_of(name)).collect();
        if !platforms.is_empty() {
            cause += &format!("; what is there is for {}, not for linux/{}", some_of(platforms), self.architecture);
        }
        code.found(cause)
    }

    fn check_request(&mut self, site: &Site, request: &Request) {
        if let Some(finding) =
            request.is_runtime.then(|| check_accepted(request).or(runtime::check_digest(request))).flatten()
        {
            return self.found.push(finding);
        }
        if !self.gets(site, request) {
            return self.found.push(self.missing(request));
        }
        for archive in
            self.archives.iter().filter(|it| request.is_runtime && it.scan.damage.is_none() && !it.is_shallow)
        {
            for named in archive.images {
                if self.can_run(named) && named.names.iter().any(|name| site.finds(request, name, self.agent())) {
                    self.found.extend(runtime::check(*archive, named, Needs::Rke2 { cni: None }));
                }
            }
        }
    }

    fn missing(&self, Request { name, origin, .. }: &Request) -> Finding {
        let platforms = some_of(self.platforms_of(name));
        if !platforms.is_empty() {
            let own = self.architecture;
            let cause = format!("it asks for {name} for linux/{own}, but the archives have it for {platforms}");
            return code::IMAGE_MISSING.at(origin, cause);
        }
        let others = some_of(self.runtime_images());
        if name.is_runtime() && !others.is_empty() {
            return code::RELEASE_MIXED.at(origin, format!("it asks for {name}, but the archives hold {others}"));
        }
        let code = if name.is_runtime() { code::RUNTIME_MISSING } else { code::IMAGE_MISSING };
        let finding = code.at(origin, format!("it asks for {name}, which no archive holds"));
        finding.fix("make the folder with `rke2-xtask kit`, or add an archive that holds the image")
    }
}
