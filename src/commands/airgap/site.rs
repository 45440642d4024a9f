//! `airgap --site`: from a folder of a release's lists to the images that one site needs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{AirgapOptions, platform};
use crate::base::error::bail;
use crate::io::file_kind::name_of;
use crate::model::oci::Os;
use crate::model::platform::NodePlatform;
use crate::node::Site;
use crate::node::choice::{self, Choice, GroupLists};
use crate::workloads::list;
use crate::{Error, Result};

/// Takes the folder out of `lists`. Each image that a key of the config names comes as a group of its own.
pub(super) fn choose(options: &AirgapOptions, lists: &mut Vec<PathBuf>) -> Result<Choice> {
    let Some(config) = &options.site else { return Ok(Choice::default()) };
    let folders: Vec<PathBuf> = lists.extract_if(.., |path| holds_lists(path)).collect();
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
        let Some(rest) = group_and_platform(&path) else { continue };
        let group = rest.strip_suffix(&platform).unwrap_or(&rest);
        if !group.contains('.') && group != "all" {
            lists.insert(group.to_owned(), path);
        }
    }
    Ok(lists)
}

fn holds_lists(folder: &Path) -> bool {
    folder.read_dir().into_iter().flatten().flatten().any(|entry| group_and_platform(&entry.path()).is_some())
}

fn group_and_platform(list: &Path) -> Option<String> {
    Some(name_of(list).split_once("images-")?.1.strip_suffix(".txt")?.to_owned())
}
