"""Trusting a server whose certificate is privately signed."""

import ssl
from pathlib import Path

from streamuncertain.errors import InputError


def trusting(ca_file: Path | None) -> ssl.SSLContext:
    """A client's context that trusts `ca_file`, or else the system's authorities."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        remedy = "`ca_file` must be a certificate in PEM form."
        raise InputError("cannot be used.", remedy, ca_file) from error
    if ca_file:
        # Python 3.13 demands extensions that the usual recipes, such as mosquitto's, leave out.
        # The signature, the dates and the host's name are still checked.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
