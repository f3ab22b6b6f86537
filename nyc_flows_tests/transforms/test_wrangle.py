import json
from decimal import Decimal

import duckdb
import pytest

from nyc_flows.model.errors import FlowsError
from nyc_flows_tests.support.compiled import declare, evaluate

ROWS = "FROM (VALUES (7, '2.5', 'a,b'), (2, '', NULL), (NULL, '-1', 'c')) AS _(n, x, s)"


def wrangle(site, recipe, rows=ROWS):
    return evaluate(declare(site, f"input: a\nwrangle: {json.dumps(recipe)}", ["a"]), {"a": rows}).to_pydict()


def test_a_pasted_block_with_comments_and_semicolons(site):
    settings = """
        input: a
        wrangle: |
          #pragma version 2.0;
          // clean up
          set-type :x float; // was text

          filter-rows-on condition-false x >0.0
          set-type n string
          drop s;
    """
    assert evaluate(declare(site, settings, ["a"]), {"a": ROWS}).to_pydict() == {"n": ["7"], "x": [2.5]}
    with pytest.raises(FlowsError, match=r"flow.yaml:11: There is no directive 'dorp'. Did you mean 'drop'"):
        evaluate(declare(site, settings.replace("drop", "dorp"), ["a"]), {"a": ROWS})


@pytest.mark.parametrize(
    ("directive", "names"),
    [
        ("drop :n, :S", ["x"]),
        ("keep s,n", ["n", "s"]),
        ("rename :x :`Unit Price`", ["n", "Unit Price", "s"]),
        ("swap n s", ["s", "x", "n"]),
        ("set columns a,b", ["a", "b", "s"]),
        ("rename x ' A:b '\ncleanse-column-names", ["n", "a_b", "s"]),
        ("change-column-case upper", ["N", "X", "S"]),
        ("columns-replace s/^([nx])/c_$1/g", ["c_n", "c_x", "s"]),
    ],
)
def test_column_names(site, directive, names):
    assert list(wrangle(site, directive)) == names


@pytest.mark.parametrize(
    ("directive", "column", "values"),
    [
        ("copy :n :m", "m", [7, 2, None]),
        ("copy n s true", "s", [7, 2, None]),
        ("merge :s :n :m '''", "m", ["a,b'7", None, None]),
        (r"merge x x m '\u000Aé;'", "m", ["2.5\né;2.5", "\né;", "-1\né;-1"]),
        ("fill-null-or-empty :x not given", "x", ["2.5", "not given", "-1"]),
        ("fill-null-or-empty :n '0'", "n", [7, 2, 0]),
        ("set-type x double\nset-type x int", "x", [2, None, -1]),
        ("set-type :x decimal 0", "x", [Decimal(2), None, Decimal(-1)]),
        ("set-type :x decimal 0 'HALF_UP'", "x", [Decimal(3), None, Decimal(-1)]),
        ("uppercase :s", "s", ["A,B", None, "C"]),
        ("find-and-replace s s/,//g", "s", ["ab", None, "c"]),
        (r"find-and-replace :s,:x 's/(A),(b)/$2\/\1/i'", "s", ["b/a", None, "c"]),
        ("split-to-columns :s ','", "s_2", ["b", None, None]),
        ("split-to-columns x \\.\nrename x_3 third", "third", [None, None, None]),
        ("split-to-columns s , 1", "s_1", ["a", None, "c"]),
        ("set-column :m n / 2", "m", [3, 1, None]),
        ("set-column :m exp:{x * 2 + n / 2.0};", "m", [8.5, None, None]),
        ("set column m n > 2 && s != null ? 'yes' : \"no\"", "m", ["yes", "no", "no"]),
        ("set-column m string:upperCase(s) + '-' + n", "m", ["A,B-7", None, None]),
        ("set-column m s.length() + math:ceil(x)", "m", [6.0, None, 0.0]),
        ("set-column m s || '!'", "m", ["a,b!", None, "c!"]),
        ("set-column m CASE WHEN n IS NULL THEN 0 ELSE n END", "m", [7, 2, 0]),
    ],
)
def test_values(site, directive, column, values):
    assert wrangle(site, directive)[column] == values


@pytest.mark.parametrize(
    ("directive", "before", "after"),
    [
        ("trim v", "\u00a0\t a b\u3000", "a b"),
        ("ltrim v", " a ", "a "),
        ("rtrim v", " a ", " a"),
        ("lowercase v", "ÀB", "àb"),
        ("titlecase v", "ann LEE\tjr", "Ann Lee\tJr"),
        ("set-type v boolean", "yes", False),
        ("set-type v boolean", "TRUE", True),
        ("set-type v int", " ", None),
        ("set-type v double\nmerge v v w /\ndrop v\nrename w v", "1e7", "1.0E7/1.0E7"),
        ("set-type v float\nset-column v v == 0.1", "0.1", True),
        ("set-type v int\nset-column v math:max(v, 3) / 2", "7", 3),
        ("split-to-columns v ,\nkeep v_2\nrename v_2 v", "a,,,", None),
        ("parse-as-simple-date v MM/dd/yy\nformat-date v yyyy-MM-dd", "7/4/96", "1996-07-04"),
        ("parse-as-simple-date v EEE, d MMM yy\nformat-date v yyyy", "Wed, 4 Jul 01", "2001"),
        (
            "parse-as-simple-date v MM/dd/yyyy HH:mm\nformat-date :v \"yyyy-MM-dd'T'H\"",
            "07/04/2001 09:30",
            "2001-07-04T9",
        ),
    ],
)
def test_text(site, directive, before, after):
    assert wrangle(site, directive, f"SELECT '{before}' AS v") == {"v": [after]}


@pytest.mark.parametrize(
    ("directive", "kept"),
    [
        ("filter-rows-on condition-true n > 2", [2, None]),
        ("filter-rows-on condition-false n > 2", [7]),
        ("filter-row-if-true s == null || s =^ 'a'", [None]),
        ("filter-row-if-false s !~ 'a.*'", [2, None]),
        ("filter-row exp:{n =~ [2, 3]} false", [2]),
        ("filter-rows-on regex-match s a", [7, 2, None]),
        ("filter-by-regex if-matched :s 'a.*'", [2, None]),
        ("filter-row-if-not-matched n \\d", [7, 2]),
        ("filter-rows-on empty-or-null-columns x,s", [7, None]),
    ],
)
def test_filters_name_the_rows_to_drop(site, directive, kept):
    assert wrangle(site, directive)["n"] == kept


@pytest.mark.parametrize(
    ("directive", "message"),
    [
        ("drop z", "no column 'z'"),
        ("drop n s", "one argument too many"),
        ("rename n", "Usage: rename :old :new"),
        ("rename n X", "would be called"),
        ("copy n s", "already a column"),
        ("set-type n flaot", "Did you mean 'float'"),
        ("fill-null-or-empty n 1.5", "set-type :n string"),
        ("find-and-replace s s/a(?=b)//", "no look-around"),
        ("find-and-replace s a/b", "must have the form"),
        ("format-date s yyyy", "parse-as-simple-date"),
        ("set-column m math:cieling(n)", "Did you mean 'math:ceil'"),
        ("set-column m nn + 1", "Did you mean 'n'"),
    ],
)
def test_a_mistake_names_its_line(site, directive, message):
    with pytest.raises(FlowsError, match=f"flow.yaml:6: .*{message}"):
        evaluate(declare(site, f"input: a\nwrangle:\n  - trim s\n  - {directive}", ["a"]), {"a": ROWS})


def test_a_split_never_loses_parts_in_silence(site):
    with pytest.raises(duckdb.Error, match="more than 2 parts"):
        wrangle(site, "split-to-columns v ,", "SELECT 'a,b,c' AS v")


def test_find_and_replace_leaves_a_column_that_is_not_text_alone(site):
    assert wrangle(site, "find-and-replace :n,:x s/[72]/0/g") == {
        "n": [7, 2, None],
        "x": ["0.5", "", "-1"],
        "s": ["a,b", None, "c"],
    }


JAVA_ROW = "SELECT 'hello' AS s, NULL::VARCHAR AS none, '' AS blank, 0 AS zero, NULL::INT AS unknown, 'a😀' AS wide"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("string:substring(s, 1, 3)", "el"),
        ("string:substring(s, -3, -1)", "ll"),
        ("string:substring(s, -9, 2)", "he"),
        ("string:substring(s, 1, -1)", "ell"),
        ("string:substring(s, 3, 1)", ""),
        ("string:substring(none, 0, 1)", None),
        ("s.substring(1, 5)", "ello"),
        ("string:trim('\t a\u00a0\x01 ')", "a\u00a0"),
        ("'\ta '.trim()", "a"),
        ("string:length(none)", 0),
        ("wide.length()", 3),
        ("string:contains(none, 'a') ? 'yes' : 'no'", "no"),
        ("string:startsWith(none, 'a')", False),
        ("string:replace(s, 'l', none)", "hello"),
        ("concat(s, none)", "hello"),
        ("concat(none, '-', s)", "-hello"),
        ("concat(none, none)", None),
        ("blank ?: 'other'", "other"),
        ("blank ?? 'other'", ""),
        ("zero ?: 5", 5),
        ("s ?: 'other'", "hello"),
        ("empty(zero)", True),
        ("unknown > 1", False),
        ("math:log(zero)", float("-inf")),
    ],
)
def test_an_expression_gives_what_java_gives(site, expression, expected):
    assert wrangle(site, f"set-column m {expression}", JAVA_ROW)["m"] == [expected]


def test_uppercase_gives_what_java_gives(site):
    assert wrangle(site, "uppercase v", "SELECT 'straße' AS v") == {"v": ["STRASSE"]}


@pytest.mark.parametrize(
    ("directive", "message"),
    [
        ("set-column m s.substring(2, 9)", "outside the text"),
        ("set-column m string:substring(wide, 0, 2)", "cannot count the characters"),
        ("set-column s 'café'\nfind-and-replace s s/caf\\b/x/", "Java versions differ"),
    ],
)
def test_a_row_on_which_java_fails_or_could_differ_fails(site, directive, message):
    with pytest.raises(duckdb.Error, match=message):
        wrangle(site, directive, JAVA_ROW)
