"""Prints each result beside its target."""

import statistics
from collections.abc import Sequence


class Report:
    def __init__(self) -> None:
        self.missed = 0

    def heading(self, text: str) -> None:
        print(f"\n{text}", flush=True)

    def line(self, subject: str, figures: str, target: str = "", is_met: bool = True) -> None:
        self.missed += not is_met
        verdict = f"  [{target}: {'met' if is_met else 'MISSED'}]" if target else ""
        print(f"  {subject:<34}{figures}{verdict}", flush=True)

    def fraction(
        self, subject: str, ours: Sequence[float], theirs: Sequence[float], unit: str, at_most_one_in: float
    ) -> None:
        """The median of the rounds' own ratios, since the machine's speed drifts from round to round."""
        ratios = [their / our for our, their in zip(ours, theirs, strict=True)]
        ratio = statistics.median(ratios)
        figures = f"{statistics.median(ours):,.0f} of {statistics.median(theirs):,.0f} {unit} = 1/{ratio:.1f}"
        if len(ratios) > 1:
            figures += f" (rounds: 1/{min(ratios):.1f} to 1/{max(ratios):.1f})"
        self.line(subject, figures, f"at most 1/{at_most_one_in:g}", ratio >= at_most_one_in)

    def multiple(self, subject: str, ours: Sequence[float], floor: Sequence[float], at_most: float) -> None:
        ratio = statistics.median(our / least for our, least in zip(ours, floor, strict=True))
        figures = f"{statistics.median(ours):,.0f} over {statistics.median(floor):,.0f} us = {ratio:.2f}x"
        self.line(subject, figures, f"at most {at_most:g}x", ratio <= at_most)
