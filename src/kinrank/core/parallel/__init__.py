"""Learning a log on several workers. `docs/scaling.md` gives the design and its costs.

`schedule.py` cuts the log into intervals, as short as `risks.py` shows to be needed, and
`interval.py` divides each by user. `part.py` is a worker's task, and `evidence.py` merges what the
parts have learned about the shared weights.
"""
