import pytest

from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.lexical.relations import vector_relations, wordnet_hypernyms

# amble < walk < move; hold < curb < hold < move is a cycle; one sense of "go" is below "walk".
DATABASE = """\
  1 The licence is indented.
00000001 38 v 02 move 0 Go 0 001 ~ 00000002 v 0000 01 + 02 00 | a gloss with @ 00000003
00000002 38 v 01 walk 0 002 ~ 00000003 v 0000 @ 00000001 v 0000 01 + 02 00 | on foot
00000003 38 v 03 amble 0 mosey_along 0 go 1 001 @ 00000002 v 0000 01 + 02 00 | slowly
00000004 41 v 01 hold 0 002 @ 00000005 v 0000 @ 00000001 v 0000 01 + 08 00 | one
00000005 41 v 01 curb 0 001 @ 00000004 v 0000 01 + 08 00 | the other
"""


@pytest.fixture
def wordnet(tmp_path):
    (tmp_path / "data.verb").write_text(DATABASE)
    return tmp_path


def test_directions_are_transitive_and_survive_a_cycle(wordnet):
    pairs = [("move", "amble"), ("mosey along", "walk"), ("curb", "move")]
    undirected = [("hold", "curb"), ("go", "walk"), ("walk", "hold"), ("walk", "unknown")]
    table = wordnet_hypernyms(pairs + undirected, wordnet)
    assert table[["hyponym", "hypernym"]].to_numpy().tolist() == [
        ["amble", "move"],
        ["mosey along", "walk"],
        ["curb", "move"],
    ]
    assert table.attrs == {"both_ways": 2, "neither_way": 2}


def test_only_hypernym_pairs_count_where_there_are_relations(wordnet):
    pairs = [("walk", "move", "hyper/hyponyms"), ("amble", "walk", "SYNONYMS")]
    assert wordnet_hypernyms(pairs, wordnet)["hyponym"].tolist() == ["walk"]


def test_pairs_without_a_direction_are_counted(wordnet):
    pairs = [("hold", "curb", "HYPER/HYPONYMS"), ("move", "curb", "HYPER/HYPONYMS")]
    words, directions = ["hold", "curb", "move"], wordnet_hypernyms(pairs, wordnet)
    report = vector_relations(Vectors([[1], [2], [3]], words), pairs, hypernyms=directions)
    assert report.hypernyms.loc["all", ["longer", "pairs"]].tolist() == [1, 1]
    assert "1 of 2 hypernym pairs used; 1 with no single direction" in str(report)
    assert report.to_dict()["pairs"]["hypernyms"]["undirected"] == 1


@pytest.mark.parametrize("relation", ["HYPER/HYPONYMS", "SYNONYMS"])
def test_the_other_tasks_run_when_no_pair_has_a_direction(wordnet, relation):
    vectors, pairs = {"hold": [1, 0], "curb": [1, 0]}, [("hold", "curb", relation)]
    for hypernyms in wordnet_hypernyms(pairs, wordnet), [("walk", "move")]:
        report = vector_relations(vectors, pairs, hypernyms=hypernyms, counts={"hold": 3})
        assert report.means.at[relation, "mean"] == 1
        assert report.hypernyms["longer"].isna().all()
        assert "; 0 of " in str(report)


def test_a_wrong_folder_or_a_cut_file_is_named(wordnet):
    with pytest.raises(InputError, match=r"no data\.noun"):
        wordnet_hypernyms([("a", "b")], wordnet, "noun")
    (wordnet / "data.verb").write_text(DATABASE[:130])
    with pytest.raises(InputError, match="line 3"):
        wordnet_hypernyms([("a", "b")], wordnet)
