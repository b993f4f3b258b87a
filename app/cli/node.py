"""likethese node"""

import os

import click


@click.command("node")
@click.argument("address")
@click.argument("ray_options", nargs=-1)
@click.option("--head", is_flag=True, help="Be the head, at an ADDRESS of this machine.")
@click.option("--cores", type=click.IntRange(0), help="Offer this many for indexing, not all.")
@click.option("--background", is_flag=True, help="Return once it has started; `ray stop` ends it.")
def command(
    address: str, ray_options: tuple[str, ...], head: bool, cores: int | None, background: bool
) -> None:
    """Run a node of the Ray cluster whose head is at ADDRESS (HOST:PORT).

    This is `ray start` with token authentication, and without its dashboard, its reports and its
    questions to cloud metadata services. Every node needs the same secret in RAY_AUTH_TOKEN.
    Anything after `--` goes to `ray start`.
    """
    from index.ray.cluster import start_node

    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise click.UsageError(f"Give the head's address as HOST:PORT, not {address}.")
    if not os.environ.get("RAY_AUTH_TOKEN"):
        raise click.UsageError("Set RAY_AUTH_TOKEN to a long secret, the same on every node.")
    options = [*ray_options]
    if cores is not None:
        options.append(f"--num-cpus={cores}")
    if not background:
        options.append("--block")
    start_node(host, int(port), head=head, options=options)
