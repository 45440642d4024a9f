//! The tag that the user gives, and what to say about the tags that a build does not take.

use super::BuildOptions;
use crate::Result;
use crate::io::git::Git;
use crate::io::session::Session;
use crate::model::version::ReleaseTag;
use crate::project::version::{GivenTag, TreeState, as_tag};

pub(super) const OWN_TAG_HINT: &str = "give this commit a tag of its own";

pub(super) fn given(session: &Session, options: &BuildOptions) -> Option<GivenTag> {
    const VARIABLE: &str = "GITHUB_ACTION_TAG";
    match &options.tag {
        Some(name) => Some(GivenTag { name: name.clone(), origin: "--tag" }),
        None => Some(GivenTag { name: session.env.get(VARIABLE)?.to_owned(), origin: VARIABLE }),
    }
}

/// The complaint if the given tag is another commit's. Two builds would then share a name, and so a data folder.
pub(super) fn misplaced(git: Option<&Git>, tree: &TreeState, given: Option<&GivenTag>) -> Result<Option<String>> {
    let (Some(git), Some(GivenTag { name, origin })) = (git, given) else { return Ok(None) };
    if tree.tags.contains(name) {
        return Ok(None);
    }
    let tags = git.text(&["for-each-ref", "--format=%(refname:strip=2) %(*objectname) %(objectname)", "refs/tags"])?;
    for line in tags.lines() {
        let mut words = line.split_whitespace();
        if let (Some(tag), Some(commit)) = (words.next(), words.next())
            && as_tag(tag) == as_tag(name)
            && !tree.tags.iter().any(|own| own == tag)
        {
            let which = if tag == name { "that tag".to_owned() } else { format!("{tag}, which names the same image,") };
            return Ok(Some(format!("{origin} gives {name}, but {which} belongs to another commit, {commit:.8}")));
        }
    }
    Ok(None)
}

/// One line for each of the commit's tags that is not its version, with the rule behind that.
///
/// A release's own candidates and RKE2's own tags are left out, since most of RKE2's releases share a commit with one.
pub(super) fn passed_over(names: &[String], kubernetes: &str) -> Vec<String> {
    let chosen = ReleaseTag::choose(names, kubernetes);
    let mut lines = Vec::new();
    for name in names {
        let rule = match (ReleaseTag::parse(name), &chosen) {
            (Some(tag), Some(chosen)) if tag.has_stock_form() || tag.is_same_release(chosen) => continue,
            (Some(tag), Some(chosen)) if tag.is_for(kubernetes) => format!("the highest tag wins, which is {chosen}"),
            (Some(_), _) => format!("a release tag is for the tree's Kubernetes version, {kubernetes}"),
            (None, _) => format!(
                "a release tag is a semantic version with a `+` and your own name after it, such as {kubernetes}+acme.1"
            ),
        };
        lines.push(format!("the tag {name} is passed over: {rule}"));
    }
    lines
}
