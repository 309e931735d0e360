"""Looking ahead: sampled worlds, rollouts, and the bots that search with them."""

from .advice import Prospect, advise, assumptions_of
from .expert import expert2
