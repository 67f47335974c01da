"""Find the API server and the way in, as kubectl would. The only importer of `kubernetes`."""

import os
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tierkeeper.cluster.errors import ClusterError


@dataclass(frozen=True)
class Credentials:
    server: str
    tls: ssl.SSLContext
    tls_server_name: str | None
    proxy: str | None
    namespace: str  # the context's default
    authorization: Callable[[], str | None]  # may block, to run a credential plugin


def load_credentials(kubeconfig: str | None, context: str | None) -> Credentials:
    # Importing it takes half a second, which commands that stay offline should not pay.
    from kubernetes import config
    from kubernetes.client.configuration import Configuration

    home_file = str(Path("~/.kube/config").expanduser())
    files = kubeconfig or os.environ.get("KUBECONFIG") or home_file
    found = any(Path(file).is_file() for file in files.split(os.pathsep) if file)
    settings, namespace = Configuration(), "default"
    try:
        if found:
            merged = config.kube_config.KubeConfigMerger(files).config
            if merged is None:
                raise ValueError("it is empty")
            loader = config.kube_config.KubeConfigLoader(merged, context, config_base_path=None)
            loader.load_and_set(settings)
            # The loader would fall back to http://localhost, and send the token there.
            if not getattr(loader, "host", ""):
                raise ValueError("the context's cluster has no server")
            namespace = loader.current_context["context"].get("namespace") or namespace
        elif not kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(settings)
        else:
            raise ClusterError(
                f"no kubeconfig at {files}; pass --kubeconfig, or --state to work from files"
            )
        tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
        # Many cluster CAs predate the extensions that Python 3.13 began to insist on.
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if settings.cert_file:
            tls.load_cert_chain(settings.cert_file, settings.key_file)
    except ClusterError:
        raise
    # The loader lets YAML, key and type errors through as they come.
    except Exception as error:
        source = files if found else "the pod's service account"
        raise ClusterError(f"cannot use {source}: {' '.join(str(error).split())}") from error
    if not settings.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE

    def authorization() -> str | None:
        try:
            value: str | None = settings.auth_settings().get("BearerToken", {}).get("value")
        except Exception as error:
            raise ClusterError(f"cannot refresh the credentials: {error}") from error
        return value and value.strip()

    return Credentials(
        server=settings.host.rstrip("/"),
        tls=tls,
        tls_server_name=settings.tls_server_name,
        proxy=settings.proxy,
        namespace=namespace,
        authorization=authorization,
    )
