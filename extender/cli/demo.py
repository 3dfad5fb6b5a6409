"""eqclass demo"""

from typing import Annotated

import typer


def demo(
    nodes: Annotated[int, typer.Option(min=1, max=20_000, metavar="N", help="Nodes to generate.")] = 1000,
    pods: Annotated[int, typer.Option(min=10, max=100_000, metavar="N", help="Pods to place.")] = 2000,
) -> None:
    """Place pods on a generated cluster, with no Kubernetes needed."""
    import uvloop

    from extender.cli.demo_run import run_demo

    uvloop.run(run_demo(nodes, pods))
