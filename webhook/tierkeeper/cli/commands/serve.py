"""`tierkeeper serve`."""

from pathlib import Path
from typing import Annotated

import typer

from tierkeeper.cli import options
from tierkeeper.cli.exits import fail


def command(
    policy: options.PolicyFile = None,
    state: options.StatePaths = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    bundle: options.Bundles = None,
    opa_url: options.OpaUrl = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="HTTPS: /validate and /mutate.")
    ] = 8443,
    status_port: Annotated[
        int, typer.Option(min=0, max=65535, help="HTTP: /healthz, /readyz and /metrics.")
    ] = 8080,
    cert_dir: Annotated[
        Path, typer.Option(help="Holds tls.crt, tls.key and ca.crt, which are made if absent.")
    ] = Path("certs"),
    own_namespace: options.OwnNamespace = options.OWN_NAMESPACE,
    decision_log: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write decisions here, with rotation, and not to stdout."
        ),
    ] = None,
    backstop: Annotated[
        bool,
        typer.Option(
            "--backstop",
            help="The backstop is installed: refuse forbidden classes in /mutate, ahead of it.",
        ),
    ] = False,
    reservation_seconds: Annotated[
        float,
        typer.Option(
            min=1,
            help="How long an admitted quota write holds its capacity. It must outlast the 34"
            " seconds that the API server gives a write; the rest allows for clock skew.",
        ),
    ] = 40,
) -> None:
    """Run the admission webhook."""
    import uvloop

    from tierkeeper.admission.pipeline import Pipeline
    from tierkeeper.cli.sources import Sources
    from tierkeeper.server import service
    from tierkeeper.server.listener import ListenError
    from tierkeeper.server.logs import configure_logging

    configure_logging()
    # The server watches the cluster itself, so only files are loaded here.
    sources = Sources(
        policy_file=policy,
        state_paths=state,
        kubeconfig=kubeconfig,
        context=context,
        bundle_files=bundle,
        opa_url=opa_url,
    )
    first_policy, fixed_state = sources.policy_text(sources.rulebook.rules), sources.new_state()
    # For a webhook the files are the whole cluster: a class that they lack does not exist.
    fixed_state.classes.known = fixed_state.lists_all_classes = True
    pipeline = Pipeline(
        first_policy, sources.rulebook, fixed_state, own_namespace, has_backstop=backstop
    )
    settings = service.Settings(
        host=host,
        port=port,
        status_port=status_port,
        cert_dir=cert_dir,
        reservation_seconds=reservation_seconds,
        credentials=None if state else sources.credentials,
        policy_file=(policy, sources.policy_bytes) if policy else None,
        policy_text=sources.policy_text,
        bundles=sources.bundles,
        decision_log=decision_log,
    )
    try:
        uvloop.run(service.serve(pipeline, settings))
    except ListenError as error:
        fail(str(error))
