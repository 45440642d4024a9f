//! The user's Go settings that would change a program.
//!
//! A version names a commit, and not a shell's variables. So such a setting reaches Go only through the recipe, and a
//! build stops where the environment asks for something that the recipe does not say.

use super::{Program, environment};
use crate::Error;
use crate::base::env::Env;
use crate::model::go_flags;

/// Each with the value that is the same as none.
const VARIABLES: [(&str, &str); 3] = [("GOAMD64", "v1"), ("GOEXPERIMENT", ""), ("GOFIPS140", "off")];

const CGO_VARIABLES: [&str; 4] = ["CGO_CFLAGS", "CGO_CPPFLAGS", "CGO_CXXFLAGS", "CGO_LDFLAGS"];

/// The flags of `go build` that change its result, and for which a recipe has no key.
const FLAGS_WITHOUT_A_KEY: [&str; 16] = [
    "asan",
    "asmflags",
    "buildmode",
    "compiler",
    "cover",
    "covermode",
    "coverpkg",
    "gccgoflags",
    "installsuffix",
    "linkshared",
    "modfile",
    "msan",
    "overlay",
    "pgo",
    "race",
    "toolexec",
];

/// A setting of the user's that a program would be built without.
pub(crate) struct UnusedSetting {
    variable: &'static str,
    /// The variable's value, or the one flag in it.
    value: String,
    /// The recipe's key for it, with the value as TOML.
    key: Option<(&'static str, toml::Value)>,
}

impl UnusedSetting {
    /// `program` names the program, and `table` the place of its keys.
    pub fn refusal(self, program: &str, table: &str) -> Error {
        let Self { variable, value, key } = self;
        let error = Error::new(format!("{variable} asks for {value}, but {program} would be built without it"));
        let unset = format!("take it out of {variable}, in your environment or in what `go env -w` has saved");
        match key {
            Some((key, value)) => error
                .hint(format!("to use it, put `{key} = {value}` {table}"))
                .hint(format!("to do without it, {unset}")),
            None => error.hint(format!("a recipe has no key for that, so {unset}")),
        }
    }
}

pub(crate) fn unused_settings(env: &Env, program: &Program) -> Vec<UnusedSetting> {
    let env = environment::with_saved_settings(env);
    let mut variables = Vec::from(VARIABLES);
    if program.cgo {
        variables.extend(CGO_VARIABLES.map(|name| (name, "")));
    }
    let mut unused = Vec::new();
    for (variable, default) in variables {
        if let Some(value) = env.get(variable)
            && value != program.env.get(variable).map_or(default, String::as_str)
        {
            let table = toml::Table::from_iter([(variable.to_owned(), value.into())]);
            unused.push(UnusedSetting { variable, value: value.into(), key: Some(("env", table.into())) });
        }
    }
    let flags = go_flags::split(env.get("GOFLAGS").unwrap_or_default()).unwrap_or_default();
    unused.extend(flags.into_iter().filter_map(|flag| unused_flag(flag, program)));
    unused
}

/// The settings that concern a build's one C compiler, whose keys are the agent's.
pub(crate) fn unused_c_settings(env: &Env, programs: &[&Program]) -> Vec<UnusedSetting> {
    let env = environment::with_saved_settings(env);
    let Some(program) = programs.iter().find(|program| program.cgo) else {
        let is_wanted = !programs.is_empty() && env.get("CGO_ENABLED") == Some("1");
        let setting = UnusedSetting { variable: "CGO_ENABLED", value: "cgo".into(), key: Some(("cgo", true.into())) };
        return Vec::from_iter(is_wanted.then_some(setting));
    };
    let mut unused = Vec::new();
    for variable in ["CC", "CXX"] {
        // Any other compiler is the one for this machine's own programs.
        if let Some(value) = env.get(variable).filter(|value| value.contains("mingw") || value.contains("windows"))
            && program.env.get(variable).is_none_or(|own| own != value)
        {
            let table = toml::Table::from_iter([(variable.to_owned(), value.into())]);
            unused.push(UnusedSetting { variable, value: value.into(), key: Some(("env", table.into())) });
        }
    }
    unused
}

fn unused_flag(flag: &str, program: &Program) -> Option<UnusedSetting> {
    let bare = flag.trim_start_matches('-');
    let (name, value) = bare.split_once('=').unwrap_or((bare, "true"));
    let key = match name {
        "tags" => {
            let mut tags: Vec<&str> = value.split([',', ' ']).filter(|tag| !tag.is_empty()).collect();
            tags.retain(|tag| !program.flag("tags").split(',').any(|own| own == *tag));
            Some(("tags", non_empty(tags)?))
        }
        "ldflags" => {
            let own = go_flags::split(program.flag("ldflags")).unwrap_or_default();
            let words = go_flags::split(value).unwrap_or_default();
            if words.iter().all(|word| own.contains(word)) {
                return None;
            }
            Some(("ldflags", words.into()))
        }
        "gcflags" if value != program.flag("gcflags") => program.to.is_none().then(|| ("gcflags", value.into())),
        // Go would then pass over the vendor folder, and any patch in it.
        "mod" if value != "vendor" && program.module.join("vendor/modules.txt").exists() => None,
        "pgo" if value == "auto" => return None,
        _ if FLAGS_WITHOUT_A_KEY.contains(&name) && value != "false" => None,
        _ => return None,
    };
    Some(UnusedSetting { variable: "GOFLAGS", value: flag.into(), key })
}

fn non_empty(words: Vec<&str>) -> Option<toml::Value> {
    (!words.is_empty()).then(|| words.into())
}
