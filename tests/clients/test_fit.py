"""`benches/fit.py` with the real binary, on a copy of the source."""

import json
import re
import runpy
import shutil
import subprocess
import sys

from proxy import BINARY, ENVIRONMENT, ROOT, TIME_LIMIT_SECONDS

PASSAGE = "The ferry leaves the north pier every morning and carries passengers to the island."
INVENTED = "The ferry leaves the north pier, serves warm breakfast and sells cheap souvenirs."


def test_every_fitted_constant_is_in_one_group():
    script = runpy.run_path(str(ROOT / "benches/fit.py"))
    found = [name for group in script["GROUPS"] for name in script["read_values"](script["files_of"](group))]
    sources = [(file.stem, file.read_text()) for file in ROOT.glob("src/**/*.rs")]
    blocks = [(stem, block) for stem, text in sources for block in re.findall(r"(?ms)^fitted! \{(.*?)^\}", text)]
    declared = [f"{stem}.{name}" for stem, block in blocks for name in re.findall(r"(?m)^ *(\w+) =", block)]
    assert "choice.GOOD" in found
    assert sorted(found) == sorted(set(declared))


def test_a_spoilt_constant_is_fitted_again_and_written_back(tmp_path):
    script, source = tmp_path / "benches/fit.py", tmp_path / "src/weighing.rs"
    for copy, original in [(script, "benches/fit.py"), (source, "src/grounding/check/weighing.rs")]:
        copy.parent.mkdir()
        shutil.copy(ROOT / original, copy)
    # With these, the rules find no share of new words too large.
    spoilt = re.sub(r"ADDITION = .*;", "ADDITION = 100.0;", source.read_text())
    spoilt = re.sub(r"NEW_BY_RULES = .*;", "NEW_BY_RULES = 1.0;", spoilt)
    source.write_text(spoilt)
    rows = [
        {"passages": [PASSAGE], "response": PASSAGE, "spans": []},
        {"passages": [PASSAGE], "response": INVENTED, "spans": [{"start": 0, "end": len(INVENTED)}]},
    ]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))

    output = subprocess.check_output(
        [sys.executable, script, "check", "rows.jsonl", "--only", "NEW_BY_RULES", "--step", "3", "--write"],
        cwd=tmp_path,
        env=ENVIRONMENT | {"RAGSPLICE_BIN": str(BINARY), "RAGSPLICE_VERIFIER": "none"},
        text=True,
        timeout=TIME_LIMIT_SECONDS,
    )
    assert output.endswith("weighing.NEW_BY_RULES: 1.0 to 0.25\n")
    assert source.read_text() == spoilt.replace("NEW_BY_RULES = 1.0;", "NEW_BY_RULES = 0.25;")
