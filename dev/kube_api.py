"""A plain synchronous client for the throwaway API server."""

import json
import ssl
from pathlib import Path
from typing import Any

import httpx

Json = dict[str, Any]


class KubeApi:
    """Writes return the response whatever its status, since a refusal is often the point."""

    def __init__(self, server: str, ca_file: Path, token: str, headers: Any = ()) -> None:
        self._arguments = server, ca_file, token
        self._resources: dict[tuple[str, str], Json] = {}
        self.http = httpx.Client(
            base_url=server,
            verify=ssl.create_default_context(cafile=ca_file),
            headers=[("Authorization", f"Bearer {token}"), *headers],
            timeout=40,
            trust_env=False,
            limits=httpx.Limits(max_connections=100, max_keepalive_connections=100),
        )

    def impersonating(self, user: str, *groups: str) -> "KubeApi":
        """By default the user may do anything that RBAC governs, without being a master."""
        groups = groups or ("everything",)
        headers = [("Impersonate-User", user), *(("Impersonate-Group", name) for name in groups)]
        return KubeApi(*self._arguments, headers)

    def collection(self, api_version: str, kind: str, namespace: str | None = None) -> str:
        root = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        if (api_version, kind) not in self._resources:
            for entry in checked(self.http.get(root))["resources"]:
                if "/" not in entry["name"]:
                    self._resources[api_version, entry["kind"]] = entry
        resource = self._resources[api_version, kind]
        scope = f"/namespaces/{namespace}" if namespace and resource["namespaced"] else ""
        return f"{root}{scope}/{resource['name']}"

    def path(self, obj: Json, subresource: str = "") -> str:
        return f"{self._home(obj)}/{obj['metadata']['name']}/{subresource}".rstrip("/")

    def create(self, obj: Json, dry_run: bool = False) -> httpx.Response:
        return self.http.post(self._home(obj), json=obj, params=_dry(dry_run))

    def add(self, *objects: Json) -> Json:
        """Create objects that must be accepted. Returns the last one as stored."""
        return [checked(self.create(obj)) for obj in objects][-1]

    def get(self, obj: Json) -> Json | None:
        response = self.http.get(self.path(obj))
        return None if response.status_code == 404 else checked(response)

    def list(self, api_version: str, kind: str, namespace: str | None = None) -> list[Json]:
        items = checked(self.http.get(self.collection(api_version, kind, namespace)))["items"]
        return [{"apiVersion": api_version, "kind": kind} | item for item in items]

    def replace(self, obj: Json, subresource: str = "", dry_run: bool = False) -> httpx.Response:
        return self.http.put(self.path(obj, subresource), json=obj, params=_dry(dry_run))

    def patch(
        self, obj: Json, patch: Any, subresource: str = "", kind: str = "merge"
    ) -> httpx.Response:
        """`kind` is merge, strategic-merge or json."""
        headers = {"Content-Type": f"application/{kind}-patch+json"}
        path = self.path(obj, subresource)
        return self.http.patch(path, content=json.dumps(patch), headers=headers)

    def apply(self, obj: Json, dry_run: bool = False) -> httpx.Response:
        """Server-side apply."""
        return self.http.patch(
            self.path(obj),
            content=json.dumps(obj),
            headers={"Content-Type": "application/apply-patch+yaml"},
            params={"fieldManager": "dev", "force": "true", **_dry(dry_run)},
        )

    def delete(self, obj: Json, dry_run: bool = False) -> httpx.Response:
        return self.http.delete(self.path(obj), params={"gracePeriodSeconds": 0, **_dry(dry_run)})

    def _home(self, obj: Json) -> str:
        namespace = obj["metadata"].get("namespace", "default")
        return self.collection(obj["apiVersion"], obj["kind"], namespace)


def checked(response: httpx.Response) -> Json:
    if not response.is_success:
        request = response.request
        raise AssertionError(f"{request.method} {request.url.path}: {response.text}")
    return response.json()


def _dry(dry_run: bool) -> dict[str, str]:
    return {"dryRun": "All"} if dry_run else {}
