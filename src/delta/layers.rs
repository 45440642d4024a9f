//! Rewriting a docker archive so that its layers are not compressed.
//!
//! Such an archive names its layers only by path, and an image's ID covers only their content. So the images stay the
//! same, and the files inside the layers can travel as differences.

use std::collections::BTreeMap;
use std::io::{Read, Seek, Write};

use serde_json::Value;

use super::pool::{Extent, Pool};
use crate::Result;
use crate::base::digest::Hashing;
use crate::base::files::{self, DOCUMENT_LIMIT, read_limited};
use crate::io::archive::{MemberKind, clean, decompress, unpack};

const LIST: &str = "manifest.json";

/// The archive as a plain tar file with plain layers. None if its layers must stay as they are.
pub(super) fn unpack_layers(pool: &Pool, archive: &Extent) -> Result<Option<Extent>> {
    let Some(mut list) = list_of(archive)? else { return Ok(None) };
    let mut renamed: BTreeMap<String, Option<String>> = layers(&mut list).map(|path| (clean(path), None)).collect();
    let mut tar = tar::Builder::new(pool.scratch_file()?);
    unpack(archive.reader(), u64::MAX, |member| {
        let path = clean(&member.path);
        if let Some(new_name) = renamed.get_mut(&path) {
            // The name needs the digest, and the header comes before the data.
            let mut file = pool.scratch_file()?;
            let mut layer = Hashing::new(&file);
            files::copy(decompress(member.data)?.1, &mut layer)?;
            let (name, size) = (format!("{}.tar", layer.digest().hex()), layer.size());
            file.rewind()?;
            append(&mut tar, new_name.insert(name), size, file)?;
        } else if member.kind == MemberKind::File && path != LIST {
            append(&mut tar, &path, member.size, member.data)?;
        }
        Ok(())
    })?;
    for path in layers(&mut list) {
        let Some(Some(new_name)) = renamed.get(&clean(path)) else { return Ok(None) };
        path.clone_from(new_name);
    }
    let json = serde_json::to_vec(&list)?;
    append(&mut tar, LIST, json.len() as u64, json.as_slice())?;
    Ok(Some(Extent::of_open(tar.into_inner()?)?))
}

/// The list of images, unless the archive has links, or foreign layers with their digests.
fn list_of(archive: &Extent) -> Result<Option<Vec<Value>>> {
    let (mut list, mut is_simple) = (None::<Vec<Value>>, true);
    unpack(archive.reader(), u64::MAX, |member| {
        is_simple &= matches!(member.kind, MemberKind::File | MemberKind::Folder);
        if clean(&member.path) == LIST {
            list = serde_json::from_slice(&read_limited(member.data, DOCUMENT_LIMIT)?).ok();
        }
        Ok(())
    })?;
    let has_foreign_layers = |image: &Value| image["LayerSources"].as_object().is_some_and(|all| !all.is_empty());
    Ok(list.filter(|list| is_simple && !list.iter().any(has_foreign_layers)))
}

fn layers(list: &mut [Value]) -> impl Iterator<Item = &mut String> {
    let paths = list.iter_mut().filter_map(|image| image.get_mut("Layers")?.as_array_mut()).flatten();
    paths.filter_map(|path| if let Value::String(path) = path { Some(path) } else { None })
}

fn append(tar: &mut tar::Builder<impl Write>, path: &str, size: u64, data: impl Read) -> Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(size);
    Ok(tar.append_data(&mut header, path, data)?)
}
