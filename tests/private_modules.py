"""A contract for import-linter: only its own package imports a module named `_name`."""

from importlinter import Contract, ContractCheck, output


def owners(module):
    parts = module.split(".")
    return [".".join(parts[:at]) for at, part in enumerate(parts) if at and part.startswith("_")]


class PrivateModules(Contract):
    def check(self, graph, verbose):
        breaches = [
            (importer, module)
            for module in sorted(graph.modules)
            for importer in sorted(graph.find_modules_that_directly_import(module))
            if not all(f"{importer}.".startswith(f"{owner}.") for owner in owners(module))
        ]
        return ContractCheck(kept=not breaches, metadata={"breaches": breaches})

    def render_broken_contract(self, check):
        for importer, module in check.metadata["breaches"]:
            output.print_error(f"{importer} imports {module}")
