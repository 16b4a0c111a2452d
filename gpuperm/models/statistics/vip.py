"""Wold's variable importance in projection, from the weights of the PLS step."""

from gpuperm.models.specification import ModelSpecification
from gpuperm.models.statistics import PermutedFits, Statistic
from gpuperm_kernels.arrays import Array, inverse_root, namespace
from gpuperm_kernels.recipe import Readout


class Vip(Statistic):
    label = "variable importance in projection (VIP)"
    readout = Readout.VIP
    is_coefficient = False

    def obstacle(self, model: ModelSpecification, null: str, refit_osc: bool) -> str | None:
        return None if null == "response" else 'statistic="vip" needs null="response".'

    def of_permuted_responses(self, fits: PermutedFits) -> Array:
        xp = namespace(fits.vectors)
        explained = xp.sum(fits.loadings**2, axis=1)
        weight_squares = fits.eigenvalues @ fits.vectors**2
        shares = explained * inverse_root(weight_squares * xp.sum(explained, axis=0)) ** 2
        weights = fits.coordinates @ (fits.vectors * xp.sqrt(fits.n_features * shares)[:, None])
        squares = xp.einsum("kfd,kfd->fd", weights, weights)
        return xp.sqrt(squares, out=squares)[:, None]


STATISTIC = Vip()
