//! A kit's `README.txt`: the commands for this very kit, for someone at the site who has nothing else.

use std::fmt::{self, Write};

use super::{TOOL, linux_steps};
use crate::base::shell::quoted;
use crate::folder::records::{KIT_CHECKSUMS as CHECKSUMS, KitRecord};
use crate::model::artifact::INSTALLER;
use crate::model::version::SAMPLE_SUFFIX;
use crate::node::site::key;

pub(super) fn text(kit: &KitRecord) -> String {
    let mut text = format!("RKE2 {} for a site with no internet\n", kit.release);
    if kit.release.ends_with(SAMPLE_SUFFIX) {
        text += "\nTHIS KIT IS A SAMPLE. It holds no RKE2, so take it to no real site.\n";
    }
    for section in [check, linux, windows, charts, registry, contents, absent, unchecked] {
        // Writing to a string cannot fail.
        let _ = section(kit, &mut text);
    }
    text
}

fn heading(text: &mut String, title: &str) -> fmt::Result {
    writeln!(text, "\n{title}\n{}", "-".repeat(title.len()))
}

fn tool(kit: &KitRecord) -> String {
    format!("{}{TOOL}", if kit.has_tool { "./" } else { "" })
}

fn check(kit: &KitRecord, text: &mut String) -> fmt::Result {
    heading(text, "Check the kit")?;
    writeln!(text, "Run every command in this folder.\n\n    sha256sum --check --quiet {CHECKSUMS}")?;
    writeln!(
        text,
        "\nIf the kit is signed, it has {CHECKSUMS}.sig. Get the public key by another way than this kit:\n"
    )?;
    writeln!(
        text,
        "    cosign verify-blob --key /path/to/cosign.pub --insecure-ignore-tlog --signature {CHECKSUMS}.sig {CHECKSUMS}"
    )?;
    writeln!(text, "\nNeither check needs a network or {TOOL}. That tool also tells whether the nodes will start,")?;
    writeln!(text, "and checks the signature if you add `--key /path/to/cosign.pub`.")?;
    if let Some(machines) = &kit.details.tool_runs_on {
        writeln!(text, "The kit's copy runs on {machines}. Trust it only after the checks above.")?;
        write!(text, "\n    chmod +x {TOOL}")?;
    }
    writeln!(text, "\n    {} verify .", tool(kit))
}

fn linux(kit: &KitRecord, text: &mut String) -> fmt::Result {
    heading(text, "Install or upgrade the Linux nodes")?;
    text.write_str(&linux_steps::text(kit, &tool(kit)))
}

fn windows(kit: &KitRecord, text: &mut String) -> fmt::Result {
    let Some(version) = &kit.windows_agent else { return Ok(()) };
    heading(text, "Install or upgrade the Windows nodes")?;
    writeln!(text, "The agent is {version}. A node needs the Containers feature, and a")?;
    writeln!(
        text,
        "C:\\etc\\rancher\\rke2\\config.yaml that names its server and token. Use PowerShell as an administrator."
    )?;
    for build in &kit.windows {
        let folder = format!("windows-{build}");
        writeln!(text, "\nOn Windows {build}:\n")?;
        writeln!(text, "    powershell -ExecutionPolicy Bypass -File .\\{folder}\\{INSTALLER}")?;
    }
    Ok(())
}

fn charts(kit: &KitRecord, text: &mut String) -> fmt::Result {
    if kit.details.charts.is_empty() {
        return Ok(());
    }
    heading(text, "Install the charts")?;
    writeln!(text, "Add your values, which are not in the kit. Other values may ask for images that it lacks.\n")?;
    for chart in &kit.details.charts {
        writeln!(text, "    helm install {} {}", quoted(chart.name.to_lowercase()), quoted(&chart.file))?;
    }
    writeln!(text, "\nFor a HelmChart resource, put the output of `base64 -w0 FILE` in spec.chartContent.")
}

fn registry(kit: &KitRecord, text: &mut String) -> fmt::Result {
    if kit.sites.iter().any(|site| site.contains_key(key::OWN_RUNTIME)) {
        heading(text, "The site needs a registry")?;
        writeln!(text, "The config sets {}, so RKE2 imports none of the archives.", key::OWN_RUNTIME)?;
        writeln!(text, "Load a registry that the runtime pulls from, or import them with the runtime's own tool.")?;
    } else if kit.details.needs_registry.is_empty() {
        heading(text, "If the site has a registry")?;
        write!(text, "The nodes need none. ")?;
    } else {
        heading(text, "The site needs a registry")?;
        writeln!(
            text,
            "These pods ask a registry at each start, unless you set their imagePullPolicy to IfNotPresent:\n"
        )?;
        for pulling in &kit.details.needs_registry {
            writeln!(text, "- {}, for {}", pulling.pod, pulling.image)?;
        }
        writeln!(text)?;
    }
    writeln!(text, "This command loads every image and chart, and prints the nodes' settings:\n")?;
    writeln!(text, "    {} push . --to REGISTRY", tool(kit))
}

fn contents(kit: &KitRecord, text: &mut String) -> fmt::Result {
    heading(text, "What is in the kit")?;
    for group in &kit.groups {
        writeln!(text, "{}: {}", group.name, group.reason)?;
    }
    if kit.files.iter().any(|file| file.name.starts_with("files/")) {
        writeln!(text, "files/: the site's own files")?;
    }
    writeln!(
        text,
        "\nkit.json lists each archive's images. The archives were packed anew, so their checksums are not the"
    )?;
    writeln!(
        text,
        "release's; the image IDs are. The folder `release` has the checksums that the downloads were checked"
    )?;
    writeln!(text, "against. Those do not cover install.sh, which is taken from the release's source.")?;
    for file in &kit.details.unlisted {
        writeln!(text, "Nor do they list {}, which was checked by\n{}.", file.name, file.vouched_for_by)?;
    }
    Ok(())
}

fn absent(kit: &KitRecord, text: &mut String) -> fmt::Result {
    heading(text, "What is not in the kit")?;
    writeln!(text, "- The site's config.yaml and token.")?;
    if !kit.files.iter().any(|file| file.name.contains("/rke2-selinux")) {
        writeln!(
            text,
            "- The rke2-selinux RPM, which hosts with SELinux need before install.sh. It is released apart."
        )?;
    }
    writeln!(text, "- The hosts' own packages, such as iptables and container-selinux.")?;
    if !kit.has_tool {
        writeln!(text, "- {TOOL}. Installing does not need it.")?;
    }
    for left_out in &kit.left_out {
        writeln!(text, "- {}, because {}.", left_out.image, left_out.reason)?;
    }
    Ok(())
}

fn unchecked(kit: &KitRecord, text: &mut String) -> fmt::Result {
    if kit.details.unchecked.is_empty() {
        return Ok(());
    }
    heading(text, "Where pods may need images that the kit lacks")?;
    for gap in &kit.details.unchecked {
        writeln!(text, "- {gap}.")?;
    }
    Ok(())
}
