"""TLS for every HTTP connection that eqclass opens: to the API server, a delegate or an admin port."""

import os
import ssl

from extender.model.errors import BadInput

FilePath = str | os.PathLike[str]


def client_context(
    ca_file: FilePath | None, cert_file: FilePath | None, key_file: FilePath | None
) -> ssl.SSLContext:
    """Trusts `ca_file`, or else the system's authorities. Raises BadInput, which names the file at fault."""
    loading = ca_file
    try:
        context = ssl.create_default_context(cafile=ca_file)
        if cert_file:
            loading = f"{cert_file} with {key_file or 'no key file'}"
            # Without a password, OpenSSL would ask for that of an encrypted key on the terminal.
            context.load_cert_chain(cert_file, key_file, password="")
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot use {loading}: {getattr(error, 'strerror', None) or error}") from None
    # On by default from Python 3.13. Go and gRPC accept certificates that it refuses.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
