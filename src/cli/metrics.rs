use super::{Answer, Options, Output};
use crate::report;

pub fn run(options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
    let mut scanner = options.scanner_of(options.places()?);
    let model = scanner.load();
    let checks = scanner.verify(&model, |_| true);
    out.verbatim(report::metrics(&model, &checks, jiff::Timestamp::now()).as_bytes())?;
    Ok(Answer::Yes)
}
