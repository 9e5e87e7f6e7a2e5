# Reads a design with the arguments in a JSON file, and writes it as Yosys JSON. No step moves, merges or
# re-associates logic.
import json
import os
import re
import sys
from pathlib import Path

sys.path.insert(0, sys.argv[1])
from pyosys import libyosys as yosys

ASSIGNED_X = re.compile(rb"^ *assign .*'[01]*[xz].*$", re.MULTILINE)
CONSTANT = re.compile(rb"(?<= )\d+'[01xz]+(?= |$)")

design = yosys.Design()


def run(command: str) -> None:
    yosys.Pass.call(design, command.split())


def respell(assignment: re.Match[bytes]) -> bytes:
    """Writes x and z as `-`, which passes leave alone and which the JSON shows as x."""
    return CONSTANT.sub(lambda bits: bits[0].translate(bytes.maketrans(b"xz", b"--")), assignment[0])


# A link keeps the cache's path from being taken for a pattern.
if not os.path.lexists("yosys"):
    os.symlink(Path(sys.argv[1], "pyosys", "share"), "yosys")
yosys.Pass.call(design, json.loads(Path(sys.argv[2]).read_bytes()))

# `proc` gives its own temporaries an x in the branches that do not read them, and `opt_expr` removes those arms. It
# must not take the source's own x for one of them.
processes = [process for module in design.selected_modules() for process in module.selected_processes()]
if any(ASSIGNED_X.search(process.to_rtlil_str().encode()) for process in processes):
    run("write_rtlil design.il")
    text = Path("design.il")
    text.write_bytes(ASSIGNED_X.sub(respell, text.read_bytes()))
    run("design -reset")
    run("read_rtlil design.il")

run("setattr -set keep 1 t:* t:$*latch* %d")
run("proc -noopt -norom")
run("opt_expr -mux_undef c:$procmux* t:$mux t:$pmux %u %i")

# `opt_clean` drops a memory that nothing reads, unless it is one cell that can be kept.
for module in design.selected_modules():
    ports = [cell for cell in module.selected_cells() if cell.type.str().startswith("$mem")]
    memories = [(cell.type.str(), cell.getParam(yosys.IdString("\\MEMID")).decode_string()) for cell in ports]
    unread = {name for _, name in memories} - {name for kind, name in memories if kind.startswith("$memrd")}
    for name in sorted(unread):
        yosys.Pass.call(design, ["memory_collect", "m:" + name.removeprefix("\\")])

run("setattr -set keep 1 t:$mem_v2")
run("setattr -set keep 1 w:* w:$* %d t:$*latch* %co1:+[Q] %d")
run("opt_clean")
run("write_json design.json")
# Python would free the processes that it has seen, which Yosys has freed by now.
os._exit(0)
