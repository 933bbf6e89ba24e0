"""Writes the linker script that gathers the code of a start and a few steps, as valgrind sees them run.

Functions are named by prefix, without the hashes that vary between builds. A stale script only costs memory.
"""

import itertools
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from .rig import ROOT, Project, read

# A line of the script is worth this many bytes of code that never runs.
LINE_COST = 2048
# These choose their code by processor, and valgrind plays an older one.
WHOLE = {"libsha2", "libmemchr"}
SECTION = re.compile(
    r"\s(\w+)\s+\d+ +\S*/(\w+)-[0-9a-f]{16}\.\S*:\(\.text\.((?:unlikely\.)?)(.*)\)$", re.MULTILINE
)


def functions_run():
    with Project(probe=False) as project:
        valgrind = f"valgrind -q --tool=callgrind --demangle=no --callgrind-out-file={project.root}/calls.%p"
        script = f'#!/bin/sh\nexec {valgrind} --compress-strings=no {shlex.quote(os.environ["DSH"])} "$@"'
        os.environ["DSH"] = str(project.write("dsh", script))
        Path(os.environ["DSH"]).chmod(0o700)
        subprocess.run(["git", "init", "-q", project.workspace], check=True)
        for flags in [[], ["--json", "--continue"]]:
            project.model.play(*([read(step)] for step in range(40)))
            project.run("headless", *flags, "Go.")
        calls = "".join(path.read_text() for path in project.root.glob("calls.*"))
    return set(re.findall(r"^fn=([^'\n]+)", calls, re.MULTILINE))


def cover(sections, depth=0):
    """The cheapest prefixes that hold every section that ran, and their cost. Sections are sorted by name."""
    if not any(ran for _, _, ran in sections):
        return 0, []
    whole = LINE_COST + sum(size for _, size, ran in sections if not ran), [sections[0][0][:depth]]
    if whole[0] < 2 * LINE_COST or len(sections[0][0]) == depth:
        return whole
    groups = itertools.groupby(sections, lambda section: section[0][depth])
    parts = [cover(list(group), depth + 1) for _, group in groups]
    return min(whole, (sum(cost for cost, _ in parts), [prefix for _, some in parts for prefix in some]))


hot, crates = functions_run(), defaultdict(list)
for size, crate, unlikely, name in SECTION.findall(Path(sys.argv[1]).read_text()):
    stable = re.sub(r"(?<=17h)[0-9a-f]{16}E.*|Cs\w{10,11}_.*|\.llvm\..*", "", name)
    crates[crate].append((f"{unlikely}{stable}\0", int(size, 16), name in hot or crate in WHOLE))
lines = ["/* Written by `just hot-code`. */", "SECTIONS { .text.hot : {"]
for crate, sections in sorted(crates.items()):
    if prefixes := cover(sorted(sections))[1]:
        lines += [
            f"*/deps/{crate}-*(" if crate == "dsh" else f"*/{crate}-*(",
            *(f"  .text.{prefix.rstrip(chr(0))}*" for prefix in prefixes),
            ")",
        ]
assert len(lines) > 100, "no function that ran is in the link map"
lines += ["} } INSERT BEFORE .text;\n"]
(ROOT / "crates/cli/hot-code.ld").write_text("\n".join(lines))
