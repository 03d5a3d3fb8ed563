"""python -m training {words|wording|statements|ranking} [SET.json...]

Run `make build` after each.
"""

import argparse
from pathlib import Path

from tests import servers

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("part", choices=("words", "wording", "statements", "ranking"))
parser.add_argument("sets", nargs="*", type=Path, help="public sets for the ranking")
given = parser.parse_args()

# Each part has packages of its own, some of which take seconds to import.
if given.part == "words":
    from training import table

    table.write()
elif given.part == "wording":
    from training import wording

    wording.write()
elif given.part == "statements":
    from training import statement_examples, statement_model

    statement_model.write(sorted(statement_examples.FOLDER.glob("*.txt")))
else:
    from training import ranking

    with servers.start_server() as server:
        ranking.write(server.url, given.sets)
