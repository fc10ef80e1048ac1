import numpy as np
import pytest
import sympy
from scipy.stats import multivariate_normal

import graphinv as gi
import wick
from tests.wick.isserlis import FAMILY_PARAMETERS, dense, family_model, random_model
from tests.wick.orbits import DECLARATIONS, dense_fit, flat, random_arrays
from wick import GaussianModel

FAMILIES = ["general", *FAMILY_PARAMETERS]
CASES = [(d, sizes) for d in DECLARATIONS.values() for sizes in [(4, 3, 2), (2, 1, 3)]]


def normal(mean, covariance):
    return multivariate_normal(mean.ravel(), covariance.reshape(mean.size, -1), allow_singular=True)


def dense_kl(p, q):
    step, inverse = p.mean - q.mean, np.linalg.pinv(q.cov, 1e-10, hermitian=True)
    spread = np.trace(inverse @ p.cov) - p.cov_object.rank + step @ inverse @ step
    return (spread + q.cov_object.log_pdet - p.cov_object.log_pdet) / 2


def stochastic(n, D, seed=0):
    weights = np.exp(np.random.default_rng(seed).standard_normal((n, D, D)))
    return weights / weights.sum(axis=2, keepdims=True)


@pytest.mark.parametrize(("declared", "sizes"), CASES)
def test_density_entropy_and_kl_equal_scipy(declared, sizes):
    ours, theirs = (random_arrays(declared, sizes, seed=seed) for seed in (1, 2))
    model, other = (wick.fit(arrays, spaces=declared) for arrays in (ours, theirs))
    p, q = (normal(*dense_fit(arrays, declared)) for arrays in (ours, theirs))
    assert model.logpdf(theirs) == pytest.approx(p.logpdf(flat(theirs)), rel=1e-10)
    assert model.entropy() == pytest.approx(p.entropy(), rel=1e-10)
    assert model.kl(other) == pytest.approx(dense_kl(p, q), rel=1e-8)
    assert model.kl(model) == pytest.approx(0, abs=1e-20)


@pytest.mark.parametrize("D", [2, 3, 5])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_has_its_density_on_its_support(family, D):
    model = family_model(family, D)
    drawn = model.sample(30, seed=1)
    other = wick.fit(drawn, family=family)
    p, q = normal(*dense(model)), normal(*dense(other))
    assert model.logpdf(drawn) == pytest.approx(p.logpdf(flat(drawn)))
    assert model.entropy() == pytest.approx(p.entropy())
    assert model.kl(other) == pytest.approx(dense_kl(p, q))
    assert np.ptp(model.logpdf(drawn) + gi.evaluate(model.action(), drawn)) < 1e-9


def test_a_singular_fit_holds_its_own_matrices_and_no_others():
    matrices = stochastic(40, 6)
    model = wick.fit(matrices)
    expected = normal(*dense(model)).logpdf(flat(matrices))
    assert model.logpdf(matrices) == pytest.approx(expected)
    assert model.logpdf(matrices.astype(np.float32)) == pytest.approx(expected, rel=1e-5)
    assert np.isfinite(model.kl(wick.fit(stochastic(40, 6, seed=1))))
    matrices[1, 2, 3] += 1e-4
    assert np.isneginf(model.logpdf(matrices)).nonzero()[0].tolist() == [1]
    for other in [
        wick.fit(matrices),
        wick.fit(2 * stochastic(40, 6)),
        wick.fit(stochastic(40, 6).mT),
    ]:
        assert model.kl(other) == other.kl(model) == np.inf


def test_correlations_have_a_density_whatever_their_diagonal():
    series = np.random.default_rng(0).standard_normal((20, 5, 30))
    correlations = np.array([np.corrcoef(each) for each in series])
    model, hollow = wick.fit(correlations, family="correlation"), correlations * (1 - np.eye(5))
    assert model.logpdf(correlations) == pytest.approx(normal(*dense(model)).logpdf(flat(hollow)))


def test_densities_have_the_leading_axes_and_lose_nothing_to_scale_or_mean():
    noise = np.random.default_rng(0).standard_normal((2, 3, 4, 5, 5))
    plain = {"M": noise[0], "N": noise[1]}
    far = {"M": noise[0] + 1e7, "N": noise[1] * 1e-30}
    expected = wick.fit(plain, by=()).logpdf(plain)
    assert expected.shape == (3, 4)
    assert wick.fit(far, by=()).logpdf(far) == pytest.approx(expected + 25 * np.log(1e30), abs=1e-5)
    assert isinstance(random_model(5).logpdf(noise[0, 0, 0]), float)
    noise[0, 0, 1, 2, 3] = np.nan
    with pytest.raises(gi.InputError, match="matrix 1 has NaN"):
        random_model(5).logpdf(noise[0, 0])


@pytest.mark.parametrize(("declared", "sizes"), CASES)
def test_each_description_gives_the_model_back(declared, sizes):
    arrays = random_arrays(declared, sizes)
    model = wick.fit(arrays, spaces=declared)
    actions = gi.evaluate(model.action(), arrays, spaces=declared)
    assert np.ptp(model.logpdf(arrays) + actions) < 1e-9
    for copy in [
        GaussianModel.from_action(model.action(), D=model.D, spaces=declared),
        GaussianModel.from_couplings(model.couplings(), D=model.D, spaces=declared),
        *(
            GaussianModel.from_variables(
                model.substitutions(basis), basis, model.D, spaces=declared
            )
            for basis in ("delta", "moments", "representation")
        ),
    ]:
        assert copy.parameters == pytest.approx(model.parameters, rel=1e-8, abs=1e-12)


@pytest.mark.parametrize("D", [3, 2000])
@pytest.mark.parametrize("family", [*FAMILIES, "two matrices"])
def test_families_come_back_too(family, D):
    model = family_model(family, D) if family in FAMILIES else random_model(D, names=("M", "N"))
    for copy in [
        GaussianModel.from_action(model.action(), D, model.family),
        GaussianModel.from_couplings(model.couplings(), D, model.family),
        GaussianModel.from_variables(model.substitutions("delta"), "delta", D, model.family),
        GaussianModel.from_variables(model.substitutions("moments"), "moments", D, model.family),
    ]:
        assert copy.parameters == pytest.approx(model.parameters, rel=1e-6)


@pytest.mark.parametrize("basis", ["delta", "moments"])
def test_the_variables_of_a_singular_model_give_a_singular_one(basis):
    model = wick.fit(stochastic(40, 6))
    copy = GaussianModel.from_variables(model.substitutions(basis), basis, D=6)
    assert copy.entropy() == pytest.approx(model.entropy())


def test_actions_that_are_known_by_hand():
    unit = GaussianModel(4, {"mean": 0, "variance": 1}, "iid")
    assert dict(unit.action()) == {gi.Observable("ij,ij"): pytest.approx(0.5)}
    # S = (a + b)/2 |symmetric part|^2 + (a - b)/2 |antisymmetric part|^2 - tr M, for a = 3, b = 1.
    model = GaussianModel.from_action(
        {"ij,ij": 1.5, "ij,ji": sympy.cos(sympy.pi / 3), "ii": -1}, D=4
    )
    couplings = model.couplings()
    assert [couplings[k] for k in ("Lambda2", "Lambda3", "J1")] == pytest.approx([4, 2, 1])
    assert model.expect(["ii", "ii,ii"]) == pytest.approx([1, 4 * (1 / 4 + 1 / 16)])
    goe = GaussianModel.from_action("0.5 ij,ji", D=4, family="symmetric")
    assert goe.expect("ij,ji") == pytest.approx(10)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ("ij,ji", "cannot be normalised.* XH "),
        ("ij,ij - ij,kl", "cannot be normalised.* X0 "),
        ("ij,ij - 0.2 ij,kl + 0.1 ii,ii", "cannot be normalised.* X0 "),
        ("ij,ij + ij,ji + ij,ik + ij,kj", "cannot be normalised.* X3 "),
        ("ii", "cannot be normalised.* X0 "),
        ("ij,ij + ij,jk,ki", "degree 2 at most"),
        ("ij,ij + v_i v_i", "spaces"),
    ],
)
def test_actions_without_a_model_are_refused(action, message):
    with pytest.raises(gi.InputError, match=message):
        GaussianModel.from_action(action, D=6)


def test_numbers_outside_the_family_are_refused():
    with pytest.raises(gi.InputError, match="no model of the iid family"):
        GaussianModel.from_action("ij,ij + 0.5 ij,ji", D=4, family="iid")
    deltas = family_model("correlation", 5).substitutions("delta")
    with pytest.raises(gi.InputError, match="no model of the correlation family"):
        GaussianModel.from_variables(deltas | {"a_ii": 3}, "delta", 5, "correlation")
    with pytest.raises(gi.InputError, match="block variance is negative"):
        GaussianModel.from_variables({"m_ij": 8, "m_ij_ij": 1}, "moments", 4, "iid")


@pytest.mark.parametrize("family", FAMILIES)
def test_a_fit_gives_its_own_matrices_minus_its_entropy(family):
    """Which holds where the likelihood is greatest, and needs no dense covariance."""
    matrices = family_model(family, 70).sample(9) ** 3
    model = wick.fit(matrices, family=family)
    assert model.logpdf(matrices).mean() == pytest.approx(-model.entropy(), rel=1e-10)
