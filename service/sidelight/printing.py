"""Output that commands share."""

import click


def print_table(header: list[str], rows: list[list[str]]) -> None:
    """Plain columns, never cut short, so that they can be copied and searched."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        click.secho(line.rstrip(), bold=row is header)
