"""Noticing that most users never come back, which is traffic that another policy suits better."""

import math

from kinrank.inputs.warning import warn
from kinrank.kernels.compiler.jit import inlined, kernel
from kinrank.kernels.compiler.struct import Struct

FIRST_PERIOD = 6000  # new users; each later period doubles the number that has arrived
# While a shelf is still meeting a fixed set of users, the returns for each arrival at least double
# from one period to the next. In open traffic they level off. This lies between the two.
STEADY_GROWTH = 1.5


class Returns(Struct):
    """Counts users' first and second rounds, a period at a time. It is not saved."""

    arrivals: int = 0
    period_start: int = 0  # in arrivals
    returns: int = 0  # in this period
    last_rate: float = -1.0  # returns for each arrival in the last period, or negative in the first
    are_rare: int = 0
    has_warned: int = 0

    @inlined
    def note(self, earlier_rounds: float) -> None:
        """Count a round of a user who has had this many before."""
        if earlier_rounds == 1:
            self.returns += 1
        elif earlier_rounds == 0:
            self.arrivals += 1
            if self.arrivals == max(FIRST_PERIOD, 2 * self.period_start):
                self._end_period()

    @kernel
    def _end_period(self) -> None:
        arrivals = self.arrivals - self.period_start
        # Two standard errors keep a handful of returns from looking steady by chance.
        highest_rate = (self.returns + 2 * math.sqrt(self.returns)) / arrivals
        if highest_rate < 0.5 and highest_rate <= STEADY_GROWTH * self.last_rate:
            self.are_rare = 1
        self.period_start, self.last_rate, self.returns = self.arrivals, self.returns / arrivals, 0

    def warn_if_rare(self) -> None:
        if self.are_rare and not self.has_warned:
            self.has_warned = 1
            warn(
                "most of this ranker's users give feedback once and never return, so MixtureTS() "
                "cannot learn their tastes. FactorTS() is made for such traffic."
            )
