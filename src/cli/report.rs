use super::{Answer, Options, Output};
use crate::loopx::preference::Referee;
use crate::report;

pub fn run(options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
    let places = options.places()?;
    let referee = options.referee(&places);
    let mut scanner = options.scanner_of(places);
    let model = scanner.load();
    let checks = scanner.verify(&model, |_| true);
    let report = report::Report::of(&model, referee.as_ref().map(Referee::probe), &checks, jiff::Timestamp::now());
    if out.wants_json() {
        out.json(&report)?;
    } else {
        out.verbatim(report.to_string().as_bytes())?;
    }
    Ok(Answer::Yes)
}
