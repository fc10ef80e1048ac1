from itertools import product

import numpy as np
import pytest

from graphinv.errors import InputError
from graphinv.lexical import Application, Roles, role_accuracy

KINDS = {"cat": 0, "mouse": 1, "man": 2}
ACTS = {"hunt": ("cat", "mouse"), "flee": ("mouse", "man"), "feed": ("man", "cat")}


@pytest.fixture(scope="module")
def world():
    """Each kind of noun is as often an agent as a patient, so only the verb tells the roles."""
    random = np.random.default_rng(0)
    vectors = {verb: random.normal(size=6) for verb in ACTS} | {
        "one": np.full(6, 1 / 3) * [1, 1, 1, 0, 0, 0]
    }
    for (kind, axis), i in product(KINDS.items(), range(10)):
        vectors[f"{kind}{i}"] = np.eye(6)[axis] + 0.1 * random.normal(size=6)
    triples = [
        (f"{agent}{i}", verb, f"{patient}{j}")
        for (verb, (agent, patient)), i, j in product(ACTS.items(), range(10), range(10))
    ]
    return triples, vectors


def test_the_transformations_give_the_typical_subject_and_object(world):
    triples, vectors = world
    roles = Roles(triples, vectors, penalty=1e-9)
    for verb, kinds in ACTS.items():
        for T, kind in zip(roles.transformations, kinds, strict=True):
            typical = np.mean([vectors[f"{kind}{i}"] for i in range(10)], axis=0)
            np.testing.assert_allclose(
                roles.centre + T @ vectors[verb] / roles.gain, typical, atol=1e-8
            )


def test_agent_and_patient_relatives_have_their_own_neighbours(world):
    table = Roles(*world).neighbors("one", "hunt", top=10)
    assert set(table.loc["agent"].index) == {f"cat{i}" for i in range(10)}
    assert set(table.loc["patient"].index) == {f"mouse{i}" for i in range(10)}


def test_held_out_roles_are_told_apart(world):
    accuracy = role_accuracy(*world, held_out=0.3)["accuracy"]
    assert accuracy["transformations"] == 1
    assert accuracy["addition"] == 0.5
    assert accuracy["blind"] < 0.7


def test_the_product_keeps_the_order_that_the_sum_loses(world):
    roles = Roles(*world)
    swapped = roles.compare(["cat1 hunt mouse2", "mouse2 hunt cat1"]).iloc[1]
    assert swapped["sum"] == pytest.approx(1)
    assert swapped["product"] < 0.5
    assert swapped["preference"] == -roles.preference("cat1", "hunt", "mouse2") < 0
    agent, patient = roles.apply("cat1", "hunt", "agent"), roles.apply("man1", "hunt", "patient")
    matrices = roles.sentences([("cat1", "hunt", "man1")])
    np.testing.assert_array_equal(matrices["cat1 hunt man1"], np.outer(agent, patient))


def test_bad_words_and_roles_are_named(world):
    roles = Roles(*world)
    with pytest.raises(InputError, match="no vector for 'james'"):
        roles.neighbors("james", "hunt")
    with pytest.raises(InputError, match="got the role 'theme'"):
        roles.apply("cat1", "hunt", "theme")
    with pytest.raises(InputError, match="expected a subject, a verb and an object"):
        roles.compare(["cat1 hunt"])


def monarchs(transform_arguments):
    random = np.random.default_rng(0)
    T, S = random.normal(size=(2, 5, 5))
    S = S if transform_arguments else np.eye(5)
    vectors = {word: random.normal(size=5) for word in ["king", "queen", *map(str, range(20))]}
    examples = [(f, x, f"{f} of {x}") for f in ("king", "queen") for x in map(str, range(20))]
    vectors |= {result: T @ vectors[f] + S @ vectors[x] for f, x, result in examples}
    return examples, vectors, S


@pytest.mark.parametrize(("transform_arguments", "known"), [(False, 4), (True, 30)])
def test_application_finds_a_result_that_it_has_not_seen(transform_arguments, known):
    examples, vectors, S = monarchs(transform_arguments)
    application = Application(examples[20 - known // 2 : 20 + known // 2], vectors)
    assert application.neighbors("queen", "17").index[0] == "queen of 17"
    if transform_arguments:
        np.testing.assert_allclose(application.transformations["argument"], S, atol=0.01)
        first = application.accuracy()["first"]
        assert first["transformations"] == 1
        assert first["addition"] < 0.2


def test_application_needs_three_usable_examples():
    examples, vectors, _ = monarchs(False)
    with pytest.raises(InputError, match="got 2 examples whose words all have vectors"):
        Application([*examples[:2], ("king", "atlantis", "atlas")], vectors)


def test_an_example_in_two_spellings_cannot_vouch_for_itself():
    vectors = dict(zip("fabcdxyzw", np.random.default_rng(0).normal(size=(9, 12)), strict=True))
    examples = [("f", *pair) for pair in ("ax", "by", "cz", "dw")]
    doubled = examples + [[word.upper() for word in example] for example in examples]
    assert (
        Application(doubled, vectors).accuracy().equals(Application(examples, vectors).accuracy())
    )
