"""The certificate that HTTP and gRPC are served with, as its files now stand."""

import asyncio
import ssl

import grpc
import structlog

from corral.api.errors import CorralError
from corral.common.channels import read_pem
from corral.common.config.server import Tls
from corral.common.errors import invalid

_RELOAD_SECONDS = 2

log = structlog.get_logger()


class Certificate:
    def __init__(self, tls: Tls) -> None:
        self._tls = tls
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._key_and_chain = b"", b""
        self._load()

    def grpc_credentials(self) -> grpc.ServerCredentials:
        def current() -> grpc.ServerCertificateConfiguration:
            return grpc.ssl_server_certificate_configuration([self._key_and_chain])

        return grpc.dynamic_ssl_server_credentials(current(), current)

    async def follow(self) -> None:
        complaint = ""
        while True:
            await asyncio.sleep(_RELOAD_SECONDS)
            try:
                self._load()
            except CorralError as error:
                if error.message != complaint:
                    log.error("certificate not reloaded", cause=error.message)
                complaint = error.message

    def _load(self) -> None:
        key, chain = self._tls.key_file, self._tls.cert_file
        if (found := (read_pem(key, "key_file"), read_pem(chain, "cert_file"))) == self._key_and_chain:
            return
        try:
            # A spare context first: a pair that fails would leave the one in use half changed.
            for context in (ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self.context):
                context.load_cert_chain(chain, key, password="")
        except OSError as error:
            advice = "both must be PEM, and the key must have no password"
            raise invalid(f"tls: {key} is not the key of the certificate in {chain}; {advice}.") from error
        self._key_and_chain = found
