"""How figures are printed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    what: str
    figure: str
    target: str
    met: bool

    def __str__(self) -> str:
        verdict = "met   " if self.met else "MISSED"
        return f"{verdict}  {self.what}: {self.figure} (target: {self.target})"


def fraction_of_peer(what: str, ours: float, peers: float, divisor: int) -> Target:
    """Ours must be at most 1/divisor of the peer's. A cost of zero or less is noise, not a win."""
    target = f"at most 1/{divisor}"
    if ours <= 0 or peers <= 0:
        return Target(what, "lost in the noise; run longer or on a quieter machine", target, False)
    return Target(what, f"1/{peers / ours:.1f}", target, ours * divisor <= peers)


def print_table(*rows: list[str]) -> None:
    """Aligns the first column left and the figures right."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    for label, *figures in rows:
        cells = (figure.rjust(width) for figure, width in zip(figures, widths[1:]))
        print(label.ljust(widths[0]), *cells, sep="   ")
