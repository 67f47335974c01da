"""Flags that several commands share."""

import re
from typing import Annotated

import typer

from tierkeeper.kube.resource_names import is_namespace_name

OWN_NAMESPACE = "tierkeeper-system"


def _namespace(name: str | None) -> str | None:
    if name is not None and not is_namespace_name(name):
        raise typer.BadParameter(f"{name!r} is not a namespace name")
    return name


def _opa_url(url: str | None) -> str | None:
    if url is not None and not re.fullmatch(
        r"https?://([\w.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?/?", url
    ):
        raise typer.BadParameter("expected http://HOST:PORT or https://HOST:PORT")
    return url


PolicyFile = Annotated[
    str | None, typer.Option("--policy", metavar="FILE", help="The CapacityPolicy.")
]
StatePaths = Annotated[
    list[str] | None,
    typer.Option(
        "--state",
        metavar="PATH",
        help="Cluster objects from files or folders; no API server is contacted. Repeatable.",
    ),
]
Bundles = Annotated[
    list[str] | None,
    typer.Option("--bundle", metavar="FILE", help="Custom rules from `bundle build`. Repeatable."),
]
OpaUrl = Annotated[
    str | None,
    typer.Option(
        "--opa-url",
        metavar="URL",
        callback=_opa_url,
        help="Evaluate on this OPA server. TIERKEEPER_OPA_TOKEN holds its bearer token, if any.",
    ),
]
Kubeconfig = Annotated[
    str | None, typer.Option("--kubeconfig", metavar="FILE", help="As in kubectl.")
]
Context = Annotated[str | None, typer.Option("--context", metavar="NAME", help="As in kubectl.")]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace",
        "-n",
        metavar="NAME",
        callback=_namespace,
        help="The namespace of objects that name none.",
    ),
]
OwnNamespace = Annotated[
    str,
    typer.Option(
        "--own-namespace",
        metavar="NAME",
        callback=_namespace,
        help="Where Tierkeeper runs and keeps its reservations. Always exempt.",
    ),
]
