"""Other tools' formats, read by pyAgrum: XMLBIF, GeNIe's XDSL and DSL, and Hugin's NET."""

import tempfile
from pathlib import Path

from streamuncertain.bayes.node import Node
from streamuncertain.errors import InputError, import_extra

FOREIGN = {
    **dict.fromkeys([".xml", ".xmlbif", ".bifxml"], ".bifxml"),
    **{suffix: suffix for suffix in (".xdsl", ".dsl", ".net")},
}
"""Each suffix, and the one by which pyAgrum knows that format."""


def parse_foreign(text: str, suffix: str) -> list[Node]:
    gum = import_extra("pyagrum", "networks")
    with tempfile.TemporaryDirectory() as folder:  # pyAgrum reads only plain files, by their name.
        copy = Path(folder, f"network{FOREIGN[suffix]}")
        copy.write_text(text, encoding="utf-8")
        try:
            network = gum.loadBN(str(copy))
        except gum.GumException as error:
            cause = " ".join(str(error).replace(str(copy), "").split())
            remedy = "Check that the suffix names its format, or export it as BIF."
            raise InputError(f"pyAgrum cannot read it: {cause:.200}", remedy) from None
    nodes = []
    for number in sorted(network.nodes()):
        table, variable = network.cpt(number), network.variable(number)
        parents = table.names[:0:-1]  # As an array, it has its axes in the reverse order.
        nodes.append(Node(variable.name(), table.toarray(), parents, variable.labels()))
    return nodes
