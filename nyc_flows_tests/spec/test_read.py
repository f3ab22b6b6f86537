import pytest
from pydantic import ValidationError

from nyc_flows.spec.read import ReadSpec


def spec(**settings):
    return ReadSpec(**{"connection": "src", "match": "a.csv"} | settings)


def test_types_have_the_usual_spellings():
    written = ["String", "long", "int", "decimal(8, 2)", "NUMERIC(5)", "varchar(20)", "datetime"]
    types = ["VARCHAR", "BIGINT", "INTEGER", "DECIMAL(8,2)", "DECIMAL(5,0)", "VARCHAR", "TIMESTAMP"]
    assert list(spec(schema={type_: type_ for type_ in written}).columns.values()) == types


@pytest.mark.parametrize(
    ("written", "format_"),
    [
        ("dd/MM/yyyy", "%d/%m/%Y"),
        ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "%Y-%m-%dT%H:%M:%S.%f%z"),
        ("M/d/yy h:mm a", "%m/%d/%y %I:%M %p"),
        ("%-d %b %Y", "%d %b %Y"),
    ],
)
def test_formats_are_java_or_strftime(written, format_):
    assert spec(timestamp_format=written).timestamp_format == format_


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"schema": {"a": "dubble"}}, "Did you mean 'double'"),
        ({"schema": {"a": "decimal(40,2)"}}, "1 to 38 digits"),
        ({"schema": {"a": "int", "A": "date"}}, "given twice"),
        ({"date_format": "dd/mm/yyyy"}, "needs a year and a month"),
        ({"date_format": "YYYY-MM-DD"}, "Unknown letters 'YYYY'"),
        ({"date_format": "%Q"}, "is not a format"),
        ({"timestamp_format": "yyyy-MM-dd hh:mm"}, "12-hour clock"),
        ({"delimiter": "||"}, "one ASCII sign"),
        ({"encoding": "utf-9"}, "Unknown encoding"),
        ({"months": {"from": "2024-01"}}, "go together"),
        ({"match": None, "template": "a.csv", "months": {"from": "2024-01"}}, "needs {month}"),
        ({"match": None, "template": "{month}", "months": {"from": "2024-02", "to": "2024-01"}}, "before they start"),
    ],
)
def test_mistakes(settings, message):
    with pytest.raises(ValidationError, match=message):
        spec(**settings)
