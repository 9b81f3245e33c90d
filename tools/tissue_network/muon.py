"""The Muon optimiser (Jordan et al. 2024) for convolutions.

PyTorch's own takes only matrices, and computes in bfloat16, which most processors emulate.
"""

import torch

_MOMENTUM = 0.9
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_NEWTON_SCHULZ_STEPS = 5
_UPDATE_SIZE = 0.2  # the root mean square of an update, as in AdamW


def orthogonalize_matrix(matrix):
    """Return `matrix` with its singular values moved close to 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize_matrix(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalised across each layer's output channels."""

    def __init__(self, weights, weight_decay):
        super().__init__(weights, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self):
        """Update each weight from its gradient."""
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 1 - _MOMENTUM)
            update = orthogonalize_matrix(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
            step_size = group["lr"] * _UPDATE_SIZE * max(update.shape) ** 0.5
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(update.reshape(weight.shape), alpha=step_size)
