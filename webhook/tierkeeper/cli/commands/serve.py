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
    from tierkeeper.cli import inputs
    from tierkeeper.cluster.credentials import load_credentials
    from tierkeeper.files.documents import read_bytes
    from tierkeeper.rego.rulebook import Rulebook
    from tierkeeper.server import service
    from tierkeeper.server.listener import ListenError
    from tierkeeper.server.logs import configure_logging

    configure_logging()
    rulebook = Rulebook()
    policy_bytes = read_bytes(policy) if policy else b""
    contract = inputs.load_policy(policy, rulebook.rules, policy_bytes)
    fixed_state = inputs.state_from(inputs.read_state_files(state or []))
    # For a webhook the files are the whole cluster: a class that they lack does not exist.
    fixed_state.classes.known = fixed_state.lists_all_classes = True
    settings = service.Settings(
        host=host,
        port=port,
        status_port=status_port,
        cert_dir=cert_dir,
        reservation_seconds=reservation_seconds,
        credentials=None if state else load_credentials(kubeconfig, context),
        policy_file=(policy, policy_bytes) if policy else None,
    )
    try:
        uvloop.run(
            service.serve(Pipeline(contract, rulebook, fixed_state, own_namespace), settings)
        )
    except ListenError as error:
        fail(str(error))
