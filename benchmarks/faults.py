"""The long fault runs: real processes, the real analysis, DCMTK, Orthanc and PostgreSQL.

Each starts its own servers on free loopback ports, and stops with an error if anything is lost.
"""

import tempfile
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

import click

from tests.support import fault_runs
from tests.support.postgres import running_postgres


@click.group(help=__doc__)
@click.pass_context
def main(context: click.Context) -> None:
    context.obj = Path(context.with_resource(tempfile.TemporaryDirectory()))


@main.command()
@click.option("--kills", "wanted", default=50, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--postgresql", is_flag=True)
@click.pass_obj
def kills(folder: Path, wanted: int, seed: int, postgresql: bool) -> None:
    """Kill processes while they receive, analyse and send. One that comes late is not counted."""
    with ExitStack() as stack:
        url = stack.enter_context(running_postgres()).new_database() if postgresql else None
        run = fault_runs.kill_run(folder, seed, **({"database_url": url} if url else {}))
        for studies, tally in enumerate(stack.enter_context(closing(run)), start=1):
            landed = sum(n for (_, phase), n in tally.items() if phase in fault_runs.PHASES)
            click.echo(f"{studies} studies, {landed} kills: nothing lost, one set of reports each")
            if landed >= wanted:
                break
    for (victim, phase), count in sorted(tally.items()):
        click.echo(f"{count:3}  {victim} process, {phase}")


@main.command()
@click.option("--studies", default=20, show_default=True)
@click.pass_obj
def workers(folder: Path, studies: int) -> None:
    """Two workers share the studies, and one is killed for good."""
    with running_postgres() as postgres:
        jobs = fault_runs.worker_run(folder, postgres.new_database(), studies)
    click.echo(f"All {studies} studies have one set of reports.")
    click.echo(
        f"Analysis jobs: {jobs['2']} by the worker that was killed, {jobs['1']} by the other."
    )


@main.command()
@click.option("--senders", "count", default=16, show_default=True)
@click.pass_obj
def senders(folder: Path, count: int) -> None:
    """Many senders push a study each, while a reader opens the worklist and studies."""
    images, times = fault_runs.sender_run(folder, count)
    click.echo(f"All {images} images are stored. {len(times)} pages were loaded meanwhile:")
    click.echo(f"median {1000 * times[len(times) // 2]:.0f} ms, worst {1000 * times[-1]:.0f} ms.")


@main.command()
@click.option("--studies", default=100, show_default=True)
@click.pass_obj
def memory(folder: Path, studies: int) -> None:
    """Each process's memory, threads and open files over many studies."""
    with closing(fault_runs.soak_run(folder)) as run:
        for number, usage in enumerate(islice(run, studies), start=1):
            cells = (
                f"{name} {mb} MB, {threads} threads, {files} files"
                for name, (mb, threads, files) in usage.items()
            )
            click.echo(f"{number:3}  {'; '.join(cells)}")


if __name__ == "__main__":
    main()
