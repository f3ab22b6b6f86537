"""Upper and lower case by Unicode's full rules, which the vendors follow. DuckDB maps one letter to one letter."""

from nyc_flows.dialects.core.value import Value, build, constant

# The letters whose capital form is several letters, such as ß and the ligature ﬁ. Unicode has none above U+FB17.
_EXPANDING = "".join(letter for letter in map(chr, range(0xFB18)) if len(letter.upper()) > 1)
_EXPANSIONS = " ".join(letter.upper() for letter in _EXPANDING)

# A dotted capital I keeps its dot, and a sigma that ends a word has a form of its own.
_WITH_SPECIAL_SMALL_LETTERS = r"regexp_replace(replace($0, 'İ', 'i' || chr(775)), '(\pL)Σ(\PL|$)', '\1ς\2', 'g')"


def upper_case(text: Value) -> Value:
    """The text in capitals. Only text that has a letter such as ß takes the slow way, letter by letter."""
    expansion = "list_extract(string_split($2, ' '), strpos($1, __letter))"
    letters = f"list_transform(regexp_extract_all($0, '(?s).'), lambda __letter: coalesce({expansion}, __letter))"
    is_simple = "strlen($0) = length($0) OR NOT regexp_matches($0, '[' || $1 || ']')"
    template = f"upper(CASE WHEN {is_simple} THEN $0 ELSE array_to_string({letters}, '') END)"
    return build(template, "VARCHAR", text, constant(_EXPANDING), constant(_EXPANSIONS))


def lower_case(text: Value) -> Value:
    """The text in small letters, as Java gives them."""
    template = f"lower(CASE WHEN strlen($0) = length($0) THEN $0 ELSE {_WITH_SPECIAL_SMALL_LETTERS} END)"
    return build(template, "VARCHAR", text)
