"""A throwaway CA, with a certificate for the server and one for a client."""

import ssl

import trustme

SERVICE = "eqclass.kube-system.svc"


class Certificates:
    def __init__(self, directory):
        directory.mkdir(exist_ok=True)
        names = ("ca.crt", "tls.crt", "tls.key", "client.crt", "client.key")
        self.ca, self.cert, self.key, self.client_cert, self.client_key = (directory / name for name in names)
        self.renew()

    def renew(self, names=("127.0.0.1", SERVICE)):
        """Every file, from a new CA."""
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca)
        for issued, cert, key in (
            (authority.issue_cert(*names), self.cert, self.key),
            (authority.issue_cert("client.example.com"), self.client_cert, self.client_key),
        ):
            issued.cert_chain_pems[0].write_to_path(cert)
            issued.private_key_pem.write_to_path(key)

    def context(self, identity=None):
        """A client's, which trusts this CA and shows the client certificate of `identity`."""
        context = ssl.create_default_context(cafile=self.ca)
        if identity:
            context.load_cert_chain(identity.client_cert, identity.client_key)
        return context

    def client_files(self):
        return {"ca_file": self.ca, "cert_file": self.client_cert, "key_file": self.client_key}
