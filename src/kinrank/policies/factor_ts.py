from dataclasses import dataclass
import numpy as np
from kinrank.policies.base import Policy
from kinrank.policies.basis import Basis
from kinrank.policies.factor.model import Factor, NAMES

@dataclass(frozen=True)
class FactorTS(Policy):
    t: tuple = ()
    _uses_features = _uses_context = _uses_history = True
    def _start(self, vectors):
        t = dict(self.t); assert not set(t) - set(NAMES), t
        return Factor.over(Basis.of_unit_length(vectors), np.array(list((NAMES | t).values()), float))
