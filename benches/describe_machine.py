"""Enters this machine with asv, and prints its name. `asv machine` would leave out its hardware.

python -m benches.describe_machine [NAME]
"""

import platform
import re
import sys
from pathlib import Path

from asv.machine import Machine, MachineCollection

# A virtual machine may give several generations one name, and Linux on Arm gives none.
_MODEL_NUMBERS = ("cpu family", "model", "CPU implementer", "CPU part")


def cpu_model(name: str) -> str:
    path = Path("/proc/cpuinfo")
    listed = path.read_text() if path.exists() else ""
    facts = dict(re.findall(r"^(.+?)\s*: (.*)", listed, re.MULTILINE))
    name = re.sub(r"\((R|TM)\)|@.*|\d+-Core|\b(CPU|Processor)\b", "", name)
    return " ".join([name, *(facts[number] for number in _MODEL_NUMBERS if number in facts)])


def default_name(hardware: dict[str, str]) -> str:
    """From the system, the architecture, the CPU's model and the number of cores."""
    cpu, cores = cpu_model(hardware["cpu"]), f"{hardware['num_cpu']}cpu"
    return "-".join(
        re.findall(r"\w+", f"{platform.system()} {hardware['arch']} {cpu} {cores}")
    ).lower()


if __name__ == "__main__":
    hardware = Machine.get_defaults()
    name = sys.argv[1] if sys.argv[1:] else default_name(hardware)
    MachineCollection.save(name, hardware | {"machine": name})
    print(name)
