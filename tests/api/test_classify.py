"""A table is read as the model learned it, whatever its own cells suggest."""

import polars as pl
import pytest

import flowjury


def trained(attack, normal):
    frame = pl.DataFrame({"kind": [attack, normal] * 10, "label": ["dos", "normal"] * 10})
    return flowjury.train(frame, method="pca-knn"), frame


@pytest.mark.parametrize("words", [0, 1])
def test_a_category_stays_one_where_its_cells_look_like_numbers(tmp_path, words):
    model, training = trained("06", "tcp")
    codes = 10_000  # more than the first rows, from which the reader guesses each column's type
    path = tmp_path / "test.csv"
    path.write_text("kind,size,label\n" + "06,1.5,dos\n" * codes + "tcp,1.5,normal\n" * words)
    assert flowjury.classify(path, model)["attack"].to_list() == [True] * codes + [False] * words
    found = flowjury.evaluate(path, model, training=training)
    assert found.audit.overlap.rows == codes + words


@pytest.mark.parametrize("word", ["to do", "1,234"])
@pytest.mark.parametrize("words", [1, 20])
def test_words_in_a_column_that_the_model_does_not_use_cost_no_row(word, words):
    frame = pl.DataFrame({"kind": 1, "note": ["1.5"] * (100 - words) + [word] * words})
    assert flowjury.classify(frame, trained(1, 0)[0])["attack"].to_list() == [True] * 100


@pytest.mark.parametrize("learned", [(True, False), ("True", "False")])
@pytest.mark.parametrize("judged", [(True, False), ("TRUE", "false"), (1, 0)])
def test_flags_read_alike_however_they_are_spelled(learned, judged):
    verdicts = flowjury.classify(pl.DataFrame({"kind": judged}), trained(*learned)[0])
    assert verdicts["attack"].to_list() == [True, False]


def test_an_id_is_passed_on_though_some_of_its_values_are_all_digits():
    frame = pl.DataFrame({"key": [f"{n:x}" for n in range(150, 250)], "kind": 1})
    assert flowjury.classify(frame, trained(1, 0)[0])["key"].equals(frame["key"])


def test_a_column_name_is_never_a_pattern():
    frame = trained(1, 0)[1].rename({"kind": "^a.*$"})
    model = flowjury.train(frame, method="pca-knn")
    assert flowjury.classify(frame, model)["prediction"].equals(frame["label"])
