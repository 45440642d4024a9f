//! The C compiler that cgo needs.

use std::path::Path;

use xshell::cmd;

use super::{Linking, MINGW, Program};
use crate::Result;
use crate::base::env::shell_in;
use crate::base::error::bail;
use crate::io::session::Session;
use crate::model::recipe::AgentRecipe;

/// The compiler's own account of its version, if one of `programs` needs it.
pub(crate) fn c_compiler_for<'p>(
    session: &Session,
    programs: impl IntoIterator<Item = &'p Program>,
) -> Result<Option<String>> {
    match programs.into_iter().find(|program| program.cgo) {
        Some(program) => c_compiler(session, program.env.get("CC").map_or(MINGW, String::as_str)).map(Some),
        None => Ok(None),
    }
}

/// The same, for the agent alone.
pub(crate) fn c_compiler_of(session: &Session, agent: &AgentRecipe) -> Result<Option<String>> {
    c_compiler_for(session, [&Program::agent(Path::new(""), agent, &Linking::default())?])
}

/// `command` is a value of `CC`: a program, and maybe arguments.
pub(crate) fn c_compiler(session: &Session, command: &str) -> Result<String> {
    let mut words = command.split_whitespace();
    let name = words.next().unwrap_or_default();
    let Some(program) = session.env.programs(name).into_iter().next() else {
        bail!(
            "the build uses cgo, and its C compiler {name} is not installed";
            "install MinGW: the package is gcc-mingw-w64-x86-64 on Debian and Ubuntu, mingw64-gcc on Fedora, and \
             mingw-w64-gcc on Alpine"
        );
    };
    let mut env = super::environment::of(session);
    env.set("LC_ALL", "C");
    let shell = shell_in(Path::new("/"))?;
    let output = env.run(cmd!(shell, "{program} {words...} --version"))?;
    match String::from_utf8_lossy(&output.stdout).lines().next() {
        Some(version) if output.status.success() => Ok(version.to_owned()),
        _ => {
            bail!("{} --version failed: {}", program.display(), super::complaint(&env, &output); "install MinGW again")
        }
    }
}
