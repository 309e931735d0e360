"""SOAP (Vyas et al., arXiv 2409.11321): Adam, run in the eigenbasis of each layer's gradients.

Ours finds each new basis by a full eigendecomposition, and carries Adam's second moments over to
it. Every weight is taken as a matrix, and there is no weight decay.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

BETA1, BETA2 = 0.9, 0.99
PRECONDITIONING_FREQUENCY = 40  # steps between new bases
MAX_SIDE = 512  # a longer side is left as it is, since its basis would cost more than it saves


class Soap(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor], lr: float = 3e-3) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    gradient = weight.grad.reshape(len(weight) if weight.ndim else 1, -1)
                    change = _direction(self.state[weight], gradient)
                    weight.sub_(change.reshape(weight.shape), alpha=group["lr"])


def _direction(state: dict[str, Tensor], gradient: Tensor) -> Tensor:
    if not state:
        state |= {name: torch.zeros_like(gradient) for name in ("mean", "square")}
        state["step"] = torch.zeros(())
    step = int(state["step"].add_(1))
    sides = [
        side for side in (0, 1) if 1 < gradient.shape[side] <= MAX_SIDE and min(gradient.shape) > 1
    ]
    for side in sides:
        covariance = gradient @ gradient.T if side == 0 else gradient.T @ gradient
        state.setdefault(f"spread{side}", covariance).lerp_(covariance, 1 - BETA2)
        if step % PRECONDITIONING_FREQUENCY == 1:
            before = state.get(f"basis{side}")
            spread = state[f"spread{side}"].cpu().double()  # Apple's GPUs have no doubles
            basis = torch.linalg.eigh(spread).eigenvectors.to(gradient).contiguous()
            state[f"basis{side}"] = basis
            if before is not None:  # carry the second moments over to the new basis
                overlap = (basis.T @ before).square()
                state["square"] = (
                    overlap @ state["square"] if side == 0 else state["square"] @ overlap.T
                )

    def rotated(matrix: Tensor, back: bool = False) -> Tensor:
        for side in sides:
            basis = state[f"basis{side}"].T if back else state[f"basis{side}"]
            matrix = basis.T @ matrix if side == 0 else matrix @ basis
        return matrix

    mean = rotated(state["mean"].lerp_(gradient, 1 - BETA1)) / (1 - BETA1**step)
    square = state["square"].lerp_(rotated(gradient).square(), 1 - BETA2) / (1 - BETA2**step)
    return rotated(mean / (square.sqrt() + 1e-7), back=True)
