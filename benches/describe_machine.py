"""Enters this machine with asv under the given name. `asv machine` would leave out its hardware."""

import sys

from asv.machine import Machine, MachineCollection

if __name__ == "__main__":
    name = sys.argv[1]
    MachineCollection.save(name, Machine.get_defaults() | {"machine": name})
