//! Seeded random keys, clicks, pastes and resizes on every screen, while files change underneath.

use std::path::{Path, PathBuf};
use std::time::Duration;

use fastrand::Rng;

use crate::json_index::{damage, random_text, rounds};
use crate::support::files_under;
use crate::support::terminal::Terminal;
use crate::terminal::with_settings;

/// Nothing may quit or start another program, whether by key, by click or through the palette.
const SETTINGS: &str = "keys = { everywhere = { quit = [], palette = [] }, capture.pipe = [], reader.pipe = [] }";
const LETTERS: &str = "abcdefghijklmnoprstuvwxyzABCDEFGHIJKLMNOPRSTUVWXYZ1234567  []/\\*.?宽";
const SEQUENCES: [&str; 14] =
    ["\r", "\r", "\r", "\r", "\t", "\x1b[Z", "\x04", "\x15", "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D", ESCAPE, ESCAPE];
/// Unlike a bare one, this Esc cannot join the next key.
const ESCAPE: &str = "\x1b[27u";
const SIZES: [(u16, u16); 8] = [(1, 1), (2, 40), (200, 2), (7, 5), (30, 12), (80, 24), (80, 24), (140, 40)];

fn spoil(rng: &mut Rng, file: &Path) {
    let mut bytes = std::fs::read(file).unwrap_or_default();
    damage(rng, &mut bytes);
    let _ = if rng.u8(..4) == 0 { std::fs::remove_file(file) } else { std::fs::write(file, bytes) };
}

fn poke(rng: &mut Rng, terminal: &mut Terminal, files: &[PathBuf]) {
    let file = &files[rng.usize(..files.len())];
    match rng.u8(..100) {
        0..50 => drop(terminal.send(&rng.choice(LETTERS.chars().collect::<Vec<_>>()).unwrap().to_string())),
        50..84 => drop(terminal.send(rng.choice(SEQUENCES).unwrap())),
        84..92 => drop(
            terminal.send(
                &format!("\x1b[<{};{};{}M", rng.choice([0, 0, 64, 65]).unwrap(), rng.u8(1..100), rng.u8(1..22))
                    .repeat(rng.usize(1..3)),
            ),
        ),
        92..94 => drop(terminal.paste(&if rng.bool() {
            file.display().to_string()
        } else {
            random_text(rng).replace('\x1b', "")
        })),
        94..97 => {
            let (columns, rows) = rng.choice(SIZES).unwrap();
            terminal.resize(columns, rows);
        }
        _ => spoil(rng, file),
    }
}

#[test]
fn no_input_crashes_or_hangs_any_screen() {
    for seed in rounds(4) {
        let (sandbox, mut rng) = (with_settings(SETTINGS), Rng::with_seed(seed));
        assert_eq!(sandbox.run(["demo", "--write", "home"]).code, 0);
        let files = files_under(&sandbox.path("home"));
        let mut terminal = sandbox.terminal(80, 24, ["--home", "home"]);
        terminal.wait_for("●");
        for _ in 0..400 {
            poke(&mut rng, &mut terminal, &files);
            terminal.read(Duration::from_millis(10));
            assert!(
                !terminal.is_restored(),
                "seed {seed}:\n{}",
                String::from_utf8_lossy(&terminal.written[terminal.written.len().saturating_sub(3000)..])
            );
        }
        // A screen that still answers can show its help.
        terminal.resize(100, 50).send(&ESCAPE.repeat(3)).send("2?").wait_for("any other key closes");
    }
}
