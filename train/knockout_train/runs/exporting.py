"""Writing the weights that a run plays with."""

from pathlib import Path

from knockout_agents.policy import EncodingSketch, Sketch, Weights, save_weights, version_of
from knockout_env import Rules
from knockout_env.agent import WEIGHTS_FILE
from knockout_env.game import HOUSE_RULES

from .learner import Learner
from .mix import every_table, variants_of
from .resuming import REPORTING


def export(learner: Learner, out: Path, encoding_sketch: Sketch | None, processes: int) -> None:
    settings = learner.settings
    architecture, tensors = learner._weights()
    network = settings.network
    if architecture == "own" and not network:
        network = f"<{type(learner.policy).__name__}>"
    own_rules, *more_rules = dict.fromkeys(map(_for_two, every_table(variants_of(settings))))
    weights = Weights(
        path=out / WEIGHTS_FILE,
        arrays={name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()},
        encoding=version_of(learner.encoding),
        rules=own_rules,
        network=network,
        architecture=architecture,
        more_rules=tuple(more_rules),
    )
    if encoding_sketch:
        sketch = EncodingSketch(settings.players[0], encoding_sketch)
        weights = weights._replace(encoding_sketch=sketch)
    # How often it was reported on makes no difference to the file.
    training = {name: one for name, one in settings.as_given().items() if name not in REPORTING}
    save_weights(weights, training | {"steps_done": learner.steps, "processes": processes})
    learner._export(out)


def _for_two(rules: Rules) -> Rules:
    """Weights state only the house rules, since they play at a table of any size."""
    return Rules(2, **{name: getattr(rules, name) for name in HOUSE_RULES})
