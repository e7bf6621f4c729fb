"""A contract for import-linter, whose own check for cycles is between folders."""

from graphlib import CycleError, TopologicalSorter

from importlinter import Contract, ContractCheck, output


class NoImportCycles(Contract):
    """No module imports itself through others, not even for type hints or within a function."""

    def check(self, graph, verbose):
        # The linter takes a compiled module for the package's root.
        imports = {
            m: graph.find_modules_directly_imported_by(m) - {"gossamer"} for m in graph.modules
        }
        try:
            TopologicalSorter(imports).prepare()
        except CycleError as error:
            return ContractCheck(kept=False, metadata={"cycle": error.args[1]})
        return ContractCheck(kept=True)

    def render_broken_contract(self, check):
        output.print_error(" imports ".join(reversed(check.metadata["cycle"])))
