//! The manual, against the binary. `UPDATE_DOCS=1 cargo test` rewrites the generated pages.

mod guides;

use std::fmt::Write;
use std::path::PathBuf;

use crate::support::{Project, Sandbox, repository};

fn is_updating() -> bool {
    std::env::var_os("UPDATE_DOCS").is_some()
}

fn pages() -> Vec<(PathBuf, String)> {
    let folders = ["docs/guides", "docs/reference"].map(|folder| std::fs::read_dir(repository().join(folder)).unwrap());
    let manual = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    let pages = manual.chain(["README.md", "CHANGELOG.md"].map(|name| repository().join(name)));
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// Compares the end of a page with what `source` gives for it.
fn check_generated(name: &str, source: &str, generated: &str) {
    let mark = format!("<!-- The rest is generated from {source}. -->\n");
    let path = repository().join(name);
    let page = std::fs::read_to_string(&path).unwrap();
    let expected = format!("{}{mark}{generated}", page.split_once(&mark).unwrap().0);
    if is_updating() {
        std::fs::write(&path, &expected).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == expected, "{name} is stale: run UPDATE_DOCS=1 cargo test");
}

fn help(command: &str) -> String {
    Sandbox::new().tool(&format!("{command} -h")).env("COLUMNS", "120").succeeds().stdout
}

fn commands() -> Vec<String> {
    let overview = help("");
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    listed.map(|line| line.split_whitespace().next().unwrap().to_owned()).filter(|command| command != "help").collect()
}

#[test]
fn the_commands_page_matches_help() {
    let mut expected = format!("\n## Overview\n\n```text\n{}```\n", help(""));
    let build_options = help("build-windows");
    for command in commands().into_iter().chain(["cache prune".into()]) {
        let text = help(&command);
        let own = text.split("\nOptions for every command:").next().unwrap();
        // `plan` and `version` take the options of `build-windows`, which need no repeating.
        let is_repeat =
            |line: &&str| line.starts_with("  ") && build_options.lines().any(|other| other.trim() == line.trim());
        let own = match command.as_str() {
            "plan" | "version" => {
                own.lines().filter(|line| !is_repeat(line)).collect::<Vec<_>>().join("\n")
                    + "\n      ...and those of build-windows\n"
            }
            _ => own.to_owned(),
        };
        write!(expected, "\n## {command}\n\n```text\n{own}```\n").unwrap();
    }
    check_generated("docs/reference/commands.md", "--help", &expected);
}

#[test]
fn the_recipe_page_lists_the_keys_of_the_schema() {
    let schema = std::fs::read(repository().join("docs/schema/recipe.json")).unwrap();
    let schema: serde_json::Value = serde_json::from_slice(&schema).unwrap();
    let mut expected = String::new();
    for (heading, table) in [
        ("Keys at the top", &schema),
        ("Keys of `[agent]`", &schema["$defs"]["Agent"]),
        ("Keys of `[bundle]`", &schema["$defs"]["Bundle"]),
        ("Keys of `[image]`", &schema["$defs"]["Image"]),
        ("Keys of an entry in `files`", &schema["$defs"]["Entry"]),
    ] {
        let about = table["description"].as_str().unwrap();
        writeln!(expected, "\n## {heading}\n\n{about}\n\n| Key | Meaning |\n|---|---|").unwrap();
        for (key, property) in table["properties"].as_object().unwrap() {
            if property.get("$ref").is_some() {
                continue;
            }
            let meaning = property["description"].as_str().unwrap().replace('\n', " ");
            let default = property["default"].as_str().map(|value| format!(" The default is `{value}`."));
            writeln!(expected, "| `{key}` | {meaning}{} |", default.unwrap_or_default()).unwrap();
        }
    }
    check_generated("docs/reference/recipe.md", "schema/recipe.json", &expected);
}

#[test]
fn every_command_that_the_manual_shows_exists_with_those_flags() {
    let (commands, mut checked) = (commands(), 0);
    for (path, text) in pages() {
        let text = text.replace("\\\n", " ");
        for call in
            text.lines().filter_map(|line| line.strip_prefix("cargo xtask ").or(line.strip_prefix("rke2-xtask ")))
        {
            let mut words = call.split(['#', '>', '|']).next().unwrap().split_whitespace();
            let command = words.next().unwrap();
            assert!(commands.iter().any(|known| known == command), "{}: {call}", path.display());
            let help = help(if call.starts_with("cache prune") { "cache prune" } else { command });
            assert!(
                words
                    .filter(|word| word.starts_with("--"))
                    .all(|flag| help.split_whitespace().any(|known| known == flag)),
                "{}: {call}",
                path.display()
            );
            checked += 1;
        }
    }
    assert!(checked > 20);
}

/// The fragments that GitHub makes of a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches(['#', ' ']));
    let is_dropped = |c: char| !c.is_alphanumeric() && !"-_".contains(c);
    headings.map(|heading| heading.to_lowercase().replace(' ', "-").replace(is_dropped, "")).collect()
}

#[test]
fn links_lead_to_a_page_and_a_heading() {
    for (path, text) in pages() {
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.parent().unwrap().join(file) };
            assert!(target.exists(), "{} links to {link}", path.display());
            assert!(
                anchor.is_empty() || anchors(&std::fs::read_to_string(target).unwrap()).contains(&anchor.to_owned()),
                "{} links to {link}",
                path.display()
            );
        }
    }
}

#[test]
fn the_readme_leads_to_every_page() {
    let readme = std::fs::read_to_string(repository().join("README.md")).unwrap();
    for (path, _) in pages() {
        let name = path.strip_prefix(repository()).unwrap().display().to_string();
        assert!(name == "README.md" || readme.contains(&format!("]({name})")), "README.md has no link to {name}");
    }
}

#[test]
fn the_recipe_page_shows_a_recipe_that_works() {
    let page = std::fs::read_to_string(repository().join("docs/reference/recipe.md")).unwrap();
    let project = Project::tiny();
    project.write(crate::support::RECIPE, page.split_once("```toml\n").unwrap().1.split_once("```").unwrap().0);
    assert_eq!(project.tool("plan").json()["downloads"].as_array().unwrap().len(), 2);
}
