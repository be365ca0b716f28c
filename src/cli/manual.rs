//! Shell completions and the man page, both made from the definition of the command line.

use std::io::Write;

use clap::CommandFactory;
use clap_mangen::Man as Page;

use super::{Answer, Arguments, Output};

pub fn completions(shell: clap_complete::Shell, out: &mut Output) -> anyhow::Result<Answer> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "ctxscope", &mut script);
    out.write_all(&script)?;
    Ok(Answer::Yes)
}

pub fn man_page(out: &mut Output) -> anyhow::Result<Answer> {
    let mut program = Arguments::command().disable_help_subcommand(true);
    program.build();
    let page = Page::new(program.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_options_section(out)?;
    writeln!(out, ".SH COMMANDS")?;
    program.get_subcommands().try_for_each(|command| describe(command, "ctxscope", out))?;
    writeln!(out, ".SH EXIT STATUS\n0: fine. 1: the answer is no. 2: the command could not run.")?;
    Ok(Answer::Yes)
}

/// One page holds every command, so `man ctxscope` is all there is to install.
fn describe(command: &clap::Command, parent: &str, out: &mut Output) -> std::io::Result<()> {
    let name = format!("{parent} {}", command.get_name());
    let own_flags = command.clone().mut_args(|argument| {
        let is_shared = argument.is_global_set() || argument.get_id() == "help";
        argument.hide(is_shared)
    });
    let help = own_flags.term_width(72).render_help().to_string();
    let mut section = clap_mangen::roff::Roff::new();
    section.control("SS", [name.as_str()]).control("nf", []).text([clap_mangen::roff::roman(help)]).control("fi", []);
    out.write_all(section.to_roff().as_bytes())?;
    command.get_subcommands().try_for_each(|inner| describe(inner, &name, out))
}
