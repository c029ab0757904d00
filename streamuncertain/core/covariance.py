"""Square roots of covariance matrices, which may be singular."""

import numpy as np

from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError


def covariance_factor(covariances: Floats) -> Floats:
    """F with F·Fᵀ = covariance, for a user's matrix or a stack of them, which is checked first."""
    shape = covariances.shape
    square = len(shape) >= 2 and shape[-1] == shape[-2] > 0
    if not square or not np.allclose(
        covariances, covariances.mT, atol=1e-9 * abs(covariances).max()
    ):
        raise InputError("the covariance must be a square, symmetric matrix of numbers.")
    variances = np.linalg.eigvalsh(covariances)
    if (variances[..., 0] < -1e-12 * variances[..., -1]).any():
        raise InputError("the covariance must be positive semi-definite.")
    return matrix_power(covariances.reshape(-1, *shape[-2:]), 0.5).reshape(shape)


def matrix_power(covariances: Floats, power: float) -> Floats:
    """For 1/2, a factor F with F·Fᵀ = covariance. For -1/2, the same of its pseudo-inverse.

    It works on correlations, so that variables of very different sizes are all resolved.
    """
    variances = np.diagonal(covariances, axis1=1, axis2=2)[:, :, None]
    per_sigma = np.where(variances > 0, variances, np.inf) ** -0.5
    sizes, axes = np.linalg.eigh(covariances * per_sigma * per_sigma.mT)
    scales = variances * sizes[:, None]
    kept = (variances > 0) & (sizes[:, None] > 1e-13)
    return np.asarray(axes * np.power(scales, power, where=kept, out=np.zeros_like(axes)))
