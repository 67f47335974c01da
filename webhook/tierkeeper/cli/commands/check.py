"""`tierkeeper check`."""

import sys
from typing import Annotated

import typer

from tierkeeper.cli import options
from tierkeeper.cli.exits import DENIED, UNUSABLE, complain
from tierkeeper.report.formats import Output, render


def command(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Files or folders; - is standard input.")
    ],
    policy: options.PolicyFile = None,
    state: options.StatePaths = None,
    bundle: options.Bundles = None,
    opa_url: options.OpaUrl = None,
    namespace: options.Namespace = None,
    output: Annotated[Output, typer.Option("--output", "-o")] = Output.text,
    own_namespace: options.OwnNamespace = options.OWN_NAMESPACE,
) -> None:
    """Give manifests the verdict that the cluster would."""
    from tierkeeper.admission.dry_run import identity, manifest_request, predict
    from tierkeeper.admission.request import UserInfo
    from tierkeeper.cli import inputs
    from tierkeeper.cli.sources import Sources
    from tierkeeper.report.model import Report, Result

    sources = Sources(
        policy_file=policy,
        state_paths=state,
        bundle_files=bundle,
        opa_url=opa_url,
        namespace=namespace,
        own_namespace=own_namespace,
    )
    namespace, stored = sources.default_namespace, sources.state_documents
    pipeline = sources.new_pipeline()
    given = inputs.read_objects(paths)
    existing = {identity(document.value, namespace): document.value for document in stored}
    requests = []
    for document in given.manifests:
        known_as = identity(document.value, namespace)
        old = existing.get(known_as) if known_as.name else None
        requests.append(manifest_request(document.value, known_as, old, UserInfo()))
    report = Report(errors=given.errors, skipped=given.skipped, rules=pipeline.rulebook.rules)
    for document, request, verdict in zip(
        given.manifests, requests, predict(pipeline, requests), strict=True
    ):
        report.results.append(
            Result(
                document.value["apiVersion"],
                request.kind.kind,
                request.namespace,
                request.object_name,
                verdict,
                document,
            )
        )
    sys.stdout.write(render(report, output))
    for error in report.errors:
        complain(str(error))
    if not report.results and not report.errors:
        complain("the input holds no Kubernetes objects")
    if report.errors or not report.results:
        raise typer.Exit(UNUSABLE)
    raise typer.Exit(DENIED if report.summary["denied"] else 0)
