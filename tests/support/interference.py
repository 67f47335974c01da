"""Other parties on loopback: a second mutating webhook, and a path on which watches lag."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from dev.kube_api import checked
from dev.objects import container, pod
from dev.processes import wait_for


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def begin(self, status):
        """With no length, the body ends when the connection does."""
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()


@contextmanager
def _serving(cluster, handler):
    """Yields the URL. It borrows the control plane's certificate, which names 127.0.0.1."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.folder / "server.crt", cluster.folder / "server.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler, bind_and_activate=False) as server:
        server.request_queue_size = 64
        server.server_bind()
        server.server_activate()
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def sidecar_injector(cluster):
    """Registers a webhook that runs after ours, and adds a container to pods labelled `mesh`.

    The label's value is the container's CPU request, or `bare`.
    """

    class Injector(_Handler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            cpu = review["request"]["object"]["metadata"]["labels"]["mesh"]
            sidecar = container("mesh", None if cpu == "bare" else {"cpu": cpu})
            patch = [{"op": "add", "path": "/spec/containers/-", "value": sidecar}]
            review["response"] = {
                "uid": review.pop("request")["uid"],
                "allowed": True,
                "patchType": "JSONPatch",
                "patch": base64.b64encode(json.dumps(patch).encode()).decode(),
            }
            self.begin(200)
            self.wfile.write(json.dumps(review).encode())

    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    ca_bundle = base64.b64encode(cluster.ca_file.read_bytes()).decode()
    with _serving(cluster, Injector) as url:
        configuration = {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": "zz-mesh"},  # configurations run in the order of their names
            "webhooks": [
                {
                    "name": "mesh.example.com",
                    "admissionReviewVersions": ["v1"],
                    "sideEffects": "None",
                    "clientConfig": {"url": url, "caBundle": ca_bundle},
                    "objectSelector": {"matchExpressions": [{"key": "mesh", "operator": "Exists"}]},
                    "rules": [rule | {"resources": ["pods"]}],
                }
            ],
        }
        cluster.api.add(configuration)
        probe = pod(namespace="kube-system", labels={"mesh": "bare"})
        wait_for(lambda: len(checked(cluster.api.create(probe, True))["spec"]["containers"]) == 2)
        yield
        checked(cluster.api.delete(configuration))


class LaggingPath:
    """A read-only proxy to the throwaway API server that can hold back what watches deliver."""

    def __init__(self, cluster):
        self._cluster = cluster
        self._flowing = threading.Event()
        self._flowing.set()
        self.reads = []  # the paths of the requests that were not watches

    @contextmanager
    def watches_held(self):
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    @contextmanager
    def kubeconfig(self, folder):
        upstream, flowing, reads = self._cluster.api.http, self._flowing, self.reads

        class Proxy(_Handler):
            def do_GET(self):
                is_watch = "watch=true" in self.path
                if not is_watch:
                    reads.append(self.path)
                with (
                    suppress(OSError, httpx.TransportError),
                    upstream.stream("GET", self.path, timeout=None) as response,
                ):
                    self.begin(response.status_code)
                    for chunk in response.iter_bytes():
                        if is_watch:
                            flowing.wait()
                        self.wfile.write(chunk)

        with _serving(self._cluster, Proxy) as url:
            file = folder / "lagging.kubeconfig"
            file.write_text(self._cluster.kubeconfig.read_text().replace(self._cluster.url, url))
            yield file
