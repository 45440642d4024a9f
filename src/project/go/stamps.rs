//! Which stamps a program lacks. Go's linker says nothing about a `-X` for a variable that the program does not use.

use super::{Compiler, Program};
use crate::io::exe::string_variables;
use crate::io::store::Blob;
use crate::project::snapshot::Snapshot;
use crate::{Error, Result};

/// Fails unless each of the stamps called `names` has reached `exe`, which was compiled from `program`.
pub(crate) fn require_stamps(
    compiler: &Compiler,
    program: &Program,
    snapshot: &Snapshot,
    exe: &Blob,
    names: &[&String],
) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let present = string_variables(&exe.read(exe.size)?)?;
    let mut missing = Vec::new();
    let mut doubtful = Vec::new();
    for (name, value) in program.stamps.iter().filter(|(name, value)| names.contains(name) && !value.is_empty()) {
        let holders = present.iter().filter(|text| *text == value).count();
        if holders == 0 {
            missing.push(name);
        } else if holders < program.stamps.values().filter(|other| *other == value).count() {
            doubtful.push(name);
        }
    }
    if !doubtful.is_empty() {
        // The exe keeps no names. Where stamps share a value, a second link with a value for each tells them apart.
        let mut probe = program.clone();
        for name in &doubtful {
            probe.add_ldflags(&format!("-X {name}={}", marker(name)));
        }
        let exe = compiler.build(&probe, snapshot)?;
        let present = string_variables(&exe.read(exe.size)?)?;
        missing.extend(doubtful.into_iter().filter(|name| !present.contains(&marker(name))));
    }
    if missing.is_empty() { Ok(()) } else { Err(missing_stamps(program, &missing)) }
}

fn marker(name: &str) -> String {
    format!("rke2-xtask:{name}")
}

pub(crate) fn missing_stamps(program: &Program, names: &[&String]) -> Error {
    let mut error = Error::new(format!("{} lacks a variable that the recipe stamps", program.label()));
    for (name, value) in program.stamps.iter().filter(|(name, _)| names.contains(name)) {
        error = error.because(format!("it does not hold {value}, which was stamped as {name}"));
    }
    error.hint(
        "the linker skips a stamp unless the program uses a string variable of exactly that package and name; \
         correct the name, or delete the stamp",
    )
}
