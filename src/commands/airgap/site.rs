//! `airgap --site`: from a folder of a release's lists to the images that one site needs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{AirgapOptions, platform};
use crate::base::error::bail;
use crate::model::oci::Os;
use crate::model::platform::NodePlatform;
use crate::node::Site;
use crate::node::choice::{self, Choice, GroupLists};
use crate::workloads::archives::is_archive;
use crate::workloads::chart::is_chart;
use crate::workloads::list;
use crate::{Error, Result};

/// Takes the folder out of `lists`. Each image that a key of the config names comes as a group of its own.
pub(super) fn choose(options: &AirgapOptions, lists: &mut Vec<PathBuf>) -> Result<Choice> {
    let Some(config) = &options.site else { return Ok(Choice::default()) };
    let folders: Vec<PathBuf> =
        lists.extract_if(.., |path| path.is_dir() && !is_archive(path) && !is_chart(path)).collect();
    let ([folder], [nodes, ..]) = (folders.as_slice(), &platform::nodes(options, &[])?[..]) else {
        let error = Error::new("--site chooses from one folder of a release's image lists");
        return Err(error.hint("name that folder as LIST").usage());
    };
    let site = Site::load(config)?;
    if nodes.os == Os::Windows {
        bail!(
            "--site chooses among the Linux lists";
            "Windows nodes have one list for every site: give rke2-images.windows-amd64.txt without --site"
        );
    }
    let files = lists_in(folder, nodes)?;
    // A list that cannot be read matters only if the site needs it.
    let read = files.iter().map(|(group, file)| (group.clone(), list::read(file).unwrap_or_default()));
    let mut choice = Choice::complete(&site, &read.collect::<GroupLists>(), &folder.display().to_string())?;
    for file in choice.listed.iter().filter_map(|(group, _)| files.get(&group.name)) {
        list::read(file)?;
    }
    choice.listed.extend(choice::overrides(&site).map(|(group, image)| (group, vec![image])));
    Ok(choice)
}

/// `rke2-images-<group>.<os>-<arch>.txt` as published, or `images-<group>.txt` as built.
fn lists_in(folder: &Path, nodes: &NodePlatform) -> Result<BTreeMap<String, PathBuf>> {
    let platform = format!(".{}-{}", nodes.os, nodes.architecture);
    let mut lists = BTreeMap::new();
    for entry in fs_err::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let Some(rest) = name.split_once("images-").and_then(|(_, rest)| rest.strip_suffix(".txt")) else { continue };
        let group = rest.strip_suffix(&platform).unwrap_or(rest);
        if !group.contains('.') && group != "all" {
            lists.insert(group.to_owned(), path);
        }
    }
    Ok(lists)
}
