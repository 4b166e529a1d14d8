"""What the routes for experiments do to a shelf, within a transaction."""

from kinrank.policies.description import describe
from kinrank.service.errors import RefusedError
from kinrank.service.experiments import plans
from kinrank.service.experiments.experiment import GIVEN, Experiment
from kinrank.service.shelves.shelf import Shelf
from kinrank.service.shelves.transaction import Answer, ShelfTransaction


def running(shelf: Shelf) -> Experiment:
    if shelf.experiment is None:
        raise RefusedError(404, "no experiment is running on this shelf")
    return shelf.experiment


def start_or_change(
    transaction: ShelfTransaction, variants: plans.Variants, control: str
) -> Answer:
    shelf = transaction.shelf
    if shelf.experiment is None:
        own_policy = describe(shelf.core.settings.policy)
        plan = plans.first_plan(variants, control, own_policy, shelf.number + 1)
    else:
        plan = plans.next_plan(shelf.experiment.plan, variants, control)
    if shelf.experiment is None or plan != shelf.experiment.plan:
        transaction.record("experiment", plan)
    return running(shelf).report()


def end(transaction: ShelfTransaction, keep: str | None) -> Answer:
    """With `keep`, that variant's model becomes the shelf's. Returns the last report."""
    experiment = running(transaction.shelf)
    if keep is not None and keep not in experiment.variants:
        raise ValueError(f"keep must name one of the variants, not {keep!r}")
    if keep is not None and experiment.variants[keep]["policy"] == GIVEN:
        raise ValueError(
            f'the variant {keep!r} has the policy "given", and so no model to keep. To go on '
            "serving it, give it a share of 1"
        )
    transaction.record("experiment_end", {"model": keep and experiment.variants[keep]["model"]})
    return experiment.report() | {"kept": keep}
