#!/usr/bin/env python3
"""Remakes every screenshot by driving the real program's demo in tmux.

    python3 screenshots/make.py [BINARY]

With no BINARY it builds one. It needs tmux, and what render.py needs.
"""

from __future__ import annotations

import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import render

HERE = Path(__file__).resolve().parent
PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Shot:
    name: str
    # Keys to type, then the text to wait for.
    steps: tuple[tuple[str, str], ...]
    theme: str = "dark"
    size: tuple[int, int] = (132, 34)


SHOTS = (
    Shot("window", (("8", "in the window"), ("\t", "history"))),
    Shot("sessions", (("/search-index\r\rkk", "compaction"),)),
    Shot("sessions-80x24", (("", "Needs attention"),), theme="terminal", size=(80, 24)),
    Shot("trends", (("Gt", "delivery on"),), theme="light"),
    Shot("capture", (("/ledger-export\r\r\r", "sha256"), ("/refunds appear\r", "match 1 of"))),
    Shot("reader", (("/ledger-export\r\r\r", "sha256"), ("/Ground rules\r", "match 1"), ("r", "Markdown ·"))),
    Shot("sizes", (("/ledger-export\r\r\r", "sha256"), ("s", "in all")), theme="light"),
    Shot("changes", (("/ledger-export\r\rgjjjd", "equirement"),)),
    Shot("doctor", (("4", "evidence"),)),
    Shot("live", (("5", "will be full"), ("", "hb-0010"), ("k", "what"))),
    Shot("preference", (("6", "revision"), ("-", "plan"))),
    Shot("sources", (("7", "Release"), ("jjjjj", "runbook")), theme="light"),
)


def wait_for(tmux: list[str], text: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while text not in (screen := subprocess.check_output([*tmux, "capture-pane", "-p"], text=True)):
        if time.monotonic() > deadline:
            raise SystemExit(f"waited for {text!r}, saw:\n{screen}")
        time.sleep(0.05)


def take(shot: Shot, binary: Path) -> None:
    with tempfile.TemporaryDirectory() as home:
        tmux = ["tmux", "-u", "-f", "/dev/null", "-S", f"{home}/socket"]
        program = shlex.join(["env", "-i", f"HOME={home}", "TZ=UTC", str(binary), "demo", "--theme", shot.theme])
        subprocess.run([*tmux, "new", "-d", "-x", str(shot.size[0]), "-y", str(shot.size[1]), program], check=True)
        try:
            wait_for(tmux, "●")
            for keys, sight in shot.steps:
                subprocess.run([*tmux, "send-keys", "-l", keys], check=True)
                wait_for(tmux, sight)
            time.sleep(0.3)
            render.render(tmux, render.LIGHT if shot.theme == "light" else render.DARK, HERE / f"{shot.name}.png")
        finally:
            subprocess.run([*tmux, "kill-server"], check=False)


def main() -> None:
    if len(sys.argv) == 1:
        subprocess.run(["cargo", "build", "--release"], cwd=HERE.parent, check=True)
    binary = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else HERE.parent / "target/release/ctxscope"
    for shot in SHOTS:
        take(shot, binary)
        print(f"{shot.name}.png")


if __name__ == "__main__":
    main()
