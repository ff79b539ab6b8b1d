"""Finds ragsplice and the load generator."""

import json
import os
import subprocess
from pathlib import Path

from .bench import ROOT

BUILD = ["cargo", "build", "--locked", "--profile", "dist", "--bin", "ragsplice", "--bench", "load"]


def find_or_build() -> tuple[Path, Path]:
    ragsplice, load = os.environ.get("RAGSPLICE_BIN"), os.environ.get("LOAD_BIN")
    if not (ragsplice and load):
        built = build()
        ragsplice, load = ragsplice or built["ragsplice"], load or built["load"]
    return Path(ragsplice).resolve(), Path(load).resolve()


def build() -> dict[str, str]:
    """Asks cargo where the programs are, since a benchmark's file name has a hash in it."""
    command = [*BUILD, "--message-format", "json-render-diagnostics"]
    output = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout
    messages = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    return {message["target"]["name"]: message["executable"] for message in messages if message.get("executable")}
