//! The `rke2-xtask` command line: arguments, progress and printing. The work is in `rke2-build`.

mod cli;
mod commands;
mod signals;
mod ui;

use std::process::ExitCode;

use rke2_build::Session;

use crate::cli::Command;
use crate::commands::{Outcome, build, inputs, kit, seal, setup, transfer, upgrade};
use crate::ui::Ui;

fn main() -> ExitCode {
    let cli = ui::parse_arguments();
    let ui = Ui::new(&cli.global);
    let session = Session::new(cli.global.settings.clone(), ui.observer());
    let outcome = dispatch(cli.command, &session, &ui);
    ui.finish(outcome)
}

fn dispatch(command: Command, session: &Session, ui: &Ui) -> Outcome {
    signals::pass_on_termination()?;
    match command {
        Command::BuildWindows(options) => build::build(&options, session, ui),
        Command::Plan(options) => build::plan(&options, session, ui),
        Command::Version { format, build } => build::version(&build, format, session, ui),
        Command::Init(arguments) => setup::init(&arguments, session, ui),
        Command::Recipe => inputs::recipe(session, ui),
        Command::Kit(options) => kit::run(&options, session, ui),
        Command::Airgap(options) => transfer::airgap(&options, session, ui),
        Command::Push(options) => transfer::push(&options, session, ui),
        Command::Delta(options) => upgrade::delta(&options, session, ui),
        Command::Apply(options) => upgrade::apply(&options, session, ui),
        Command::Check(command) => command.run(session, ui),
        Command::Lock(options) => inputs::lock(&options, session, ui),
        Command::Seal(options) => seal::run(&options, session, ui),
        Command::Vendor { dir, inputs } => inputs::vendor(&inputs, &dir, session, ui),
        Command::Cache { action } => action.unwrap_or_default().run(session, ui),
        Command::Completions { shell } => setup::completions(shell, ui),
    }
}
