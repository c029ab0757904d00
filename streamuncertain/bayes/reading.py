"""Reading a network from a file: BIF, YAML or another tool's format, plain or gzipped."""

from pathlib import Path

from streamuncertain.bayes.bif import parse_bif
from streamuncertain.bayes.foreign import FOREIGN, parse_foreign
from streamuncertain.bayes.network import Network
from streamuncertain.bayes.node import NodeError
from streamuncertain.errors import InputError
from streamuncertain.files import read_text

MOST_BYTES = 64 * 2**20
YAML_SUFFIXES = {".yaml", ".yml", ".json"}


def format_of(path: Path) -> str:
    """The file's suffix in lower case, apart from any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_network(path: Path | str) -> Network:
    """A file named `.yaml`, `.yml` or `.json` is YAML; see `FOREIGN` too. Any other is BIF."""
    path = Path(path)
    text = read_text(path, MOST_BYTES)
    try:
        if format_of(path) in FOREIGN:
            return Network(parse_foreign(text, format_of(path)))
        if format_of(path) in YAML_SUFFIXES:
            from streamuncertain.bayes.yaml import parse_yaml

            nodes, lines = parse_yaml(text)
        else:
            nodes, lines = parse_bif(text)
        try:
            return Network(nodes)
        except NodeError as error:
            error.line = lines.get((error.node, error.row)) or lines[error.node, None]
            raise
    except InputError as error:
        raise InputError(error.cause, error.remedy, path, error.line) from None
