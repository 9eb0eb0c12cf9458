"""The manual's pages, and the commands in them."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def run_blocks(page, language, service, folder):
    """Run a page's `sh` or `python` blocks as one script against the service. Returns what it printed."""
    script = "\n".join(blocks(page, language))
    assert script, f"{page} has no {language} block"
    env = service.env | {
        "MAPLEDGER_URL": service.url,
        "MAPLEDGER_KEY": service.key,
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
    }
    program = {"sh": ["bash", "-euo", "pipefail"], "python": [sys.executable]}[language]
    done = subprocess.run([*program, "-c", script], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    return done.stdout
